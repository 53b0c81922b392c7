"""Separate the bytes that draw a JPEG's picture from those that a decoder passes over.

libjpeg does not tell how much it read, but it warns when it runs out of data. So each restart
interval of each scan is decoded as a small picture of its own, with its end cut off.
"""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, gcd
from typing import NamedTuple

from PIL import Image

from geotell.media.photo import jpeg
from geotell.media.photo.jpeg import Jpeg, Segment
from geotell.support.errors import PhotoError

_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_MOST_SCANS, _MOST_INTERVALS = 64, 50_000
_LONGEST_SIDE = 65_500
_SCAN_SAMPLE = 64
_AC = 0x10
_SEQUENTIAL_FRAME = 0xC1
_ANY_STEPS = Segment(jpeg.QUANTISATION, bytes([0, *[1] * 64]))
# One code of one bit, which says that a block's mean is that of the block before.
_FLAT_MEANS = Segment(jpeg.HUFFMAN, bytes([0, 1, *[0] * 15, 0]))


class TrimmedJpeg(NamedTuple):
    parts: Jpeg
    """The same picture and metadata, with none of the bytes below."""
    slack: bytes
    """What followed the last coded bit of a scan or of a restart interval."""
    unused_tables: bytes


@dataclass
class _Table:
    data: bytes
    is_used: bool = False


@dataclass
class _Scan:
    header: bytes
    first: int
    """The first coefficient that it codes. 0 is a block's mean."""
    refines: bool
    channels: list[tuple[int, int, int]]
    """Each one's number, and how many 8 × 8 blocks across and down one unit of the scan holds."""
    huffman_tables: bytes
    columns: int
    interval: int
    """The units from one restart marker to the next."""
    pieces: list[bytes]
    """The coded bytes that each interval needs."""


def trim_jpeg(parts: Jpeg) -> TrimmedJpeg | None:
    """Return None unless the file is sound, and every byte of its coded data is accounted for."""
    try:
        reader = _Reader(parts.frame())
        _check_tables(parts)
        read = [reader.read(segment) for segment in parts.segments]
        _require(all((number, 0) in reader.bits_left for number in reader.sampling))
    except (PhotoError, OSError, LookupError, ValueError, ZeroDivisionError, struct.error):
        return None
    unused = b"".join(table.data for _, tables in read for table in tables if not table.is_used)
    kept = []
    for segment, tables in read:
        if segment.marker not in jpeg.TABLE_MARKERS:
            kept.append(segment)
        elif used := b"".join(table.data for table in tables if table.is_used):
            kept.append(Segment(segment.marker, used))
    return TrimmedJpeg(replace(parts, segments=kept), b"".join(reader.slack), unused)


def _check_tables(parts: Jpeg) -> None:
    """Decode the file as a picture of one pixel, which fails on a bad header or table.

    That is all that a full decoding would refuse: it passes over damage within a scan.
    """
    segments = []
    for marker, payload, scan in parts.drawing:
        if marker in jpeg.FRAME_MARKERS:
            payload = payload[:1] + struct.pack(">HH", 1, 1) + payload[5:]
        segments.append(Segment(marker, payload, scan[:_SCAN_SAMPLE].rstrip(b"\xff")))
    mode = "CMYK" if parts.frame().channels == 4 else "L"
    Image.frombytes(mode, (1, 1), jpeg.file_of(segments), "jpeg", mode, "")


class _Reader:
    """Follows the segments in order, as a decoder does: a table holds until it is defined anew."""

    def __init__(self, frame: jpeg.Frame) -> None:
        _require(frame.is_ordinary and max(frame.width, frame.height) <= _LONGEST_SIDE)
        self.sampling: dict[int, tuple[int, int, int]] = {}
        self.bits_left: dict[tuple[int, int], int] = {}
        self.slack: list[bytes] = []
        self._frame, self._is_progressive = frame, False
        self._scans: list[_Scan] = []
        self._tables: dict[tuple[int, int], _Table] = {}

    def read(self, segment: Segment) -> tuple[Segment, list[_Table]]:
        """Return a segment without its slack, and the tables that it defines."""
        marker, payload, coded = segment
        defined = []
        if marker in jpeg.TABLE_MARKERS:
            for slot, data in _tables_in(marker, payload):
                defined.append(_Table(data))
                self._tables[marker, slot] = defined[-1]
        elif marker == jpeg.START_OF_SCAN:
            coded = self._trimmed(*self._scan(payload), coded)
        elif marker in jpeg.DRAWING_MARKERS:
            _require(marker in jpeg.HUFFMAN_FRAMES)
            self._is_progressive = marker == jpeg.PROGRESSIVE_FRAME
            channels = struct.iter_unpack("3B", payload[6:])
            self.sampling = {n: (*divmod(ratio, 16), slot) for n, ratio, slot in channels}
            _require(len(self.sampling) == self._frame.channels)
        return Segment(marker, payload, coded), defined

    def _use(self, marker: int, slot: int) -> bytes:
        self._tables[marker, slot].is_used = True
        return self._tables[marker, slot].data

    def _scan(self, header: bytes) -> tuple[_Scan, int]:
        """Read a scan's header, and count its units."""
        _require(len(header) == 4 + 2 * header[0] and len(self._scans) < _MOST_SCANS)
        if not self._is_progressive:
            _require(list(header[1:-3:2]) == list(self.sampling))
            # Some phones leave these three bytes empty.
            _require(header[-3:] in (b"\0\x3f\0", bytes(3)))
            header = header[:-3] + b"\0\x3f\0"
        first, last, (before, after) = header[-3], header[-2], divmod(header[-1], 16)
        channels, tables = [], b""
        for number, slots in struct.iter_unpack("2B", header[1:-3]):
            across, down, quantisation = self.sampling[number]
            if (number, 0) not in self.bits_left:
                self._use(jpeg.QUANTISATION, quantisation)
            # A scan that coded the same bits again could lie over another picture.
            for k in range(first, last + 1) if self._is_progressive else (0,):
                _require(self.bits_left.get((number, k)) == (before or None))
                self.bits_left[number, k] = after
            tables += b"" if first or before else self._use(jpeg.HUFFMAN, slots >> 4)
            tables += self._use(jpeg.HUFFMAN, _AC | slots & 15) if last else b""
            channels.append((number, across, down) if header[0] > 1 else (number, 1, 1))
        widest, tallest, _ = map(max, zip(*self.sampling.values(), strict=True))
        across, down, _ = self.sampling[header[1]] if header[0] == 1 else (1, 1, 0)
        columns = ceil(self._frame.width * across / (8 * widest))
        interval = units = columns * ceil(self._frame.height * down / (8 * tallest))
        if (jpeg.RESTART_INTERVAL, 0) in self._tables:
            interval = int.from_bytes(self._use(jpeg.RESTART_INTERVAL, 0)) or units
        interval = min(interval, units)
        return _Scan(header, first, before > 0, channels, tables, columns, interval, []), units

    def _trimmed(self, scan: _Scan, units: int, coded: bytes) -> bytes:
        """Return a scan's coded bytes without their slack."""
        split, count = _RESTART.split(coded), ceil(units / scan.interval)
        _require(count + sum(len(other.pieces) for other in self._scans) <= _MOST_INTERVALS)
        # A decoder skips whole intervals to find the marker that it expects.
        markers = [bytes([0xD0 + number % 8]) for number in range(count - 1)]
        _require(split[1 : 2 * count - 1 : 2] == markers)
        for number, padded in enumerate(split[: 2 * count : 2]):
            piece, size = padded.rstrip(b"\xff"), min(scan.interval, units - number * scan.interval)
            length = _needed_length(piece, scan, size, self._scans)
            scan.pieces.append(piece[:length])
            self.slack.append(piece[length:])
        self.slack += split[2 * count :: 2]
        self._scans.append(scan)
        return b"\xff".join(map(bytes.__add__, [b"", *markers], scan.pieces))


