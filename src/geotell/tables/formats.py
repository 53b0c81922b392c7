"""Reads each kind of table file as numbered records of text, and writes CSV for spreadsheets."""

import csv
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from geotell.support.errors import InputError

Record = tuple[int, Sequence[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""
Fit = Callable[[Sequence[str]], int]
"""How many of a row's cells are headings that the reader is looking for."""

ROWS_ABOVE_HEADER = 50
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
FORMULA = re.compile(r"(?s)^(?:[\t\r]|\s*[=+@]|\s*-.*[^\d.])")
"""Text that a spreadsheet would run, unless an apostrophe leads it. A negative number is safe."""

_DELIMITERS = ",;\t|"
_LONGEST_CELL = 50_000_000
_LONGEST_HEADER = 1_000_000
_DEEPEST_KEY = 3
# Between JSON values: white space, comment lines, and the fences round pasted text.
_BLANKS = re.compile(r"(?:\s+|(?://|#|```).*)*+")
_MOST_CELLS_IF_SPARSE = 30_000_000
_LEAST_FILLED_SHARE = 0.05
_MOST_UNPACKED_BYTES = 4_000_000_000
_CHUNK_BYTES = 1 << 22
# A cell that has only a format closes its own tag.
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>]{0,400}(?<!/)><(?!/)""")


def text_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, with their endings."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise InputError(
            f'{path} is not UTF-8 text. Save the table as "CSV UTF-8" or as xlsx.'
        ) from None


def delimited_records(path: Path, fit: Fit) -> Iterator[Record]:
    """Read CSV or TSV, with the delimiter that brings out the most known headings."""
    csv.field_size_limit(_LONGEST_CELL)
    top = [line[:_LONGEST_HEADER] for line in islice(text_lines(path), ROWS_ABOVE_HEADER)]

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in top]
        return max(map(fit, rows), default=0), sum(len(row) > 1 for row in rows)

    delimiter = max(_DELIMITERS, key=merit)
    reader = csv.reader(text_lines(path), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, cells
    except csv.Error as error:
        cause = f"a quotation mark is unclosed or out of place ({error})"
        if "field limit" in str(error):
            cause = f"a cell has over {_LONGEST_CELL:,} characters, or a quotation mark is unclosed"
        raise InputError(f"{path}, row {number + 1}: {cause}") from None


def as_csv(frame: Any, *, include_header: bool = True) -> bytes:
    """Write a polars frame as CSV, with an apostrophe before each `FORMULA`."""
    import polars as pl

    frame = frame.rename({name: FORMULA.sub(r"'\g<0>", name) for name in frame.columns})
    frame = frame.with_columns(pl.col(pl.String).str.replace(FORMULA.pattern, "'$0"))
    return bytes(frame.write_csv(include_header=include_header), "utf-8")


def sheet_records(path: Path, fit: Fit) -> Iterable[Record]:
    """Read the sheet that has the most known headings, or the first of several such."""
    import fastexcel

    _check_extent(path)
    try:
        book = fastexcel.read_excel(path)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        ]
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as a spreadsheet: {cause}") from None
    best = max(
        (sheet.fill_null("") for sheet in sheets),
        key=lambda sheet: max(map(fit, sheet.head(ROWS_ABOVE_HEADER).rows()), default=0),
    )
    return enumerate(best.iter_rows(), start=1)


def _check_extent(path: Path) -> None:
    """Refuse a sheet that would fill the memory: the library keeps its empty cells too."""
    # The library itself reports a file that is damaged, or of another format.
    with suppress(BadZipFile, zlib.error, EOFError, RuntimeError), ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > _MOST_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 4 GB. Save the table as CSV or Parquet.")
        for name in book.namelist():
            if "sheets/" in name and name.endswith(".xml"):
                with book.open(name) as sheet:
                    _check_sheet(path, sheet)


def _check_sheet(path: Path, sheet: IO[bytes]) -> None:
    filled, last_row, last_column, chunk = 0, 0, b"", b""
    while more := sheet.read(_CHUNK_BYTES):
        # Chunks overlap, so that no cell is cut in two.
        chunk = chunk[-500:] + more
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


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


@contextmanager
def parquet_scan(path: Path, fault: type[InputError] = InputError) -> Iterator[Any]:
    """Open a Parquet file lazily. A failure to read it within the block is raised as `fault`."""
    import polars as pl

    try:
        yield pl.scan_parquet(path, glob=False)
    except pl.exceptions.PolarsError as error:
        raise fault(f"{path} cannot be read as Parquet: {error}") from None


def parquet_records(path: Path) -> tuple[list[str], Iterable[Record]]:
    """Read every column but those of bytes. A struct's fields become `outer.inner` columns."""
    import polars as pl

    def as_text(column: pl.Expr, name: str, kind: Any) -> Iterator[pl.Expr]:
        if isinstance(kind, pl.Struct):
            for field in kind.fields:
                inner = column.struct.field(field.name)
                yield from as_text(inner, f"{name}.{field.name}", field.dtype)
        elif isinstance(kind, pl.List | pl.Array) and not kind.inner.is_nested():
            yield column.cast(pl.List(pl.String)).list.join(", ").alias(name)
        elif not kind.is_nested() and kind not in (pl.Binary, pl.Duration):
            yield column.cast(pl.String).alias(name)

    with parquet_scan(path) as scan:
        kinds = enumerate(scan.collect_schema().items())
        columns = [text for i, (name, kind) in kinds for text in as_text(pl.nth(i), name, kind)]
        frame = scan.select(columns).fill_null("").collect()
    return frame.columns, enumerate(frame.iter_rows(), start=1)


def object_records(
    path: Path, objects: Iterable[tuple[int, Any]]
) -> tuple[list[str], Iterable[Record]]:
    """Turn numbered dicts into records. The headings are complete once those have been read.

    A nested value is kept as JSON text, and an object's fields also as `outer.inner` columns.
    """
    headings: list[str] = []

    def records() -> Iterator[Record]:
        known: set[str] = set()
        for number, value in objects:
            if not isinstance(value, dict):
                raise InputError(f"{path}, row {number}: expected a JSON object")
            try:
                cells = dict(_flattened(value, "", 1))
            except RecursionError:
                raise InputError(f"{path}, row {number}: the JSON is nested too deeply") from None
            headings.extend(key for key in cells if key not in known)
            known.update(cells)
            yield number, [cells.get(heading, "") for heading in headings]

    return headings, records()


def json_objects(path: Path) -> Iterator[tuple[int, Any]]:
    """Read JSON Lines, or a JSON list of objects, alone or inside an object."""
    text = "".join(text_lines(path))
    decoder = json.JSONDecoder()
    end, start, line = 0, 0, 1
    while (blanks := _BLANKS.match(text, end)) and blanks.end() < len(text):
        is_first = end == 0
        line += text.count("\n", start, blanks.end())
        start = blanks.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, row {line}: not valid JSON ({error})") from None
        is_only = is_first and _BLANKS.fullmatch(text, end)
        if is_only and (listed := _listed_objects(value, path)):
            yield from enumerate(listed, start=1)
        else:
            yield line, value


def _listed_objects(document: Any, path: Path) -> list[Any]:
    inside = document.values() if isinstance(document, dict) and path.suffix == ".json" else ()
    lists = [v for v in (document, *inside) if isinstance(v, list) and v and isinstance(v[0], dict)]
    return max(lists, key=len, default=[])


def _flattened(fields: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        is_json = isinstance(value, dict | list | bool)
        text = json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)
        # JSON can spell half a surrogate pair, which no file or database will take.
        yield f"{prefix}{key}", "" if value is None else text.encode(errors="replace").decode()
        if isinstance(value, dict) and depth < _DEEPEST_KEY:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
