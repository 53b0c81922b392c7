"""Refuses a workbook that would exhaust the memory, which aborts the process with no message.

The library that reads one keeps every cell of the rectangle from a sheet's first value to its last.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from geotell.support.errors import InputError

_MOST_CELLS_IF_SPARSE = 30_000_000
_LEAST_FILLED_SHARE = 0.05
_MOST_UNPACKED_BYTES = 4_000_000_000
_CHUNK_BYTES = 1 << 22
# A cell that has only a format closes its own tag.
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>]{0,400}(?<!/)><(?!/)""")


def check_extent(path: Path) -> None:
    # The library has the words for a file that is damaged, or of another format.
    with suppress(BadZipFile, zlib.error, EOFError, RuntimeError), ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > _MOST_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 4 GB. Save the table as CSV or Parquet.")
        for name in book.namelist():
            if "sheets/" in name and name.endswith(".xml"):
                with book.open(name) as sheet:
                    _check_sheet(path, sheet)


def _check_sheet(path: Path, sheet: IO[bytes]) -> None:
    filled, last_row, last_column = 0, 0, b""
    for chunk in _chunks(sheet):
        if cells := _FILLED_CELL.findall(chunk):
            columns, rows = map(set, zip(*cells, strict=True))
            last_column = max(last_column, *columns, key=_column_number)
            last_row = max(last_row, *map(int, rows))
            filled += len(cells)
    area = last_row * _column_number(last_column)
    if area > max(_MOST_CELLS_IF_SPARSE, filled / _LEAST_FILLED_SHARE):
        raise InputError(
            f"{path} has a stray value far from its table: a sheet reaches column "
            f"{last_column.decode()} and row {last_row}. Ctrl+End goes there. "
            "Delete it, or save the table as CSV."
        )


def _chunks(sheet: IO[bytes]) -> Iterator[bytes]:
    """They overlap, so that no cell is cut in two."""
    tail = b""
    while chunk := sheet.read(_CHUNK_BYTES):
        yield tail + chunk
        tail = chunk[-500:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))
