"""Cuts the simpler formats into their parts. Each ends with whatever follows the picture."""

import struct
from collections.abc import Iterator

AFTER_THE_END = b""
"""The kind of the last part."""
GIF_FRAME, GIF_EXTENSION = b",", b"!"


def png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position, kind = 8, b""
    while kind != b"IEND" and position + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        yield kind, data[position + 8 : position + 8 + size]
        position += 12 + size
    yield AFTER_THE_END, data[position:]


def webp_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The chunks within an animation's frame follow the frame's own header."""
    position, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while position + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, position)
        size = 16 if kind == b"ANMF" else size
        yield kind, data[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    yield AFTER_THE_END, data[position:]


def gif_parts(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A frame, or an extension with its label after `GIF_EXTENSION`, and all its bytes."""
    position = 13 + _palette_size(data[10:11])
    while (kind := data[position : position + 1]) in (GIF_FRAME, GIF_EXTENSION):
        if kind == GIF_FRAME:
            start = position + 11 + _palette_size(data[position + 9 : position + 10])
        else:
            kind, start = data[position : position + 2], position + 2
        pieces, position = [], start
        while position < len(data) and (size := data[position]):
            pieces.append(data[position + 1 : position + 1 + size])
            position += 1 + size
        # XMP is stored as plain text, whose letters pass for the sizes of pieces.
        is_xmp = data.startswith(b"\x0bXMP DataXMP", start)
        yield kind, data[start + 1 : position] if is_xmp else b"".join(pieces)
        position += 1
    yield AFTER_THE_END, data[position + (kind == b";") :]


def _palette_size(flags: bytes) -> int:
    return 6 << (flags[0] & 7) if flags and flags[0] & 0x80 else 0
