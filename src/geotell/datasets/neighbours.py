"""Finds which positions lie near which, without comparing every pair."""

from collections.abc import Iterable, Iterator
from math import cos, degrees, pi

import numpy as np
from numpy.typing import NDArray

from geotell.geo.point import EARTH_RADIUS_KM, Point, unit_vectors

Positions = NDArray[np.float64]
"""A row of latitude and longitude for each."""
Indices = NDArray[np.intp]

USUAL_APART_KM = 25.0
"""How far test photos are kept from training photos, unless the user says otherwise."""
_ASKED_AT_ONCE = 128
_HELD_AT_ONCE = 16_384
# Under a metre. Rounding must not part two photos of one spot.
_COSINE_SLACK = 1e-15


def positions_of(points: Iterable[Point]) -> Positions:
    return np.array([(point.lat, point.lon) for point in points], dtype=float).reshape(-1, 2)


class Neighbours:
    """Holds positions in order of latitude, so that a search reads only a band of them."""

    def __init__(self, positions: Positions) -> None:
        self._order = np.argsort(positions[:, 0], kind="stable")
        self._latitudes = positions[self._order, 0]
        self._directions = unit_vectors(*positions[self._order].T)

    def nearest(self, asked: Positions, km: float) -> tuple[Indices, NDArray[np.float64]]:
        """For each, the nearest position within `km` and its distance, or -1 and infinity."""
        found = np.full(len(asked), -1, dtype=np.intp)
        best = np.full(len(asked), _least_cosine(km))
        for rows, held, cosines in self._compared(asked, km):
            is_nearer = (highest := cosines.max(axis=1)) > best[rows]
            found[rows[is_nearer]] = held[cosines.argmax(axis=1)[is_nearer]]
            best[rows[is_nearer]] = highest[is_nearer]
        return found, np.where(found < 0, np.inf, EARTH_RADIUS_KM * np.arccos(best.clip(-1, 1)))

    def around(self, asked: Positions, km: float) -> Indices:
        """The positions that lie within `km` of any of those asked about."""
        found = [
            held[cosines.max(axis=0) > _least_cosine(km)]
            for _, held, cosines in self._compared(asked, km)
        ]
        return np.unique(np.concatenate([np.empty(0, dtype=np.intp), *found]))

    def _compared(
        self, asked: Positions, km: float
    ) -> Iterator[tuple[Indices, Indices, NDArray[np.float64]]]:
        reach = degrees(km / EARTH_RADIUS_KM) + 1e-6
        order = np.argsort(asked[:, 0])
        for start in range(0, len(order), _ASKED_AT_ONCE):
            rows = order[start : start + _ASKED_AT_ONCE]
            south, north = asked[rows[0], 0] - reach, asked[rows[-1], 0] + reach
            first, end = np.searchsorted(self._latitudes, (south, north))
            directions = unit_vectors(*asked[rows].T)
            for begin in range(first, end, _HELD_AT_ONCE):
                band = slice(begin, min(begin + _HELD_AT_ONCE, end))
                yield rows, self._order[band], directions @ self._directions[band].T


def _least_cosine(km: float) -> float:
    return cos(min(km / EARTH_RADIUS_KM, pi)) - _COSINE_SLACK
