"""The three services that street pictures come from, and each one's address, pace and price."""

import base64
import hmac
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from math import isfinite
from typing import Any
from urllib.parse import quote as escape
from urllib.parse import urlencode, urlsplit

import httpx2
import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, SourceName
from geotell.datasets.imagery.client import Client, Throttled
from geotell.datasets.imagery.views import HEADINGS, VIEW_SIDE
from geotell.geo.point import Point, boxes_round, distance_km
from geotell.media.photo.decode import open_upright
from geotell.support.checking import checked
from geotell.support.errors import GeotellError, InputError

GOOGLE_TERMS = (
    "Google's terms appear to forbid this use: they bar downloading, storing, stitching and "
    "cropping Street View images, and testing models on them, for research too."
)
# These 4xx statuses often come from a gateway and are temporary, so they are retried.
_PASSING_STATUSES = (403, 408)

# Panoramax's results come nearest first. Unfiltered, panoramas may lie behind many flat photos.
_PANORAMAX_LIMIT = 50
_PANORAMAX_LIMIT_WITHOUT_FILTER = 1000

# Mapillary's errors are told apart by their bodies: permanent ones come as HTTP 500 or 200 too.
_BAD_TOKEN, _THROTTLED, _BAD_PARAMETER = 190, 4, 100
_NO_SUCH_OBJECT = 33
_ASKS_FOR_LESS = ("Bounding box area is too large", "Please reduce the amount of data")
_FIELDS = (
    "id,sequence,geometry,computed_geometry,compass_angle,computed_compass_angle,"
    "captured_at,is_pano,creator"
)
_IMAGE_FIELDS = ("thumb_2048_url", "thumb_original_url", "thumb_1024_url")
_FULL_PAGE = 2000
_SMALLEST_SEARCH_METRES = 5

# Google's.
_PLACEHOLDER_GREY = (228, 227, 223)
_PLACEHOLDER_SHARE = 0.85
_JPEG_NOISE = 3
_ABOUT_THE_KEY = re.compile(rb"rejected your request|API key|signature|billing", re.IGNORECASE)


@checked
class Access:
    """How a source is reached. None of this changes what a dataset holds."""

    base_url: str | None = None
    concurrency: PositiveInt = 4
    rpm: NonNegativeFloat | None = None
    has_google_permission: bool = False


USUAL_ACCESS = Access()


class Source(ABC):
    """A service that has street pictures. Its methods can be called from several threads."""

    url: str
    url_variable: str
    key_variable = ""
    rpm = 3000
    """Requests a minute, far below any published limit."""
    search_metres = 500
    requests_a_picture = 1
    dollars_a_picture = 0.0

    def __init__(self, client: Client, url: str, key: str) -> None:
        self._client, self.url, self._key = client, url, key

    @abstractmethod
    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        """Find panoramas, and flat photos too if asked for, nearest first."""

    @abstractmethod
    def by_id(self, id_: str) -> Capture:
        """Look up one picture, or raise `Gone`."""

    def download(self, capture: Capture) -> list[bytes]:
        """Get one image file, or the four views where the service renders them itself."""
        return [self._client.image(capture.image_url)]


@contextmanager
def open_source(name: SourceName, access: Access) -> Iterator[Source]:
    """Open a source, once its permission, address and key are checked. This sends nothing."""
    if name is SourceName.GOOGLE and not access.has_google_permission:
        raise InputError(
            f"{GOOGLE_TERMS} If Google has given you permission, say so with "
            "--i-have-permission. Panoramax and Mapillary are openly licensed."
        )
    source = SOURCES[name]
    url = (access.base_url or os.environ.get(source.url_variable) or source.url).rstrip("/")
    if not url.startswith(("https://", "http://")):
        raise InputError(f"the address '{url}' does not start with https:// or http://")
    key = os.environ.get(source.key_variable, "").strip()
    if source.key_variable and not key:
        raise InputError(f"{name.title()} needs a key in the variable {source.key_variable}")
    if not key.isascii() or not key.isprintable():
        raise InputError(f"{source.key_variable} holds characters that no key has")
    with closing(Client(access.rpm or source.rpm, (key, _signing_secret()))) as client:
        yield source(client, url, key)


def _bboxes(point: Point, metres: float) -> list[str]:
    return [",".join(f"{edge:.6f}" for edge in box) for box in boxes_round(point, metres / 1000)]


def _captures(items: list[Any], read: Callable[[Any], Capture]) -> Iterator[Capture]:
    for item in items:
        # One malformed item should not cost the point its other pictures.
        with suppress(AttributeError, KeyError, TypeError, ValueError, OverflowError):
            yield read(item)


def _nearest_first(found: list[Capture], point: Point, metres: int, flat: bool) -> list[Capture]:
    """Keep the wanted kind within `metres`, since a box has corners and filters may be ignored."""
    wanted = {capture.id: capture for capture in found if flat or capture.is_panorama}
    ranked = sorted((distance_km(point, capture.position), id_) for id_, capture in wanted.items())
    return [wanted[id_] for km, id_ in ranked if km * 1000 <= metres]


