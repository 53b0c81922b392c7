"""Colour profiles that hold numbers and nothing else, for whichever way a file states its colours.

A profile has room for any text, for private tags, and for bytes that no tag's type accounts for. So
a copy gets one that is rebuilt from the numbers that ICC.1 gives a meaning to. A file that states
its colour space by numbers or by a code gets a profile that stands for it.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import exp, prod

from geotell.media.photo.blocks import exif_of
from geotell.media.photo.formats import Format, png_chunks
from geotell.media.photo.heif import Heif
from geotell.media.photo.jpeg import Jpeg
from geotell.media.photo.tags import Directory

_D50 = (0.9642, 1.0, 0.8249)

_HEADER = 128
_MAX_TAGS = 200
_MAX_PROFILE = 255 * 65519
_CLASSES = (b"mntr", b"scnr", b"prtr", b"spac")
_CURVES = (b"curv", b"para")
_TYPES_OF_TAG: dict[bytes, tuple[bytes, ...]] = {
    b"wtpt": (b"XYZ ",),
    b"chad": (b"sf32",),
    b"cicp": (b"cicp",),
    **dict.fromkeys((b"A2B0", b"A2B1", b"A2B2"), (b"mft1", b"mft2", b"mAB ")),
    **dict.fromkeys((b"B2A0", b"B2A1", b"B2A2"), (b"mft1", b"mft2", b"mBA ")),
}
_TYPES_BY_SPACE = {
    b"RGB ": _TYPES_OF_TAG
    | dict.fromkeys((b"rXYZ", b"gXYZ", b"bXYZ"), (b"XYZ ",))
    | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), _CURVES),
    b"GRAY": _TYPES_OF_TAG | {b"kTRC": _CURVES},
    b"CMYK": _TYPES_OF_TAG,
}
_FIXED_SIZES = {b"XYZ ": 20, b"sf32": 44, b"cicp": 12}
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)
_MATRIX_SIZE = 48
_WELL_KNOWN_NAMES = ("Display P3", "Adobe RGB (1998)", "ProPhoto RGB", "Rec. 2020", "sRGB")

_Span = tuple[int, int]

Curve = tuple[float, ...]
"""A transfer curve: the linear light, from 0 to 1, of each of the 256 levels."""

_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_SRGB_CORNERS = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_SMPTE_170 = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
_ADOBE_CORNERS = (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
# By their code points in ITU-T H.273.
_CODED_CORNERS = {
    4: (*_ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: _SMPTE_170,
    7: _SMPTE_170,
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*_D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
_CODED_NAMES = {9: "Rec. 2020", 12: "Display P3"}
_CODED_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_BRADFORD = ((0.8951, 0.2664, -0.1614), (-0.7502, 1.7135, 0.0367), (0.0389, -0.0685, 1.0296))
_NITS_OF_PAPER_WHITE = 203
_KNEE = 0.2
_SAME_CORNER, _SAME_LIGHT = 0.002, 0.012
_PERCEPTUAL_QUANTISER, _HYBRID_LOG_GAMMA = 16, 18
_EXIF_COLOUR_SPACE, _GAMMA, _INTEROPERABILITY_INDEX = 0xA001, 0xA500, 1
_SRGB, _ADOBE_RGB = 1, 2
_TRANSFER_FUNCTION, _WHITE_POINT, _PRIMARIES = 301, 318, 319
_PNG_UNIT = 100_000
_BMP_COLOUR, _BMP_HEADER_WITH_COLOUR = 70, 108
_LEVELS = [level / 255 for level in range(256)]
_SRGB_CURVE = tuple(x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in _LEVELS)


@lru_cache(maxsize=16)
def clean_profile(profile: bytes | None) -> bytes | None:
    """Rebuild a profile with no date, maker, text or private tag. None if it is unreadable."""
    if not profile or profile[36:40] != b"acsp" or len(profile) > _MAX_PROFILE:
        return None
    if profile[12:16] not in _CLASSES or profile[20:24] not in (b"XYZ ", b"Lab "):
        return None
    kept = {}
    for tag, start, spans in _numbers_in(profile):
        data = bytearray(max(end for _, end in spans))
        for first, end in spans:
            data[first:end] = profile[start + first : start + end]
        kept[tag] = bytes(data)
    start, size = _table_of(profile).get(b"desc", (0, 0))
    description = profile[start : start + size].replace(b"\0", b"")
    name = next((name for name in _WELL_KNOWN_NAMES if name.encode() in description), "Colour")
    return _build_profile(profile[8:10] + bytes(2) + profile[12:24], name, kept) if kept else None


def words_in(profile: bytes) -> bytes:
    """Return the bytes that `clean_profile` leaves out, for an audit to search."""
    rest = bytearray(profile)
    table = _table_of(profile)
    for _, start, spans in _numbers_in(profile):
        for first, end in spans:
            rest[start + first : start + end] = b"\n" * (end - first)
    for start, _ in table.values():
        rest[start : start + 4] = b"\n" * len(rest[start : start + 4])
    return bytes(rest[_HEADER + 4 + 12 * len(table) :].replace(b"\0", b""))


def _build_profile(kind: bytes, name: str, colour_tags: dict[bytes, bytes]) -> bytes:
    """Build an ICC profile. `kind` is its version, class, colour space and connection space."""
    if kind[0] >= 4:
        text = name.encode("utf-16-be")
        description = struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(text), 28) + text
    else:
        description = struct.pack(">4s4xI", b"desc", len(name) + 1) + name.encode() + bytes(79)
    tags = {b"desc": description, **colour_tags}
    start = _HEADER + 4 + 12 * len(tags)
    table, body = len(tags).to_bytes(4), b""
    offsets: dict[bytes, int] = {}
    for tag, data in tags.items():
        if data not in offsets:
            offsets[data] = start + len(body)
            body += data + bytes(-len(data) % 4)
        table += struct.pack(">4sII", tag, offsets[data], len(data))
    date = (2000, 1, 1, 0, 0, 0)
    header = struct.pack(
        ">I4x16s6H4s28x12s48x", start + len(body), kind, *date, b"acsp", _fixed(*_D50)
    )
    return header + table + body


def _fixed(*values: float) -> bytes:
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def _table_of(profile: bytes) -> dict[bytes, tuple[int, int]]:
    """Read where each tag starts, and its size."""
    room = (len(profile) - _HEADER - 4) // 12
    count = max(0, min(int.from_bytes(profile[_HEADER : _HEADER + 4]), room, _MAX_TAGS))
    table = struct.iter_unpack(">4sII", profile[_HEADER + 4 : _HEADER + 4 + 12 * count])
    return {name: (start, size) for name, start, size in table}


def _numbers_in(profile: bytes) -> Iterator[tuple[bytes, int, list[_Span]]]:
    """Find each valid colour tag, where it starts, and which of its bytes mean something."""
    types = _TYPES_BY_SPACE.get(profile[16:20], {})
    for tag, (start, size) in _table_of(profile).items():
        data = profile[start : start + size]
        if data.startswith(types.get(tag, ())):
            with suppress(IndexError, ValueError):
                spans = _spans(data)
                if max(end for _, end in spans) <= len(data):
                    yield tag, start, spans


def _spans(data: bytes) -> list[_Span]:
    kind = data[:4]
    if kind in _FIXED_SIZES:
        return [(0, 4), (8, _FIXED_SIZES[kind])]
    if kind in _CURVES:
        return _curve_spans(data, 0, 1)
    inputs, outputs, grid = data[8:11]
    if max(inputs, outputs) > 4:
        raise ValueError("a table of more channels than a photo has")
    if kind == b"mft1":
        return [(0, 4), (8, 11), (12, 48 + 256 * (inputs + outputs) + grid**inputs * outputs)]
    if kind == b"mft2":
        curves = int.from_bytes(data[48:50]) * inputs + int.from_bytes(data[50:52]) * outputs
        return [(0, 4), (8, 11), (12, 52 + 2 * (curves + grid**inputs * outputs))]
    return [(0, 4), (8, 10), (12, 32), *_stage_spans(data, inputs, outputs)]


def _stage_spans(data: bytes, inputs: int, outputs: int) -> Iterator[_Span]:
    """Follow a version 4 table to its sets of curves, its matrix and its grid."""
    b, matrix, m, grid, a = (int.from_bytes(data[at : at + 4]) for at in range(12, 32, 4))
    device, connection = (inputs, outputs) if data.startswith(b"mAB ") else (outputs, inputs)
    for start, count in ((b, connection), (m, connection), (a, device)):
        if start:
            yield from _curve_spans(data, start, count)
    if matrix:
        yield matrix, matrix + _MATRIX_SIZE
    if grid:
        size = prod(data[grid : grid + inputs]) * outputs * (1, 2)[data[grid + 16] - 1]
        yield from ((grid, grid + inputs), (grid + 16, grid + 17), (grid + 20, grid + 20 + size))


def _curve_spans(data: bytes, start: int, count: int) -> list[_Span]:
    spans = []
    for _ in range(count):
        if data.startswith(b"curv", start):
            end = start + 12 + 2 * int.from_bytes(data[start + 8 : start + 12])
            spans += [(start, start + 4), (start + 8, end)]
        elif data.startswith(b"para", start):
            end = start + 12 + 4 * _PARAMETER_COUNTS[int.from_bytes(data[start + 8 : start + 10])]
            spans += [(start, start + 4), (start + 8, start + 10), (start + 12, end)]
        else:
            raise ValueError("not a curve")
        start = end + -end % 4
    return spans


def _gamma_curve(gamma: float | None) -> Curve:
    """Return the curve for a gamma, or sRGB's for one that is missing or absurd."""
    return tuple(x**gamma for x in _LEVELS) if gamma and 0.1 < gamma < 10 else _SRGB_CURVE


