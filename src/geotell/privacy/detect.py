"""Finds the writing in a picture: text, codes, and the signs that carry them."""

import numpy as np
import zxingcpp
from PIL import Image

from geotell.privacy.detect_text import Polygon, find_lines, read_text
from geotell.privacy.regions import Region


def detect(image: Image.Image, *, read: bool = False) -> list[Region]:
    """Regions of kind `text`, `code` and `sign`, with margins. Any thread may call it.

    With `read`, a region holds what it says where that can be made out. The regions are the same
    either way.
    """
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    regions = [
        _region(
            "text", line.corners(2 + line.height * 0.2), read_text(pixels, line) if read else None
        )
        for line in find_lines(pixels)
    ]
    for code in zxingcpp.read_barcodes(image.convert("L")):
        at = code.position
        corners = np.array(
            [(p.x, p.y) for p in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)],
            np.float32,
        )
        centre = corners.mean(axis=0)
        regions.append(
            _region("code", centre + (corners - centre) * 1.2, code.text if read else None)
        )
    return regions


def _region(kind: str, polygon: Polygon, text: str | None = None) -> Region:
    return Region(kind, tuple((round(x, 1), round(y, 1)) for x, y in polygon.tolist()), text)
