"""Works out what each scan of a JPEG codes, and which of the file's tables it needs."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

from geotell.media.photo import jpeg
from geotell.media.photo.jpeg import Jpeg, Segment

_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_RESTARTS_IN_ORDER = bytes(range(0xD0, 0xD8))
_MOST_SCANS = 64
_LONGEST_SIDE = 65_500
_AC = 0x10


class UnaccountedBytes(Exception):
    """Which bytes draw the picture cannot be told: the coding is rare, or the file is damaged."""


@dataclass(frozen=True, slots=True)
class ScanComponent:
    number: int
    across: int
    down: int
    """With `across`, how many of its 8 × 8 blocks one unit of the scan holds."""
    dc_table: bytes
    ac_table: bytes
    """Huffman tables, for a block's mean and for the rest. Empty where the scan needs none."""


@dataclass(frozen=True, slots=True)
class Scan:
    header: bytes
    channels: list[ScanComponent]
    columns: int
    units: int
    interval: int
    """The units from one restart marker to the next."""
    pieces: list[bytes]
    """The coded bytes of each interval."""
    surplus: bytes
    """Whatever follows the last interval that the picture has room for."""
    first: int
    last: int
    """With `first`, the range of coefficients."""
    refines: bool


@dataclass(frozen=True, slots=True)
class Coding:
    segments: list[Segment]
    """Those that draw the picture, with only the tables that a scan uses."""
    scans: list[Scan]
    unused_tables: bytes


def read_coding(parts: Jpeg) -> Coding:
    """Raises a PhotoError if there is no picture, and UnaccountedBytes for anything unusual."""
    frame = parts.frame()
    _require(frame.is_ordinary and max(frame.width, frame.height) <= _LONGEST_SIDE)
    segments = [segment for segment in parts.segments if segment.marker in jpeg.DRAWING_MARKERS]
    reader = _ScanReader(frame)
    try:
        for index, segment in enumerate(segments):
            reader.read(index, segment)
    except (LookupError, ValueError, ZeroDivisionError, struct.error) as error:
        raise UnaccountedBytes from error
    _require(all((number, 0) in reader.bits_left for number in reader.sampling))
    if len(reader.used) == len(reader.tables):
        return Coding(segments, reader.scans, b"")
    kept = (
        segment._replace(payload=b"".join(t for at, _, t in sorted(reader.used) if at == index))
        if segment.marker in jpeg.TABLE_MARKERS
        else segment
        for index, segment in enumerate(segments)
    )
    unused = b"".join(table[-1] for table in reader.tables if table not in reader.used)
    return Coding([s for s in kept if s.payload], reader.scans, unused)


def joined(pieces: list[bytes]) -> bytes:
    """A scan's bytes, with a restart marker between each piece and the next."""
    markers = (bytes([0xFF, 0xD0 + number % 8]) for number in range(len(pieces) - 1))
    return b"".join([*map(bytes.__add__, pieces, markers), pieces[-1]])


_Table = tuple[int, int, bytes]
"""Its segment's index, its own index there, and its bytes."""


