"""Write pixels as a new file, in the manner of their original, and say what that loses.

A few tags may stay: how to show a panorama and, on request, whose photo it is. Each is read as a
number or a line of text, and written anew.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from io import BytesIO
from math import sqrt
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from geotell.media.photo.blocks import HEIF_GAIN_MAP, Block, Holds
from geotell.media.photo.decode import MADE_SRGB, Photo, from_frames
from geotell.media.photo.formats import ANIMATED, Format
from geotell.media.photo.profiles import clean_profile
from geotell.media.photo.tags import read_directories, read_iptc, read_properties
from geotell.support.errors import PhotoError

_ARTIST, _COPYRIGHT, _TIFF_XMP = 315, 33432, 700
_PROJECTIONS = ("equirectangular", "cylindrical")
_SIZES = (
    *("CroppedAreaImageWidthPixels", "FullPanoWidthPixels", "CroppedAreaLeftPixels"),
    *("CroppedAreaImageHeightPixels", "FullPanoHeightPixels", "CroppedAreaTopPixels"),
)
# These level the horizon. The headings are left out, since they tell which way north is.
_TILTS = ("PosePitchDegrees", "PoseRollDegrees")
_NUMBER = re.compile(r"[-+]?\d{1,7}(\.\d+)?")
_CREDITS = {
    Holds.EXIF: (_ARTIST, _COPYRIGHT),
    Holds.XMP: ("dc:creator", "dc:rights"),
    Holds.IPTC: (80, 116),
    Holds.TEXT: ("Author", "Copyright"),
}
_LONGEST_CREDIT = 300
_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/">{}</rdf:Description></rdf:RDF></x:xmpmeta>'
)
_CREATOR = "<dc:creator><rdf:Seq><rdf:li>{}</rdf:li></rdf:Seq></dc:creator>"
_RIGHTS = '<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{}</rdf:li></rdf:Alt></dc:rights>'

WITHOUT_TAGS = (Format.GIF, Format.BMP)
"""The formats that have no place for tags, and are written with no profile either."""

_OPAQUE = (Format.JPEG, Format.BMP)
_WHITE = (255, 255, 255)
_QUALITY = 92
_PNG_EFFORT = 4
_AVIF_SPEED = 8
# The headers of an animated AVIF, in which libavif puts the time of writing twice.
_AVIF_TIMES = re.compile(rb"((?:mvhd|tkhd|mdhd)\x01...).{16}", re.DOTALL)
_LOSSY_ERROR = 16.0
_ROUNDING_ERROR = 4.0
_GIF_COLOURS = 256

_GAIN_MAP = re.compile(rb"hdrgm:|hdr-gain-map|HDRGainMap|urn:iso:std:iso:ts:21496")
_MOTION = re.compile(
    rb"(?:MotionPhoto|MicroVideo)(?:=[\"']|>)1|MotionPhoto_Data|\0ftyp(?:mp4|iso|qt)"
)
_DEPTH = re.compile(rb"GDepth:|depthData|Semantic(?:=[\"']|>)Depth|DualShot_DepthMap")
# A multi-picture entry of the kind "disparity", in either byte order, which holds one eye's view.
_STEREO = re.compile(rb"[\0 ]\x02\0\x02|\x02\0\x02[\0 ]")
_SEARCHED = (Holds.XMP, Holds.TRAILER, Holds.MAKER_DATA)
_MULTI_PICTURE_ENTRIES = 0xB002


@dataclass(frozen=True)
class KeptTags:
    panorama: Mapping[str, str | float] = field(default_factory=dict)
    """Google's Photo Sphere properties."""
    author: str = ""
    copyright: str = ""

    def scaled(self, factor: float) -> "KeptTags":
        sizes = {n: round(float(v) * factor) for n, v in self.panorama.items() if n in _SIZES}
        return replace(self, panorama={**self.panorama, **sizes})

    def xmp(self) -> bytes:
        parts = [f"<GPano:{name}>{value}</GPano:{name}>" for name, value in self.panorama.items()]
        credits = (_CREATOR, self.author), (_RIGHTS, self.copyright)
        parts += (form.format(escape(text, quote=False)) for form, text in credits if text)
        return _PACKET.format("".join(parts)).encode() if parts else b""

    def exif(self) -> bytes:
        block = Image.Exif()
        block.update({tag: text for tag, text in self.tiff_tags().items() if tag != _TIFF_XMP})
        return block.tobytes() if block else b""

    def tiff_tags(self) -> dict[int, bytes]:
        credit = {_ARTIST: self.author.encode(), _COPYRIGHT: self.copyright.encode()}
        return {tag: text for tag, text in (credit | {_TIFF_XMP: self.xmp()}).items() if text}

    def in_words(self) -> Iterator[str]:
        if self.panorama:
            yield "kept the tags that show it as a panorama, without its heading"
        for name, text in (("author", self.author), ("copyright notice", self.copyright)):
            if text:
                yield f"kept the {name}, “{text}”"


