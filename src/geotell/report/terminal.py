"""Lays a table out for a terminal of a given width."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from rich.cells import cell_len

from geotell.report.tables import Cell, TextTable, one_line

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
