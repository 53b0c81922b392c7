"""A colour space that a file states by numbers or by a code, and the profile that stands for it."""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from math import exp

from geotell.media.photo.blocks import exif_of
from geotell.media.photo.formats import Format, png_chunks
from geotell.media.photo.heif import read_heif
from geotell.media.photo.profiles import D50, build_profile, fixed
from geotell.media.photo.tags import Directory

Curve = tuple[float, ...]
"""The light that each of the 256 levels stands for, from 0 to 1."""

_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
SRGB_CORNERS = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_SMPTE_170 = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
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


def _sampled(light: Callable[[float], float]) -> Curve:
    return tuple(light(level / 255) for level in range(256))


SRGB_CURVE = _sampled(lambda x: x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4)


def _gamma_curve(gamma: float) -> Curve:
    return _sampled(lambda signal: signal**gamma)


@dataclass(frozen=True)
class ColourSpace:
    corners: Sequence[float] = SRGB_CORNERS
    """The x and y of white, red, green and blue."""
    curve: Curve = SRGB_CURVE
    name: str = "Colour"
    is_hdr: bool = False
    """Then the curve also fits the highlights into an ordinary picture."""

    @property
    def has_srgb_corners(self) -> bool:
        return _farthest(self.corners, SRGB_CORNERS) <= _SAME_CORNER

    def profile(self) -> bytes | None:
        """Build an ICC profile. sRGB, a gamma of 2.2 and absurd numbers get none."""
        if self.has_srgb_corners and _farthest(self.curve, SRGB_CURVE) <= _SAME_LIGHT:
            return None
        return _profile(tuple(self.corners), self.curve, self.name)


ADOBE_RGB = ColourSpace(
    (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), _gamma_curve(563 / 256), "Adobe RGB (1998)"
)


def _coded_space(primaries: int, transfer: int) -> ColourSpace:
    """Build a colour space from the code points that HEIC, AVIF, PNG and video give."""
    curve = _gamma_curve(_CODED_GAMMAS[transfer]) if transfer in _CODED_GAMMAS else SRGB_CURVE
    if transfer in _HDR_CURVES:
        curve = _sampled(lambda signal: _roll_off(_HDR_CURVES[transfer](signal)))
    corners, name = _CODED_CORNERS.get(primaries, SRGB_CORNERS), _CODED_NAMES.get(primaries)
    return ColourSpace(corners, curve, name or "Colour", transfer in _HDR_CURVES)


def profile_for(primaries: int, transfer: int) -> bytes | None:
    """Stands in for two code points. None is sRGB."""
    return _coded_space(primaries, transfer).profile()


@lru_cache(maxsize=16)
def _profile(corners: tuple[float, ...], curve: Curve, name: str) -> bytes | None:
    import numpy as np

    x, y = np.reshape(corners, (4, 2)).T
    chromaticities = np.array([x, y, 1 - x - y])
    primaries = chromaticities[:, 1:]
    if not (np.abs(corners).max() <= 1 and y[0] > 0.1 and abs(np.linalg.det(primaries)) > 0.01):
        return None
    white = chromaticities[:, 0] / y[0]
    to_xyz = primaries * np.linalg.solve(primaries, white)
    cones = np.array(_BRADFORD)
    to_d50 = np.linalg.inv(cones) @ np.diag((cones @ D50) / (cones @ white)) @ cones
    points = zip((b"wtpt", b"rXYZ", b"gXYZ", b"bXYZ"), (D50, *(to_d50 @ to_xyz).T), strict=True)
    tags = {tag: b"XYZ \0\0\0\0" + fixed(*np.clip(point, -99, 99)) for tag, point in points}
    levels = struct.pack(">4s4xI256H", b"curv", 256, *(round(65535 * light) for light in curve))
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), levels)
    return build_profile(b"\4\0\0\0mntrRGB XYZ ", name, tags)


def _farthest(a: Sequence[float], b: Sequence[float]) -> float:
    return max(abs(first - second) for first, second in zip(a, b, strict=True))


def _perceptual_quantiser(signal: float) -> float:
    root = signal ** (1 / 78.84375)
    nits = 10_000 * (max(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    return float(nits / _NITS_OF_PAPER_WHITE)


def _hybrid_log_gamma(signal: float) -> float:
    upper = (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return (signal**2 / 3 if signal <= 0.5 else upper) / 0.265


def _roll_off(light: float) -> float:
    """Leaves shadows and mid-tones alone, and squeezes the rest so that a sky keeps its clouds."""
    excess = max(0, light - _KNEE) / (1 - _KNEE)
    return min(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)


_HDR_CURVES: dict[int, Callable[[float], float]] = {
    16: _perceptual_quantiser,
    18: _hybrid_log_gamma,
}


_COLOUR_SPACE, _GAMMA, _INTEROPERABILITY_INDEX = 0xA001, 0xA500, 1
_SRGB, _ADOBE_RGB = 1, 2
_TRANSFER_FUNCTION, _WHITE_POINT, _PRIMARIES = 301, 318, 319
_PNG_UNIT = 100_000
_BMP_COLOUR, _BMP_HEADER_WITH_COLOUR = 70, 108


def stated_space(data: bytes, format_: Format, has_profile: bool) -> ColourSpace | None:
    """Return the colour space that a file states, or None if it has none but its profile."""
    with suppress(struct.error, ZeroDivisionError):
        if format_ is Format.PNG and (space := _in_png(data, has_profile)):
            return space
        if has_profile:
            return None
        if format_ in (Format.AVIF, Format.HEIC) and (codes := read_heif(data).colour(b"nclx")):
            return _coded_space(*struct.unpack_from(">HH", codes))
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
    """Read a PNG's colour chunks, in the order of precedence that the format lays down."""
    chunks = dict(png_chunks(data[: data.find(b"IDAT") + 4]))
    if b"cICP" in chunks:
        return _coded_space(*struct.unpack_from("BB", chunks[b"cICP"]))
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
    return _gamma_curve(gamma) if gamma and 0.1 < gamma < 10 else SRGB_CURVE


def _numbers(directory: Directory, tag: int, most: int) -> list[float]:
    return list(islice(directory.tags[tag].numbers(), most)) if tag in directory.tags else []