class _ScanReader:
    """Follows the segments in order, as a decoder does: a table holds until it is defined anew."""

    def __init__(self, frame: jpeg.Frame) -> None:
        self.frame = frame
        self.is_progressive = False
        self.sampling: dict[int, tuple[int, int, int]] = {}
        self.bits_left: dict[tuple[int, int], int] = {}
        self.scans: list[Scan] = []
        self.tables: list[_Table] = []
        self.used: set[_Table] = set()
        self._current: dict[tuple[int, int], _Table] = {}

    def read(self, index: int, segment: Segment) -> None:
        marker, payload, _ = segment
        if marker in jpeg.TABLE_MARKERS:
            for number, (slot, table) in enumerate(_tables_in(marker, payload)):
                self._current[marker, slot] = index, number, table
                self.tables.append((index, number, table))
        elif marker == jpeg.START_OF_SCAN:
            self.scans.append(self._scan(segment))
            _require(len(self.scans) <= _MOST_SCANS)
        else:
            _require(marker in jpeg.HUFFMAN_FRAMES)
            self.is_progressive = marker == jpeg.PROGRESSIVE_FRAME
            channels = struct.iter_unpack("3B", payload[6:])
            self.sampling = {n: (*divmod(ratio, 16), slot) for n, ratio, slot in channels}
            _require(len(self.sampling) == self.frame.channels)

    def _use(self, marker: int, slot: int) -> bytes:
        table = self._current[marker, slot]
        self.used.add(table)
        return table[-1]

    def _scan(self, segment: Segment) -> Scan:
        header = segment.payload
        _require(len(header) == 4 + 2 * header[0])
        _require(self.is_progressive or list(header[1:-3:2]) == list(self.sampling))
        first, last, (before, after) = header[-3], header[-2], divmod(header[-1], 16)
        if not self.is_progressive:
            # Some phones leave these three bytes empty.
            _require(header[-3:] in (b"\0\x3f\0", bytes(3)))
            last = 63
        channels = []
        for number, slots in struct.iter_unpack("2B", header[1:-3]):
            across, down, quantisation = self.sampling[number]
            if (number, 0) not in self.bits_left:
                self._use(jpeg.QUANTISATION, quantisation)
            # A scan that coded the same bits again could lie over another picture.
            for k in range(first, last + 1) if self.is_progressive else (0,):
                _require(self.bits_left.get((number, k)) == (before or None))
                self.bits_left[number, k] = after
            dc = b"" if first or before else self._use(jpeg.HUFFMAN, slots >> 4)
            ac = self._use(jpeg.HUFFMAN, _AC | slots & 15) if last else b""
            blocks = (across, down) if header[0] > 1 else (1, 1)
            channels.append(ScanComponent(number, *blocks, dc, ac))
        columns, rows = self._grid(channels)
        interval = units = columns * rows
        if (jpeg.RESTART_INTERVAL, 0) in self._current:
            interval = int.from_bytes(self._use(jpeg.RESTART_INTERVAL, 0)) or units
        pieces, surplus = _cut(bytes(segment.scan), ceil(units / interval))
        interval, refines = min(interval, units), before > 0
        return Scan(
            header, channels, columns, units, interval, pieces, surplus, first, last, refines
        )

    def _grid(self, channels: list[ScanComponent]) -> tuple[int, int]:
        widest, tallest, _ = map(max, zip(*self.sampling.values(), strict=True))
        across, down, _ = self.sampling[channels[0].number] if len(channels) == 1 else (1, 1, 0)
        columns = ceil(self.frame.width * across / (8 * widest))
        return columns, ceil(self.frame.height * down / (8 * tallest))


def _cut(coded: bytes, count: int) -> tuple[list[bytes], bytes]:
    split = _RESTART.split(coded)
    pieces, markers = split[::2], b"".join(split[1 : 2 * count - 1 : 2])
    # A decoder skips whole intervals to find the marker that it expects.
    _require(markers == (_RESTARTS_IN_ORDER * (count // 8 + 1))[: count - 1])
    return [piece.rstrip(b"\xff") for piece in pieces[:count]], b"".join(pieces[count:])


@lru_cache(maxsize=64)
def _tables_in(marker: int, payload: bytes) -> list[tuple[int, bytes]]:
    """List a segment's tables, each with the slot that it fills."""
    if marker == jpeg.RESTART_INTERVAL:
        _require(len(payload) == 2)
        return [(0, payload)]
    return list(_huffman_tables(payload) if marker == jpeg.HUFFMAN else _step_tables(payload))


def _step_tables(payload: bytes) -> Iterator[tuple[int, bytes]]:
    while payload:
        is_wide, slot = divmod(payload[0], 16)
        size = 129 if is_wide else 65
        _require(is_wide <= 1 and slot < 4 and len(payload) >= size)
        yield slot, payload[:size]
        payload = payload[size:]


def _huffman_tables(payload: bytes) -> Iterator[tuple[int, bytes]]:
    while payload:
        size = 17 + sum(payload[1:17])
        # A symbol that is listed twice serves only to carry something.
        _require(payload[0] & ~_AC < 4 and len(set(payload[17:size])) == size - 17)
        yield payload[0], payload[:size]
        payload = payload[size:]


def _require(condition: object) -> None:
    if not condition:
        raise UnaccountedBytes
