"""Mapillary's Graph API, version 4."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import httpx2

from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, nearest_first
from geotell.datasets.imagery.client import Client, Throttled
from geotell.geo.point import Box, Point, boxes_round
from geotell.support.errors import GeotellError, InputError

_FIELDS = (
    "id,sequence,geometry,computed_geometry,compass_angle,computed_compass_angle,"
    "captured_at,is_pano,creator"
)
_IMAGE_FIELDS = ("thumb_2048_url", "thumb_original_url", "thumb_1024_url")
_FULL_PAGE = 2000
_SMALLEST_SEARCH_METRES = 5

# Errors are told apart by their bodies: permanent ones come as HTTP 500 too, or even as 200.
_BAD_TOKEN, _THROTTLED, _BAD_PARAMETER = 190, 4, 100
_NO_SUCH_OBJECT = 33
_ASKS_FOR_LESS = ("Bounding box area is too large", "Please reduce the amount of data")


class _TooMuch(GeotellError):
    pass


class Mapillary:
    def __init__(self, client: Client, base_url: str, token: str) -> None:
        self._client, self._base_url = client, base_url
        self._headers = {"Authorization": f"OAuth {token}"}

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        """Shrinks the box while it holds too much: a full page is cut off, and in no order."""
        found: list[Capture] = []
        reach = float(metres)
        while True:
            with suppress(_TooMuch):
                pages = [self._search(box, flat) for box in boxes_round(point, reach / 1000)]
                found += (capture for page in pages for capture in _captures(page))
                if all(len(page) < _FULL_PAGE for page in pages):
                    break
            reach /= 2
            if reach < _SMALLEST_SEARCH_METRES:
                if not found:
                    raise ServiceFault("Mapillary refuses even the smallest search box here")
                break
        return nearest_first(found, point, metres, flat=flat)

    def by_id(self, id_: str) -> Capture:
        for capture in _captures([self._entity(id_, _FIELDS)]):
            return capture
        raise Gone("Mapillary has no position for this picture")

    def download(self, capture: Capture) -> list[bytes]:
        """Image addresses expire, so each is asked for when it is needed."""
        urls = self._entity(capture.id, ",".join(_IMAGE_FIELDS))
        return [self._client.image(next(filter(None, map(urls.get, _IMAGE_FIELDS)), ""))]

    def _search(self, box: Box, flat: bool) -> list[Any]:
        bbox = ",".join(f"{edge:.6f}" for edge in box)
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
        url = f"{self._base_url}/{path}"
        return self._client.get(url, self._read, params=params, headers=self._headers)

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
        may_pass = error.get("is_transient") or response.status_code in (403, 408)
        if code == _BAD_PARAMETER or (response.is_client_error and not may_pass):
            raise GeotellError(f"Mapillary refused the request. {quote}")
        raise ServiceFault(quote)


def _captures(items: list[Any]) -> Iterator[Capture]:
    for item in items:
        # One malformed item should not cost the point its other pictures.
        with suppress(AttributeError, KeyError, TypeError, ValueError, OverflowError):
            yield _capture(item)


def _capture(item: dict[str, Any]) -> Capture:
    """The position and heading from Mapillary's 3D reconstruction beat the camera's own."""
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
