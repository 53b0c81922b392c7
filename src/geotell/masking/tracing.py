"""Maps of pixels: their patches, and the regions that trace them."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.masking.regions import Region

Mask = NDArray[np.bool_]

_TOLERANCE = 0.6


def regions_of(mask: Mask, kind: str, size: tuple[int, int]) -> list[Region]:
    """`mask` lies over a picture of this size, at any resolution."""
    scale = np.array(size) / mask.shape[::-1]
    # The border puts an outline that runs along the frame just outside the picture.
    framed = np.pad(mask, 1, mode="edge").view(np.uint8)
    return [
        Region(kind, tuple(map(tuple, ((outline - 0.5) * scale).round(1).tolist())))
        for outline in _outlines(framed, 0)
    ]


def _outlines(mask: NDArray[np.uint8], left: int) -> Iterator[NDArray[np.int32]]:
    """A region has no holes, so a patch with one is cut in two through it."""
    rings, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=(left, 0))
    holes = [ring for index, ring in enumerate(rings) if family[0, index, 3] >= 0]
    if holes:
        start, _, width, _ = cv2.boundingRect(holes[0])
        cut = start + width // 2 - left
        yield from _outlines(mask[:, : cut + 1], left)
        yield from _outlines(mask[:, cut:], left + cut)
        return
    for ring in rings:
        if len(outline := cv2.approxPolyDP(ring, _TOLERANCE, closed=True).reshape(-1, 2)) >= 3:
            yield np.asarray(outline, np.int32)


def union(masks: Iterable[Mask]) -> Mask:
    return np.asarray(np.logical_or.reduce(list(masks)))


def grown(mask: Mask, pixels: float) -> Mask:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= pixels)


def closed(mask: Mask, pixels: float) -> Mask:
    """With its gaps filled, where they are under twice this wide."""
    return ~grown(~grown(mask, pixels), pixels)


def rim_of(mask: Mask) -> Mask:
    return mask & grown(~mask, 1)


def patches_of(mask: Mask) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each pixel's patch, and each patch's area. Patch 0 is all the rest, and has area 0."""
    _, patches, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = np.array(stats[:, cv2.CC_STAT_AREA], np.int32)
    areas[0] = 0
    return np.asarray(patches, np.int32), areas


def patches_touching(mask: Mask, other: Mask) -> Mask:
    patches, areas = patches_of(mask)
    touches = np.bincount(patches[mask & other], minlength=len(areas)) > 0
    return np.asarray(touches[patches])
