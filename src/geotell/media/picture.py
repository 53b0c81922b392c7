"""A photo in the only form that a model may see."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import ceil, inf
from typing import Any


@dataclass(frozen=True, slots=True)
class ImageLimits:
    """The largest picture that a model takes. None is no limit."""

    max_side: int | None = None
    max_bytes: int | None = None
    patch_side: int | None = None
    """A service cuts the picture into squares of this side, and takes `max_patches` of them."""
    max_patches: int | None = None
    max_patches_a_side: int | None = None
    max_side_among_many: tuple[int, int] | None = None
    """A count and a side. In a request of more pictures than the count, that side is the limit."""
    max_pictures: int | None = None
    jpeg_only: bool = False
    max_total_bytes: int | None = None
    """For all the pictures of one request."""

    def narrowed(self, side: int) -> "ImageLimits":
        return replace(self, max_side=min(side, self.max_side or side))

    def among(self, count: int) -> "ImageLimits":
        """Return the limits for each picture of a request that holds this many."""
        limits = self
        if self.max_total_bytes:
            share = self.max_total_bytes // max(count, 1)
            limits = replace(self, max_bytes=min(share, self.max_bytes or share))
        if self.max_side_among_many and count > self.max_side_among_many[0]:
            return limits.narrowed(self.max_side_among_many[1])
        return limits

    def longest_side(self, width: int, height: int) -> int:
        """Return the longer side of a picture of this size, once it is shrunk to fit."""
        short, long = sorted((width, height))
        side = min(long, self.max_side or long)
        if not (patch := self.patch_side):
            return side
        side = min(side, patch * (self.max_patches_a_side or side))

        def has_too_many_patches(side: int) -> bool:
            across = max(1, round(short * (side / long)))
            return ceil(side / patch) * ceil(across / patch) > (self.max_patches or inf)

        return bisect_left(range(1, side + 1), True, key=has_too_many_patches)


@dataclass(frozen=True, slots=True)
class Picture:
    """Upright, encoded pixels with no metadata and no name. Only `media.prepare` makes one."""

    data: bytes = field(repr=False)
    media_type: str
    width: int
    height: int
    altered: str | None = None
    """How it was changed to meet a limit, if its source was lossless."""
    source: Mapping[str, Any] | None = field(default=None, compare=False)
    """Which file, frame and part of a sample it shows, if it can be made again from those."""
