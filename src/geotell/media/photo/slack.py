"""Finds bytes that lie among a picture's own, where no decoder reads them.

It takes about as long as decoding does, which is why `blocks_of` leaves it out.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import ceil

from PIL import Image, ImageFilter, ImageStat

from geotell.media.photo.blocks import Block, Holds, blocks_of, tiff_spans
from geotell.media.photo.decode import MAX_PIXELS, Photo
from geotell.media.photo.formats import Format, png_chunks, require_format
from geotell.media.photo.heif import read_heif
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.jpeg_slack import trim_jpeg

_FAINTEST_VISIBLE_ALPHA = 8
# Lossy encoders let visible colour bleed a little way into what is hidden.
_BLEED_PIXELS = 3
_BLEED_LEVELS = 32


def hides_pixels(photo: Photo) -> bool:
    """Whether there is anything but one flat colour where the picture is transparent."""
    if photo.alpha is None:
        return False
    if photo.is_lossless:
        hidden, allowed = _below(photo.alpha, _FAINTEST_VISIBLE_ALPHA), 0
    else:
        clear = _below(photo.alpha, 1).filter(ImageFilter.BoxBlur(_BLEED_PIXELS))
        hidden, allowed = clear.point(lambda level: 255 * (level == 255)), _BLEED_LEVELS
    extrema = ImageStat.Stat(photo.pixels, hidden).extrema
    return any(brightest - darkest > allowed for darkest, brightest in extrema)


def without_hidden_pixels(photo: Photo) -> Photo:
    if photo.alpha is None:
        return photo
    pixels = photo.pixels.copy()
    pixels.paste("black", mask=_below(photo.alpha, _FAINTEST_VISIBLE_ALPHA))
    return replace(photo, pixels=pixels)


def _below(alpha: Image.Image, limit: int) -> Image.Image:
    return alpha.point(lambda level: 255 * (level < limit))


_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# The seven passes of an interlaced PNG: first column, first row, and the steps across and down.
_PNG_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4)]
_PNG_PASSES += [(1, 0, 2, 2), (0, 1, 1, 2)]
_INFLATED_AT_ONCE = 2**20
_BMP_PLAIN_ROWS = (0, 3)


def every_block_of(data: bytes, *, sure: bool = False) -> list[Block]:
    """What `blocks_of` lists, and the slack. With `sure`, so is a JPEG's unaccountable data."""
    blocks, format_ = blocks_of(data), require_format(data)
    if format_ is Format.JPEG:
        trimmed = trim_jpeg(split_jpeg(data))
        slack = trimmed.slack if trimmed else b""
        if sure and not trimmed:
            blocks.append(Block(Holds.UNKNOWN, "coded data that cannot be accounted for"))
        if trimmed and trimmed.unused_tables:
            blocks.append(Block(Holds.UNUSED_TABLES, "unused JPEG tables", trimmed.unused_tables))
    else:
        slack = b""
        with suppress(struct.error, zlib.error, KeyError):
            slack = _FINDERS[format_](data)
    return (
        [*blocks, Block(Holds.UNKNOWN, "bytes among the picture's data", slack)]
        if slack
        else blocks
    )


def _in_png(data: bytes) -> bytes:
    """What follows the last row, inside the compressed stream or after it."""
    width, height, depth, colour, is_interlaced = struct.unpack_from(">IIBB2xB", data, 16)
    if width * height > MAX_PIXELS:
        return b""
    remaining = 0
    for left, top, across, down in _PNG_PASSES if is_interlaced else [(0, 0, 1, 1)]:
        row = ceil(ceil((width - left) / across) * depth * _PNG_CHANNELS[colour] / 8)
        remaining += (1 + row) * ceil((height - top) / down) if row else 0
    stream = zlib.decompressobj()
    waiting = b"".join(content for kind, content in png_chunks(data) if kind == b"IDAT")
    while remaining and (
        rows := stream.decompress(waiting, min(remaining, 16 * _INFLATED_AT_ONCE))
    ):
        remaining, waiting = remaining - len(rows), stream.unconsumed_tail
    return (
        b"" if stream.eof else stream.decompress(waiting, _INFLATED_AT_ONCE)
    ) + stream.unused_data


def _in_tiff(data: bytes) -> bytes:
    spans = list(tiff_spans(data))
    return _outside(spans, data, 0, max(end for _, end in spans))


def _in_heif(data: bytes) -> bytes:
    heif = read_heif(data)
    # The frames of a sequence are not items.
    if any(box.kind == b"moov" for box in heif.boxes):
        return b""
    spans = [span for item in heif.items.values() for span in item.spans]
    stores = (box for box in heif.boxes if box.kind == b"mdat")
    return b"".join(_outside(spans, data, box.start, box.end) for box in stores)


def _in_bmp(data: bytes) -> bytes:
    """What lies before and after the rows. The oldest kind of header has no room for more."""
    start, header, width, height, bits, coding, size, colours = struct.unpack_from(
        "<IIii2xHII8xI", data, 10
    )
    if header < 40:
        return b""
    masks = 12 * (coding == 3 and header == 40)
    palette = 4 * (colours or (2**bits if bits <= 8 else 0))
    if coding in _BMP_PLAIN_ROWS:
        size = ceil(width * bits / 32) * 4 * abs(height)
    spans = [(0, 14 + header + masks + palette), (start, start + size)]
    return _outside(spans, data, 0, len(data))


def _outside(spans: Iterable[tuple[int, int]], data: bytes, start: int, end: int) -> bytes:
    """Padding with zeros does not count."""

    def gaps(position: int) -> Iterator[bytes]:
        for first, last in sorted([*spans, (end, end)]):
            yield data[position : min(first, end)].strip(b"\0")
            position = max(position, last)

    return b"".join(gaps(start))


_FINDERS = {
    Format.PNG: _in_png,
    Format.TIFF: _in_tiff,
    Format.AVIF: _in_heif,
    Format.HEIC: _in_heif,
    Format.BMP: _in_bmp,
}
