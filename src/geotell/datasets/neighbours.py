"""Find near positions, and copies of a picture, without comparing every pair."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import cos, degrees, pi

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.geo.point import EARTH_RADIUS_KM, Point, unit_vectors

Positions = NDArray[np.float64]
"""An array of rows, each a latitude and a longitude."""
Indices = NDArray[np.intp]

USUAL_APART_KM = 25.0
"""How far test photos are kept from training photos, unless the user says otherwise."""
_QUERIES_AT_ONCE = 128
_HELD_AT_ONCE = 16_384
# Under a metre. Rounding must not part two photos of one spot.
_COSINE_SLACK = 1e-15

FINGERPRINT_SIDE = 64
"""A picture need not be decoded any larger than this."""
_FREQUENCIES, _MOST_BITS_APART, _BAND_BITS = 16, 24, 16
_COSINES = np.cos(
    np.outer(np.arange(_FREQUENCIES), np.arange(FINGERPRINT_SIDE) + 0.5) * np.pi / FINGERPRINT_SIDE
)


def positions_of(points: Iterable[Point]) -> Positions:
    return np.array([(point.lat, point.lon) for point in points], dtype=float).reshape(-1, 2)


class Neighbours:
    """Holds positions in order of latitude, so that a search reads only a band of them."""

    def __init__(self, positions: Positions) -> None:
        self._order = np.argsort(positions[:, 0], kind="stable")
        self._latitudes = positions[self._order, 0]
        self._directions = unit_vectors(*positions[self._order].T)

    def nearest(self, queries: Positions, km: float) -> tuple[Indices, NDArray[np.float64]]:
        """Return each query's nearest index and its distance, or -1 and infinity past `km`."""
        found = np.full(len(queries), -1, dtype=np.intp)
        best = np.full(len(queries), _least_cosine(km))
        for rows, held, cosines in self._compared(queries, km):
            is_nearer = (highest := cosines.max(axis=1)) > best[rows]
            found[rows[is_nearer]] = held[cosines.argmax(axis=1)[is_nearer]]
            best[rows[is_nearer]] = highest[is_nearer]
        return found, np.where(found < 0, np.inf, EARTH_RADIUS_KM * np.arccos(best.clip(-1, 1)))

    def around(self, queries: Positions, km: float) -> Indices:
        """Return the indices of the positions within `km` of any query."""
        found = [
            held[cosines.max(axis=0) > _least_cosine(km)]
            for _, held, cosines in self._compared(queries, km)
        ]
        return np.unique(np.concatenate([np.empty(0, dtype=np.intp), *found]))

    def _compared(
        self, queries: Positions, km: float
    ) -> Iterator[tuple[Indices, Indices, NDArray[np.float64]]]:
        reach = degrees(km / EARTH_RADIUS_KM) + 1e-6
        order = np.argsort(queries[:, 0])
        for start in range(0, len(order), _QUERIES_AT_ONCE):
            rows = order[start : start + _QUERIES_AT_ONCE]
            south, north = queries[rows[0], 0] - reach, queries[rows[-1], 0] + reach
            first, end = np.searchsorted(self._latitudes, (south, north))
            directions = unit_vectors(*queries[rows].T)
            for begin in range(first, end, _HELD_AT_ONCE):
                band = slice(begin, min(begin + _HELD_AT_ONCE, end))
                yield rows, self._order[band], directions @ self._directions[band].T


def _least_cosine(km: float) -> float:
    return cos(min(km / EARTH_RADIUS_KM, pi)) - _COSINE_SLACK


def fingerprint(image: Image.Image) -> int:
    """Compute a perceptual hash: a bit for each low DCT frequency, set if above the median."""
    grey = image.convert("L").resize((FINGERPRINT_SIDE, FINGERPRINT_SIDE), Image.Resampling.BOX)
    # Rounding keeps the noise of floating point out of a plain picture's bits.
    strengths = (_COSINES @ np.asarray(grey, dtype=float) @ _COSINES.T).round(3)
    return int.from_bytes(np.packbits(strengths > np.median(strengths)).tobytes())


def look_alike(a: int, b: int) -> bool:
    return (a ^ b).bit_count() <= _MOST_BITS_APART


class CopyFinder:
    """Holds fingerprints by bands of their bits, and compares only those that share a band."""

    def __init__(self) -> None:
        self._seen: dict[tuple[int, int], list[tuple[int, str]]] = defaultdict(list)

    def find(self, bits: int) -> str | None:
        """Return the name of a kept picture that looks the same."""
        seen = (entry for band in _bands(bits) for entry in self._seen.get(band, ()))
        return next((name for other, name in seen if look_alike(bits, other)), None)

    def keep(self, name: str, bits: int) -> None:
        entry = bits, name
        for band in _bands(bits):
            self._seen[band].append(entry)


def _bands(bits: int) -> list[tuple[int, int]]:
    starts = range(0, _FREQUENCIES**2, _BAND_BITS)
    return [(at, bits >> at & (1 << _BAND_BITS) - 1) for at in starts]
