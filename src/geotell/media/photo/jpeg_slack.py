"""Parts the bytes that draw a JPEG's picture from those that a decoder passes over.

libjpeg does not tell how much it read. But once it has run out of data, it draws the rest of the
restart interval in exact mid-grey. So it is given a trial file in which each interval

- opens with a few units of our own that raise the brightness, so that all that is decoded is white;
- has its data cut short;
- and has room for one more unit, which comes out grey only if the bytes that were cut were needed.
"""

import struct
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, isqrt

from PIL import Image

from geotell.media.photo import jpeg
from geotell.media.photo.decode import check_tables
from geotell.media.photo.jpeg import Segment
from geotell.media.photo.jpeg_progressive import progressive_lengths
from geotell.media.photo.jpeg_scans import (
    Coding,
    ScanComponent,
    UnaccountedBytes,
    joined,
    read_coding,
)
from geotell.support.errors import PhotoError

# Eight units of the same length fill whole bytes. Each adds 320 eighths of a level.
_OPENING_UNITS = 8
_RISE_BITS, _RISE, _FALL = 9, f"{320:09b}", f"{511 - 320:09b}"
_END_OF_BLOCK = 0
_STEPS_OF_ONE = b"".join(bytes([slot, *[1] * 64]) for slot in range(4))
_LONGEST_INTERVAL = 2**16 - 1
_GREY = 128
_BLOCK = 8
_STORED_MODES = {1: "L", 3: "YCbCr", 4: "CMYK"}


def _sequential_lengths(coding: Coding) -> list[int]:
    """How many bytes of each piece of the one scan draw the picture."""
    (scan,) = coding.scans
    too_few, enough = [0] * len(scan.pieces), [len(piece) for piece in scan.pieces]
    step = 1
    # Nearly every file needs its last byte, and takes one round.
    while True:
        trial = [max(b - step, (a + b) // 2) for a, b in zip(too_few, enough, strict=True)]
        pieces = [p[:length].rstrip(b"\xff") for p, length in zip(scan.pieces, trial, strict=True)]
        for index, ran_out in enumerate(_runs_out(coding, pieces)):
            (too_few if ran_out else enough)[index] = trial[index]
        if all(high - low <= 1 for low, high in zip(too_few, enough, strict=True)):
            return enough
        step *= 4


def _runs_out(coding: Coding, pieces: list[bytes]) -> list[bool]:
    (scan,) = coding.scans
    stride = _OPENING_UNITS + scan.interval + 1
    total = scan.units + (_OPENING_UNITS + 1) * len(pieces)
    if len(pieces) > 1 and stride > _LONGEST_INTERVAL:
        raise UnaccountedBytes
    columns = isqrt(total)
    across = max(channel.across for channel in scan.channels)
    down = max(channel.down for channel in scan.channels)
    image = _drawn(coding, pieces, (columns * across, ceil(total / columns) * down), stride)
    ends = (min(stride * number, total) - 1 for number in range(1, len(pieces) + 1))
    return [
        image.getpixel((end % columns * across, end // columns * down)) == _GREY for end in ends
    ]


def _drawn(coding: Coding, pieces: list[bytes], size: tuple[int, int], stride: int) -> Image.Image:
    """The trial file's first channel, at one pixel for each block."""
    channels = tuple(coding.scans[0].channels)
    tables, opening = _opening(channels)
    frame = next(segment for segment in coding.segments if segment.marker in jpeg.HUFFMAN_FRAMES)
    scan = next(segment for segment in coding.segments if segment.marker == jpeg.START_OF_SCAN)
    sides = struct.pack(">HH", size[1] * _BLOCK, size[0] * _BLOCK)
    trial = [
        Segment(jpeg.QUANTISATION, _STEPS_OF_ONE),
        Segment(frame.marker, frame.payload[:1] + sides + frame.payload[5:]),
        Segment(jpeg.HUFFMAN, tables),
        Segment(jpeg.RESTART_INTERVAL, (stride if len(pieces) > 1 else 0).to_bytes(2)),
        Segment(scan.marker, scan.payload, joined([opening + piece for piece in pieces])),
    ]
    try:
        stored = _STORED_MODES[len(channels)]
        mode = "CMYK" if stored == "CMYK" else "L"
        image = Image.frombytes(mode, size, jpeg.file_of(trial), "jpeg", mode, stored, _BLOCK)
    except (KeyError, OSError, ValueError) as error:
        raise UnaccountedBytes from error
    return image if mode == "L" else image.getchannel(0)


@lru_cache(maxsize=16)
def _opening(channels: tuple[ScanComponent, ...]) -> tuple[bytes, bytes]:
    """The Huffman tables with the two codes that the opening units need, and those units."""
    tables: dict[int, bytes] = {}
    early, late = "", ""
    for channel in channels:
        dc, rise = _with_code(channel.dc_table, _RISE_BITS)
        ac, end = _with_code(channel.ac_table, _END_OF_BLOCK)
        tables |= {dc[0]: dc, ac[0]: ac}
        # A channel's further blocks give back in the last four units what they add in the first.
        further = channel.across * channel.down - 1
        early += (rise + _RISE + end) * (1 + further)
        late += rise + _RISE + end + (rise + _FALL + end) * further
    bits = (early * 4) + (late * 4)
    coded = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    return b"".join(tables.values()), coded


def _with_code(table: bytes, symbol: int) -> tuple[bytes, str]:
    """The symbol's code as binary digits. A table that lacks it gets it after its longest code."""
    counts, symbols = list(table[1:17]), table[17:]
    if symbol not in symbols:
        longest = len(table[1:17].rstrip(b"\0"))
        if longest == len(counts):
            raise UnaccountedBytes
        counts[longest], symbols = 1, symbols + bytes([symbol])
    code, index, length = 0, symbols.index(symbol), 0
    while index >= counts[length]:
        code, index, length = 2 * (code + counts[length]), index - counts[length], length + 1
    return bytes([table[0], *counts]) + symbols, f"{code + index:0{length + 1}b}"


@dataclass(frozen=True, slots=True)
class TrimmedJpeg:
    parts: jpeg.Jpeg
    """The same picture and metadata, with none of the bytes below."""
    slack: bytes
    """What followed the last coded bit of a scan or of a restart interval."""
    unused_tables: bytes


def trim_jpeg(parts: jpeg.Jpeg) -> TrimmedJpeg | None:
    """None unless the file is sound, and every byte of its coded data can be accounted for."""
    try:
        coding = read_coding(parts)
        if coding.is_progressive:
            check_tables(parts)
        found = (
            progressive_lengths(coding) if coding.is_progressive else [_sequential_lengths(coding)]
        )
        scans = iter(list(zip(coding.scans, found, strict=True)))
    except (UnaccountedBytes, PhotoError):
        return None
    kept = [segment for segment in parts.segments if segment.marker not in jpeg.DRAWING_MARKERS]
    slack: list[bytes] = []
    for segment in coding.segments:
        if segment.marker == jpeg.START_OF_SCAN:
            scan, lengths = next(scans)
            cuts = list(zip(scan.pieces, lengths, strict=True))
            segment = segment._replace(scan=joined([piece[:length] for piece, length in cuts]))
            slack += [*(piece[length:] for piece, length in cuts), scan.surplus]
        kept.append(segment)
    return TrimmedJpeg(replace(parts, segments=kept), b"".join(slack), coding.unused_tables)