def panorama_in(blocks: Iterable[Block]) -> dict[str, str | float]:
    stated = {
        name.rpartition(":")[2]: value
        for block in blocks
        if block.holds is Holds.XMP and b"ProjectionType" in block.data
        for name, value in read_properties(block.data)
    }
    if (projection := stated.get("ProjectionType", "").lower()) not in _PROJECTIONS:
        return {}
    uses_viewer = stated.get("UsePanoramaViewer", "").lower() != "false"
    kept: dict[str, str | float] = {"ProjectionType": projection}
    kept["UsePanoramaViewer"] = str(uses_viewer)
    for name in (*_SIZES, *_TILTS):
        if _NUMBER.fullmatch(stated.get(name, "")):
            kept[name] = round(float(stated[name]), 1 if name in _TILTS else None)
    return kept


def credit_in(blocks: Iterable[Block]) -> tuple[str, str]:
    """Read the author and the copyright notice. XMP comes first, since its encoding is known."""
    found = ["", ""]
    for block in sorted(blocks, key=lambda block: block.holds is not Holds.XMP):
        values = list(_values_in(block))
        for index, key in enumerate(_CREDITS.get(block.holds, ())):
            texts = (_line(value) for name, value in values if name == key)
            found[index] = found[index] or "; ".join(dict.fromkeys(filter(None, texts)))
    return found[0][:_LONGEST_CREDIT], found[1][:_LONGEST_CREDIT]


def _values_in(block: Block) -> Iterator[tuple[object, str]]:
    if block.holds is Holds.XMP:
        yield from read_properties(block.data)
    elif block.holds is Holds.IPTC:
        yield from read_iptc(block.data)
    elif block.holds is Holds.EXIF:
        for main in read_directories(block.data)[:1]:
            # What follows a text's end mark is left over from an earlier value.
            yield from ((tag, main.text(tag).partition("\0")[0]) for tag in (_ARTIST, _COPYRIGHT))
    elif block.where == "PNG text":
        yield from re.findall(r"^(\w+): (.*)", block.data.decode(errors="replace"), re.MULTILINE)


def _line(text: str) -> str:
    return " ".join("".join(filter(str.isprintable, word)) for word in text.split())


def copy_format(photo: Photo) -> Format:
    """Choose a copy's format: the photo's own, where that can be written."""
    if photo.format is Format.BMP and photo.alpha:
        return Format.PNG
    # HEVC encoders come under patents and the GPL.
    return Format.JPEG if photo.format is Format.HEIC else photo.format


def fitted_to(photo: Photo, target: Format) -> Photo:
    """Reduce a photo to the frames, transparency and gamut that `target` can hold."""
    frames = photo.frames if target in ANIMATED else photo.frames[:1]
    if target is not photo.format and Format.GIF in (target, photo.format):
        # A GIF counts its repeats, and the other formats their plays.
        loops = photo.loops and photo.loops + (-1 if target is Format.GIF else 1)
        frames = [replace(f, loops=None if photo.loops and not loops else loops) for f in frames]
    return from_frames(_fitted_frame(frame, target) for frame in frames)