@dataclass(frozen=True)
class ColourSpace:
    corners: Sequence[float] = _SRGB_CORNERS
    """The chromaticities, x then y, of white, red, green and blue."""
    curve: Curve = _SRGB_CURVE
    name: str = "Colour"
    is_hdr: bool = False
    """If so, the curve also fits the highlights into an ordinary picture."""

    @property
    def has_srgb_corners(self) -> bool:
        return _farthest(self.corners, _SRGB_CORNERS) <= _SAME_CORNER

    @cached_property
    def profile(self) -> bytes | None:
        """Its ICC profile. sRGB, a gamma of 2.2 and absurd numbers get none."""
        if self.has_srgb_corners and _farthest(self.curve, _SRGB_CURVE) <= _SAME_LIGHT:
            return None
        import numpy as np

        x, y = np.reshape(self.corners, (4, 2)).T
        chromaticities = np.array([x, y, 1 - x - y])
        primaries = chromaticities[:, 1:]
        if not (np.abs([x, y]).max() <= 1 and y[0] > 0.1 and abs(np.linalg.det(primaries)) > 0.01):
            return None
        white = chromaticities[:, 0] / y[0]
        to_xyz = primaries * np.linalg.solve(primaries, white)
        cones = np.array(_BRADFORD)
        to_d50 = np.linalg.inv(cones) @ np.diag((cones @ _D50) / (cones @ white)) @ cones
        points = zip(
            (b"wtpt", b"rXYZ", b"gXYZ", b"bXYZ"), (_D50, *(to_d50 @ to_xyz).T), strict=True
        )
        tags = {tag: b"XYZ \0\0\0\0" + _fixed(*np.clip(point, -99, 99)) for tag, point in points}
        curve = struct.pack(">4s4xI256H", b"curv", 256, *(round(65535 * y) for y in self.curve))
        tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
        return _build_profile(b"\4\0\0\0mntrRGB XYZ ", self.name, tags)


