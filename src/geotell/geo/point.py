"""Positions on the Earth, the distance between them, and the score of a guess."""

from dataclasses import dataclass
from math import atan2, cos, exp, radians, sin, sqrt

EARTH_RADIUS_KM = 6371.0
MAX_GEOSCORE = 5000.0
GEOSCORE_SCALE_KM = 1492.7
THRESHOLDS_KM = (1, 25, 200, 750, 2500)


@dataclass(frozen=True, slots=True)
class Point:
    """A position in degrees."""

    lat: float
    lon: float

    def __post_init__(self) -> None:
        if not -90 <= self.lat <= 90:
            raise ValueError(f"latitude {self.lat} is not between -90 and 90")
        if not -180 <= self.lon <= 180:
            raise ValueError(f"longitude {self.lon} is not between -180 and 180")

    @property
    def is_placeholder(self) -> bool:
        """Cameras without a fix and models without an idea both write (0, 0)."""
        return self.lat == 0 and self.lon == 0


def distance_km(a: Point, b: Point) -> float:
    """The haversine distance."""
    h = (
        sin(radians(b.lat - a.lat) / 2) ** 2
        + cos(radians(a.lat)) * cos(radians(b.lat)) * sin(radians(b.lon - a.lon) / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * atan2(sqrt(h), sqrt(max(0.0, 1 - h)))


def geoscore(km: float) -> float:
    """5000 for a perfect guess, falling towards 0 with the error."""
    return MAX_GEOSCORE * exp(-km / GEOSCORE_SCALE_KM)
