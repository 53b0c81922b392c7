"""A named table of typed values, from which every format and the data frame are made."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from itertools import groupby
from math import ceil, floor
from typing import Any, NamedTuple, Self

import polars as pl

from geotell.analysis.intervals import Change, Interval

NOTHING = "–"

_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

Row = Mapping[str, Any]


class Cell(NamedTuple):
    text: str
    interval: str = ""
    is_best: bool = False


class Line(NamedTuple):
    """A row as text."""

    section: str
    """The heading above it, if it is the first row of a section."""
    label: str
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Format:
    """How one kind of value is written."""

    text: Callable[[Any], str]
    interval: Callable[[Interval], str] | None = None
    parts: Sequence[str] = ()
    """The fields of an estimate that get a column of their own in a data frame."""
    missing: str = NOTHING

    def __call__(self, value: Any) -> Cell:
        if value is None:
            return Cell(self.missing)
        if isinstance(value, Interval) and self.interval:
            mark = "*" * (isinstance(value, Change) and value.significant)
            return Cell(self.text(value.value) + mark, self.interval(value))
        return Cell(self.text(number_of(value)))


@dataclass(frozen=True)
class Column:
    name: str
    """Its key in a row, and its name for `--columns` and in a data frame."""
    heading: str
    format: Callable[[Any], Cell]
    group: str = ""
    """A heading shared with its neighbours."""
    best: Callable[[Iterable[float]], float] | None = None
    """`max` or `min`, where the rows of a section compete."""
    optional: bool = False
    """Whether it is printed only when it is asked for."""

    @property
    def full_heading(self) -> str:
        """The group and the heading in one, for a format with one row of headings."""
        if self.heading[:1].isdigit():
            return self.group.replace(" km", f" {self.heading} km")
        heading = "out of" if self.heading == "of" else self.heading
        return f"{self.group}: {heading}" if self.group else heading


@dataclass(frozen=True)
class Table:
    """Rows that hold a value for each column, and keys that say what each row is about."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    label: str = "{setup}{marks}"
    """A template over a row's keys, as is `section`."""
    section: str = ""
    heading: str = "Setup"
    """The heading of the labels."""

    @cached_property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if not column.optional]

    def groups(self) -> list[tuple[str, range]]:
        """Return each upper heading, with the indices of the shown columns that it spans."""
        runs = groupby(range(len(self.shown)), key=lambda n: self.shown[n].group or n)
        spans = [list(indices) for _, indices in runs]
        return [(self.shown[span[0]].group, range(span[0], span[-1] + 1)) for span in spans]

    @cached_property
    def lines(self) -> list[Line]:
        sections: dict[str, list[Row]] = {}
        for row in self.rows:
            sections.setdefault(one_line(self.section.format_map(row)), []).append(row)
        return [
            Line("" if index else section, one_line(self.label.format_map(row)), cells)
            for section, rows in sections.items()
            for index, (row, *cells) in enumerate(
                zip(rows, *(_cells(column, rows) for column in self.shown), strict=True)
            )
        ]

    def select(self, names: Sequence[str]) -> Self:
        """Keep these columns, in this order. The count of errors stays if there are any."""
        known = {column.name: column for column in self.columns}
        chosen = [name for name in names if name in known]
        if any(row.get("errors") for row in self.rows):
            chosen.insert(int(chosen[:1] == ["n"]), "errors")
        columns = [replace(known[name], optional=False) for name in dict.fromkeys(chosen)]
        rows = [{k: row[k] for k in row if k in chosen or k not in known} for row in self.rows]
        return replace(self, columns=columns, rows=rows)

    def to_frame(self) -> pl.DataFrame:
        """Return the keys, then each column. An estimate X comes with X_low and X_high."""
        names = {column.name for column in self.columns}
        keys = [key for row in self.rows[:1] for key in row if key not in names]
        values = {key: [row[key] for row in self.rows] for key in keys}
        for column in self.columns:
            own = [row.get(column.name) for row in self.rows]
            values[column.name] = list(map(number_of, own))
            for part in getattr(column.format, "parts", ()):
                values[f"{column.name}_{part}"] = [getattr(value, part, None) for value in own]
        return pl.DataFrame(values, strict=False)

    def to_html(self) -> str:
        def cell(cell: Cell) -> str:
            text = f"<b>{escape(cell.text)}</b>" if cell.is_best else escape(cell.text)
            return f"<td>{text}{cell.interval and f'<br><small>{cell.interval}</small>'}</td>"

        groups = "".join(
            f'<th colspan="{len(span)}">{group and f"<span>{escape(group)}</span>"}</th>'
            for group, span in self.groups()
        )
        headings = [self.heading, *(column.heading for column in self.shown)]
        head = f'<tr class="groups"><td></td>{groups}</tr>' * any(c.group for c in self.shown)
        head += "<tr>" + "".join(f'<th scope="col">{escape(text)}</th>' for text in headings)
        body = ""
        for section, label, cells in self.lines:
            if section:
                body += f'<tr class="section"><th colspan="{len(headings)}">'
                body += f"<div>{escape(section)}</div></th></tr>"
            body += f'<tr><th scope="row"><div>{escape(label)}</div></th>'
            body += "".join(map(cell, cells)) + "</tr>\n"
        return f'<table class="figures"><thead>{head}</tr></thead><tbody>{body}</tbody></table>'

    def _repr_html_(self) -> str:
        return self.to_html() + "".join(f"<p>{escape(note)}</p>" for note in self.notes)


