"""List everything in an image file that is not the picture itself, whatever the format."""

import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from geotell.media.photo import jpeg
from geotell.media.photo.formats import (
    AFTER_THE_END,
    GIF_FRAME,
    Format,
    gif_parts,
    png_chunks,
    require_format,
    webp_chunks,
)
from geotell.media.photo.heif import Heif, Item
from geotell.media.photo.tags import Directory, read_directories


class Holds(Enum):
    """What a block holds."""

    EXIF = auto()
    XMP = auto()
    IPTC = auto()
    PHOTOSHOP = auto()
    TEXT = auto()
    PROFILE = auto()
    PICTURE = auto()
    FRAMES = auto()
    VIDEO = auto()
    MAKER_DATA = auto()
    CREDENTIALS = auto()
    TRAILER = auto()
    UNUSED_TABLES = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Block:
    holds: Holds
    where: str
    data: bytes = b""


TIFF_TAGS = "TIFF tags"
# The tags that say how a TIFF's pixels are laid out, and its colour profile.
TIFF_LAYOUT_TAGS = frozenset(
    {254, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 282, 283, 284, 296, 317, 320}
    | {322, 323, 324, 325, 338, 339, 347, 530, 531, 532, 34675}
)
# Where strips, tiles and a JPEG thumbnail start, and the tags that give their sizes.
_TIFF_PIXEL_TAGS = {273: 279, 324: 325, 513: 514}
_EXIF, _XMP, _C2PA = (Holds.EXIF, "EXIF"), (Holds.XMP, "XMP"), (Holds.CREDENTIALS, "C2PA")
_PROFILE, _FRAMES = (Holds.PROFILE, "colour profile"), (Holds.FRAMES, "further frames")
_TRAILER = (Holds.TRAILER, "after the end of the picture")
_NESTED_TAGS = {
    700: _XMP,
    33723: (Holds.IPTC, "IPTC"),
    34377: (Holds.PHOTOSHOP, "Photoshop block"),
    34675: _PROFILE,
    37500: (Holds.MAKER_DATA, "EXIF maker note"),
    37724: (Holds.PICTURE, "Photoshop layers"),
    50740: (Holds.MAKER_DATA, "EXIF private data"),
    52545: _C2PA,
}
_JPEG_HEADERS = {
    b"Exif\0": _EXIF,
    jpeg.XMP_HEADER: _XMP,
    b"Photoshop 3.0\0": (Holds.PHOTOSHOP, "Photoshop block"),
    b"JFXX\0": (Holds.PICTURE, "JFXX thumbnail"),
    b"MPF\0": (Holds.PICTURE, "MPF preview, gain map or depth map"),
    b"JP": _C2PA,
}
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP_RESOURCES = {
    0x0404: (Holds.IPTC, "IPTC"),
    0x0409: (Holds.PICTURE, "Photoshop thumbnail"),
    0x040C: (Holds.PICTURE, "Photoshop thumbnail"),
    0x0422: (Holds.EXIF, "EXIF in the Photoshop block"),
    0x0424: (Holds.XMP, "XMP in the Photoshop block"),
}
# The chunks that draw the picture, with the most that each can need.
_PNG_DRAWING = {b"IHDR": 13, b"PLTE": 768, b"IDAT": inf, b"tRNS": 256, b"IEND": 0}
_PNG_DRAWING |= {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4, b"sBIT": 4, b"pHYs": 9}
_PNG_DRAWING |= {b"bKGD": 6, b"fcTL": 26, b"fdAT": inf}
_WEBP_DRAWING = {b"VP8 ": inf, b"VP8L": inf, b"ALPH": inf, b"VP8X": 10, b"ANMF": 16}
_PNG_CHUNKS = {b"eXIf": _EXIF, b"caBX": _C2PA, b"acTL": _FRAMES, AFTER_THE_END: _TRAILER}
_WEBP_CHUNKS = {b"EXIF": _EXIF, b"C2PA": _C2PA, b"ANIM": _FRAMES, AFTER_THE_END: _TRAILER}
_WEBP_CHUNKS |= {b"XMP ": _XMP, b"ICCP": _PROFILE}
# ImageMagick and ExifTool keep other formats' blocks in text chunks, as hexadecimal.
_PNG_RAW_PROFILES = {
    "exif": Holds.EXIF,
    "app1": Holds.EXIF,
    "xmp": Holds.XMP,
    "8bim": Holds.PHOTOSHOP,
    "iptc": Holds.IPTC,
}
_GIF_COMMENTS = (b"!\xfe", b"!\x01")
_GIF_TIMING, _GIF_APPLICATION = b"!\xf9", b"!\xff"
_GIF_LOOP = re.compile(rb"NETSCAPE2\.0\x01..", re.DOTALL)
_GIF_APPLICATIONS = {b"XMP DataXMP": _XMP, b"ICCRGBG1012": _PROFILE}
_HEIF_BOXES = {b"moov": _FRAMES, b"mpvd": (Holds.VIDEO, "motion photo")}
HEIF_GAIN_MAP = "HEIF gain map"
_HEIF_PICTURES = {b"hvc1", b"av01", b"avc1", b"jpeg", b"grid", b"iden", b"iovl", b"tmap", b"unci"}
_ALPHA_PLANES = (b"auxiliary:alpha", b"auxid:1")
_MAX_INFLATED = 2**24
_MAX_NESTING = 3


