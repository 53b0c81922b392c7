"""Detect text, QR codes and bar codes, and the signs that carry them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt

import cv2
import numpy as np
import zxingcpp
from PIL import Image
from shapely import Polygon, STRtree
from zxingcpp import BarcodeFormat, BarcodeFormats

from geotell.masking.geometry import Corners, Pixels, hull, rounded_corners, share_within, widened
from geotell.masking.regions import Region
from geotell.masking.text.lines import TextLine, find_lines, read_text
from geotell.masking.text.signs import find_face

_MOST_PIXELS = 24e6
_MOST_PIXELS_TURNED = 1.5e6
_CODE_MARGIN = 0.08

_MARGIN = 1.3
_SMALLEST_SIGN_LETTER, _SIGN_DETECTIONS = 24, 2


@dataclass(frozen=True, slots=True)
class Code:
    outline: Polygon
    text: str | None


def find_codes(pixels: Pixels) -> list[Code]:
    """Each code once, with a margin."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    # Bars are scanned along rows and columns only, so slanting ones need the picture turned.
    detections = [
        *_scan(grey, 0, _MOST_PIXELS, BarcodeFormat.AllReadable),
        *_scan(grey, 45, _MOST_PIXELS_TURNED, BarcodeFormat.AllLinear),
    ]
    codes: list[Code] = []
    for code in detections:
        if all(share_within(code.outline, other.outline) < 0.8 for other in codes):
            codes.append(code)
    return codes


def _scan(
    grey: Pixels, degrees: float, most_pixels: float, formats: BarcodeFormat
) -> Iterator[Code]:
    height, width = grey.shape
    turn = cv2.getRotationMatrix2D((0, 0), degrees, min(1.0, sqrt(most_pixels / grey.size)))
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) @ turn[:, :2].T
    turn[:, 2] = -corners.min(axis=0)
    size = [ceil(side) for side in np.ptp(corners, axis=0)]
    if size[0] * size[1] > 4 * most_pixels:
        return  # A long, thin strip, which turned would be nearly all blank.
    view = cv2.warpAffine(grey, turn, size) if size != [width, height] else grey
    for code in zxingcpp.read_barcodes(view, BarcodeFormats(formats), return_errors=True):
        # A QR code that is damaged for this reader may not be for another. Anything else that
        # fails its checksum is usually a fence.
        if not code.valid and code.format != BarcodeFormat.QRCode:
            continue
        at = code.position
        seen = [(p.x, p.y, 1) for p in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
        outline = (np.array(seen) @ cv2.invertAffineTransform(turn).T).astype(np.float32)
        side = max(cv2.minAreaRect(outline)[1])
        whole = _with_whole_bars(grey, outline, side)
        yield Code(widened(whole, 2 + _CODE_MARGIN * side), code.text if code.valid else None)


def _with_whole_bars(grey: Pixels, outline: Corners, side: float) -> Polygon:
    """A tilted bar code is reported as a thin band, and would still scan above and below it."""
    corner = np.maximum(outline.min(axis=0) - side, 0).astype(int)
    right, bottom = (outline.max(axis=0) + side + 1).astype(int)
    window = grey[corner[1] : bottom, corner[0] : right]
    band = np.zeros_like(window)
    cv2.fillConvexPoly(band, (outline - corner).astype(np.int32), 1)
    if not band.any():
        return hull(outline)
    dark = (window < window[band > 0].mean()).view(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(dark)
    bars = [label for label in np.unique(labels[band > 0]) if boxes[label, 2:4].max() <= side]
    rows, columns = np.nonzero(np.isin(labels, bars))
    return hull(
        cv2.convexHull(
            np.vstack([outline, np.column_stack([columns, rows]) + corner], dtype=np.float32)
        )
    )


def detect(
    image: Image.Image,
    *,
    read: bool = False,
    faint: bool = True,
    signs_in: Image.Image | None = None,
) -> list[Region]:
    """Regions of kind `text`, `code` and `sign`, with margins. Any thread may call it.

    With `read`, a region holds what it says where that can be made out. The regions are the same
    either way. `signs_in` is another view of the picture, in which to trace the signs' edges.
    They are then sought further from the text too.
    """
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    surfaces = pixels if signs_in is None else np.asarray(signs_in)
    codes = find_codes(pixels)
    regions = [_region("code", code.outline, code.text if read else None) for code in codes]
    wholes = [code.outline for code in codes]
    for detections in _group(find_lines(pixels, faint)):
        first = detections[0]
        is_short_and_lone = len(detections) == 1 and first.is_one_letter_long
        if not faint and is_short_and_lone and len(_read(pixels, detections) or "") < 2:
            continue
        outline = widened(hull([_with_margin(line) for line in detections]), 0)
        if first.clear or not _lies_within(outline, wholes):
            regions.append(_region("text", outline, _read(pixels, detections) if read else None))
        is_badge = first.is_one_letter_long and first.height < _SMALLEST_SIGN_LETTER
        if first.clear and not is_badge and not _lies_within(first.outline(), wholes):
            face = find_face(surfaces, first)
            if face is None and signs_in is not None:
                # The colour right beside the letters may be a logo's.
                length, height = first.length + 2 * first.height, 3 * first.height
                face = find_face(surfaces, replace(first, length=length, height=height))
            # A plain wall or sky round a chance pattern would cost much of the picture.
            is_sure = len(detections) > _SIGN_DETECTIONS or bool(face and _read(pixels, detections))
            if face is not None and is_sure and not _lies_within(face, [outline]):
                wholes.append(face)
                regions.append(_region("sign", face))
    return sorted(regions, key=lambda region: region.box[1])


def line_of(region: Region) -> TextLine:
    """Return the line of text in a detected mask, without the margin that `detect` gave it."""
    (x, y), (length, height), degrees = cv2.minAreaRect(np.array(region.polygon, np.float32))
    if length < height:
        length, height, degrees = height, length, degrees + 90
    margins = 2 * _MARGIN * (sqrt(_MARGIN**2 + height) - _MARGIN)
    return TextLine(x, y, length - margins, height - margins, (degrees + 90) % 180 - 90, clear=True)


def _group(lines: Sequence[TextLine]) -> list[list[TextLine]]:
    """Gather the detections of each line, keeping their order."""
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


def _read(pixels: Pixels, detections: Sequence[TextLine]) -> str | None:
    # The surest detection of large lettering is often only a part of it.
    first, longest = detections[0], max(detections, key=lambda line: (line.clear, line.length))
    tried = [first, longest] if longest.length > 1.3 * first.length else [first]
    return max((read_text(pixels, line) or "" for line in tried), key=len) or None


def _region(kind: str, polygon: Polygon, text: str | None = None) -> Region:
    return Region(kind, rounded_corners(polygon), text)