def _cells(column: Column, rows: Sequence[Row]) -> list[Cell]:
    """Format a column and mark its best value. A row with † is never best, nor is a full tie."""
    values = [row.get(column.name) for row in rows]
    cells = list(map(column.format, values))
    rivals = [n for n, row in enumerate(rows) if values[n] and "†" not in row.get("marks", "")]
    if column.best and len({cells[n].text for n in rivals}) > 1:
        best = column.format(column.best(number_of(values[n]) for n in rivals)).text
        for n in rivals:
            cells[n] = cells[n]._replace(is_best=cells[n].text == best)
    return cells


def number_of(value: Any) -> Any:
    """Return an estimate's own value, and anything else as it is."""
    return value.value if isinstance(value, Interval) else value


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def visible(text: str) -> str:
    """Write each control character as its code. Dropping it could make two names look alike."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def km_text(km: float) -> str:
    return f"{km:.0f}" if km >= 999.95 else f"{km:.1f}" if km >= 0.095 or km == 0 else f"{km:.2f}"


def p_text(p: float) -> str:
    return f"p = {P_VALUE(p).text}".replace("= <", "< ")


def _outwards(low: float, high: float, steps: int = 1) -> str:
    """Round the ends outwards, so that they always hold the rounded figure."""
    return f"{floor(low * steps + 1e-9) / steps:g}–{ceil(high * steps - 1e-9) / steps:g}"


def _signed(number: float, decimals: int = 0) -> str:
    text = f"{number:+.{decimals}f}"
    return text[1:] if float(text) == 0 else text.replace("-", "−")


def _change_in_percent(change: Interval) -> str:
    decimals = int(change.high - change.low < 0.04)
    return f"{_signed(100 * change.low, decimals)}, {_signed(100 * change.high, decimals)}"


def _dollars(amount: float) -> str:
    if amount < 0.00001:
        return "<$0.00001" if amount else "$0"
    return f"${amount:,.{2 if amount >= 1 else 4 if amount >= 0.001 else 5}f}"


_ENDS, _TESTED = ("low", "high"), ("low", "high", "p", "p_corrected")

TEXT = Format(str)
COUNT = Format("{:,}".format)
DOLLARS = Format(_dollars, missing="unknown")
P_VALUE = Format(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}")
POINTS = Format("{:.0f}".format, lambda e: _outwards(e.low, e.high), _ENDS)
FRACTION = Format("{:.2f}".format, lambda e: f"{e.low:.2f}–{e.high:.2f}", _ENDS)
KM = Format(
    km_text,
    lambda e: _outwards(e.low, e.high) if e.low >= 10 else f"{km_text(e.low)}–{km_text(e.high)}",
    _ENDS,
)
PERCENT = Format(
    lambda share: f"{100 * share:.1f}",
    lambda e: _outwards(100 * e.low, 100 * e.high, 1 if e.high - e.low >= 0.03 else 10),
    _ENDS,
)
GAP = Format(lambda change: _signed(100 * change, 1), _change_in_percent, _ENDS)
PERCENT_CHANGE = replace(GAP, parts=_TESTED)
POINTS_CHANGE = Format(_signed, lambda e: f"{_signed(e.low)}, {_signed(e.high)}", _TESTED)
