"""Colour profiles that hold numbers and nothing else.

A profile has room for any text, for private tags, and for bytes that no tag's type accounts for. So
a copy gets one that is rebuilt from the numbers that ICC.1 gives a meaning to.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import prod

D50 = (0.9642, 1.0, 0.8249)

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
    return build_profile(profile[8:10] + bytes(2) + profile[12:24], name, kept) if kept else None


def words_in(profile: bytes) -> bytes:
    """Return all that `clean_profile` leaves out, for an audit to search."""
    rest = bytearray(profile)
    table = _table_of(profile)
    for _, start, spans in _numbers_in(profile):
        for first, end in spans:
            rest[start + first : start + end] = b"\n" * (end - first)
    for start, _ in table.values():
        rest[start : start + 4] = b"\n" * len(rest[start : start + 4])
    return bytes(rest[_HEADER + 4 + 12 * len(table) :].replace(b"\0", b""))


def build_profile(kind: bytes, name: str, colour_tags: dict[bytes, bytes]) -> bytes:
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
        ">I4x16s6H4s28x12s48x", start + len(body), kind, *date, b"acsp", fixed(*D50)
    )
    return header + table + body


def fixed(*values: float) -> bytes:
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
