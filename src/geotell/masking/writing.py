"""Finds the writing in a picture: text, codes, and the signs that carry them."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from PIL import Image
from shapely import Polygon, STRtree

from geotell.masking.codes import find_codes
from geotell.masking.grounds import within_grounds
from geotell.masking.networks import Pixels
from geotell.masking.regions import Region
from geotell.masking.shapes import Corners, hull, rounded_corners, share_within, widened
from geotell.masking.signs import find_face
from geotell.masking.text import TextLine, find_lines, read_text

_MARGIN = 1.3
_SMALLEST_SIGN_LETTER = 24


def detect(image: Image.Image, *, read: bool = False) -> list[Region]:
    """Regions of kind `text`, `code` and `sign`, with margins. Any thread may call it.

    With `read`, a region holds what it says where that can be made out. The regions are the same
    either way.
    """
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    codes = find_codes(pixels)
    regions = [_region("code", code.outline, code.text if read else None) for code in codes]
    wholes = [code.outline for code in codes]
    for sightings in _group(find_lines(pixels)):
        first = sightings[0]
        outline = widened(hull([_with_margin(line) for line in sightings]), 0)
        if first.clear or not _lies_within(outline, wholes):
            regions.append(_region("text", outline, _read(pixels, sightings) if read else None))
        is_badge = first.is_one_letter_long and first.height < _SMALLEST_SIGN_LETTER
        if first.clear and not is_badge and not _lies_within(first.outline(), wholes):
            face = find_face(pixels, first)
            if face is not None and not _lies_within(face, [outline]):
                wholes.append(face)
                regions.append(_region("sign", face))
    return sorted(regions, key=lambda region: region.box[1])


def detect_for_blending(image: Image.Image) -> list[Region]:
    """With no margin past the edge of a board."""
    return within_grounds(image, detect(image))


def _group(lines: Sequence[TextLine]) -> list[list[TextLine]]:
    """Gather the sightings of each line, keeping their order."""
    outlines = [line.outline() for line in lines]
    tree = STRtree(outlines)
    groups: dict[int, list[TextLine]] = {}
    for index, outline in enumerate(outlines):
        firsts = (near for near in sorted(tree.query(outline)) if near in groups)
        first = next((near for near in firsts if _same_line(outlines[near], outline)), index)
        groups.setdefault(first, []).append(lines[index])
    return list(groups.values())


def _same_line(a: Polygon, b: Polygon) -> bool:
    both = a.union(b)
    wastes_little = both.convex_hull.area <= 1.15 * both.area
    return bool(wastes_little and a.intersection(b).area >= 0.6 * min(a.area, b.area))


def _with_margin(line: TextLine) -> Corners:
    # Small lines are outlined less exactly, for their size, than large ones.
    return line.corners(_MARGIN * sqrt(line.height))


def _lies_within(shape: Polygon, others: Sequence[Polygon]) -> bool:
    return any(share_within(shape, other) >= 0.99 for other in others)


def _read(pixels: Pixels, sightings: Sequence[TextLine]) -> str | None:
    # The surest sighting of large lettering is often only a part of it.
    first, longest = sightings[0], max(sightings, key=lambda line: (line.clear, line.length))
    tried = [first, longest] if longest.length > 1.3 * first.length else [first]
    return max((read_text(pixels, line) or "" for line in tried), key=len) or None


def _region(kind: str, polygon: Polygon, text: str | None = None) -> Region:
    return Region(kind, rounded_corners(polygon), text)