def encode(photo: Photo, target: Format, tags: KeptTags) -> bytes:
    """Write the pixels, their transparency, the cleaned profile and `tags`, and nothing else."""
    first, *later = (_image(frame, target, photo) for frame in photo.frames)
    options = _options(photo, target)
    if target is Format.TIFF:
        options["tiffinfo"] = tags.tiff_tags()
    elif target not in WITHOUT_TAGS:
        options |= {"exif": tags.exif(), "xmp": tags.xmp()}
    if target is Format.PNG and tags.xmp():
        options["pnginfo"] = PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", tags.xmp())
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
    if later and target is Format.AVIF:
        return _AVIF_TIMES.sub(lambda header: header[1] + bytes(16), buffer.getvalue())
    return buffer.getvalue()


def encoding_error(photo: Photo, target: Format) -> float:
    """Return how far `encode` may move the mean brightness of an 8 × 8 block, out of 255."""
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
    """Return a frame as the encoder takes it. The frames of an animation all get one mode."""
    image = frame.pixels
    if whole.later_frames or target is Format.GIF:
        image = image.convert("RGB")
    if target is Format.GIF:
        return _with_palette(image, frame.alpha) if frame.alpha else image.quantize(_GIF_COLOURS)
    if not any(other.alpha for other in (whole, *whole.later_frames)):
        return image
    alpha = frame.alpha or Image.new("L", image.size, 255)
    return Image.merge(image.mode + "A", (*image.split(), alpha))


def _with_palette(pixels: Image.Image, alpha: Image.Image) -> Image.Image:
    """Reduce to 255 colours, and add one for what is transparent."""
    image = pixels.quantize(255)
    palette = image.getpalette() or []
    image.info["transparency"] = clear = len(palette) // 3
    image.putpalette([*palette, 0, 0, 0])
    image.paste(clear, mask=alpha.point(lambda level: 255 - level))
    return image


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


def losses_in_picture(photo: Photo, fitted: Photo, target: Format) -> Iterator[str]:
    """Yield a note for each thing that decoding, or fitting the photo to `target`, lost."""
    if target is not photo.format:
        yield f"{photo.format} became {target}"
    if photo.had_more_frames and not fitted.later_frames:
        yield "only one frame or page was kept"
    yield from photo.losses
    if photo.profile and not fitted.profile:
        yield MADE_SRGB
    if photo.alpha and not fitted.alpha:
        yield "what was transparent is now white"
    if target is Format.GIF and not all(f.pixels.getcolors(_GIF_COLOURS) for f in fitted.frames):
        yield f"its colours were reduced to {_GIF_COLOURS} a frame"


def losses_in_file(blocks: Sequence[Block]) -> Iterator[str]:
    """Yield a note for each dropped part that a user may miss, such as a gain map or a video."""
    # A maker note names these features even in a photo that has none of them.
    searched = [b.data for b in blocks if b.holds in _SEARCHED and not b.where.startswith("EXIF m")]
    if any(map(_GAIN_MAP.search, searched)) or any(b.where == HEIF_GAIN_MAP for b in blocks):
        yield "the HDR gain map was dropped, so highlights are dimmer on an HDR screen"
    if any(map(_MOTION.search, searched)) or any(block.holds is Holds.VIDEO for block in blocks):
        yield "the motion photo's video was dropped"
    if any(map(_DEPTH.search, searched)):
        yield "the depth map was dropped, so the portrait's blur can no longer be changed"
    if any(block.where.startswith("MPF") and _is_stereo(block.data) for block in blocks):
        yield "the second view of the 3D photo was dropped"
    if any(block.holds is Holds.CREDENTIALS for block in blocks):
        yield "the content credentials were dropped"
    if any(block.holds is Holds.PROFILE and not clean_profile(block.data) for block in blocks):
        yield "the colour profile could not be read and was dropped, so colours may shift"


def _is_stereo(index: bytes) -> bool:
    tags = next((directory.tags for directory in read_directories(index)), {})
    entries = bytes(tags[_MULTI_PICTURE_ENTRIES].data) if _MULTI_PICTURE_ENTRIES in tags else b""
    return any(_STEREO.match(entries, start) for start in range(0, len(entries), 16))
