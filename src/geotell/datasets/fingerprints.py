"""Tells a copy of a picture, resized or encoded again, from a different picture."""

from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 64
"""A picture need not be decoded any larger than this."""
_FREQUENCIES = 16
_BITS = _FREQUENCIES**2
_MOST_BITS_APART = 24
_BAND_BITS = 16


def fingerprint(image: Image.Image) -> int:
    """One bit for each low spatial frequency: whether it is above the median."""
    grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BOX), dtype=float)
    # Rounding keeps the noise of floating point out of a plain picture's bits.
    strengths = (_cosines() @ grey @ _cosines().T).round(3)
    return int.from_bytes(np.packbits(strengths > np.median(strengths)).tobytes())


def look_alike(a: int, b: int) -> bool:
    return (a ^ b).bit_count() <= _MOST_BITS_APART


class CopyFinder:
    """Compares a picture only with those that share a band of bits with it, not with all."""

    def __init__(self) -> None:
        self._seen: dict[tuple[int, int], list[tuple[int, str]]] = defaultdict(list)

    def find(self, mark: int) -> str | None:
        """The name of a kept picture that looks the same."""
        seen = (entry for band in _bands(mark) for entry in self._seen.get(band, ()))
        return next((name for other, name in seen if look_alike(mark, other)), None)

    def keep(self, name: str, mark: int) -> None:
        entry = mark, name
        for band in _bands(mark):
            self._seen[band].append(entry)


def _bands(mark: int) -> list[tuple[int, int]]:
    return [(at, mark >> at & (1 << _BAND_BITS) - 1) for at in range(0, _BITS, _BAND_BITS)]


@cache
def _cosines() -> NDArray[np.float64]:
    return np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) * np.pi / SIDE)
