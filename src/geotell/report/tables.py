"""A table of text, how numbers are written in it, and its layout in a terminal."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

from rich.cells import cell_len

from geotell.analysis.comparisons import Change
from geotell.analysis.intervals import Interval

NOTHING = "–"

_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class TextColumn:
    heading: str
    group: str = ""
    """A heading shared with its neighbours."""

    @property
    def in_full(self) -> str:
        """For a format with one row of headings."""
        if self.heading[:1].isdigit():
            return self.group.replace(" km", f" {self.heading} km")
        heading = "out of" if self.heading == "of" else self.heading
        return f"{self.group}: {heading}" if self.group else heading


@dataclass(frozen=True)
class TextRow:
    label: str
    cells: Sequence[Cell]
    section: str = ""
    """A heading shared with the rows next to it."""


@dataclass(frozen=True)
class TextTable:
    title: str
    label: str
    columns: Sequence[TextColumn]
    rows: Sequence[TextRow]
    notes: Sequence[str] = ()

    def groups(self) -> list[tuple[str, int]]:
        """Each upper heading, and how many columns it spans."""
        spans: list[tuple[str, int]] = []
        for column in self.columns:
            joins = spans and column.group and spans[-1][0] == column.group
            spans.append((column.group, spans.pop()[1] + 1 if joins else 1))
        return spans

    def sectioned(self) -> Iterator[tuple[str, TextRow]]:
        """Each row, with the heading of its section if it is the first there."""
        for before, row in zip([None, *self.rows], self.rows, strict=False):
            yield ("" if before and before.section == row.section else row.section), row


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def visible(text: str) -> str:
    """A control character is written as its code, so that two names never come to look alike."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def columns(group: str, *headings: object) -> list[TextColumn]:
    return [TextColumn(str(heading), group) for heading in headings]


def count(number: int) -> Cell:
    return Cell(f"{number:,}")


def points(estimate: Interval) -> Cell:
    return Cell(f"{estimate.value:.0f}", f"{floor(estimate.low)}–{ceil(estimate.high)}")


def kilometres(estimate: Interval | None) -> Cell:
    if estimate is None:
        return Cell(NOTHING)
    low, high = estimate.low, estimate.high
    ends = f"{floor(low)}–{ceil(high)}" if low >= 10 else f"{km_text(low)}–{km_text(high)}"
    return Cell(km_text(estimate.value), ends)


def km_text(km: float) -> str:
    return f"{km:.0f}" if km >= 999.95 else f"{km:.1f}" if km >= 0.095 or km == 0 else f"{km:.2f}"


def percent(share: Interval | None) -> Cell:
    if share is None:
        return Cell(NOTHING)
    low, high = 100 * share.low, 100 * share.high
    # The ends are rounded outwards, so that they always hold the rounded figure.
    steps = 1 if high - low >= 3 else 10
    low, high = floor(low * steps + 1e-9) / steps, ceil(high * steps - 1e-9) / steps
    return Cell(f"{100 * share.value:.1f}", f"{low:g}–{high:g}")


def fraction(estimate: Interval | None) -> Cell:
    if estimate is None:
        return Cell(NOTHING)
    return Cell(f"{estimate.value:.2f}", f"{estimate.low:.2f}–{estimate.high:.2f}")


def change_in_points(change: Change) -> Cell:
    return _change(change, lambda value: f"{value:+.0f}", lambda value: f"{value:+.0f}")


def change_in_percent(change: Change) -> Cell:
    decimals = 0 if change.high - change.low >= 0.04 else 1
    return _change(
        change, lambda value: f"{100 * value:+.1f}", lambda value: f"{100 * value:+.{decimals}f}"
    )


def _change(change: Change, value: Callable[[float], str], end: Callable[[float], str]) -> Cell:
    def signed(text: str) -> str:
        return text[1:] if float(text) == 0 else text.replace("-", "−")

    mark = "*" if change.significant else ""
    return Cell(
        signed(value(change.value)) + mark, f"{signed(end(change.low))}, {signed(end(change.high))}"
    )


def p_value(p: float) -> Cell:
    return Cell("<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}")


def p_text(p: float) -> str:
    return f"p = {p_value(p).text}".replace("= <", "< ")


def dollars(amount: float | None) -> Cell:
    if amount is None:
        return Cell("unknown")
    if amount == 0:
        return Cell("$0")
    if amount < 0.00001:
        return Cell("<$0.00001")
    return Cell(f"${amount:,.{2 if amount >= 1 else 4 if amount >= 0.001 else 5}f}")


