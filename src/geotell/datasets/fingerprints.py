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

    def original_of(self, name: str, mark: int) -> str | None:
        """The name of an earlier picture that looks the same. If none does, this one is kept."""
        bands = [(at, mark >> at & (1 << _BAND_BITS) - 1) for at in range(0, _BITS, _BAND_BITS)]
        for band in bands:
            for other, other_name in self._seen[band]:
                if look_alike(mark, other):
                    return other_name
        entry = mark, name
        for band in bands:
            self._seen[band].append(entry)
        return None


@cache
def _cosines() -> NDArray[np.float64]:
    return np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) * np.pi / SIDE)
