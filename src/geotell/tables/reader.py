"""The one reader for manifests, replies and city lists. Every cell stays text.

table = read_table(path, [ID, REPLY, *GUESS], columns={"reply": "Antwort"})
ids, position = table.require(ID), find_position(table, GUESS)
for row in table:
    print(table.where(row), row[ids], position.read(row))
"""

import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from geotell.geo.coordinates import parse_latitude, parse_longitude, parse_point
from geotell.geo.point import Point
from geotell.support.errors import InputError
from geotell.tables import formats
from geotell.tables.columns import LONGITUDE_FIRST, TRUTH, PositionRoles, Role, heading_key
from geotell.tables.formats import Record

log = logging.getLogger(__name__)

# A row is kept as one string, which takes a quarter of the memory of a list of cells.
CELL_BREAK = "\0"
_LONGEST_HEADING = 80
_LONGEST_FOOTER = 12
_MOST_HEADINGS_SHOWN = 20
_SUMMARY_LABEL = re.compile(r"(grand |sub)?totals?|sum|mean|average|median|count", re.IGNORECASE)
_NUMBER = re.compile(r"[-−+NSEW ]*\d[\d\W_]*[NSEW]?")
_UNIT_OR_RULE = re.compile(
    r"[(\[]?([-–—:=]+|° ?[NSEW]?|(decimal )?deg(rees?)?( [NSEW])?|dd|wgs ?84|k?m|people)[)\]]?",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"\.[a-z]{3,4}$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Column:
    index: int
    heading: str


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it. In JSON Lines it is the line."""
    cells: Sequence[str]

    def __getitem__(self, column: Column | None) -> str:
        """Return the cell without the blanks round it. An absent column or cell is empty."""
        if column is None or column.index >= len(self.cells):
            return ""
        return cell_text(self.cells[column.index])


def cell_text(cell: str) -> str:
    """Undo the two ways of making a spreadsheet keep text as text: `="007"` and `'=1`."""
    text = cell.strip()
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


class Table:
    """Rows of text under headings. It can be iterated more than once."""

    def __init__(
        self,
        path: Path,
        headings: Sequence[str],
        records: Iterable[Record],
        chosen: Mapping[str, str] | None = None,
    ) -> None:
        self.path = path
        self.chosen = dict(chosen or {})
        self._rows = [(number, _packed(cells)) for number, cells in records]
        self.headings = tuple(heading.strip() for heading in headings)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        return (Row(number, packed.split(CELL_BREAK)) for number, packed in self._rows)

    def packed_rows(self) -> Iterator[str]:
        """Yield each row's cells joined by `CELL_BREAK`, which a caller can keep without a copy."""
        return (packed for _, packed in self._rows)

    def where(self, row: Row) -> str:
        """Name the file and the row, to start a message."""
        return f"{self.path}, row {row.number}"

    def find(self, role: Role) -> Column | None:
        """Find the column that the user chose for a role, or else the one with a usual heading."""
        columns = [Column(index, heading) for index, heading in enumerate(self.headings)]

        def headed(keys: Container[str]) -> list[Column]:
            return [column for column in columns if heading_key(column.heading) in keys]

        if (wanted := self.chosen.get(role.name)) is not None:
            found = [c for c in columns if c.heading == wanted] or headed([heading_key(wanted)])
            if not found:
                raise InputError(f"{self.path} has no column '{wanted}'. {self._listing()}")
        else:
            taken = set(map(heading_key, self.chosen.values()))
            found = next(filter(None, (headed(set(group) - taken) for group in role.headings)), [])
        if len(found) > 1 and any(row[found[0]] != row[c] for row in self for c in found[1:]):
            names = " and ".join(f"'{column.heading}'" for column in found)
            fix = f"Choose one with --column {role.name}=HEADING."
            if len({column.heading for column in found}) == 1:
                fix = "Rename one of them."
            raise InputError(f"{self.path}: columns {names} could each be the {role.name}. {fix}")
        return found[0] if found else None

    def require(self, role: Role) -> Column:
        """Find a role's column, or raise an `InputError`."""
        if (column := self.find(role)) is None:
            raise self.missing(role)
        return column

    def missing(self, role: Role) -> InputError:
        return InputError(
            f"{self.path} has no '{role.name}' column. {self._listing()} "
            f"Name it with --column {role.name}=HEADING."
        )

    def _listing(self) -> str:
        shown = [heading[:_LONGEST_HEADING] for heading in self.headings[:_MOST_HEADINGS_SHOWN]]
        more = ", ..." if len(self.headings) > len(shown) else ""
        return f"Its headings are: {', '.join(shown)}{more}."


def read_table(
    path: Path, roles: Iterable[Role], *, columns: Mapping[str, str] | None = None
) -> Table:
    """Read CSV, TSV, JSON Lines, JSON, Parquet or a spreadsheet.

    `roles` are the columns that the caller may ask for: their headings show which row is the
    header. `columns` maps a role's name to the heading that the user chose for it.
    """
    roles, columns = list(roles), columns or {}
    names = list(dict.fromkeys(role.name for role in roles))
    if unknown := [name for name in columns if name not in names]:
        raise InputError(f"--column knows no role '{unknown[0]}'. Use one of: {', '.join(names)}.")
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    known = {key for role in roles for group in role.headings for key in group}
    known.update(map(heading_key, columns.values()))

    def fit(cells: Sequence[str]) -> int:
        return len(known & {heading_key(cell) for cell in cells if len(cell) <= _LONGEST_HEADING})

    suffix = path.suffix.lower()
    if suffix in formats.JSON_SUFFIXES:
        headings, records = formats.object_records(path, formats.json_objects(path))
    elif suffix in formats.PARQUET_SUFFIXES:
        headings, records = formats.parquet_records(path)
    elif suffix in formats.SHEET_SUFFIXES:
        headings, records = _under_header(path, formats.sheet_records(path, fit), fit)
    else:
        headings, records = _under_header(path, formats.delimited_records(path, fit), fit)
    table = Table(path, headings, records, columns)
    if not table.headings:
        raise InputError(f"{path} is empty")
    return table


@dataclass(frozen=True, slots=True)
class PositionColumns:
    """Latitude and longitude, or one column that holds both."""

    columns: tuple[Column, ...]

    def read(self, row: Row) -> Point:
        """Read a row's position, or raise a `ValueError` that gives the cause."""
        if len(self.columns) == 2:
            lat, lon = self.columns
            return Point(parse_latitude(row[lat]), parse_longitude(row[lon]))
        (both,) = self.columns
        if not row[both]:
            raise ValueError("the position is empty")
        return parse_point(row[both], longitude_first=heading_key(both.heading) in LONGITUDE_FIRST)

    def is_empty(self, row: Row) -> bool:
        return not any(row[column] for column in self.columns)

    def swapped(self) -> "PositionColumns":
        return PositionColumns(self.columns[::-1])

    def fits(self, rows: Iterable[Row]) -> bool:
        """Tell whether every row has a position in these columns."""
        try:
            return all(self.read(row) for row in rows)
        except ValueError:
            return False


def find_position(table: Table, roles: PositionRoles = TRUTH) -> PositionColumns | None:
    """Find the position's columns, if any. A lone latitude or longitude is an `InputError`."""
    if roles.both.name in table.chosen:
        return PositionColumns((table.require(roles.both),))
    lat, lon = table.find(roles.lat), table.find(roles.lon)
    if lat and lon:
        return PositionColumns((lat, lon))
    if both := table.find(roles.both):
        return PositionColumns((both,))
    if lat or lon:
        raise table.missing(roles.lon if lat else roles.lat)
    return None


def require_position(table: Table, roles: PositionRoles = TRUTH) -> PositionColumns:
    """Find the position's columns, or raise an `InputError`."""
    if (position := find_position(table, roles)) is None:
        raise table.missing(roles.lat)
    return position


def position_in(table: Table, row: Row, position: PositionColumns) -> Point:
    """Read a row's position, or raise an `InputError` with the file, the row and the cause."""
    try:
        return position.read(row)
    except ValueError as error:
        message = f"{table.where(row)}: {error}."
    if position.swapped().fits([row]):
        lat, lon = (column.heading for column in position.swapped().columns)
        message += (
            " Latitude and longitude may be swapped. If they are in every row, add "
            f"--column 'lat={lat}' --column 'lon={lon}'."
        )
    raise InputError(message)


def _packed(cells: Sequence[str]) -> str:
    packed = CELL_BREAK.join(cells)
    if packed.count(CELL_BREAK) >= len(cells):
        return CELL_BREAK.join(cell.replace(CELL_BREAK, "") for cell in cells)
    return packed


def _under_header(
    path: Path, records: Iterable[Record], fit: formats.Fit
) -> tuple[list[str], Iterable[Record]]:
    records = iter(records)
    top = [record for record in islice(records, formats.ROWS_ABOVE_HEADER) if _filled(record[1])]
    if not top:
        return [], []
    header = max(top, key=lambda record: (fit(record[1]), len(_filled(record[1])) > 1))
    headings = [cell.strip() for cell in header[1]]
    below = top[top.index(header) + 1 :]
    if below and all(map(_UNIT_OR_RULE.fullmatch, _filled(below[0][1]))):
        del below[0]
    return headings, _without_footer(path, _data(path, headings, chain(below, records)))


def _filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def _data(path: Path, headings: list[str], records: Iterable[Record]) -> Iterator[Record]:
    """Leave out empty rows, comments, code fences, and the header again in joined files."""
    width, named = len(headings), _filled(headings)
    for number, cells in records:
        first = next((text for cell in cells if (text := cell.strip())), "").lstrip("\ufeff")
        is_comment = first.startswith(("# ", "```")) and len(cells) < width
        if not first or is_comment or (first == named[0] and _filled(cells)[1:] == named[1:]):
            continue
        if len(cells) > width and _filled(cells[width:]):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells under {width} headings. "
                "A cell that holds the delimiter, such as a decimal comma, needs quotation marks."
            )
        yield number, cells


