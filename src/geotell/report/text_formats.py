"""Writes a table for a terminal, in Markdown and in LaTeX."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from unicodedata import normalize

from rich.cells import cell_len

from geotell.analysis.table import Cell, Column, Line, Table, one_line
from geotell.report.figures import wrap

_NARROWEST_NOTE = 80
_MOST_ROWS_OF_TWO_LINES = 12

# Besides markup, what would make a link. An underscore inside a word is plain as it is.
_MARKDOWN_SPECIALS = re.compile(r"([\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.)")
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})

_LATEX_ESCAPES = {
    **{special: f"\\{special}" for special in "&%#_{}"},
    # After a row's end, a bare bracket or star would be read as an option of it.
    **{special: f"{{{special}}}" for special in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"},
    **{"–": "--", "—": "---", "−": "$-$", "“": "``", "”": "''", "‘": "`", "’": "'"},
    # As mathematics, these need no bitmap font, which publishers refuse.
    **{"†": r"$\dagger$", "‡": r"$\ddagger$", "§": r"$\S$", "$": r"$\$$", "°": r"$^\circ$"},
    **{"Đ": "D", "đ": "d"},
}
# What pdfLaTeX can set with no package: most of Latin-1 and Latin Extended-A.
_LATEX_LETTER = re.compile(r"(?![ÐÞðþĄąĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -~À-ž]")
_LATEX_LABEL_WIDTH = 130
_MOST_LATEX_CHARACTERS = 100
_MOST_LATEX_LINES = 44
_MOST_WAITING_FLOATS = 8


def as_text(table: Table, width: int) -> str:
    """Write a table for a terminal, with the intervals in a second one if they do not fit."""
    figures = replace(table, columns=[_only(column, "text") for column in table.shown])
    ranged = [c for n, c in enumerate(table.shown) if any(x.cells[n].interval for x in table.lines)]
    labels = _label_width(table) if _fits(figures, width) else 0
    if ranged and labels + sum(_widths(table, gap=2)) > width:
        intervals = replace(table, columns=[_only(column, "interval") for column in ranged])
        lines = [*_grids(figures, width), "", "95% intervals", *_grids(intervals, width)]
    else:
        lines = _grids(table, width)
    measure = min(width, max(_NARROWEST_NOTE, cell_len(lines[0])))

    def wrapped(text: str) -> list[str]:
        return textwrap.wrap(text, measure, break_long_words=False, break_on_hyphens=False)

    notes = [line for note in table.notes for line in wrapped(note)]
    return "\n".join([*wrapped(table.title), *lines, *notes])


def _only(column: Column, part: str) -> Column:
    """Keep just one part of each of a column's cells."""
    return replace(
        column, format=lambda value: Cell(getattr(column.format(value), part)), best=None
    )


def _parts(table: Table, room: int, gap: int) -> Iterator[Table]:
    """Cut a table between groups of columns, so that each part's figures fit in `room`."""
    widths, start = _widths(table, gap), 0
    for _, span in table.groups():
        is_whole = sum(widths[n] for n in span) <= room
        for first, last in [(span[0], span[-1])] if is_whole else zip(span, span, strict=True):
            if first > start and sum(widths[start : last + 1]) > room:
                yield replace(table, columns=table.shown[start:first])
                start = first
    yield replace(table, columns=table.shown[start:])


def _grids(table: Table, width: int) -> list[str]:
    """Draw a table. The groups of columns that do not fit go on underneath."""
    long_table = len(table.rows) > _MOST_ROWS_OF_TWO_LINES
    labels = _label_width(table) if long_table and _label_width(table) <= width / 3 else 0
    grids = [_grid(part, width) for part in _parts(table, width - labels, gap=1)]
    return [line for grid in grids for line in grid[:-1]] + grids[-1][-1:]


def _labels(table: Table) -> list[str]:
    return [" " * 2 * bool(table.section) + line.label for line in table.lines]


def _label_width(table: Table) -> int:
    return max(map(cell_len, [table.heading, *_labels(table)]))


def _widths(table: Table, gap: int) -> list[int]:
    """Measure the columns of figures, each with the gap before it."""
    widths = [
        gap + max(len(column.heading), *(len(t) for c in cells for t in (c.text, c.interval)))
        for column, *cells in zip(table.shown, *(line.cells for line in table.lines), strict=True)
    ]
    for group, span in table.groups():
        widths[span[0]] += max(0, gap + len(group) - sum(widths[n] for n in span))
    return widths


def _fits(table: Table, width: int) -> bool:
    """Tell whether each label has room beside its figures."""
    return _label_width(table) + sum(_widths(table, gap=1)) <= width