def _needed_length(piece: bytes, scan: _Scan, units: int, earlier: Sequence[_Scan]) -> int:
    """Count the bytes of a scan's next restart interval that draw the picture."""
    if scan.refines and not scan.first:
        # A scan that refines the blocks' means holds one bit for each. A zero follows each 0xFF.
        size = ceil(units * sum(across * down for _, across, down in scan.channels) / 8)
        return size + piece.replace(b"\xff\0", b"\xff").count(b"\xff", 0, size)
    before = list(_trial_start(scan, units, earlier))

    def is_enough(length: int) -> bool:
        cut = Segment(jpeg.START_OF_SCAN, scan.header, piece[:length].rstrip(b"\xff"))
        colours = "CMYK" if len(scan.channels) == 4 else "GRAY"
        warning = jpeg.decoder_warning([*before, cut], colours)
        is_short = "premature end of data segment" in warning
        _require(is_short or not warning or "extraneous bytes" in warning)
        return not is_short

    # Nearly every interval needs its last byte.
    if not is_enough(len(piece) - 1):
        return len(piece)
    return bisect_left(range(len(piece)), True, key=is_enough)


def _trial_start(scan: _Scan, units: int, earlier: Sequence[_Scan]) -> Iterator[Segment]:
    """Yield the segments that make a scan's next interval decodable as a picture by itself."""
    columns, channel = gcd(units, scan.columns), scan.channels[0][0]
    is_sequential = scan.header[-2] - scan.first == 63
    height = 8 * units // columns * max(down for _, _, down in scan.channels)
    width = 8 * columns * max(across for _, across, _ in scan.channels)
    frame = struct.pack(">BHHB", 8, height, width, len(scan.channels))
    frame += b"".join(bytes([n, 16 * across + down, 0]) for n, across, down in scan.channels)
    yield _ANY_STEPS
    yield Segment(_SEQUENTIAL_FRAME if is_sequential else jpeg.PROGRESSIVE_FRAME, frame)
    if scan.first:
        yield _FLAT_MEANS
        yield Segment(jpeg.START_OF_SCAN, bytes([1, channel, 0, 0, 0, 0]), bytes(ceil(units / 8)))
    for other in earlier if scan.refines else ():
        if other.first and other.channels[0][0] == channel:
            _require(other.interval == scan.interval)
            yield Segment(jpeg.HUFFMAN, other.huffman_tables)
            yield Segment(jpeg.START_OF_SCAN, other.header, other.pieces[len(scan.pieces)])
    yield Segment(jpeg.HUFFMAN, scan.huffman_tables)


@lru_cache(maxsize=64)
def _tables_in(marker: int, payload: bytes) -> list[tuple[int, bytes]]:
    """List a segment's tables, each with the slot that it fills."""
    if marker == jpeg.RESTART_INTERVAL:
        _require(len(payload) == 2)
        return [(0, payload)]
    tables = []
    while payload:
        if marker == jpeg.HUFFMAN:
            slot, size = payload[0], 17 + sum(payload[1:17])
            # A symbol that is listed twice serves only to carry something.
            _require(slot & ~_AC < 4 and len(set(payload[17:size])) == size - 17)
        else:
            is_wide, slot = divmod(payload[0], 16)
            size = 129 if is_wide else 65
            _require(is_wide <= 1 and slot < 4 and len(payload) >= size)
        tables.append((slot, payload[:size]))
        payload = payload[size:]
    return tables


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the coding is rare, or the file is damaged")
