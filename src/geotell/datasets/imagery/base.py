"""What a service says about its street pictures, and the ways in which asking it can fail."""

from dataclasses import dataclass
from enum import StrEnum

from geotell.geo.point import Point
from geotell.support.errors import GeotellError


class SourceName(StrEnum):
    PANORAMAX = "panoramax"
    MAPILLARY = "mapillary"
    GOOGLE = "google"


class ServiceFault(GeotellError):
    """One request failed, and may succeed if it is sent again."""


class Withheld(ServiceFault):
    """A 403 or a web page came in place of an image. The block may be temporary or permanent."""


class Gone(GeotellError):
    """The service no longer has this picture."""


@dataclass(frozen=True, slots=True)
class Capture:
    """What a service says about one of its pictures. Empty text is unknown."""

    id: str
    position: Point
    """Where the camera stood."""
    is_panorama: bool
    heading: float | None = None
    """The direction of the picture's centre, in degrees east of north."""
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
