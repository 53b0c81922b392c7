"""Helpers for polygons, binary masks and float images."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil, floor
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw
from shapely import MultiPoint, Polygon, get_coordinates

from geotell.masking.regions import Box, Region

Corners = NDArray[np.float32]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]
"""Rows, columns and, for a picture, RGB channels."""

_TOLERANCE = 0.6
_GREY = 128.0
# A coarse cell with a quarter of its pixels known needs no help from a coarser one.
_TRUST = 4.0


def hull(points: ArrayLike) -> Polygon:
    return MultiPoint(np.reshape(points, (-1, 2))).convex_hull


def corners_of(polygon: Polygon) -> Corners:
    return np.asarray(get_coordinates(polygon)[:-1], np.float32)


def rounded_corners(polygon: Polygon) -> tuple[tuple[float, float], ...]:
    """Return the corners as a `Region` holds them."""
    return tuple((round(x, 1), round(y, 1)) for x, y in corners_of(polygon).tolist())


def thickness_of(polygon: Polygon) -> float:
    """The width of a long strip, and half that of a square."""
    return float(2 * polygon.area / polygon.length) if polygon.length else 0.0


def share_within(shape: Polygon, other: Polygon) -> float:
    return float(shape.intersection(other).area / shape.area) if shape.area else 0.0


def widened(polygon: Polygon, margin: float) -> Polygon:
    """The polygon with each side moved out by at least `margin`, and needless corners dropped."""
    wide = polygon.buffer(margin, cap_style="square", join_style="mitre", mitre_limit=1.5)
    box = wide.oriented_envelope
    return box if box.area <= 1.1 * wide.area else wide


def coverage(size: tuple[int, int], regions: Iterable[Region]) -> Mask:
    """Rasterise regions: the pixels that `apply_masks` paints, as rows and columns."""
    covered = np.zeros(size[::-1], dtype=np.bool_)
    for region in regions:
        if (placed := stencil_of(size, region)) is not None:
            (left, top, right, bottom), stencil = placed
            covered[top:bottom, left:right] |= np.asarray(stencil) > 0
    return covered


def masked_share(size: tuple[int, int], regions: Sequence[Region]) -> float:
    """The part of the picture that the regions cover, from 0 to 1. Overlaps count once."""
    return int(np.count_nonzero(coverage(size, regions))) / (size[0] * size[1])


def share_in(region: Region, mask: Mask, size: tuple[int, int]) -> float:
    """Return the share of a region in a mask that lies over a picture of this size."""
    zoom = max(mask.shape) / max(size)
    small = region.scaled(zoom, zoom)
    if (placed := stencil_of((mask.shape[1], mask.shape[0]), small)) is None:
        return 0.0
    (left, top, right, bottom), stencil = placed
    under = mask[top:bottom, left:right][np.asarray(stencil) > 0]
    return float(under.mean()) if under.size else 0.0


def mask_of(outline: Image.Image, size: tuple[int, int]) -> Mask:
    """Resize a greyscale outline, and make it binary."""
    return resized(np.asarray(outline), size) > 127


def stencil_of(
    size: tuple[int, int], region: Region
) -> tuple[tuple[int, int, int, int], Image.Image] | None:
    """The region's box within the picture, and its shape within that box."""
    x0, y0, x1, y1 = region.box
    left, top, right, bottom = within(region.box, size)
    if left >= right or top >= bottom:
        return None
    stencil = Image.new("L", (right - left, bottom - top))
    points = [(x - left, y - top) for x, y in region.polygon]
    if all(x in (x0, x1) and y in (y0, y1) for x, y in region.polygon) and len(set(points)) == 4:
        # A box may reach far past the picture, where the drawing code would overflow.
        stencil.paste(255, (0, 0, *stencil.size))
    else:
        ImageDraw.Draw(stencil).polygon(points, fill=255)
    return (left, top, right, bottom), stencil


def regions_of(mask: Mask, kind: str, size: tuple[int, int]) -> list[Region]:
    """Trace a mask as polygons. It lies over a picture of this size, at any resolution."""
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


