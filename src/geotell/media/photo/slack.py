"""Find what is hidden among a picture's own data: unread bytes, and colour under transparency.

This takes about as long as decoding does, which is why `blocks_of` leaves it out.
"""

import struct
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from math import ceil

from PIL import Image, ImageFilter, ImageStat

from geotell.media.photo.blocks import Block, Holds, blocks_of, tiff_spans
from geotell.media.photo.decode import Photo
from geotell.media.photo.formats import MAX_PIXELS, Format, png_chunks, require_format
from geotell.media.photo.heif import Heif
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.jpeg_slack import trim_jpeg

_FAINTEST_VISIBLE_ALPHA = 8
# Lossy encoders let visible colour bleed a little way into what is hidden.
_BLEED_PIXELS = 3
_BLEED_LEVELS = 32
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# The seven passes of an interlaced PNG: first column, first row, and the steps across and down.
_PNG_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4)]
_PNG_PASSES += [(1, 0, 2, 2), (0, 1, 1, 2)]
_ROWS_AT_ONCE, _MOST_SLACK = 2**24, 2**20
"""In bytes, once inflated."""
_BMP_PLAIN_ROWS = (0, 3)


def hides_pixels(photo: Photo) -> bool:
    """Tell whether there is anything but one flat colour where the picture is transparent."""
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


def every_block_of(data: bytes, *, sure: bool = False) -> list[Block]:
    """List a file's blocks and its slack. `sure` adds JPEG data that cannot be accounted for."""
    blocks, format_, slack = blocks_of(data), require_format(data), b""
    if format_ is not Format.JPEG:
        with suppress(struct.error, zlib.error, KeyError):
            slack = _FINDERS[format_](data)
    elif trimmed := trim_jpeg(split_jpeg(data)):
        slack = trimmed.slack
        if trimmed.unused_tables:
            blocks.append(Block(Holds.UNUSED_TABLES, "unused JPEG tables", trimmed.unused_tables))
    elif sure:
        blocks.append(Block(Holds.UNKNOWN, "coded data that cannot be accounted for"))
    if slack:
        blocks.append(Block(Holds.UNKNOWN, "bytes among the picture's data", slack))
    return blocks


def _in_png(data: bytes) -> bytes:
    """Return what follows the last row, inside the compressed stream or after it."""
    width, height, depth, colour, is_interlaced = struct.unpack_from(">IIBB2xB", data, 16)
    if width * height > MAX_PIXELS:
        return b""
    remaining = 0
    for left, top, across, down in _PNG_PASSES if is_interlaced else [(0, 0, 1, 1)]:
        row = ceil(ceil((width - left) / across) * depth * _PNG_CHANNELS[colour] / 8)
        remaining += (1 + row) * ceil((height - top) / down) if row else 0
    stream = zlib.decompressobj()
    waiting = b"".join(content for kind, content in png_chunks(data) if kind == b"IDAT")
    while remaining and (rows := stream.decompress(waiting, min(remaining, _ROWS_AT_ONCE))):
        remaining, waiting = remaining - len(rows), stream.unconsumed_tail
    return (b"" if stream.eof else stream.decompress(waiting, _MOST_SLACK)) + stream.unused_data


def _in_tiff(data: bytes) -> bytes:
    spans = list(tiff_spans(data))
    return _outside(spans, data, 0, max(end for _, end in spans))


def _in_heif(data: bytes) -> bytes:
    heif = Heif(data)
    # The frames of a sequence are not items.
    if any(kind == b"moov" for kind, _, _ in heif.boxes):
        return b""
    stores = (span for kind, *span in heif.boxes if kind == b"mdat")
    return b"".join(_outside(heif.spans, data, start, end) for start, end in stores)


def _in_bmp(data: bytes) -> bytes:
    """Return what lies before and after the rows. The oldest header has no room for more."""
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
    """Return the bytes from `start` to `end` that no span covers, but no padding of zeros."""
    gaps = []
    for first, last in sorted([*spans, (end, end)]):
        gaps.append(data[start : min(first, end)].strip(b"\0"))
        start = max(start, last)
    return b"".join(gaps)


_FINDERS = {
    Format.PNG: _in_png,
    Format.TIFF: _in_tiff,
    Format.AVIF: _in_heif,
    Format.HEIC: _in_heif,
    Format.BMP: _in_bmp,
}