def _without_footer(path: Path, records: Iterable[Record]) -> Iterator[Record]:
    """Leave out totals and notes at the end, with a warning."""
    tail: list[Record] = []
    for record in records:
        tail.append(record)
        if len(tail) > _LONGEST_FOOTER:
            yield tail.pop(0)
    for index, (number, _) in enumerate(tail):
        if index and _starts_footer(tail[index - 1], tail[index:]):
            log.warning("%s: left out the summary or notes from row %d on", path, number)
            return
        yield tail[index]


def _starts_footer(above: Record, rest: Sequence[Record]) -> bool:
    def has_number(record: Record) -> bool:
        return any(_NUMBER.fullmatch(text) for text in _filled(record[1]))

    def is_labelled(record: Record) -> bool:
        return bool(_SUMMARY_LABEL.fullmatch(_filled(record[1])[0].rstrip(":")))

    if all(map(is_labelled, rest)):
        return True
    number, texts = rest[0][0], _filled(rest[0][1])
    if number == above[0] + 1 or not has_number(above) or any(map(_FILE_NAME.search, texts[:1])):
        return False
    # After a gap, words where the numbers were: a note, or the headings of another table.
    in_words = " " in texts[0] or len(texts) == 1
    return is_labelled(rest[0]) or (in_words and not has_number(rest[0]))
