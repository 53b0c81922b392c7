"""Writes pixels as a new file, in the manner of the file that they came from."""

from io import BytesIO
from math import sqrt
from typing import Any

from PIL import Image

from geotell.media.photo.decode import Photo
from geotell.media.photo.formats import Format
from geotell.support.errors import PhotoError

COPY_FORMATS = {
    Format.JPEG: Format.JPEG,
    Format.PNG: Format.PNG,
    Format.WEBP: Format.WEBP,
    Format.AVIF: Format.AVIF,
    Format.TIFF: Format.TIFF,
    # HEVC encoders come under patents and the GPL.
    Format.HEIC: Format.JPEG,
}
_QUALITY = 92
_PNG_EFFORT = 4
_AVIF_SPEED = 8
_LOSSY_ERROR = 16.0
_ROUNDING_ERROR = 4.0


def encode(photo: Photo) -> bytes:
    """The pixels, their transparency and the cleaned colour profile, and nothing else."""
    target = COPY_FORMATS[photo.format]
    image = photo.pixels
    if photo.alpha:
        image = Image.merge(image.mode + "A", (*image.split(), photo.alpha))
    buffer = BytesIO()
    try:
        image.save(buffer, target.upper(), icc_profile=photo.profile, **_options(photo, target))
    except (OSError, ValueError, RuntimeError) as error:
        raise PhotoError(f"the copy cannot be written as {target}: {error}") from error
    return buffer.getvalue()


def encoding_error(photo: Photo) -> float:
    """How far `encode` may move the brightness of an 8 × 8 block, on average, out of 255."""
    if photo.is_lossless:
        return 0.0
    if not photo.jpeg_tables:
        return _LOSSY_ERROR
    # Quantising moves each coefficient by at most half its step.
    return _ROUNDING_ERROR + sqrt(sum(step**2 for step in photo.jpeg_tables[0]) / 64) / 2


def _options(photo: Photo, target: Format) -> dict[str, Any]:
    if target is Format.JPEG:
        subsampling = {(True, True): "4:2:0", (True, False): "4:2:2"}
        quality = {"qtables": photo.jpeg_tables} if photo.jpeg_tables else {"quality": _QUALITY}
        return {"subsampling": subsampling.get(photo.jpeg_halves_colour, "4:4:4"), **quality}
    options: dict[Format, dict[str, Any]] = {
        Format.PNG: {"compress_level": _PNG_EFFORT},
        Format.WEBP: {"lossless": photo.is_lossless, "quality": _QUALITY, "exact": True},
        Format.AVIF: {"quality": _QUALITY, "speed": _AVIF_SPEED},
        Format.TIFF: {"compression": "tiff_adobe_deflate"},
    }
    return options[target]