def blocks_of(file: bytes | jpeg.Jpeg) -> list[Block]:
    """List a file's blocks, and the blocks within them. A damaged file gives what can be read."""
    blocks = _READERS[require_format(file)](file) if isinstance(file, bytes) else _in_jpeg(file)
    return list(_opened(blocks))


def exif_of(data: bytes) -> list[Directory]:
    """Read the directories of a file's first EXIF block, or of a TIFF."""
    blocks = _READERS[require_format(data)](data)
    return read_directories(next((b.data for b in blocks if b.holds is Holds.EXIF), b""))


def tiff_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Find where a TIFF's header, directories, values and pixels start and end."""
    yield 0, 16 if b"+" in data[2:4] else 8
    for directory in read_directories(data):
        yield directory.start, directory.end
        yield from ((tag.end - len(tag.data), tag.end) for tag in directory.tags.values())
        for offsets, sizes in _TIFF_PIXEL_TAGS.items():
            pieces = zip(directory.numbers(offsets), directory.numbers(sizes), strict=False)
            yield from ((a, a + n) for a, n in pieces if isinstance(a, int) and isinstance(n, int))


def _opened(blocks: Iterable[Block], depth: int = 0) -> Iterator[Block]:
    """Yield each block and then those within it, but no empty trailer."""
    for block in blocks:
        if block.data or block.holds is not Holds.TRAILER:
            yield block
        if depth < _MAX_NESTING and block.holds in _NESTED:
            yield from _opened(_NESTED[block.holds](block.data), depth + 1)


def _in_exif(data: bytes) -> Iterator[Block]:
    for directory in read_directories(data):
        if directory.name != "IFD0" and directory.tags.keys() & _TIFF_PIXEL_TAGS.keys():
            kind = "EXIF thumbnail" if 513 in directory.tags else "thumbnail or further page"
            yield Block(Holds.PICTURE, f"{kind} ({directory.name})")
        for number in sorted(directory.tags.keys() & _NESTED_TAGS.keys()):
            yield Block(*_NESTED_TAGS[number], bytes(directory.tags[number].data))


def _in_photoshop(data: bytes) -> Iterator[Block]:
    position = 0
    while data.startswith(b"8BIM", position) and position + 12 <= len(data):
        number, name_length = struct.unpack_from(">HB", data, position + 4)
        start = position + 6 + (name_length + 2) // 2 * 2 + 4
        size = int.from_bytes(data[start - 4 : start])
        if number in _PHOTOSHOP_RESOURCES:
            yield Block(*_PHOTOSHOP_RESOURCES[number], data[start : start + size])
        position = start + size + size % 2


