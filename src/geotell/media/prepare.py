"""Prepare a picture for a model: upright, within its limits, and with no metadata."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

from PIL import Image

from geotell.media.photo.decode import flattened, jpeg_of, open_photo, shrunk
from geotell.media.photo.formats import Format, read_photo, require_format
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.tags import orientation_in
from geotell.media.picture import ImageLimits, Picture
from geotell.support.errors import PhotoError

NO_LIMITS = ImageLimits()
_PNG, _JPEG = "image/png", "image/jpeg"
_QUALITIES = (92, 80)
_LONGEST_JPEG_SIDE = 65_500
_SHORTEST_USEFUL_SIDE = 16


def prepare(
    source: Path | bytes | Image.Image, limits: ImageLimits = NO_LIMITS, *, lossless: bool = False
) -> Picture:
    """Make a `Picture`, or raise a PhotoError for a broken or cut-off file.

    Within the limits, an upright JPEG and a lossless file keep their pixels exactly. An image is
    taken to be upright already, and keeps its pixels if it is called `lossless`.
    """
    if isinstance(source, Image.Image):
        return (_as_png if lossless else _as_jpeg)(flattened(source), limits)
    data = read_photo(source)
    at_least = None
    if require_format(data) is Format.JPEG:
        parts = split_jpeg(data)
        frame = parts.frame()
        short_side, long_side = sorted((frame.width, frame.height))
        if (side := limits.longest_side(frame.width, frame.height)) < long_side:
            at_least = short_side * side // long_side + 1
        elif frame.is_ordinary and frame.channels in (1, 3) and orientation_in(parts.exif) == 1:
            stripped = parts.stripped()
            if _fits(stripped, limits):
                return Picture(stripped, _JPEG, frame.width, frame.height)
    image, lossless = open_for_model(data, at_least)
    return (_as_png if lossless else _as_jpeg)(image, limits)


def open_for_model(data: bytes, at_least: int | None = None) -> tuple[Image.Image, bool]:
    """Return the upright RGB image, and whether its file is lossless."""
    photo = open_photo(data, at_least)
    if photo.is_lossless:
        # Converting its colours to sRGB would change the pixels.
        photo = replace(photo, profile=None)
    return photo.as_seen(), photo.is_lossless


def _fits(data: bytes, limits: ImageLimits) -> bool:
    return limits.max_bytes is None or len(data) <= limits.max_bytes


def _as_png(image: Image.Image, limits: ImageLimits) -> Picture:
    """Encode as a PNG, or as a JPEG if no PNG fits."""
    fitted = shrunk(image, limits.longest_side(*image.size))
    # The harder compression takes several times as long, and saves about a tenth.
    for effort in () if limits.jpeg_only else (1, 7):
        buffer = BytesIO()
        fitted.save(buffer, "PNG", compress_level=effort)
        if _fits(buffer.getvalue(), limits):
            picture = Picture(buffer.getvalue(), _PNG, *fitted.size)
            break
    else:
        picture = _as_jpeg(fitted, limits)
    changes = ["sent as a JPEG"] if picture.media_type != _PNG else []
    if (picture.width, picture.height) != image.size:
        changes.append(f"shrunk from {image.width} × {image.height}")
    return replace(picture, altered=", ".join(changes) or None)


def _as_jpeg(image: Image.Image, limits: ImageLimits) -> Picture:
    side = min(limits.longest_side(*image.size), _LONGEST_JPEG_SIDE)
    while True:
        fitted = shrunk(image, side)
        for quality in _QUALITIES:
            data = jpeg_of(fitted, quality)
            if _fits(data, limits):
                return Picture(data, _JPEG, *fitted.size)
        side = int(side * min(0.9, ((limits.max_bytes or 0) / len(data)) ** 0.5))
        if side < _SHORTEST_USEFUL_SIDE:
            raise PhotoError(f"the picture cannot be made to fit in {limits.max_bytes} bytes")
