"""A run's scores as text for a terminal, Markdown or LaTeX."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len

from geotell.analysis.scores import Scores
from geotell.report import pair_tables, score_tables
from geotell.report.tables import Cell, Row, Table

_MARKDOWN_SPECIALS = re.compile(r"([\\`*_\[\]|~$#!@:]|(?<=www)\.)")
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        # After a row's end, a bare bracket or star would be read as an option of it.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "−": "$-$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
    }
)
_MOST_ROWS_IN_A_FLOAT = 22


def tables_of(scores: Scores) -> list[Table]:
    """Every table that has something to say about this run."""
    tables = [
        score_tables.results_table(scores),
        score_tables.outcomes_table(scores),
        score_tables.names_table(scores),
        score_tables.levels_table(scores),
        pair_tables.leads_table(scores),
        pair_tables.effects_table(scores),
        pair_tables.controls_table(scores),
        pair_tables.protection_table(scores),
        pair_tables.price_table(scores),
        score_tables.calibration_table(scores),
        score_tables.checks_table(scores),
        score_tables.dip_table(scores),
        *(score_tables.breakdown_table(*breakdown) for breakdown in scores.breakdowns.items()),
    ]
    return [table for table in tables if table.rows]


def as_text(table: Table, width: int) -> str:
    """Intervals go under their figures where there is room, and otherwise in a second table."""
    lines = _grid(table, width)
    if any(cell.interval for row in table.rows for cell in row.cells) and not _fits(table, width):
        figures, intervals = _split(table)
        lines = [*_grid(figures, width), "", "95% intervals", *_grid(intervals, width)]
    for note in table.notes:
        lines += textwrap.wrap(note, width, break_long_words=False, break_on_hyphens=False)
    return "\n".join([_one_line(table.title), *lines])


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SPECIALS.sub(r"\\\1", _one_line(text)).translate(_MARKDOWN_ENTITIES)

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    headings = [f"{column.group} {column.heading}" for column in table.columns]
    lines = [
        f"### {escaped(table.title)}\n",
        line([*map(escaped, [table.label, *headings])]),
        line([":--", *["--:"] * len(headings)]),
    ]
    for section, row in _sectioned(table.rows):
        if section:
            lines.append(line([f"**{escaped(section)}**", *[""] * len(headings)]))
        cells = [f"{c.text} ({c.interval})" if c.interval else c.text for c in row.cells]
        lines.append(line([*map(escaped, [row.label, *cells])]))
    return "\n".join([*lines, *(f"\n{escaped(note)}" for note in table.notes)])


def as_latex(table: Table) -> str:
    """Needs the package booktabs, and longtable if the table is longer than a page."""
    caption = rf"\caption{{{_latex(' '.join([table.title.rstrip('?') + '.', *table.notes]))}}}"
    layout = "{l" + "r" * len(table.columns) + "}"
    body = [r"\toprule", *_latex_headings(table), r"\midrule", *_latex_rows(table), r"\bottomrule"]
    size = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    if len(table.rows) > _MOST_ROWS_IN_A_FLOAT:
        start = ["{" + size, r"\begin{longtable}" + layout, caption + r" \\"]
        return "\n".join([*start, *body, r"\end{longtable}}"])
    start = [r"\begin{table*}", r"\centering" + size, caption, r"\begin{tabular}" + layout]
    return "\n".join([*start, *body, r"\end{tabular}", r"\end{table*}"])


def _latex(text: str) -> str:
    return _one_line(text).replace("--", "-\0-").translate(_LATEX_ESCAPES).replace("\0", "{}")


def _latex_line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_headings(table: Table) -> Iterator[str]:
    spans, rules, start = [""], "", 2
    for group, span in table.groups():
        spans.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(group)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}" if group else ""
        start += span
    if rules:
        yield from (_latex_line(spans), rules)
    yield _latex_line([*map(_latex, [table.label, *(c.heading for c in table.columns)])])


def _latex_rows(table: Table) -> Iterator[str]:
    for section, row in _sectioned(table.rows):
        if section:
            heading = rf"\textit{{{_latex(section)}}}"
            yield _latex_line([rf"\multicolumn{{{len(row.cells) + 1}}}{{l}}{{{heading}}}"])
        yield _latex_line([*map(_latex, [row.label, *(cell.text for cell in row.cells)])])
        if any(cell.interval for cell in row.cells):
            small = [c.interval and rf"{{\tiny {_latex(c.interval)}}}" for c in row.cells]
            yield _latex_line(["", *small])


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _sectioned(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """Each row, with the heading of its section if it is the first there."""
    for before, row in zip([None, *rows], rows, strict=False):
        yield ("" if before and before.section == row.section else row.section), row


def _split(table: Table) -> tuple[Table, Table]:
    kept = [i for i in range(len(table.columns)) if any(r.cells[i].interval for r in table.rows)]
    figures = [replace(row, cells=[Cell(cell.text) for cell in row.cells]) for row in table.rows]
    ranges = [replace(row, cells=[Cell(row.cells[i].interval) for i in kept]) for row in table.rows]
    return (
        replace(table, rows=figures),
        replace(table, rows=ranges, columns=[table.columns[i] for i in kept]),
    )


def _labels(table: Table) -> list[str]:
    return [" " * 2 * bool(row.section) + _one_line(row.label) for row in table.rows]


def _widths(table: Table, gap: int) -> list[int]:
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


def _label_width(table: Table) -> int:
    return max(map(cell_len, [table.label, *_labels(table)]))


def _fits(table: Table, width: int) -> bool:
    return _label_width(table) + sum(_widths(table, gap=2)) <= width


def _grid(table: Table, width: int) -> list[str]:
    """A label too long for the room that the figures leave gets a line of its own."""
    widths = _widths(table, gap=2)
    if sum(widths) > width or _label_width(table) + sum(widths) - width in range(
        1, len(widths) + 1
    ):
        widths = _widths(table, gap=1)
    room = max(0, min(_label_width(table), width - sum(widths)))

    def line(label: str, cells: Sequence[str]) -> list[str]:
        figures = "".join(text.rjust(size) for text, size in zip(cells, widths, strict=True))
        if cell_len(label) > room:
            return [label, " " * room + figures]
        return [label + " " * (room - cell_len(label)) + figures]

    upper, start = " " * room, 0
    for group, span in table.groups():
        upper += group.rjust(sum(widths[start : start + span]))
        start += span
    label = table.label if cell_len(table.label) <= room else ""
    rule = "─" * (room + sum(widths))
    lines = [rule, upper, *line(label, [column.heading for column in table.columns]), rule]
    for (section, row), label in zip(_sectioned(table.rows), _labels(table), strict=True):
        lines += [_one_line(section), *line(label, [cell.text for cell in row.cells])]
        lines += line("", [cell.interval for cell in row.cells])
    return [text.rstrip() for text in [*lines, rule] if text.strip()]