def _in_jpeg(parts: jpeg.Jpeg) -> Iterator[Block]:
    # A long block is cut over several segments, and related facts over several comments.
    pieces: dict[tuple[Holds, str], list[bytes]] = {}
    for segment in parts.segments:
        if block := _in_segment(segment):
            if block.holds in (Holds.EXIF, Holds.XMP) and block.where != "extended XMP":
                yield block
            else:
                pieces.setdefault((block.holds, block.where), []).append(block.data)
    for (holds, where), found in pieces.items():
        yield Block(holds, where, (b"\n" if holds is Holds.TEXT else b"").join(found))
    if profile := parts.profile():
        yield Block(*_PROFILE, profile)
    if parts.stray:
        yield Block(Holds.UNKNOWN, "bytes between JPEG segments", parts.stray)
    yield Block(*_TRAILER, parts.trailer)


def _in_segment(segment: jpeg.Segment) -> Block | None:
    marker, payload = segment.marker, segment.payload
    if marker in jpeg.DRAWING_MARKERS:
        return None
    if marker == jpeg.COMMENT:
        return Block(Holds.TEXT, "JPEG comment", payload)
    if marker == jpeg.APP2 and payload.startswith(jpeg.PROFILE_HEADER):
        return None
    if payload.startswith(b"Adobe") and len(payload) <= jpeg.ADOBE_LENGTH:
        return None
    if payload.startswith(b"JFIF\0"):
        if len(payload) <= jpeg.JFIF_LENGTH:
            return None
        if payload[12] and payload[13]:
            return Block(Holds.PICTURE, "JFIF thumbnail")
    if payload.startswith(_EXTENDED_XMP):
        return Block(Holds.XMP, "extended XMP", payload[len(_EXTENDED_XMP) + 40 :])
    for header, (holds, where) in _JPEG_HEADERS.items():
        if payload.startswith(header):
            return Block(holds, where, payload if holds is Holds.EXIF else payload[len(header) :])
    name = re.match(rb"[A-Za-z][\w :.-]{2,31}", payload)
    label = f" ({name[0].decode().strip()})" if name else ""
    return Block(Holds.MAKER_DATA, f"JPEG APP{marker - jpeg.APP0} segment{label}", payload)


def _in_png(data: bytes) -> Iterator[Block]:
    texts = []
    for kind, content in png_chunks(data):
        if len(content) <= _PNG_DRAWING.get(kind, -1):
            continue
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            block = _in_png_text(kind, content)
            if block.holds is Holds.TEXT:
                texts.append(block.data)
            else:
                yield block
        elif kind == b"iCCP":
            yield Block(*_PROFILE, _inflated(content.partition(b"\0")[2][1:]))
        else:
            yield Block(*_PNG_CHUNKS.get(kind, _unknown("PNG chunk", kind)), content)
    if texts:
        yield Block(Holds.TEXT, "PNG text", b"\n".join(texts))


def _in_png_text(kind: bytes, content: bytes) -> Block:
    keyword, _, text = content.partition(b"\0")
    if kind == b"zTXt":
        text = _inflated(text[1:])
    elif kind == b"iTXt":
        is_compressed, text = text.startswith(b"\1"), text[2:].split(b"\0", 2)[-1]
        text = _inflated(text) if is_compressed else text
    if keyword == b"XML:com.adobe.xmp":
        return Block(*_XMP, text)
    name = keyword.decode("latin-1").lower().removeprefix("raw profile type ")
    if name in _PNG_RAW_PROFILES:
        with suppress(ValueError, IndexError):
            digits = re.sub(rb"[^0-9a-fA-F]", b"", text.split(maxsplit=2)[2])
            inner = bytes.fromhex(digits.decode())
            holds = Holds.PHOTOSHOP if inner.startswith(b"8BIM") else _PNG_RAW_PROFILES[name]
            return Block(holds, f"{name.upper()} in PNG text", inner)
    return Block(Holds.TEXT, "PNG text", keyword + b": " + text)


def _in_webp(data: bytes) -> Iterator[Block]:
    for kind, content in webp_chunks(data):
        if len(content) > _WEBP_DRAWING.get(kind, -1):
            yield Block(*_WEBP_CHUNKS.get(kind, _unknown("WebP chunk", kind)), content)