_NARROWEST_NOTE = 80
_MOST_ROWS_OF_TWO_LINES = 12


def as_text(table: TextTable, width: int) -> str:
    """Intervals go under their figures where there is room, and otherwise in a second table."""
    figures, intervals = _split(table)
    labels = _label_width(table) if _fits(figures, width) else 0
    if intervals.columns and labels + sum(_widths(table, gap=2)) > width:
        lines = [*_grids(figures, width), "", "95% intervals", *_grids(intervals, width)]
    else:
        lines = _grids(table, width)
    measure = min(width, max(_NARROWEST_NOTE, cell_len(lines[0])))

    def wrapped(text: str) -> list[str]:
        return textwrap.wrap(text, measure, break_long_words=False, break_on_hyphens=False)

    notes = [line for note in table.notes for line in wrapped(note)]
    return "\n".join([*wrapped(table.title), *lines, *notes])


def _split(table: TextTable) -> tuple[TextTable, TextTable]:
    kept = [i for i in range(len(table.columns)) if any(r.cells[i].interval for r in table.rows)]
    figures = [replace(row, cells=[Cell(cell.text) for cell in row.cells]) for row in table.rows]
    ranges = [replace(row, cells=[Cell(cell.interval) for cell in row.cells]) for row in table.rows]
    return replace(table, rows=figures), _only(replace(table, rows=ranges), kept)


def _only(table: TextTable, kept: Sequence[int]) -> TextTable:
    rows = [replace(row, cells=[row.cells[i] for i in kept]) for row in table.rows]
    return replace(table, rows=rows, columns=[table.columns[i] for i in kept])


def _grids(table: TextTable, width: int) -> list[str]:
    """The groups of columns that do not fit go on underneath."""
    long_table = len(table.rows) > _MOST_ROWS_OF_TWO_LINES
    labels = _label_width(table) if long_table and _label_width(table) <= width / 3 else 0
    lines, start, end = [], 0, 0
    for _, span in table.groups():
        wider = _only(table, range(start, end + span))
        if end > start and labels + sum(_widths(wider, gap=1)) > width:
            lines += _grid(_only(table, range(start, end)), width)[:-1]
            start = end
        end += span
    return lines + _grid(_only(table, range(start, end)), width)


def _labels(table: TextTable) -> list[str]:
    return [" " * 2 * bool(row.section) + one_line(row.label) for row in table.rows]


def _label_width(table: TextTable) -> int:
    return max(map(cell_len, [table.label, *_labels(table)]))


def _widths(table: TextTable, gap: int) -> list[int]:
    """Of the columns of figures, each with the gap before it."""
    widths = [
        gap + max(len(column.heading), *(len(t) for c in cells for t in (c.text, c.interval)))
        for column, *cells in zip(table.columns, *(row.cells for row in table.rows), strict=True)
    ]
    start = 0
    for group, span in table.groups():
        widths[start] += max(0, gap + len(group) - sum(widths[start : start + span]))
        start += span
    return widths


def _fits(table: TextTable, width: int) -> bool:
    """With each label beside its figures."""
    return _label_width(table) + sum(_widths(table, gap=1)) <= width


def _grid(table: TextTable, width: int) -> list[str]:
    """If the labels do not fit beside the figures, each gets a line of its own."""
    inline = _fits(table, width)
    room = _label_width(table) if inline else 0
    gap = 2 if room + sum(_widths(table, 2)) <= width else 1
    widths = _widths(table, gap)
    if not inline:
        room = max(0, width - sum(widths))

    def line(label: str, cells: Sequence[str]) -> str:
        figures = "".join(text.rjust(size) for text, size in zip(cells, widths, strict=True))
        return label + " " * (room - cell_len(label)) + figures

    upper, start = " " * room, 0
    for group, span in table.groups():
        size = sum(widths[start : start + span]) - gap
        ruled = f" {group} ".center(size, "─") if group and size >= len(group) + 4 else group
        upper += ruled.rjust(size + gap)
        start += span
    heading = table.label if cell_len(table.label) <= room else ""
    rule = "─" * (room + sum(widths))
    lines = [rule, upper, line(heading, [column.heading for column in table.columns]), rule]
    for (section, row), label in zip(table.sectioned(), _labels(table), strict=True):
        lines += [one_line(section), "" if inline else label]
        lines.append(line(label if inline else "", [cell.text for cell in row.cells]))
        lines.append(line("", [cell.interval for cell in row.cells]))
    return [text.rstrip() for text in [*lines, rule] if text.strip()]
