"""Decode a file into upright pixels."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

from PIL import Image, ImageCms, ImageFile

from geotell.media.photo import formats, jpeg, profiles
from geotell.media.photo.blocks import Holds, blocks_of, exif_of
from geotell.media.photo.formats import MAX_PIXELS, Format, check_size, read_photo, require_format
from geotell.media.photo.heif import Heif
from geotell.media.photo.tags import is_camera_raw, orientation_in, read_directories
from geotell.media.picture import Picture
from geotell.support.errors import PhotoError

_MAX_FRAMES = 2000
BACKDROP = (128, 128, 128)
MADE_SRGB = "its colours were converted to sRGB"

_DECODERS = {
    Format.JPEG: ("PIL.JpegImagePlugin", "JpegImageFile"),
    Format.PNG: ("PIL.PngImagePlugin", "PngImageFile"),
    Format.WEBP: ("PIL.WebPImagePlugin", "WebPImageFile"),
    Format.AVIF: ("PIL.AvifImagePlugin", "AvifImageFile"),
    Format.HEIC: ("pi_heif", "HeifImageFile"),
    Format.TIFF: ("PIL.TiffImagePlugin", "TiffImageFile"),
    Format.GIF: ("PIL.GifImagePlugin", "GifImageFile"),
    Format.BMP: ("PIL.BmpImagePlugin", "BmpImageFile"),
}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_PROFILE_SPACES = {"L": b"GRAY", "RGB": b"RGB ", "CMYK": b"CMYK"}
_TIFF_SIZE, _TIFF_BITS_PER_SAMPLE = (256, 257), 258


@dataclass(frozen=True)
class Photo:
    """A file's first picture, upright, at 8 bits a channel and in its own colour space."""

    format: Format
    pixels: Image.Image
    """Mode L or RGB."""
    alpha: Image.Image | None = None
    profile: bytes | None = None
    """The ICC profile, as `clean_profile` rebuilt it. None is sRGB."""
    jpeg_tables: list[list[int]] | None = None
    """The quantisation tables, that for brightness first."""
    jpeg_halves_colour: tuple[bool, bool] = (True, True)
    """Whether the chroma is subsampled, horizontally and vertically."""
    is_lossless: bool = False
    had_more_frames: bool = False
    losses: Sequence[str] = ()
    """What else the decoding gave up, as notes for the user."""
    later_frames: Sequence["Photo"] = ()
    """The rest of an animation, if every frame was asked for."""
    milliseconds: float = 0
    """How long this frame of an animation shows."""
    loops: int | None = None
    """How often an animation repeats, as its format counts. 0 is for ever."""

    @property
    def frames(self) -> list["Photo"]:
        return [replace(self, later_frames=()), *self.later_frames]

    def as_seen(self, underlay: tuple[int, int, int] = BACKDROP) -> Image.Image:
        """Return the picture in sRGB, over a plain colour where it is transparent."""
        image = _to_srgb(self.pixels, self.profile)
        if self.alpha:
            return Image.composite(image, Image.new("RGB", image.size, underlay), self.alpha)
        return image


def from_frames(frames: Iterable[Photo]) -> Photo:
    first, *later = frames
    return replace(first, later_frames=later)


def open_upright(source: Path | bytes, at_least: int | None = None) -> Image.Image:
    """Decode to RGB in sRGB. With `at_least`, a JPEG may come smaller, down to that short side."""
    return open_photo(read_photo(source), at_least).as_seen()


def image_of(picture: Picture, at_least: int | None = None) -> Image.Image:
    """Decode the pixels that a model is shown. See `open_upright` for `at_least`."""
    return open_upright(picture.data, at_least)


def thumbnail_jpeg(source: Path | bytes | Image.Image, side: int) -> bytes:
    """Make a small upright JPEG with no metadata, whose longer side is at most `side`."""
    image = flattened(source) if isinstance(source, Image.Image) else open_upright(source, side)
    return jpeg_of(shrunk(image, side), quality=80)


def flattened(image: Image.Image) -> Image.Image:
    """Convert any Pillow image to plain RGB in sRGB."""
    pixels, alpha, profile = _normalised(
        image, profiles.clean_profile(image.info.get("icc_profile"))
    )
    return Photo(Format.PNG, pixels, alpha, profile).as_seen()