def _in_gif(data: bytes) -> Iterator[Block]:
    frames = 0
    for kind, content in gif_parts(data):
        if kind == GIF_FRAME:
            frames += 1
        elif kind == AFTER_THE_END:
            yield Block(*_TRAILER, content)
        elif kind in _GIF_COMMENTS:
            yield Block(Holds.TEXT, "GIF comment", content)
        elif kind == _GIF_APPLICATION and content[:11] in _GIF_APPLICATIONS:
            yield Block(*_GIF_APPLICATIONS[content[:11]], content[11:])
        elif not (kind == _GIF_TIMING and len(content) == 4) and not _GIF_LOOP.fullmatch(content):
            yield Block(Holds.UNKNOWN, "GIF extension", content)
    if frames > 1:
        yield Block(*_FRAMES)


def _in_tiff(data: bytes) -> Iterator[Block]:
    directories = read_directories(data)
    if len(directories) == 1 and directories[0].tags.keys() <= TIFF_LAYOUT_TAGS:
        yield from _in_exif(data)
    else:
        yield Block(Holds.EXIF, TIFF_TAGS, data)
    trailer = data[max(end for _, end in tiff_spans(data)) :] if directories else b""
    # A TIFF is padded to a whole word.
    yield Block(*_TRAILER, trailer if trailer.strip(b"\0") else b"")


def _in_heif(data: bytes) -> Iterator[Block]:
    heif = Heif(data)
    grids = (item for item in heif.items.values() if item.kind == b"grid")
    tiles = {tile for grid in grids for tile in grid.references.get(b"dimg", [])}
    for number, item in heif.items.items():
        if item is not heif.primary and number not in tiles:
            yield from _in_heif_item(item)
    if profile := heif.colour(b"prof", b"rICC"):
        yield Block(*_PROFILE, profile)
    if heif.crop():
        yield Block(Holds.PICTURE, "an area that is cropped off but still stored")
    end = len(data)
    for kind, start, end in heif.boxes:
        if kind not in (b"ftyp", b"meta", b"mdat"):
            yield Block(*_HEIF_BOXES.get(kind, _unknown("HEIF box", kind)), data[start:end])
    yield Block(*_TRAILER, data[end:])


def _in_heif_item(item: Item) -> Iterator[Block]:
    role = item.property(b"auxC")
    if item.kind == b"Exif":
        content = b"".join(item.extents)
        yield Block(*_EXIF, content[4 + int.from_bytes(content[:4]) :])
    elif item.kind not in _HEIF_PICTURES:
        is_xmp = item.kind == b"mime" and b"xml" in item.label
        yield Block(*(_XMP if is_xmp else _unknown("HEIF item", item.kind)), b"".join(item.extents))
    elif b"thmb" in item.references:
        yield Block(Holds.PICTURE, "HEIF thumbnail")
    elif not any(plane in role for plane in _ALPHA_PLANES):
        is_gain = item.kind == b"tmap" or b"gainmap" in role
        yield Block(
            Holds.PICTURE, HEIF_GAIN_MAP if is_gain else "HEIF depth map or further picture"
        )


def _unknown(container: str, kind: bytes) -> tuple[Holds, str]:
    return Holds.UNKNOWN, f"{container} {kind.decode('ascii', 'replace').strip()}"


def _inflated(data: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, _MAX_INFLATED)
    except zlib.error:
        return data


_Reader = Callable[[bytes], Iterator[Block]]
_NESTED: dict[Holds, _Reader] = {Holds.EXIF: _in_exif, Holds.PHOTOSHOP: _in_photoshop}
_READERS: dict[Format, _Reader] = {
    Format.JPEG: lambda data: _in_jpeg(jpeg.split_jpeg(data)),
    Format.PNG: _in_png,
    Format.WEBP: _in_webp,
    Format.TIFF: _in_tiff,
    Format.AVIF: _in_heif,
    Format.HEIC: _in_heif,
    Format.GIF: _in_gif,
    Format.BMP: lambda data: iter(()),
}