class _BadParameter(GeotellError):
    """Panoramax answered HTTP 400."""


class Panoramax(Source):
    """Panoramax's STAC search, on the federated catalogue or on one instance."""

    url, url_variable = "https://api.panoramax.xyz/api", "PANORAMAX_BASE_URL"
    rpm = 600
    _takes_filter = True

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        found = [each for bbox in _bboxes(point, metres) for each in self._in_box(bbox, flat)]
        return _nearest_first(found, point, metres, flat)

    def by_id(self, id_: str) -> Capture:
        with suppress(_BadParameter):
            for capture in self._search(ids=id_):
                if capture.id == id_:
                    return capture
        raise Gone("Panoramax has no picture with this id")

    def _in_box(self, bbox: str, flat: bool) -> list[Capture]:
        if flat:
            return self._search(bbox=bbox, limit=_PANORAMAX_LIMIT)
        if self._takes_filter:
            try:
                return self._search(bbox=bbox, limit=_PANORAMAX_LIMIT, filter="field_of_view=360")
            except _BadParameter:  # Only the catalogue knows this filter.
                self._takes_filter = False
        return self._search(bbox=bbox, limit=_PANORAMAX_LIMIT_WITHOUT_FILTER)

    def _search(self, **params: object) -> list[Capture]:
        return self._client.get(f"{self.url}/search", self._read, params=params)

    def _read(self, response: httpx2.Response) -> list[Capture]:
        if response.is_client_error and response.status_code not in _PASSING_STATUSES:
            kind = _BadParameter if response.status_code == 400 else GeotellError
            raise kind(f"Panoramax refused the search. {self._client.describe(response)}")
        features = self._client.json_object(response).get("features")
        if not isinstance(features, list):
            raise ServiceFault(self._client.describe(response))
        return list(_captures(features, partial(_from_panoramax, self.url.removesuffix("/api"))))


def _angle(properties: dict[str, Any], name: str) -> float | None:
    degrees = properties.get(name)
    return None if degrees is None or not isfinite(float(degrees)) else float(degrees)


def _heading(properties: dict[str, Any]) -> float | None:
    """Return the heading: the azimuth is the way of travel, and the yaw turns away from it."""
    azimuth, yaw = _angle(properties, "view:azimuth"), _angle(properties, "pers:yaw")
    if azimuth is None or not yaw:
        return yaw or azimuth
    # Some cameras write their compass heading as the yaw too.
    return azimuth if abs(azimuth - yaw) <= 1 else (azimuth + yaw) % 360


def _from_panoramax(site: str, feature: dict[str, Any]) -> Capture:
    properties, assets = feature["properties"], feature["assets"]
    lon, lat = feature["geometry"]["coordinates"][:2]
    lens = properties.get("pers:interior_orientation") or {}
    is_whole = not any(lens.get("visible_area") or ())
    names = [provider["name"] for provider in feature.get("providers", ()) if provider.get("name")]
    return Capture(
        id=str(feature["id"]),
        position=Point(lat, lon),
        is_panorama=lens.get("field_of_view") == 360 and is_whole,
        heading=_heading(properties),
        sequence=feature.get("collection") or "",
        author=", ".join(dict.fromkeys(names)) or properties.get("geovisio:producer") or "",
        licence=properties.get("license") or "",
        date=(properties.get("datetime") or "")[:10],
        page=f"{site}/#focus=pic&pic={escape(str(feature['id']))}",
        image_url=(assets.get("sd") or assets["hd"])["href"],
        pitch=_angle(properties, "pers:pitch") or 0.0,
        roll=_angle(properties, "pers:roll") or 0.0,
    )


class _TooMuch(GeotellError):
    """Mapillary asks for a smaller search box."""


