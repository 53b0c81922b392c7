"""Reads the colour space of a file that states it other than by a profile."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from geotell.media.photo.blocks import exif_of
from geotell.media.photo.colour_spaces import (
    ADOBE_RGB,
    SRGB_CORNERS,
    SRGB_CURVE,
    ColourSpace,
    coded_space,
    gamma_curve,
)
from geotell.media.photo.containers import png_chunks
from geotell.media.photo.exif import Directory
from geotell.media.photo.formats import Format
from geotell.media.photo.heif import read_heif

_COLOUR_SPACE, _GAMMA, _INTEROPERABILITY_INDEX = 0xA001, 0xA500, 1
_SRGB, _ADOBE_RGB = 1, 2
_TRANSFER_FUNCTION, _WHITE_POINT, _PRIMARIES = 301, 318, 319
_PNG_UNIT = 100_000
_BMP_COLOUR, _BMP_HEADER_WITH_COLOUR = 70, 108


def stated_space(data: bytes, format_: Format, has_profile: bool) -> ColourSpace | None:
    """None if the file's profile holds, or it says nothing."""
    with suppress(struct.error, ZeroDivisionError):
        if format_ is Format.PNG and (space := _in_png(data, has_profile)):
            return space
        if has_profile:
            return None
        if format_ in (Format.AVIF, Format.HEIC) and (codes := read_heif(data).colour(b"nclx")):
            return coded_space(*struct.unpack_from(">HH", codes))
        return _in_bmp(data) if format_ is Format.BMP else space_in_exif(exif_of(data))
    return None


def space_in_exif(directories: Sequence[Directory]) -> ColourSpace | None:
    if not directories:
        return None
    named = {directory.name: directory for directory in reversed(directories)}
    main, details = directories[0], named.get("Exif", directories[0])
    code = details.number(_COLOUR_SPACE)
    if code == _SRGB:
        return None
    # DCF's option file: how cameras mark Adobe RGB.
    is_option_file = "Interop" in named and named["Interop"].text(_INTEROPERABILITY_INDEX) == "R03"
    if code == _ADOBE_RGB or is_option_file:
        return ADOBE_RGB
    corners = [*_numbers(main, _WHITE_POINT, 2), *_numbers(main, _PRIMARIES, 6)]
    levels = _numbers(main, _TRANSFER_FUNCTION, 768)
    curve = _curve(details.number(_GAMMA))
    if len(levels) in (256, 768) and all(0 <= level <= 65535 for level in levels):
        curve = tuple(level / 65535 for level in levels[:256])
    return ColourSpace(corners if len(corners) == 8 else SRGB_CORNERS, curve)


def bmp_profile(data: bytes) -> bytes | None:
    if data[_BMP_COLOUR : _BMP_COLOUR + 4] != b"DEBM" or len(data) < 138:
        return None
    offset, size = struct.unpack_from("<II", data, 126)
    return data[14 + offset : 14 + offset + size]


def _in_png(data: bytes, has_profile: bool) -> ColourSpace | None:
    """In the order of precedence that PNG lays down."""
    chunks = dict(png_chunks(data[: data.find(b"IDAT") + 4]))
    if b"cICP" in chunks:
        return coded_space(*struct.unpack_from("BB", chunks[b"cICP"]))
    if has_profile or not chunks.keys() & {b"sRGB", b"gAMA", b"cHRM"}:
        return None
    if b"sRGB" in chunks:
        return ColourSpace()
    corners, gamma = SRGB_CORNERS, None
    if b"cHRM" in chunks:
        corners = tuple(value / _PNG_UNIT for value in struct.unpack_from(">8I", chunks[b"cHRM"]))
    if b"gAMA" in chunks:
        gamma = _PNG_UNIT / int.from_bytes(chunks[b"gAMA"][:4])
    return ColourSpace(corners, _curve(gamma))


def _in_bmp(data: bytes) -> ColourSpace | None:
    """A calibrated bitmap gives each primary as X, Y and Z."""
    kind, *points, gamma = struct.unpack_from("<I9iI", data, _BMP_COLOUR)
    if kind or int.from_bytes(data[14:18], "little") < _BMP_HEADER_WITH_COLOUR:
        return None
    corners = list(SRGB_CORNERS[:2])
    for x, y, z in (points[:3], points[3:6], points[6:]):
        corners += x / (x + y + z), y / (x + y + z)
    return ColourSpace(corners, _curve(gamma / 65536))


def _curve(gamma: float | None) -> tuple[float, ...]:
    return gamma_curve(gamma) if gamma and 0.1 < gamma < 10 else SRGB_CURVE


def _numbers(directory: Directory, tag: int, most: int) -> list[float]:
    return list(islice(directory.tags[tag].numbers(), most)) if tag in directory.tags else []
