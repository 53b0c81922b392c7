"""Separate the bytes that draw a JPEG's picture from those that a decoder passes over.

libjpeg does not tell how much it read, but it warns when it runs out of data. So each restart
interval of each scan is decoded as a small picture of its own, with its end cut off. Pillow hides
that warning, and simplejpeg raises it.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, gcd

from geotell.media.photo import jpeg
from geotell.media.photo.decode import check_tables
from geotell.media.photo.jpeg import Segment
from geotell.media.photo.jpeg_scans import Scan, UnaccountedBytes, joined, read_coding
from geotell.support.errors import PhotoError

_SEQUENTIAL_FRAME = 0xC1
_ANY_STEPS = Segment(jpeg.QUANTISATION, bytes([0, *[1] * 64]))
# One code of one bit, which says that a block's mean is that of the block before.
_FLAT_MEANS = Segment(jpeg.HUFFMAN, bytes([0, 1, *[0] * 15, 0]))
_MOST_INTERVALS = 50_000


@dataclass(frozen=True, slots=True)
class TrimmedJpeg:
    parts: jpeg.Jpeg
    """The same picture and metadata, with none of the bytes below."""
    slack: bytes
    """What followed the last coded bit of a scan or of a restart interval."""
    unused_tables: bytes


def trim_jpeg(parts: jpeg.Jpeg) -> TrimmedJpeg | None:
    """Return None unless the file is sound, and every byte of its coded data is accounted for."""
    trimmed: list[Scan] = []
    slack: list[bytes] = []
    try:
        coding = read_coding(parts)
        check_tables(parts)
        if sum(len(scan.pieces) for scan in coding.scans) > _MOST_INTERVALS:
            return None
        for scan in coding.scans:
            used = [_used(scan, number, trimmed) for number in range(len(scan.pieces))]
            slack += [*map(bytes.removeprefix, scan.pieces, used), scan.surplus]
            trimmed.append(replace(scan, pieces=used))
    except (UnaccountedBytes, PhotoError):
        return None
    kept = [segment for segment in parts.segments if segment.marker not in jpeg.DRAWING_MARKERS]
    for segment in coding.segments:
        is_scan = segment.marker == jpeg.START_OF_SCAN
        kept.append(segment._replace(scan=joined(trimmed.pop(0).pieces)) if is_scan else segment)
    return TrimmedJpeg(replace(parts, segments=kept), b"".join(slack), coding.unused_tables)


def _used(scan: Scan, number: int, earlier: Sequence[Scan]) -> bytes:
    """Return the bytes of one restart interval that draw the picture."""
    piece, units = scan.pieces[number], min(scan.interval, scan.units - number * scan.interval)
    if scan.refines and not scan.first:
        # Such a scan holds one bit for each block. A zero follows each 0xFF.
        size = ceil(units * sum(one.across * one.down for one in scan.channels) / 8)
        return piece[: size + piece.replace(b"\xff\0", b"\xff").count(b"\xff", 0, size)]
    before = list(_trial_start(scan, number, units, earlier))
    # Some phones leave a sequential scan's range of coefficients empty.
    header = scan.header[:-3] + bytes([scan.first, scan.last, scan.header[-1]])

    def is_enough(length: int) -> bool:
        import simplejpeg

        cut = Segment(jpeg.START_OF_SCAN, header, piece[:length].rstrip(b"\xff"))
        colours = "CMYK" if len(scan.channels) == 4 else "GRAY"
        try:
            simplejpeg.decode_jpeg(jpeg.file_of([*before, cut]), colours, min_height=1, min_width=1)
        except ValueError as error:
            if "premature end of data segment" in str(error):
                return False
            if "extraneous bytes" not in str(error):
                raise UnaccountedBytes from error
        return True

    # Nearly every interval needs its last byte.
    if not is_enough(len(piece) - 1):
        return piece
    return piece[: bisect_left(range(len(piece)), True, key=is_enough)]


def _trial_start(scan: Scan, number: int, units: int, earlier: Sequence[Scan]) -> Iterator[Segment]:
    """Yield what a picture of one interval needs before that interval can be decoded."""
    columns, channels = gcd(units, scan.columns), scan.channels
    height = 8 * units // columns * max(one.down for one in channels)
    width = 8 * columns * max(one.across for one in channels)
    if max(height, width) >= 2**16:
        raise UnaccountedBytes
    frame = struct.pack(">BHHB", 8, height, width, len(channels))
    frame += b"".join(bytes([one.number, 16 * one.across + one.down, 0]) for one in channels)
    yield _ANY_STEPS
    yield Segment(
        _SEQUENTIAL_FRAME if scan.last - scan.first == 63 else jpeg.PROGRESSIVE_FRAME, frame
    )
    if scan.first:
        means = bytes([1, channels[0].number, 0, 0, 0, 0])
        yield from (_FLAT_MEANS, Segment(jpeg.START_OF_SCAN, means, bytes(ceil(units / 8))))
    for other in earlier if scan.refines else ():
        if other.first and other.channels[0].number == channels[0].number:
            if other.interval != scan.interval:
                raise UnaccountedBytes
            yield Segment(jpeg.HUFFMAN, other.channels[0].ac_table)
            yield Segment(jpeg.START_OF_SCAN, other.header, other.pieces[number])
    yield Segment(jpeg.HUFFMAN, b"".join(one.dc_table + one.ac_table for one in channels))
