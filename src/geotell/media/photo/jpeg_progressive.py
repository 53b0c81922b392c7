"""Finds where each scan of a progressive JPEG ends, by following its codes (ITU-T T.81, annex G).

Only lengths matter, so all that is kept of a block is which of its coefficients are not zero.
A quicker trial comes first: each scan is decoded without its last byte, and if that byte was
needed, libjpeg runs out of data. Pillow hides that warning, and simplejpeg raises it.
"""

import struct
from array import array
from collections.abc import Iterator
from math import ceil

from geotell.media.photo import jpeg
from geotell.media.photo.jpeg import Segment
from geotell.media.photo.jpeg_scans import Coding, Scan, UnaccountedBytes

_Codes = list[tuple[int, int, int]]
"""By the next 16 bits: the length of the code there, and the two halves of its symbol."""
_SKIP_SIXTEEN = 15
_RAN_OUT = "premature end of data segment"
_ANY_STEPS = Segment(jpeg.QUANTISATION, b"".join(bytes([slot, *[1] * 64]) for slot in range(4)))
# One code of one bit, which says that a block's mean is that of the block before.
_FLAT_MEANS = Segment(jpeg.HUFFMAN, bytes([0, 1, *[0] * 15, 0]))


def progressive_lengths(coding: Coding) -> Iterator[list[int]]:
    """For each scan, how many bytes of each piece draw the picture."""
    # Following the codes takes two seconds a megabyte, and few files have bytes to spare.
    if _needs_every_byte(coding):
        yield from ([len(scan.pieces[0])] for scan in coding.scans)
        return
    histories: dict[int, list[int]] = {}
    for scan in coding.scans:
        try:
            yield list(_lengths(scan, histories))
        except (IndexError, ValueError) as error:
            raise UnaccountedBytes from error


def _lengths(scan: Scan, histories: dict[int, list[int]]) -> Iterator[int]:
    tables = [_codes(channel.dc_table or channel.ac_table) for channel in scan.channels]
    of_blocks = [
        codes
        for codes, channel in zip(tables, scan.channels, strict=True)
        for _ in range(channel.across * channel.down)
    ]
    for start, piece in zip(range(0, scan.units, scan.interval), scan.pieces, strict=True):
        units = range(start, min(start + scan.interval, scan.units))
        data = piece.replace(b"\xff\0", b"\xff")
        if scan.first:
            number = scan.channels[0].number
            history = histories.get(number) or histories.setdefault(number, [0] * scan.units)
            follow = _refining_bits if scan.refines else _first_bits
            bits = follow(_windows(data), tables[0], scan, units, history)
        elif scan.refines:
            bits = len(units) * len(of_blocks)
        else:
            bits = _mean_bits(_windows(data), of_blocks, len(units))
        used = ceil(bits / 8)
        if used > len(data):
            raise UnaccountedBytes
        yield used + data.count(b"\xff", 0, used)


def _codes(table: bytes) -> _Codes:
    """Bits that begin no code lie past the end of the list."""
    codes: _Codes = []
    lengths = (length for length, count in enumerate(table[1:17], 1) for _ in range(count))
    for length, symbol in zip(lengths, table[17:], strict=True):
        codes += [(length, *divmod(symbol, 16))] * 2 ** (16 - length)
    return codes


def _windows(data: bytes) -> "array[int]":
    """The 24 bits that start at each byte."""
    padded = data + bytes(3)
    triples = zip(padded, padded[1:], padded[2:], strict=False)
    return array("I", [a << 16 | b << 8 | c for a, b, c in triples])


def _mean_bits(windows: "array[int]", of_blocks: list[_Codes], units: int) -> int:
    at = 0
    for _ in range(units):
        for codes in of_blocks:
            length, _, size = codes[windows[at >> 3] >> 8 - (at & 7) & 0xFFFF]
            at += length + size
    return at


def _first_bits(
    windows: "array[int]", codes: _Codes, scan: Scan, units: range, history: list[int]
) -> int:
    at, unit, last = 0, units.start, scan.last
    while unit < units.stop:
        k, nonzero, further = scan.first, 0, 0
        while k <= last:
            length, run, size = codes[windows[at >> 3] >> 8 - (at & 7) & 0xFFFF]
            at += length + size
            if size:
                nonzero |= 1 << k + run
            elif run != _SKIP_SIXTEEN:
                further, at = _further_blocks(windows, at, run), at + run
                break
            k += run + 1
        history[unit] |= nonzero
        unit += 1 + further
    return at