def profile_for(primaries: int, transfer: int) -> bytes | None:
    """Build the profile for two code points of ITU-T H.273. None is sRGB."""
    return _coded_space(primaries, transfer).profile


def stated_space(data: bytes, format_: Format, has_profile: bool) -> ColourSpace | None:
    """Return the colour space that a file states, or None if it has none but its profile."""
    with suppress(struct.error, ZeroDivisionError):
        if format_ is Format.PNG and (space := _in_png(data, has_profile)):
            return space
        if has_profile:
            return None
        if format_ in (Format.AVIF, Format.HEIC) and (codes := Heif(data).colour(b"nclx")):
            return _coded_space(*struct.unpack_from(">HH", codes))
        return _in_bmp(data) if format_ is Format.BMP else _in_exif(exif_of(data))
    return None


def jpeg_profile(parts: Jpeg) -> bytes | None:
    """Return a clean profile for a JPEG's colour space, whether a profile or EXIF states it."""
    if profile := clean_profile(parts.profile()):
        return profile
    space = _in_exif(parts.exif)
    return space.profile if space and parts.frame().channels == 3 else None


def _in_exif(directories: Sequence[Directory]) -> ColourSpace | None:
    if not directories:
        return None
    named = {directory.name: directory for directory in reversed(directories)}
    main, details = directories[0], named.get("Exif", directories[0])
    if (code := details.number(_EXIF_COLOUR_SPACE)) == _SRGB:
        return None
    # DCF's option file: how cameras mark Adobe RGB.
    is_option_file = "Interop" in named and named["Interop"].text(_INTEROPERABILITY_INDEX) == "R03"
    if code == _ADOBE_RGB or is_option_file:
        return ColourSpace(_ADOBE_CORNERS, _gamma_curve(563 / 256), "Adobe RGB (1998)")
    corners = [*main.numbers(_WHITE_POINT, 2), *main.numbers(_PRIMARIES, 6)]
    levels, curve = main.numbers(_TRANSFER_FUNCTION, 768), _gamma_curve(details.number(_GAMMA))
    if len(levels) in (256, 768) and all(0 <= level <= 65535 for level in levels):
        curve = tuple(level / 65535 for level in levels[:256])
    return ColourSpace(corners if len(corners) == 8 else _SRGB_CORNERS, curve)


