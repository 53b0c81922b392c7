"""Split a JPEG into its segments, and build one again from those that draw the picture."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from geotell.media.photo.formats import check_size
from geotell.media.photo.tags import Directory, read_directories
from geotell.support.errors import PhotoError

APP0, APP1, APP2, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xEE, 0xFE
EXIF_HEADER = b"Exif\0"
XMP_HEADER = b"http://ns.adobe.com/xap/1.0/\0"
PROFILE_HEADER = b"ICC_PROFILE\0"
JFIF_LENGTH = 14
ADOBE_LENGTH = 12
START_OF_SCAN, PROGRESSIVE_FRAME = 0xDA, 0xC2
HUFFMAN, QUANTISATION, RESTART_INTERVAL = 0xC4, 0xDB, 0xDD
TABLE_MARKERS = frozenset({HUFFMAN, QUANTISATION, RESTART_INTERVAL})
HUFFMAN_FRAMES = frozenset({0xC0, 0xC1, PROGRESSIVE_FRAME})

_START_OF_IMAGE, _END_OF_IMAGE, _ARITHMETIC, _LINE_COUNT = 0xD8, 0xD9, 0xCC, 0xDC
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {HUFFMAN, 0xC8, _ARITHMETIC}
DRAWING_MARKERS = FRAME_MARKERS | TABLE_MARKERS | {START_OF_SCAN, _ARITHMETIC, _LINE_COUNT}
_NEXT_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_PROFILE_CHUNK = 65519
_MAX_SEGMENTS = 50_000


class Segment(NamedTuple):
    marker: int
    payload: bytes
    scan: bytes = b""
    """The compressed pixels that follow a start-of-scan header."""


@dataclass(frozen=True, slots=True)
class Frame:
    width: int
    height: int
    channels: int
    is_ordinary: bool
    """Eight bits and Huffman coding, which every decoder takes."""


@dataclass(frozen=True)
class Jpeg:
    segments: list[Segment]
    stray: bytes
    """Whatever lay between segments."""
    trailer: bytes
    is_whole: bool

    @property
    def drawing(self) -> list[Segment]:
        """The segments that draw the picture."""
        return [segment for segment in self.segments if segment.marker in DRAWING_MARKERS]

    def payloads(self, marker: int, header: bytes) -> list[bytes]:
        own = (segment.payload for segment in self.segments if segment.marker == marker)
        return [payload for payload in own if payload.startswith(header)]

    def profile(self) -> bytes | None:
        start = len(PROFILE_HEADER) + 2
        chunks = sorted(self.payloads(APP2, PROFILE_HEADER))
        return b"".join(chunk[start:] for chunk in chunks) or None

    def frame(self) -> Frame:
        """Read the frame header. Raises a PhotoError if the picture is incomplete or too large."""
        if not self.is_whole:
            raise PhotoError("the JPEG is cut off or damaged")
        headers = [segment for segment in self.segments if segment.marker in FRAME_MARKERS]
        has_pixels = any(segment.scan for segment in self.segments)
        if len(headers) != 1 or len(headers[0].payload) < 6 or not has_pixels:
            raise PhotoError("the JPEG is damaged: it holds no picture")
        bits, height, width, channels = struct.unpack_from(">BHHB", headers[0].payload)
        is_sound = len(headers[0].payload) == 6 + 3 * channels and width and height
        if not is_sound or not self.payloads(QUANTISATION, b""):
            raise PhotoError("the JPEG is damaged: its header makes no sense")
        check_size(width, height)
        return Frame(width, height, channels, bits == 8 and headers[0].marker in HUFFMAN_FRAMES)

    @cached_property
    def exif(self) -> list[Directory]:
        return read_directories(next(iter(self.payloads(APP1, EXIF_HEADER)), b""))

    def stripped(self, profile: bytes | None = None, exif: bytes = b"", xmp: bytes = b"") -> bytes:
        """Build a file of the same compressed pixels, with no metadata but what is given here."""
        kept = []
        # These two headers decide whether the channels are YCbCr, RGB or CMYK.
        for jfif in self.payloads(APP0, b"JFIF\0")[:1]:
            if len(jfif) >= JFIF_LENGTH:
                kept.append(Segment(APP0, b"JFIF\0\1\1" + jfif[7:12] + b"\0\0"))
        for adobe in self.payloads(APP14, b"Adobe")[:1]:
            if len(adobe) >= ADOBE_LENGTH:
                kept.append(Segment(APP14, b"Adobe\0\x64\0\0\0\0" + adobe[11:12]))
        kept += (Segment(APP1, block) for block in (exif, xmp and XMP_HEADER + xmp) if block)
        return file_of([*kept, *_profile_segments(profile or b""), *self.drawing])


def split_jpeg(data: bytes) -> Jpeg:
    """Split as far as possible, so that a damaged file still shows its metadata."""
    segments: list[Segment] = []
    stray = bytearray()
    position, end = 2, _start_of_samsung_trailer(data)
    found = _NEXT_MARKER.search(data, position, end)
    while found and len(segments) < _MAX_SEGMENTS:
        stray += data[position : found.start()].strip(b"\xff\0")
        marker, start = data[found.start() + 1], found.end()
        if marker == _END_OF_IMAGE:
            return Jpeg(segments, bytes(stray), data[start:], is_whole=True)
        position = start + int.from_bytes(data[start : start + 2])
        if marker < 0xC0 or marker == _START_OF_IMAGE or not start + 2 <= position <= end:
            end = found.start()
            break
        header_end, found = position, _NEXT_MARKER.search(data, position, end)
        if marker == START_OF_SCAN:
            position = found.start() if found else end
        segments.append(Segment(marker, data[start + 2 : header_end], data[header_end:position]))
    return Jpeg(segments, bytes(stray), data[end:], _lacks_only_end_marker(segments))


def _start_of_samsung_trailer(data: bytes) -> int:
    """Find Samsung's trailer by the directory that ends it. With none, return the file's length."""
    directory = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    if not (data.endswith(b"SEFT") and directory > 0 and data.startswith(b"SEFH", directory)):
        return len(data)
    entries = range(directory + 12, len(data) - 19, 12)
    before = max((int.from_bytes(data[at + 4 : at + 8], "little") for at in entries), default=0)
    return directory - before if before < directory else len(data)


def _lacks_only_end_marker(segments: list[Segment]) -> bool:
    """Tell whether one whole scan draws the picture, as in a Samsung panorama."""
    drawing = [segment for segment in segments if segment.marker in DRAWING_MARKERS]
    markers = [segment.marker for segment in drawing]
    if markers.count(START_OF_SCAN) != 1 or PROGRESSIVE_FRAME in markers:
        return False
    warning = decoder_warning(drawing)
    return not warning or "extraneous bytes before marker 0xd9" in warning


def decoder_warning(segments: list[Segment], colours: str = "GRAY") -> str:
    """Decode at the smallest size, and return libjpeg's first warning, which Pillow would hide."""
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(file_of(segments), colours, min_height=1, min_width=1)
    except ValueError as error:
        return str(error)
    return ""


def file_of(segments: list[Segment]) -> bytes:
    pieces = [b"\xff\xd8"]
    for marker, payload, scan in segments:
        pieces += struct.pack(">BBH", 0xFF, marker, len(payload) + 2), payload, scan
    return b"".join([*pieces, b"\xff\xd9"])


def _profile_segments(profile: bytes) -> Iterator[Segment]:
    chunks = [profile[at : at + _PROFILE_CHUNK] for at in range(0, len(profile), _PROFILE_CHUNK)]
    for number, chunk in enumerate(chunks, 1):
        yield Segment(APP2, PROFILE_HEADER + bytes([number, len(chunks)]) + chunk)
