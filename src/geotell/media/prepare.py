"""The one way by which pixels reach a model: upright, within its limits, and with nothing else."""

from pathlib import Path

from PIL import Image

from geotell.media.photo.decode import (
    check_size,
    flattened,
    jpeg_of,
    jpeg_orientation,
    open_upright,
    shrunk,
)
from geotell.media.photo.formats import Format, read_photo, require_format
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.picture import ImageLimits, Picture
from geotell.support.errors import PhotoError

_NO_LIMITS = ImageLimits()
_MEDIA_TYPE = "image/jpeg"
_QUALITIES = (92, 80)
_LONGEST_JPEG_SIDE = 65_500
_SHORTEST_USEFUL_SIDE = 16


def prepare(source: Path | bytes | Image.Image, limits: ImageLimits = _NO_LIMITS) -> Picture:
    """An upright JPEG within the limits keeps its compressed pixels; anything else is encoded.

    An image is taken to be upright already. A broken or cut-off file raises a PhotoError.
    """
    if isinstance(source, Image.Image):
        return _encoded(flattened(source), limits)
    data = read_photo(source)
    at_least = None
    if require_format(data) is Format.JPEG:
        parts = split_jpeg(data)
        frame = parts.frame()
        check_size(frame.width, frame.height)
        short_side, long_side = sorted((frame.width, frame.height))
        if limits.max_side and long_side > limits.max_side:
            at_least = short_side * limits.max_side // long_side + 1
        elif frame.is_ordinary and frame.channels in (1, 3) and jpeg_orientation(parts) == 1:
            stripped = parts.stripped()
            if _fits(stripped, limits):
                return Picture(stripped, _MEDIA_TYPE, frame.width, frame.height)
    return _encoded(open_upright(data, at_least), limits)


def _fits(data: bytes, limits: ImageLimits) -> bool:
    return limits.max_bytes is None or len(data) <= limits.max_bytes


def _encoded(image: Image.Image, limits: ImageLimits) -> Picture:
    side = min(max(image.size), limits.max_side or _LONGEST_JPEG_SIDE, _LONGEST_JPEG_SIDE)
    while True:
        fitted = shrunk(image, side)
        for quality in _QUALITIES:
            data = jpeg_of(fitted, quality)
            if _fits(data, limits):
                return Picture(data, _MEDIA_TYPE, *fitted.size)
        side = int(side * min(0.9, ((limits.max_bytes or 0) / len(data)) ** 0.5))
        if side < _SHORTEST_USEFUL_SIDE:
            raise PhotoError(f"the picture cannot be made to fit in {limits.max_bytes} bytes")