def bmp_profile(data: bytes) -> bytes | None:
    if data[_BMP_COLOUR : _BMP_COLOUR + 4] != b"DEBM" or len(data) < 138:
        return None
    offset, size = struct.unpack_from("<II", data, 126)
    return data[14 + offset : 14 + offset + size]


def _in_png(data: bytes, has_profile: bool) -> ColourSpace | None:
    """Read a PNG's colour chunks, in the order of precedence that the format lays down."""
    chunks = dict(png_chunks(data[: data.find(b"IDAT") + 4]))
    if b"cICP" in chunks:
        return _coded_space(*struct.unpack_from("BB", chunks[b"cICP"]))
    if has_profile or not chunks.keys() & {b"sRGB", b"gAMA", b"cHRM"}:
        return None
    if b"sRGB" in chunks:
        return ColourSpace()
    corners, gamma = _SRGB_CORNERS, None
    if b"cHRM" in chunks:
        corners = tuple(value / _PNG_UNIT for value in struct.unpack_from(">8I", chunks[b"cHRM"]))
    if b"gAMA" in chunks:
        gamma = _PNG_UNIT / int.from_bytes(chunks[b"gAMA"][:4])
    return ColourSpace(corners, _gamma_curve(gamma))


def _in_bmp(data: bytes) -> ColourSpace | None:
    """Read a calibrated bitmap's colour space, which gives each primary as X, Y and Z."""
    kind, *points, gamma = struct.unpack_from("<I9iI", data, _BMP_COLOUR)
    if kind or int.from_bytes(data[14:18], "little") < _BMP_HEADER_WITH_COLOUR:
        return None
    corners = list(_SRGB_CORNERS[:2])
    for x, y, z in (points[:3], points[3:6], points[6:]):
        corners += x / (x + y + z), y / (x + y + z)
    return ColourSpace(corners, _gamma_curve(gamma / 65536))


@lru_cache(maxsize=16)
def _coded_space(primaries: int, transfer: int) -> ColourSpace:
    """Build a colour space from the code points that HEIC, AVIF, PNG and video give."""
    curve = _gamma_curve(_CODED_GAMMAS.get(transfer))
    if is_hdr := transfer in (_PERCEPTUAL_QUANTISER, _HYBRID_LOG_GAMMA):
        curve = tuple(_tone_mapped(signal, transfer) for signal in _LEVELS)
    corners = _CODED_CORNERS.get(primaries, _SRGB_CORNERS)
    return ColourSpace(corners, curve, _CODED_NAMES.get(primaries, "Colour"), is_hdr)


def _tone_mapped(signal: float, transfer: int) -> float:
    """Turn an HDR signal into light. Only highlights are squeezed, so a sky keeps its clouds."""
    if transfer == _PERCEPTUAL_QUANTISER:
        root = signal ** (1 / 78.84375)
        share = (max(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        light: float = 10_000 * share / _NITS_OF_PAPER_WHITE
    else:
        upper = (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = (signal**2 / 3 if signal <= 0.5 else upper) / 0.265
    excess = max(0, light - _KNEE) / (1 - _KNEE)
    return min(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)


def _farthest(a: Sequence[float], b: Sequence[float]) -> float:
    return max(abs(first - second) for first, second in zip(a, b, strict=True))
