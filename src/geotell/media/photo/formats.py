"""Tell a still image's format from its first bytes, read the file, and cut it into its chunks."""

import struct
from collections.abc import Iterator
from enum import StrEnum
from math import ceil
from pathlib import Path

from geotell.support.errors import PhotoError

MAX_FILE_BYTES = 2**30
MAX_PIXELS = 250_000_000
HEAD_BYTES = 64
AFTER_THE_END = b""
"""The kind of the last chunk of any file, which holds whatever follows the picture."""
GIF_FRAME, GIF_EXTENSION = b",", b"!"


class Format(StrEnum):
    JPEG = "JPEG"
    PNG = "PNG"
    WEBP = "WebP"
    AVIF = "AVIF"
    HEIC = "HEIC"
    TIFF = "TIFF"
    GIF = "GIF"
    BMP = "BMP"


SUFFIXES = {
    Format.JPEG: (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    Format.PNG: (".png", ".apng"),
    Format.WEBP: (".webp",),
    Format.AVIF: (".avif",),
    Format.HEIC: (".heic", ".heif", ".hif"),
    Format.TIFF: (".tif", ".tiff"),
    Format.GIF: (".gif",),
    Format.BMP: (".bmp",),
}
"""The first of each is the usual one."""
ANIMATED = (Format.GIF, Format.PNG, Format.WEBP, Format.AVIF)

_SIGNATURES = {
    Format.JPEG: (b"\xff\xd8\xff",),
    Format.PNG: (b"\x89PNG\r\n\x1a\n",),
    Format.TIFF: (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    Format.GIF: (b"GIF87a", b"GIF89a"),
}
_BRANDS = {
    Format.AVIF: {b"avif", b"avis"},
    Format.HEIC: {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"},
}


def format_of(data: bytes) -> Format | None:
    """Tell a still image's format from its first `HEAD_BYTES`. Anything else gives None."""
    for found, signatures in _SIGNATURES.items():
        if data.startswith(signatures):
            return found
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return Format.WEBP
    if data.startswith(b"BM") and data[6:10] == bytes(4):
        return Format.BMP
    if data[4:8] == b"ftyp":
        end = min(int.from_bytes(data[:4]), HEAD_BYTES)
        brands = {data[start : start + 4] for start in range(8, end, 4)}
        return next((found for found, known in _BRANDS.items() if brands & known), None)
    return None


def require_format(data: bytes) -> Format:
    if found := format_of(data):
        return found
    raise PhotoError(f"not a still image ({', '.join(Format)})" if data else "the file is empty")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise PhotoError(f"the file is over the limit of {MAX_FILE_BYTES // 2**30} GB")


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PhotoError(
            f"the picture is {width} × {height}, or {ceil(width * height / 1e6)} megapixels, "
            f"and the limit is {MAX_PIXELS // 10**6}"
        )


def read_photo(source: Path | bytes) -> bytes:
    """Read a still image's bytes. Any other file is refused after its first few."""
    if isinstance(source, bytes):
        return source
    try:
        if not source.is_file():
            raise PhotoError("not a regular file" if source.exists() else "the file is missing")
        check_file_size(source.stat().st_size)
        with source.open("rb", buffering=0) as file:
            require_format(file.read(HEAD_BYTES))
            file.seek(0)
            return file.readall()
    except OSError as error:
        raise PhotoError(f"the file cannot be read: {error.strerror}") from error


def png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position, kind = 8, b""
    while kind != b"IEND" and position + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        yield kind, data[position + 8 : position + 8 + size]
        position += 12 + size
    yield AFTER_THE_END, data[position:]


def webp_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk. Those within an animation's frame follow the frame's own header."""
    position, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while position + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, position)
        size = 16 if kind == b"ANMF" else size
        yield kind, data[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    yield AFTER_THE_END, data[position:]


def gif_parts(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each frame and extension with its bytes. An extension's kind includes its label."""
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
