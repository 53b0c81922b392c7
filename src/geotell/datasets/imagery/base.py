"""What every source of street pictures offers, and how it can fail."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from geotell.geo.point import Point, distance_km
from geotell.support.errors import GeotellError


class SourceName(StrEnum):
    PANORAMAX = "panoramax"
    MAPILLARY = "mapillary"
    GOOGLE = "google"


class ServiceFault(GeotellError):
    """One request failed in a way that may pass."""


class Withheld(ServiceFault):
    """A 403 or a web page came in place of an image. It may be a passing block, or a final one."""


class Gone(GeotellError):
    """The service no longer has this picture."""


@dataclass(frozen=True, slots=True)
class Capture:
    """What a service says about one of its pictures. Empty text is unknown."""

    id: str
    position: Point
    """The camera's."""
    is_panorama: bool
    heading: float | None = None
    """Of the picture's centre, in degrees east of north."""
    sequence: str = ""
    author: str = ""
    licence: str = ""
    date: str = ""
    page: str = ""
    image_url: str = ""
    """Empty where a service's addresses expire."""
    pitch: float = 0.0
    """Degrees by which a panorama's centre looks up."""
    roll: float = 0.0
    """Degrees by which its right side is down."""


class Source(Protocol):
    """A service that has street pictures. Its methods can be called from several threads."""

    def near(self, point: Point, metres: int, *, flat: bool) -> list[Capture]:
        """Panoramas, and flat photos too if asked for, nearest first."""

    def by_id(self, id_: str) -> Capture:
        """Look up one picture, or raise `Gone`."""

    def download(self, capture: Capture) -> list[bytes]:
        """One image file, or the four views where the service renders them itself."""


def nearest_first(
    captures: Iterable[Capture], point: Point, metres: int, *, flat: bool
) -> list[Capture]:
    """Keep the wanted kind within `metres`, since a box has corners and filters may be ignored."""
    wanted = {capture.id: capture for capture in captures if flat or capture.is_panorama}
    ranked = sorted((distance_km(point, capture.position), id_) for id_, capture in wanted.items())
    return [wanted[id_] for km, id_ in ranked if km * 1000 <= metres]
