"""Shows, at the speed of libjpeg, that a progressive JPEG's scans need every byte that they have.

Each scan is decoded without its last byte. If that byte was needed, the decoder runs out of data.
Pillow hides that warning, so this uses simplejpeg, which raises it.
"""

import struct
from collections.abc import Iterator
from math import ceil

import simplejpeg

from geotell.media.photo import jpeg
from geotell.media.photo.jpeg import Segment
from geotell.media.photo.jpeg_scans import Coding, Scan

_RAN_OUT = "premature end of data segment"
_ANY_STEPS = Segment(jpeg.QUANTISATION, b"".join(bytes([slot, *[1] * 64]) for slot in range(4)))
# One code of one bit, which says that a block's mean is that of the block before.
_FLAT_MEANS = Segment(jpeg.HUFFMAN, bytes([0, 1, *[0] * 15, 0]))


def needs_every_byte(coding: Coding) -> bool:
    """False also where this cannot tell."""
    if any(len(scan.pieces) > 1 for scan in coding.scans):
        return False
    return all(_needs_last_byte(coding, index) for index in range(len(coding.scans)))


def _needs_last_byte(coding: Coding, index: int) -> bool:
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
