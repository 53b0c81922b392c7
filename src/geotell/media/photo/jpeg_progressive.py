"""Finds where each scan of a progressive JPEG ends, by following its codes (ITU-T T.81, annex G).

Only lengths matter, so all that is kept of a block is which of its coefficients are not zero.
"""

from array import array
from collections.abc import Iterator
from math import ceil

from geotell.media.photo.jpeg_scans import Coding, Scan, UnaccountedBytes

_Codes = list[tuple[int, int, int]]
"""By the next 16 bits: the length of the code there, and the two halves of its symbol."""
_SKIP_SIXTEEN = 15


def progressive_lengths(coding: Coding) -> Iterator[list[int]]:
    """For each scan, how many bytes of each piece draw the picture."""
    from geotell.media.photo.jpeg_trials import needs_every_byte

    # Following the codes takes two seconds a megabyte, and few files have bytes to spare.
    if needs_every_byte(coding):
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