def shrunk(image: Image.Image, side: int) -> Image.Image:
    scale = side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def cropped(image: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    """Cut out a box. Pillow's `crop` refuses one as large as the 200 megapixels of some phones."""
    return image.transform((box[2] - box[0], box[3] - box[1]), Image.Transform.EXTENT, box)


def jpeg_of(image: Image.Image, quality: int) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    # Pillow copies a comment across from wherever the image came from.
    return jpeg.split_jpeg(buffer.getvalue()).stripped()


def open_photo(data: bytes, at_least: int | None = None, *, every_frame: bool = False) -> Photo:
    """Decode a file. Raises a PhotoError if it is broken, too large, or not an image."""
    format_ = require_format(data)
    try:
        if format_ is Format.JPEG:
            return _open_jpeg(data, at_least)
        return from_frames(_frames(data, format_, every_frame))
    except PhotoError:
        raise
    except Exception as error:
        # Each decoder has its own ways to fail on a damaged file.
        reason = str(error).strip() or type(error).__name__
        raise PhotoError(f"the {format_} cannot be decoded: {reason}") from error


def pixel_count(data: bytes) -> int:
    """Count the pixels from the header. Return 0 if it is unreadable, or over the limit."""
    with suppress(Exception):
        if (format_ := require_format(data)) is not Format.JPEG:
            return prod(_header(data, format_).size)
        frame = jpeg.split_jpeg(data).frame()
        return frame.width * frame.height
    return 0


class _Stream(BytesIO):
    def read(self, size: int | None = -1) -> bytes:
        # Pillow applies its limit to a WebP if the first read brings more than the signature.
        return super().read(16 if size == 30 and self.tell() == 0 else size)


def _header(data: bytes, format_: Format) -> Any:
    """Open a file's header. `Image.open` would apply Pillow's lower limit on pixels."""
    module, name = _DECODERS[format_]
    file: ImageFile.ImageFile = getattr(import_module(module), name)(_Stream(data))
    check_size(*file.size)
    return file


def _open_jpeg(data: bytes, at_least: int | None) -> Photo:
    parts = jpeg.split_jpeg(data)
    parts.frame()  # Refuses a file that is cut off, which the decoder would fill with grey.
    # The decoder never sees the metadata, so damage there cannot stop it.
    file = _header(parts.stripped(), Format.JPEG)
    if at_least:
        file.draft(None, (at_least, at_least))
    file.load()
    orientation = orientation_in(parts.exif)
    pixels, _, profile = _normalised(_upright(file, orientation), profiles.jpeg_profile(parts))
    tables = dict.fromkeys(layer[3] for layer in file.layer[:3])
    first, last = file.layer[0], file.layer[-1]
    across, down = first[1] > last[1], first[2] > last[2]
    return Photo(
        Format.JPEG,
        pixels,
        profile=profile,
        jpeg_tables=[file.quantization[table] for table in tables],
        jpeg_halves_colour=(down, across) if orientation > 4 else (across, down),
        losses=[MADE_SRGB] if file.mode == "CMYK" else [],
    )


def _frames(data: bytes, format_: Format, every_frame: bool) -> Iterator[Photo]:
    """Decode the first frame, or each frame, of any file but a JPEG."""
    heif = Heif(data if format_ in (Format.AVIF, Format.HEIC) else b"")
    if format_ is Format.TIFF and is_camera_raw(data):
        raise PhotoError("it is a RAW file")
    # The decoder would paint the missing tiles green, and say nothing.
    if format_ is Format.HEIC and any(item.is_cut_off for item in (heif.primary, *heif.tiles)):
        raise PhotoError("the HEIC is cut off or damaged")
    file = _header(data, format_)
    profile = profiles.bmp_profile(data) if format_ is Format.BMP else file.info.get("icc_profile")
    if format_ is Format.GIF:
        profile = next((b.data for b in blocks_of(data) if b.holds is Holds.PROFILE), None)
    profile = profiles.clean_profile(profile)
    space = profiles.stated_space(data, format_, has_profile=bool(profile))
    # The HEIC and TIFF decoders crop and turn the picture themselves.
    crop, exif = None, exif_of(data) if format_ in (Format.PNG, Format.WEBP) else []
    if format_ is Format.AVIF:
        crop, exif = heif.crop(), read_directories(file.info.get("exif", b""))
    is_lossy = format_ in (Format.AVIF, Format.HEIC) or (
        format_ is Format.WEBP and any(kind == b"VP8 " for kind, _ in formats.webp_chunks(data))
    )
    is_hdr = space and space.is_hdr
    losses = {
        "colour depth was reduced to 8 bits": _bits(file, data, format_, heif) > 8,
        "HDR was converted to an ordinary picture, so highlights are dimmer": is_hdr,
        MADE_SRGB: file.mode == "CMYK",
    }
    is_animated, loops = getattr(file, "is_animated", False), file.info.get("loop")
    wants_all = every_frame and is_animated and format_ in formats.ANIMATED
    for _ in _seek_each(file) if wants_all else [0]:
        if format_ is Format.TIFF:
            # The decoder applies Pillow's limit only when it has to find the memory itself.
            file.im = Image.new(file.mode, [file.tag_v2[tag] for tag in _TIFF_SIZE], None).im
        file.load()
        image = _upright(cropped(file, crop) if crop else file, orientation_in(exif))
        photo = Photo(
            format_,
            *_normalised(image, profile),
            is_lossless=not is_lossy,
            had_more_frames=is_animated,
            losses=[loss for loss, applies in losses.items() if applies],
            milliseconds=file.info.get("duration", 0),
            loops=loops,
        )
        yield _in_space(photo, space) if space else photo


def _seek_each(file: Any) -> Iterator[int]:
    """Go to each frame of an animation in turn."""
    if file.n_frames > _MAX_FRAMES or file.n_frames * prod(file.size) > MAX_PIXELS:
        raise PhotoError(
            f"the animation has {file.n_frames:,} frames of {file.width} × {file.height}, and the "
            f"limit is {_MAX_FRAMES:,} frames and {MAX_PIXELS // 10**6} megapixels in all"
        )
    # An animated PNG may open with a picture that only viewers of stills show.
    for index in range(bool(file.info.get("default_image")), file.n_frames):
        file.seek(index)
        check_size(file.width * file.n_frames, file.height)
        yield index


def _in_space(photo: Photo, space: profiles.ColourSpace) -> Photo:
    """Give a wide gamut a profile, and make all else plain sRGB, which every viewer shows alike."""
    profile, mode = space.profile, photo.pixels.mode
    if profile is None or (mode == "RGB" and not space.has_srgb_corners and not space.is_hdr):
        return replace(photo, profile=profile)
    pixels = _to_srgb(photo.pixels.convert("RGB"), profile).convert(mode)
    return replace(photo, pixels=pixels, profile=None)


def _bits(file: Any, data: bytes, format_: Format, heif: Heif) -> int:
    if format_ is Format.TIFF:
        return int(max(file.tag_v2.get(_TIFF_BITS_PER_SAMPLE, [1])))
    return data[24] if format_ is Format.PNG else (heif.primary.property(b"pixi") or b"\x08")[-1]


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _normalised(
    image: Image.Image, profile: bytes | None
) -> tuple[Image.Image, Image.Image | None, bytes | None]:
    """Return the colour as L or RGB, the alpha if it is used, and the profile if it fits."""
    alpha = None
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    elif image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
        alpha = None if alpha.getextrema() == (255, 255) else alpha
    if image.mode == "CMYK":
        image, profile = _to_srgb(image, profile), None
    # A new image, since Pillow's encoders copy metadata from the one that a decoder made.
    pixels = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    pixels.info = {}
    fits = profile and profile[16:20] == _PROFILE_SPACES[pixels.mode]
    return pixels, alpha, profile if fits else None


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey to 8 bits. Pillow's own conversion clips at 255."""
    wide = image.convert("I") if image.mode.startswith("I;") else image
    brightest: Any = wide.getextrema()[1]
    white = max(brightest, 1 if wide.mode == "F" else 65535)
    return wide.point(lambda value: value * (255 / white) + 0.5).convert("L")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
        image.info = {}
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Build a conversion to sRGB, or return None if the profile is sRGB or unusable."""
    with suppress(ImageCms.PyCMSError, OSError):
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        transform = ImageCms.buildTransform(BytesIO(profile), srgb, mode, "RGB", flags=flags)
        if mode != "RGB":
            return transform
        probe = bytes([200, 60, 60, 60, 200, 60, 60, 60, 200, 40, 40, 40, 128, 128, 128])
        moved = transform.apply(Image.frombytes("RGB", (5, 1), probe)).tobytes()
        if any(abs(before - after) > 1 for before, after in zip(probe, moved, strict=True)):
            return transform
    return None
