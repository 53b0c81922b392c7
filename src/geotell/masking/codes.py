"""Finds QR codes, bar codes and their kin."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, sqrt

import cv2
import numpy as np
import zxingcpp
from shapely import Polygon
from zxingcpp import BarcodeFormat, BarcodeFormats

from geotell.masking.networks import Pixels
from geotell.masking.shapes import Corners, hull, share_within, widened

_MOST_PIXELS = 24e6
_MOST_PIXELS_TURNED = 1.5e6
_MARGIN = 0.08


@dataclass(frozen=True, slots=True)
class Code:
    outline: Polygon
    text: str | None


def find_codes(pixels: Pixels) -> list[Code]:
    """Each code once, with a margin."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    # Bars are scanned along rows and columns only, so slanting ones need the picture turned.
    sightings = [
        *_scan(grey, 0, _MOST_PIXELS, BarcodeFormat.AllReadable),
        *_scan(grey, 45, _MOST_PIXELS_TURNED, BarcodeFormat.AllLinear),
    ]
    codes: list[Code] = []
    for code in sightings:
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
        yield Code(widened(whole, 2 + _MARGIN * side), code.text if code.valid else None)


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
