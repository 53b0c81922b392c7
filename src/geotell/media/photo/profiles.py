"""Colour profiles that hold numbers and nothing else.

A profile has room for any text and for private tags, so a copy gets a rebuilt one.
"""

import struct
from collections.abc import Callable
from math import exp

_HEADER = 128
_MAX_TAGS = 200
_MAX_PROFILE = 255 * 65519
_COLOUR_TAGS = frozenset(
    b"wtpt bkpt chad chrm cicp rXYZ gXYZ bXYZ rTRC gTRC bTRC kTRC".split()
    + b"A2B0 A2B1 A2B2 B2A0 B2A1 B2A2 gamt".split()
)
_NUMERIC_TYPES = (
    b"XYZ ",
    b"sf32",
    b"chrm",
    b"cicp",
    b"curv",
    b"para",
    b"mft1",
    b"mft2",
    b"mAB ",
    b"mBA ",
)
_WELL_KNOWN_NAMES = ("Display P3", "Adobe RGB (1998)", "ProPhoto RGB", "Rec. 2020", "sRGB")
_D50 = (0.9642, 1.0, 0.8249)
# By their code points in ITU-T H.273: the red, green and blue primaries, adapted to D50.
_PRIMARIES = {
    1: ("sRGB", (0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)),
    9: ("Rec. 2020", (0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7969)),
    12: (
        "Display P3",
        (0.5151, 0.2412, -0.0011),
        (0.2920, 0.6922, 0.0419),
        (0.1571, 0.0666, 0.7841),
    ),
}


def clean_profile(profile: bytes | None) -> bytes | None:
    """The same colours, with no date, maker, text or private tag. None if it is unreadable."""
    if not profile or profile[36:40] != b"acsp" or len(profile) > _MAX_PROFILE:
        return None
    tags = _tags_of(profile)
    kept = {
        name: data
        for name, data in tags.items()
        if name in _COLOUR_TAGS and data.startswith(_NUMERIC_TYPES)
    }
    description = tags.get(b"desc", b"").replace(b"\0", b"")
    name = next((name for name in _WELL_KNOWN_NAMES if name.encode() in description), "Colour")
    return _build(profile[8:24], name, kept) if kept else None


def words_in(profile: bytes) -> bytes:
    """All that `clean_profile` leaves out, for an audit to search."""
    dropped = (data for name, data in _tags_of(profile).items() if name not in _COLOUR_TAGS)
    return b"\n".join(data[8:].replace(b"\0", b"") for data in dropped)


def profile_for(primaries: int, transfer: int) -> bytes | None:
    """Stands in for the code points that HEIC, AVIF and PNG may give instead. None is sRGB."""
    if primaries not in _PRIMARIES or (primaries == 1 and transfer not in _HDR_CURVES):
        return None
    name, red, green, blue = _PRIMARIES[primaries]
    light = _HDR_CURVES.get(transfer, _srgb)
    levels = (round(65535 * light(step / 255)) for step in range(256))
    curve = struct.pack(">4s4xI256H", b"curv", 256, *levels)
    points = {b"wtpt": _D50, b"rXYZ": red, b"gXYZ": green, b"bXYZ": blue}
    tags = {tag: b"XYZ \0\0\0\0" + _fixed(point) for tag, point in points.items()}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
    return _build(b"\4\0\0\0mntrRGB XYZ ", name, tags)


def _srgb(signal: float) -> float:
    return signal / 12.92 if signal <= 0.04045 else float(((signal + 0.055) / 1.055) ** 2.4)


def _perceptual_quantiser(signal: float) -> float:
    root = signal ** (1 / 78.84375)
    nits = 10_000 * (max(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    return _roll_off(nits / 203)


def _hybrid_log_gamma(signal: float) -> float:
    upper = (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return _roll_off((signal**2 / 3 if signal <= 0.5 else upper) / 0.265)


def _roll_off(light: float) -> float:
    """Fits highlights brighter than paper white, which is 1, into an ordinary picture."""
    return light if light < 0.6 else 1 - 0.4 * exp((0.6 - light) / 0.4)


_HDR_CURVES: dict[int, Callable[[float], float]] = {
    16: _perceptual_quantiser,
    18: _hybrid_log_gamma,
}


def _tags_of(profile: bytes) -> dict[bytes, bytes]:
    room = (len(profile) - _HEADER - 4) // 12
    count = max(0, min(int.from_bytes(profile[_HEADER : _HEADER + 4]), room, _MAX_TAGS))
    table = struct.iter_unpack(">4sII", profile[_HEADER + 4 : _HEADER + 4 + 12 * count])
    return {name: profile[start : start + size] for name, start, size in table}


def _build(kind: bytes, name: str, colour_tags: dict[bytes, bytes]) -> bytes:
    """`kind` is the header's version, device class, colour space and connection space."""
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
        ">I4x16s6H4s28x12s48x", start + len(body), kind, *date, b"acsp", _fixed(_D50)
    )
    return header + table + body


def _fixed(point: tuple[float, float, float]) -> bytes:
    return struct.pack(">3i", *(round(value * 65536) for value in point))
