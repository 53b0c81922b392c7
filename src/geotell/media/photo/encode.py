"""Writes pixels as a new file, in the manner of the file that they came from."""

from dataclasses import replace
from io import BytesIO
from math import sqrt
from typing import Any

from PIL import Image

from geotell.media.photo.decode import Photo, from_frames
from geotell.media.photo.formats import Format
from geotell.media.photo.kept_tags import NO_TAGS, KeptTags
from geotell.support.errors import PhotoError

WITHOUT_TAGS = (Format.GIF, Format.BMP)
"""These are written with no profile either."""

_ANIMATED = (Format.GIF, Format.PNG, Format.WEBP, Format.AVIF)
_OPAQUE = (Format.JPEG, Format.BMP)
_WHITE = (255, 255, 255)
_QUALITY = 92
_PNG_EFFORT = 4
_AVIF_SPEED = 8
_LOSSY_ERROR = 16.0
_ROUNDING_ERROR = 4.0


def copy_format(photo: Photo) -> Format:
    """The photo's own, where that can be written."""
    if photo.format is Format.BMP and photo.alpha:
        return Format.PNG
    # HEVC encoders come under patents and the GPL.
    return Format.JPEG if photo.format is Format.HEIC else photo.format


def fitted_to(photo: Photo, target: Format) -> Photo:
    """Reduce a photo to the frames, transparency and gamut that `target` can hold."""
    frames = photo.frames if target in _ANIMATED else photo.frames[:1]
    if target is not photo.format and Format.GIF in (target, photo.format):
        # A GIF counts its repeats, and the other formats their plays.
        loops = photo.loops and photo.loops + (-1 if target is Format.GIF else 1)
        frames = [replace(f, loops=None if photo.loops and not loops else loops) for f in frames]
    return from_frames(_fitted_frame(frame, target) for frame in frames)


def encode(photo: Photo, target: Format, tags: KeptTags = NO_TAGS) -> bytes:
    """The pixels, their transparency, the cleaned colour profile and `tags`, and nothing else."""
    first, *later = (_image(frame, target, photo) for frame in photo.frames)
    options = _options(photo, target)
    if target is Format.TIFF:
        options["tiffinfo"] = tags.tiff_tags()
    elif target not in WITHOUT_TAGS:
        options |= {"exif": tags.exif(), "xmp": tags.xmp()}
    if target is Format.PNG and tags.xmp():
        options["pnginfo"] = _png_xmp(tags.xmp())
    if later:
        durations = [round(frame.milliseconds) for frame in photo.frames]
        options |= {"save_all": True, "append_images": later, "duration": durations}
        if photo.loops is not None or target is not Format.GIF:
            options["loop"] = 1 if photo.loops is None else photo.loops
    buffer = BytesIO()
    try:
        first.save(buffer, target.upper(), icc_profile=photo.profile, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise PhotoError(f"the copy cannot be written as {target}: {error}") from error
    return buffer.getvalue()


def encoding_error(photo: Photo, target: Format) -> float:
    """How far `encode` may move the brightness of an 8 × 8 block, on average, out of 255."""
    if target is Format.JPEG and photo.jpeg_tables:
        # Quantising moves each coefficient by at most half its step.
        return _ROUNDING_ERROR + sqrt(sum(step**2 for step in photo.jpeg_tables[0]) / 64) / 2
    is_lossless = photo.is_lossless and target is Format.WEBP
    return 0.0 if is_lossless or target in (Format.PNG, Format.TIFF, Format.BMP) else _LOSSY_ERROR


def _fitted_frame(frame: Photo, target: Format) -> Photo:
    if frame.alpha and target in _OPAQUE:
        return replace(frame, pixels=frame.as_seen(_WHITE), alpha=None, profile=None)
    if frame.profile and target in WITHOUT_TAGS:
        frame = replace(frame, pixels=replace(frame, alpha=None).as_seen(), profile=None)
    if frame.alpha and target is Format.GIF:
        return replace(frame, alpha=frame.alpha.point(lambda level: 255 * (level > 127)))
    return frame


def _image(frame: Photo, target: Format, whole: Photo) -> Image.Image:
    """The frames of an animation all get one mode."""
    if target is Format.GIF:
        return _with_palette(frame)
    image = frame.pixels.convert("RGB") if whole.later_frames else frame.pixels
    if not any(other.alpha for other in (whole, *whole.later_frames)):
        return image
    alpha = frame.alpha or Image.new("L", image.size, 255)
    return Image.merge(image.mode + "A", (*image.split(), alpha))


def _with_palette(frame: Photo) -> Image.Image:
    """A frame with few enough colours keeps them all."""
    pixels = frame.pixels.convert("RGB")
    if not frame.alpha:
        return pixels.quantize(256)
    image = pixels.quantize(255)
    palette = image.getpalette() or []
    image.info["transparency"] = clear = len(palette) // 3
    image.putpalette([*palette, 0, 0, 0])
    image.paste(clear, mask=frame.alpha.point(lambda level: 255 - level))
    return image


def _png_xmp(packet: bytes) -> Any:
    from PIL.PngImagePlugin import PngInfo

    info = PngInfo()
    info.add_itxt("XML:com.adobe.xmp", packet)
    return info


def _options(photo: Photo, target: Format) -> dict[str, Any]:
    if target is Format.JPEG:
        subsampling = {(True, True): "4:2:0", (True, False): "4:2:2"}
        quality = {"qtables": photo.jpeg_tables} if photo.jpeg_tables else {"quality": _QUALITY}
        return {"subsampling": subsampling.get(photo.jpeg_halves_colour, "4:4:4"), **quality}
    is_see_through = any(frame.alpha for frame in photo.frames)
    options: dict[Format, dict[str, Any]] = {
        Format.PNG: {"compress_level": _PNG_EFFORT},
        Format.WEBP: {"lossless": photo.is_lossless, "quality": _QUALITY, "exact": True},
        Format.AVIF: {"quality": _QUALITY, "speed": _AVIF_SPEED},
        Format.TIFF: {"compression": "tiff_adobe_deflate"},
        # A see-through frame must not be drawn over the one before it.
        Format.GIF: {"disposal": 2 if is_see_through else 1},
        Format.BMP: {},
    }
    return options[target]
