"""Panoramax's STAC search, on the federated catalogue or on one instance."""

from collections.abc import Iterator
from contextlib import suppress
from math import isfinite
from typing import Any
from urllib.parse import quote

import httpx2

from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, nearest_first
from geotell.datasets.imagery.client import Client
from geotell.geo.point import Point, boxes_round
from geotell.support.errors import GeotellError

# Results come nearest first. Without the filter, panoramas may lie behind many flat photos.
_LIMIT = 50
_LIMIT_WITHOUT_FILTER = 1000


class _BadParameter(GeotellError):
    pass


class Panoramax:
    def __init__(self, client: Client, base_url: str) -> None:
        self._client, self._base_url = client, base_url
        self._takes_filter = True

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        found: list[Capture] = []
        for box in boxes_round(point, metres / 1000):
            bbox = ",".join(f"{edge:.6f}" for edge in box)
            found += self._search(bbox=bbox, limit=_LIMIT) if flat else self._panoramas(bbox)
        return nearest_first(found, point, metres, flat=flat)

    def by_id(self, id_: str) -> Capture:
        with suppress(_BadParameter):
            for capture in self._search(ids=id_):
                if capture.id == id_:
                    return capture
        raise Gone("Panoramax has no picture with this id")

    def download(self, capture: Capture) -> list[bytes]:
        return [self._client.image(capture.image_url)]

    def _panoramas(self, bbox: str) -> list[Capture]:
        if self._takes_filter:
            try:
                return self._search(bbox=bbox, limit=_LIMIT, filter="field_of_view=360")
            except _BadParameter:  # Only the catalogue knows this filter.
                self._takes_filter = False
        return self._search(bbox=bbox, limit=_LIMIT_WITHOUT_FILTER)

    def _search(self, **params: object) -> list[Capture]:
        return self._client.get(f"{self._base_url}/search", self._read, params=params)

    def _read(self, response: httpx2.Response) -> list[Capture]:
        if response.is_client_error and response.status_code not in (403, 408):
            kind = _BadParameter if response.status_code == 400 else GeotellError
            raise kind(f"Panoramax refused the search. {self._client.describe(response)}")
        features = self._client.json_object(response).get("features")
        if not isinstance(features, list):
            raise ServiceFault(self._client.describe(response))
        return list(_captures(features, self._base_url.removesuffix("/api")))


def _captures(features: list[Any], site: str) -> Iterator[Capture]:
    for feature in features:
        # One malformed item should not cost the point its other pictures.
        with suppress(AttributeError, KeyError, TypeError, ValueError, OverflowError):
            yield _capture(feature, site)


def _angle(properties: dict[str, Any], name: str) -> float | None:
    degrees = properties.get(name)
    return None if degrees is None or not isfinite(float(degrees)) else float(degrees)


def _heading(properties: dict[str, Any]) -> float | None:
    """The azimuth is the way of travel, and the yaw turns the picture's centre away from it."""
    azimuth, yaw = _angle(properties, "view:azimuth"), _angle(properties, "pers:yaw")
    if azimuth is None or not yaw:
        return yaw or azimuth
    # Some cameras write their compass heading as the yaw too.
    return azimuth if abs(azimuth - yaw) <= 1 else (azimuth + yaw) % 360


def _capture(feature: dict[str, Any], site: str) -> Capture:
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
        page=f"{site}/#focus=pic&pic={quote(str(feature['id']))}",
        image_url=(assets.get("sd") or assets["hd"])["href"],
        pitch=_angle(properties, "pers:pitch") or 0.0,
        roll=_angle(properties, "pers:roll") or 0.0,
    )
