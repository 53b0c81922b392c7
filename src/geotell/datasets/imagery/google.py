"""Google's Street View Static API."""

import base64
import hmac
import re
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx2
import numpy as np

from geotell.datasets.imagery.base import Capture, Gone, ServiceFault
from geotell.datasets.imagery.client import Client, Throttled
from geotell.datasets.imagery.views import HEADINGS, VIEW_SIDE
from geotell.geo.point import Point
from geotell.media.photo.decode import open_upright
from geotell.support.errors import GeotellError, InputError

_PLACEHOLDER_GREY = (228, 227, 223)
_PLACEHOLDER_SHARE = 0.85
_JPEG_NOISE = 3
_ABOUT_THE_KEY = re.compile(rb"rejected your request|API key|signature|billing", re.IGNORECASE)


def signature(path_and_query: str, secret: str) -> str:
    """The value of the `signature` parameter."""
    try:
        key = base64.b64decode(secret + "=" * (-len(secret) % 4), "-_", validate=True)
    except ValueError:
        raise InputError("GOOGLE_MAPS_SIGNING_SECRET is not URL-safe base64") from None
    return base64.urlsafe_b64encode(hmac.digest(key, path_and_query.encode(), "sha1")).decode()


def is_placeholder(image: bytes) -> bool:
    """The grey "no imagery" picture, which comes with HTTP 200."""
    pixels = np.asarray(open_upright(image, at_least=64), dtype=np.int16)
    is_grey = (np.abs(pixels - _PLACEHOLDER_GREY) <= _JPEG_NOISE).all(axis=2)
    return bool(is_grey.mean() >= _PLACEHOLDER_SHARE)


class StreetView:
    def __init__(self, client: Client, base_url: str, key: str, secret: str) -> None:
        self._client, self._base_url = client, base_url
        self._key, self._secret = key, secret

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        """The service gives only the nearest panorama."""
        location = f"{point.lat:.6f},{point.lon:.6f}"
        return self._metadata(location=location, radius=metres, source="outdoor")

    def by_id(self, id_: str) -> Capture:
        for capture in self._metadata(pano=id_):
            return capture
        raise Gone("Google has no panorama with this id")

    def download(self, capture: Capture) -> list[bytes]:
        size = f"{VIEW_SIDE}x{VIEW_SIDE}"
        view = {"size": size, "pano": capture.id, "fov": 90, "return_error_code": "true"}
        urls = (self._url("", view | {"heading": heading}) for heading in HEADINGS)
        return [self._client.get(url, self._read_image) for url in urls]

    def _metadata(self, **params: object) -> list[Capture]:
        return self._client.get(self._url("/metadata", params), self._read_metadata)

    def _url(self, path: str, params: dict[str, Any]) -> str:
        url = f"{self._base_url}/maps/api/streetview{path}"
        query = urlencode(params | {"key": self._key})
        if self._secret:
            query += f"&signature={signature(f'{urlsplit(url).path}?{query}', self._secret)}"
        return f"{url}?{query}"

    def _read_metadata(self, response: httpx2.Response) -> list[Capture]:
        self._stop_if_refused(response)
        body = self._client.json_object(response)
        quote = self._client.describe(response)
        match body:
            case {"status": "OK", "pano_id": str(id_), "location": {"lat": lat, "lng": lon}}:
                author, date = body.get("copyright", ""), body.get("date", "")
                licence = "Google Maps Platform terms"
                return [Capture(id_, Point(lat, lon), True, None, "", author, licence, date)]
            case {"status": "OK" | "ZERO_RESULTS" | "NOT_FOUND"}:
                return []
            case {"status": "REQUEST_DENIED"}:
                raise _bad_key(quote)
            case {"status": "INVALID_REQUEST"}:
                raise GeotellError(f"Google refused the request. {quote}")
            case {"status": "OVER_QUERY_LIMIT"}:
                raise Throttled(quote)
        raise ServiceFault(quote)

    def _read_image(self, response: httpx2.Response) -> bytes:
        if response.status_code == 404:
            raise Gone("Google has no image for this panorama")
        self._stop_if_refused(response)
        if is_placeholder(self._client.image_in(response)):
            raise Gone("Google sent its grey placeholder")
        return response.content

    def _stop_if_refused(self, response: httpx2.Response) -> None:
        if response.status_code == 403 and _ABOUT_THE_KEY.search(response.content):
            raise _bad_key(self._client.describe(response))
        if response.is_client_error and response.status_code not in (403, 408):
            raise GeotellError(f"Google refused the request. {self._client.describe(response)}")


def _bad_key(quote: str) -> InputError:
    return InputError(
        "Google refused the key. Check GOOGLE_MAPS_API_KEY, GOOGLE_MAPS_SIGNING_SECRET and that "
        f"billing is on. {quote}"
    )