def _refining_bits(
    windows: "array[int]", codes: _Codes, scan: Scan, units: range, history: list[int]
) -> int:
    """Each coefficient that is already not zero takes one bit as the codes pass over it."""
    at, unit, band = 0, units.start, (2 << scan.last) - (1 << scan.first)
    while unit < units.stop:
        ahead, nonzero, further = band, history[unit], 0
        while ahead:
            length, run, size = codes[windows[at >> 3] >> 8 - (at & 7) & 0xFFFF]
            at += length + size
            if not size and run != _SKIP_SIXTEEN:
                further = _further_blocks(windows, at, run)
                at += run + (ahead & nonzero).bit_count()
                break
            zeros = ahead & ~nonzero
            for _ in range(run):
                zeros &= zeros - 1
            target = zeros & -zeros
            at += (ahead & nonzero & target - 1).bit_count()
            ahead &= -2 * target
            if size:
                nonzero |= target
        history[unit] = nonzero
        if further:
            passed = history[unit + 1 : min(unit + 1 + further, units.stop)]
            at += sum((block & band).bit_count() for block in passed)
        unit += 1 + further
    return at


def _further_blocks(windows: "array[int]", at: int, size: int) -> int:
    """After an end-of-block code, how many of the following blocks end at once."""
    extra = (windows[at >> 3] >> 8 - (at & 7) & 0xFFFF) >> 16 - size
    return (1 << size) + extra - 1


def _needs_every_byte(coding: Coding) -> bool:
    """False also where this cannot tell."""
    if any(len(scan.pieces) > 1 for scan in coding.scans):
        return False
    return all(_needs_last_byte(coding, index) for index in range(len(coding.scans)))


def _needs_last_byte(coding: Coding, index: int) -> bool:
    import simplejpeg

    scan = coding.scans[index]
    if scan.refines and not scan.first:
        bits = scan.units * sum(channel.across * channel.down for channel in scan.channels)
        return len(scan.pieces[0]) - scan.pieces[0].count(b"\xff") == ceil(bits / 8)
    *before, last = _of_detail(coding, index) if scan.first else _of_means(coding, index)
    cut = last._replace(scan=bytes(last.scan[:-1]).removesuffix(b"\xff"))
    try:
        trial = jpeg.file_of([_ANY_STEPS, *before, cut])
        simplejpeg.decode_jpeg(trial, "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        return _RAN_OUT in str(error)
    return False


def _of_means(coding: Coding, index: int) -> Iterator[Segment]:
    scan = coding.scans[index]
    yield next(segment for segment in coding.segments if segment.marker == jpeg.PROGRESSIVE_FRAME)
    yield from (Segment(jpeg.HUFFMAN, channel.dc_table) for channel in scan.channels)
    yield Segment(jpeg.START_OF_SCAN, scan.header, scan.pieces[0])


def _of_detail(coding: Coding, index: int) -> Iterator[Segment]:
    """The scan's channel as a grey picture, with the earlier scans that this one builds on."""
    scan = coding.scans[index]
    number = scan.channels[0].number
    sides = struct.pack(">HH", scan.units // scan.columns * 8, scan.columns * 8)
    yield Segment(jpeg.PROGRESSIVE_FRAME, b"\x08" + sides + bytes([1, number, 0x11, 0]))
    yield _FLAT_MEANS
    yield Segment(jpeg.START_OF_SCAN, bytes([1, number, 0, 0, 0, 0]), bytes(ceil(scan.units / 8)))
    earlier = (other for other in coding.scans[:index] if _builds_on(scan, other))
    for part in (*earlier, scan):
        yield Segment(jpeg.HUFFMAN, part.channels[0].ac_table)
        yield Segment(jpeg.START_OF_SCAN, part.header, part.pieces[0])


def _builds_on(scan: Scan, earlier: Scan) -> bool:
    is_same_channel = earlier.channels[0].number == scan.channels[0].number
    return scan.refines and earlier.first > 0 and is_same_channel
