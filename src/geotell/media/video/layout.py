"""Walks the nested parts of a video file: MP4's boxes, AVI's chunks and Matroska's elements.

FFmpeg passes over what it does not know, and that is what an audit must see.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

from geotell.media.video.formats import MADE_OF_BOXES, Container, transport_packet_size
from geotell.support.errors import PhotoError

SEGMENT = b"\x18\x53\x80\x67"
_HOLD_THE_VIDEO = (b"moov", b"moof", b"mdat", b"RIFF", SEGMENT)
# Matroska's Segment, Tracks, TrackEntry and Video, and the four PixelCrop elements in that.
_VIDEO_SETTINGS = (SEGMENT, b"\x16\x54\xae\x6b", b"\xae", b"\xe0")
_PIXEL_CROPS = (b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa")


class Span(NamedTuple):
    kind: bytes
    start: int
    """Of the contents, after the header."""
    end: int
    """As stated, so it may lie beyond its parent's end."""


@contextmanager
def mapped(path: Path) -> Iterator[mmap]:
    """The file's bytes, of which only those that are looked at are read."""
    try:
        if path.exists() and not path.is_file():
            raise PhotoError("it is not a file")
        with path.open("rb") as file:
            data = mmap(file.fileno(), 0, access=ACCESS_READ)
    except ValueError:
        raise PhotoError("the file is empty") from None
    except OSError as error:
        raise PhotoError(f"it cannot be read: {error.strerror}") from error
    with data:
        yield data


def boxes(data: bytes | mmap, start: int, end: int) -> Iterator[Span]:
    """Stops at the first thing that is no box, or after one that runs past `end`."""
    while start + 8 <= end:
        size, kind, header = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8], 8
        if size == 1:
            size, header = int.from_bytes(data[start + 8 : start + 16]), 16
        if not any(kind) or 0 < size < header:
            return
        size = size or end - start
        yield Span(kind, start + header, start + size)
        start += size


def chunks(data: bytes | mmap, start: int, end: int) -> Iterator[Span]:
    while start + 8 <= end and data[start : start + 3].isalnum():
        size = int.from_bytes(data[start + 4 : start + 8], "little")
        yield Span(data[start : start + 4], start + 8, start + 8 + size)
        start += 8 + size + size % 2


def elements(data: bytes | mmap, start: int, end: int) -> Iterator[Span]:
    """An element of unknown size, as a live recording has, is taken to run to `end`."""
    while start + 2 <= end and data[start] >= 0x10:
        at = start + 9 - data[start].bit_length()
        if at >= end or not data[at]:
            return
        width = 9 - data[at].bit_length()
        unknown = 2 ** (7 * width) - 1
        size = int.from_bytes(data[at : at + width]) & unknown
        span = Span(data[start:at], at + width, end if size == unknown else at + width + size)
        yield span
        start = span.end


def outermost(data: bytes | mmap, container: Container) -> Iterator[Span]:
    if container in MADE_OF_BOXES:
        return boxes(data, 0, len(data))
    if container in (Container.MKV, Container.WEBM):
        return elements(data, 0, len(data))
    return chunks(data, 0, len(data)) if container is Container.AVI else iter(())


def is_cut_off(data: mmap, container: Container) -> bool:
    if container is Container.MTS:
        size = transport_packet_size(data[:1000]) or 1
        rest = len(data) % size
        return rest > size - 188 and data[len(data) - rest + size - 188] == ord("G")
    ends = {span.kind: span.end for span in outermost(data, container)}
    if container in MADE_OF_BOXES and b"moov" not in ends:
        return True
    return any(ends.get(kind, 0) > len(data) for kind in _HOLD_THE_VIDEO)


def end_of_packets(data: mmap) -> int:
    """Find the end of a transport stream, whose every packet has a `G` at the same place."""
    size = transport_packet_size(data[:1000]) or 188
    marks = data[size - 188 :: size][: len(data) // size]
    return size * (len(marks) - len(marks.lstrip(b"G")))


def nested(data: mmap, path: Sequence[bytes]) -> list[Span]:
    """Return the MP4 boxes or Matroska elements at a path of kinds, outermost first."""
    spans, walk = [Span(b"", 0, len(data))], elements if path[0] == SEGMENT else boxes
    for kind in path:
        inner = (box for span in spans for box in walk(data, span.start, min(span.end, len(data))))
        spans = [box for box in inner if box.kind == kind]
    return spans


def track_descriptions(path: Path) -> list[bytes]:
    """Return each MP4 track's sample description, from its four-letter code. PyAV hides these."""
    with mapped(path) as data:
        spans = nested(data, b"moov trak mdia minf stbl stsd".split())
        return [data[span.start + 12 : min(span.end, span.start + 2**16)] for span in spans]


def clean_aperture(description: bytes, size: tuple[int, int]) -> list[int]:
    """Return the pixels that an MP4's `clap` box crops off the left, top, right and bottom."""
    body = description.partition(b"\0\0\0\x28clap")[2][:32]
    if len(body) < 32:
        return []
    width, height, x, y = (a / (b or 1) for a, b in struct.iter_unpack(">iI", body))
    across, down = (size[0] - width) / 2, (size[1] - height) / 2
    return [max(0, round(edge)) for edge in (across + x, down + y, across - x, down - y)]


def pixel_crop(path: Path, number: int) -> list[int]:
    """Return the same four edges for a Matroska file's picture track of that number."""
    with mapped(path) as data:
        tracks = nested(data, _VIDEO_SETTINGS)[number : number + 1]
        found = (span for track in tracks for span in elements(data, track.start, track.end))
        values = {span.kind: data[span.start : span.end][:8] for span in found}
    return [int.from_bytes(values.get(kind, b"")) for kind in _PIXEL_CROPS]