class Mapillary(Source):
    """Mapillary's Graph API, version 4."""

    url, url_variable = "https://graph.mapillary.com", "MAPILLARY_BASE_URL"
    key_variable = "MAPILLARY_ACCESS_TOKEN"
    requests_a_picture = 2

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        """Search, and shrink the box while the page is full: the nearest may have been cut off."""
        found: list[Capture] = []
        reach = float(metres)
        while reach >= min(metres, _SMALLEST_SEARCH_METRES):
            with suppress(_TooMuch):
                pages = [self._search(bbox, flat) for bbox in _bboxes(point, reach)]
                found += (capture for page in pages for capture in _captures(page, _from_mapillary))
                if all(len(page) < _FULL_PAGE for page in pages):
                    return _nearest_first(found, point, metres, flat)
            reach /= 2
        if not found:
            raise ServiceFault("Mapillary refuses even the smallest search box here")
        return _nearest_first(found, point, metres, flat)

    def by_id(self, id_: str) -> Capture:
        for capture in _captures([self._entity(id_, _FIELDS)], _from_mapillary):
            return capture
        raise Gone("Mapillary has no position for this picture")

    def download(self, capture: Capture) -> list[bytes]:
        """Ask for the image's address only now, since addresses expire."""
        urls = self._entity(capture.id, ",".join(_IMAGE_FIELDS))
        return [self._client.image(next(filter(None, map(urls.get, _IMAGE_FIELDS)), ""))]

    def _search(self, bbox: str, flat: bool) -> list[Any]:
        params = {"bbox": bbox, "fields": _FIELDS, "limit": _FULL_PAGE}
        try:
            body = self._get("images", params if flat else params | {"is_pano": "true"})
        except Gone as error:
            raise GeotellError(f"Mapillary refused the search. {error}") from None
        return list(body.get("data") or ())

    def _entity(self, id_: str, fields: str) -> dict[str, Any]:
        if not id_.isdecimal():
            raise Gone("this is not a Mapillary id")
        return self._get(id_, {"fields": fields})

    def _get(self, path: str, params: dict[str, Any]) -> dict[str, Any]:
        headers = {"Authorization": f"OAuth {self._key}"}
        return self._client.get(f"{self.url}/{path}", self._read, params=params, headers=headers)

    def _read(self, response: httpx2.Response) -> dict[str, Any]:
        body = self._client.json_object(response)
        if response.status_code == 404:
            raise Gone(self._client.describe(response))
        if response.is_success and "error" not in body:
            return body
        error = body["error"] if isinstance(body.get("error"), dict) else {}
        code, message = error.get("code"), str(error.get("message"))
        quote = self._client.describe(response)
        if code == _BAD_TOKEN or response.status_code == 401:
            raise InputError(f"Mapillary refused the token in MAPILLARY_ACCESS_TOKEN. {quote}")
        if message.startswith(_ASKS_FOR_LESS):
            raise _TooMuch(quote)
        if code == _THROTTLED:
            raise Throttled(quote)
        if error.get("error_subcode") == _NO_SUCH_OBJECT or "does not exist" in message:
            raise Gone(quote)
        may_pass = error.get("is_transient") or response.status_code in _PASSING_STATUSES
        if code == _BAD_PARAMETER or (response.is_client_error and not may_pass):
            raise GeotellError(f"Mapillary refused the request. {quote}")
        raise ServiceFault(quote)


def _from_mapillary(item: dict[str, Any]) -> Capture:
    """Read an item. Its computed position and heading are better than the camera's own."""
    lon, lat = (item.get("computed_geometry") or item["geometry"])["coordinates"][:2]
    headings = (item.get("computed_compass_angle"), item.get("compass_angle"))
    milliseconds = item.get("captured_at")
    return Capture(
        id=str(item["id"]),
        position=Point(lat, lon),
        is_panorama=bool(item.get("is_pano")),
        heading=next((float(heading) for heading in headings if heading is not None), None),
        sequence=item.get("sequence") or "",
        author=(item.get("creator") or {}).get("username") or "",
        licence="CC-BY-SA-4.0",
        date=f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%d}" if milliseconds else "",
        page=f"https://www.mapillary.com/app/?pKey={item['id']}",
    )


def _signing_secret() -> str:
    return os.environ.get("GOOGLE_MAPS_SIGNING_SECRET", "").strip()


def signature(path_and_query: str, secret: str) -> str:
    """Sign an address for Google."""
    try:
        key = base64.b64decode(secret + "=" * (-len(secret) % 4), "-_", validate=True)
    except ValueError:
        raise InputError("GOOGLE_MAPS_SIGNING_SECRET is not URL-safe base64") from None
    return base64.urlsafe_b64encode(hmac.digest(key, path_and_query.encode(), "sha1")).decode()


def is_placeholder(image: bytes) -> bool:
    """Tell whether this is Google's grey "no imagery" picture, which comes with HTTP 200."""
    pixels = np.asarray(open_upright(image, at_least=64), dtype=np.int16)
    is_grey = (np.abs(pixels - _PLACEHOLDER_GREY) <= _JPEG_NOISE).all(axis=2)
    return bool(is_grey.mean() >= _PLACEHOLDER_SHARE)


class StreetView(Source):
    """Google's Street View Static API."""

    url, url_variable = "https://maps.googleapis.com", "GOOGLE_MAPS_BASE_URL"
    key_variable = "GOOGLE_MAPS_API_KEY"
    search_metres = 50
    requests_a_picture, dollars_a_picture = 4, 4 * 7 / 1000

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        """Find the nearest panorama, which is all that the service gives."""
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
        url = f"{self.url}/maps/api/streetview{path}"
        query = urlencode(params | {"key": self._key})
        if secret := _signing_secret():
            query += f"&signature={signature(f'{urlsplit(url).path}?{query}', secret)}"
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
        if response.is_client_error and response.status_code not in _PASSING_STATUSES:
            raise GeotellError(f"Google refused the request. {self._client.describe(response)}")


def _bad_key(quote: str) -> InputError:
    return InputError(
        "Google refused the key. Check GOOGLE_MAPS_API_KEY, GOOGLE_MAPS_SIGNING_SECRET and that "
        f"billing is on. {quote}"
    )


SOURCES: dict[SourceName, type[Source]] = {
    SourceName.PANORAMAX: Panoramax,
    SourceName.MAPILLARY: Mapillary,
    SourceName.GOOGLE: StreetView,
}