def bounds_of(mask: Mask) -> tuple[int, int, int, int]:
    """Return left, top, right and bottom. They are all 0 for an empty mask."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return left, top, left + width, top + height


def within(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Round a box outwards, and clip it to a picture of this size."""
    left, top, right, bottom = box
    width, height = size
    return (
        max(0, floor(left)),
        max(0, floor(top)),
        min(width, ceil(right)),
        min(height, ceil(bottom)),
    )


def fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Scale a size so that its longer side is `side`."""
    width, height = (max(1, round(length * side / max(size))) for length in size)
    return width, height


def union(masks: Iterable[Mask]) -> Mask:
    return np.asarray(np.logical_or.reduce(list(masks)))


def distances_from(mask: Mask) -> Floats:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3), np.float32)


def grown(mask: Mask, pixels: float) -> Mask:
    return distances_from(mask) <= pixels


def closed(mask: Mask, pixels: float) -> Mask:
    """Morphological closing: fill the gaps that are under twice this wide."""
    return ~grown(~grown(mask, pixels), pixels)


def rim_of(mask: Mask) -> Mask:
    return mask & grown(~mask, 1)


def patches_of(mask: Mask) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Label the connected components, and give their areas. Label 0 is the rest, of area 0."""
    _, patches, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = np.array(stats[:, cv2.CC_STAT_AREA], np.int32)
    areas[0] = 0
    return np.asarray(patches, np.int32), areas


def patches_touching(mask: Mask, other: Mask) -> Mask:
    patches, areas = patches_of(mask)
    touches = np.bincount(patches[mask & other], minlength=len(areas)) > 0
    return np.asarray(touches[patches])


def smooth_fill(colours: Floats, known: Floats) -> Floats:
    """Inpaint by push-pull. `known` weighs each pixel from 0 to 1, and 0 has no effect at all."""
    return _filled(colours * known[..., None], known)


def outline_colours(
    pixels: NDArray[np.uint8], covered: NDArray[np.bool_], size: tuple[int, int]
) -> tuple[Floats, Floats]:
    """The colours that border the covered pixels, at this size, and 1 where there is one."""
    outline = cv2.dilate(covered.view(np.uint8), np.ones((3, 3), np.uint8)) - covered
    rows, columns = np.nonzero(outline)
    height, width = covered.shape
    cells = rows * size[1] // height * size[0] + columns * size[0] // width
    counts, *sums = (
        np.bincount(cells, values, size[0] * size[1]).reshape(size[::-1])
        for values in (None, *pixels[rows, columns].T)
    )
    means = np.dstack(sums) / np.maximum(counts, 1)[..., None]
    return means.astype(np.float32), (counts > 0).astype(np.float32)


def stretched(values: Floats, low: float, high: float) -> Floats:
    """Map `low` to 0 and `high` to 1, and clip."""
    return np.clip((values - low) / (high - low), 0, 1)


def as_image(levels: Floats, size: tuple[int, int]) -> Image.Image:
    """Convert levels from 0 to 255 to an image of this size."""
    whole = levels.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(cv2.resize(whole, size, interpolation=cv2.INTER_LINEAR))


def resized(values: NDArray[Any], size: tuple[int, int]) -> Floats:
    """Resize by averaging when shrinking, and by interpolation when enlarging."""
    values = values.astype(np.float32) if values.dtype == np.bool_ else values
    method = cv2.INTER_AREA if size[0] < values.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(values, size, interpolation=method), np.float32)


def blurred(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma), np.float32)


def _filled(weighted: Floats, weights: Floats) -> Floats:
    height, width = weights.shape
    if height == width == 1:
        return weighted / weights if weights.any() else np.full_like(weighted, _GREY)
    colours, half = (np.asarray(cv2.pyrDown(a), np.float32) for a in (weighted, weights))
    gain = np.minimum(_TRUST, 1 / np.maximum(half, 1e-6))
    coarse = cv2.pyrUp(_filled(colours * gain[..., None], half * gain), dstsize=(width, height))
    return np.asarray(weighted + (1 - weights[..., None]) * coarse, np.float32)