def _grid(table: Table, width: int) -> list[str]:
    """Draw one part of a table. A label with no room beside its figures gets its own line."""
    inline = _fits(table, width)
    room = _label_width(table) if inline else 0
    gap = 2 if room + sum(_widths(table, 2)) <= width else 1
    widths = _widths(table, gap)
    room = room if inline else max(0, width - sum(widths))

    def line(label: str, cells: Sequence[str]) -> str:
        figures = "".join(text.rjust(size) for text, size in zip(cells, widths, strict=True))
        return label + " " * (room - cell_len(label)) + figures

    upper = " " * room
    for group, span in table.groups():
        size = sum(widths[n] for n in span) - gap
        ruled = f" {group} ".center(size, "─") if group and size >= len(group) + 4 else group
        upper += ruled.rjust(size + gap)
    heading = table.heading if cell_len(table.heading) <= room else ""
    rule = "─" * (room + sum(widths))
    lines = [rule, upper, line(heading, [column.heading for column in table.shown]), rule]
    for (section, _, cells), label in zip(table.lines, _labels(table), strict=True):
        lines += [section, "" if inline else label]
        lines.append(line(label if inline else "", [cell.text for cell in cells]))
        lines.append(line("", [cell.interval for cell in cells]))
    return [text.rstrip() for text in [*lines, rule] if text.strip()]


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SPECIALS.sub(r"\\\1", one_line(text)).translate(_MARKDOWN_ENTITIES)

    def figure(cell: Cell) -> str:
        text = f"**{escaped(cell.text)}**" if cell.is_best else escaped(cell.text)
        return f"{text} ({escaped(cell.interval)})" if cell.interval else text

    headings = [column.full_heading for column in table.shown]
    rows = [[*map(escaped, [table.heading, *headings])], [":--", *["--:"] * len(headings)]]
    for section, label, cells in table.lines:
        if section:
            rows.append([f"**{escaped(section)}**", *[""] * len(headings)])
        rows.append([escaped(label), *map(figure, cells)])
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"### {escaped(table.title)}", grid, *map(escaped, table.notes)])


def as_latex(table: Table) -> str:
    """Write floats as wide as the text, in one or two columns. They need booktabs and graphicx.

    A table that is too long or too wide for one float goes on in others.
    """
    parts = _parts(table, _MOST_LATEX_CHARACTERS, gap=2)
    bodies = [body for part in parts for body in _tabulars(part)]
    label = "tab:" + "-".join(re.findall("[a-z0-9]+", _latex(table.name).lower()))
    floats = []
    for number, body in enumerate(bodies, start=1):
        is_last = number == len(bodies)
        title = _latex(table.title) + f" ({number} of {len(bodies)})" * (len(bodies) > 1)
        notes = _latex(" ".join(table.notes)) * is_last
        lines = [
            r"\begin{table*}[tp]",
            rf"\caption{{{title}}}\label{{{label}{f'-{number}' * (number > 1)}}}",
            r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *body,
            notes and rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {notes}}}",
            r"\end{table*}",
            # LaTeX can hold only so many floats that wait for a page.
            r"\clearpage" * (len(bodies) > 2 and (is_last or not number % _MOST_WAITING_FLOATS)),
        ]
        floats.append("\n".join(filter(None, lines)))
    return "\n\n".join(floats)


def _tabulars(table: Table) -> Iterator[list[str]]:
    """Write a page's worth of rows at a time, each under the headings."""
    groups = table.groups()
    spans = ["", *(rf"\multicolumn{{{len(span)}}}{{c}}{{{_latex(name)}}}" for name, span in groups)]
    rules = "".join(rf"\cmidrule(lr){{{s[0] + 2}-{s[-1] + 2}}}" for name, s in groups if name)
    headings = _latex_row([*map(_latex, [table.heading, *(c.heading for c in table.shown)])])
    head = [r"\begin{tabular}{@{}l" + "r" * len(table.shown) + "@{}}", r"\toprule"]
    head += [*[_latex_row(spans), rules] * bool(rules), headings, r"\midrule"]
    pages: list[list[str]] = [[]]
    section = ""
    for line in table.lines:
        section = line.section or section
        if len(pages[-1]) >= _MOST_LATEX_LINES:
            pages.append([])
        pages[-1] += _latex_rows(line if pages[-1] else line._replace(section=section))
    return ([*head, *page, r"\bottomrule", r"\end{tabular}}"] for page in pages)


def _latex_rows(line: Line) -> Iterator[str]:
    """Write one row. A long label goes on beside the intervals."""
    for text in filter(None, wrap(line.section, 3 * _LATEX_LABEL_WIDTH)):
        span = len(line.cells) + 1
        yield _latex_row([rf"\multicolumn{{{span}}}{{@{{}}l}}{{\itshape {_latex(text)}}}"])
    cells = line.cells
    figures = [rf"\textbf{{{_latex(c.text)}}}" if c.is_best else _latex(c.text) for c in cells]
    small = [c.interval and rf"{{\scriptsize {_latex(c.interval)}}}" for c in cells]
    labels = map(_latex, wrap(line.label, _LATEX_LABEL_WIDTH))
    rows = [
        _latex_row([label or "", *(own or [""] * len(cells))])
        for label, own in zip_longest(labels, [figures, *[small] * any(small)])
    ]
    yield from [*rows[:-1], rows[-1] + "[2pt]" * (len(rows) > 1)]


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex(text: str) -> str:
    """Escape text. A letter that pdfLaTeX lacks loses its accents, or else becomes its code."""

    def letter(given: str) -> str:
        if given in _LATEX_ESCAPES or _LATEX_LETTER.match(given):
            return _LATEX_ESCAPES.get(given, given)
        bare = normalize("NFD", given)[0]
        return bare if bare.isascii() and bare.isalpha() else f"U+{ord(given):04X}"

    pieces = re.split("-(?=-)", normalize("NFC", one_line(text)))
    return "-{}".join("".join(map(letter, piece)) for piece in pieces)
