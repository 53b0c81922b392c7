"""A run's tables, and how they are written in Markdown and LaTeX."""

import re
from collections.abc import Iterator, Sequence

from geotell.analysis.scores import Scores
from geotell.report import pair_tables, score_tables
from geotell.report.tables import TextTable, one_line

# Besides markup, what would make a link. An underscore inside a word is plain as it is.
_MARKDOWN_SPECIALS = re.compile(r"([\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.)")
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


def tables_of(scores: Scores) -> list[TextTable]:
    """Every table that has something to say about this run."""
    tables = [
        score_tables.results_table(scores),
        score_tables.repeats_table(scores),
        score_tables.outcomes_table(scores),
        score_tables.names_table(scores),
        score_tables.levels_table(scores),
        pair_tables.leads_table(scores),
        pair_tables.effects_table(scores),
        pair_tables.frames_table(scores),
        pair_tables.controls_table(scores),
        pair_tables.protection_table(scores),
        pair_tables.price_table(scores),
        score_tables.calibration_table(scores),
        score_tables.checks_table(scores),
        score_tables.dip_table(scores),
        *(score_tables.breakdown_table(scores, column) for column in scores.breakdowns),
    ]
    return [table for table in tables if table.rows]


def as_markdown(table: TextTable) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SPECIALS.sub(r"\\\1", one_line(text)).translate(_MARKDOWN_ENTITIES)

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    headings = [column.in_full for column in table.columns]
    lines = [
        f"### {escaped(table.title)}\n",
        line([*map(escaped, [table.label, *headings])]),
        line([":--", *["--:"] * len(headings)]),
    ]
    for section, row in table.sectioned():
        if section:
            lines.append(line([f"**{escaped(section)}**", *[""] * len(headings)]))
        cells = [f"{c.text} ({c.interval})" if c.interval else c.text for c in row.cells]
        lines.append(line([*map(escaped, [row.label, *cells])]))
    return "\n".join([*lines, *(f"\n{escaped(note)}" for note in table.notes)])


def as_latex(table: TextTable) -> str:
    """Needs the package booktabs, and longtable if the table is longer than a page."""
    title = table.title if table.title.endswith("?") else f"{table.title}."
    caption = rf"\caption{{{_latex(' '.join([title, *table.notes]))}}}"
    layout = "{l" + "r" * len(table.columns) + "}"
    body = [r"\toprule", *_latex_headings(table), r"\midrule", *_latex_rows(table), r"\bottomrule"]
    size = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    if len(table.rows) > _MOST_ROWS_IN_A_FLOAT:
        start = ["{" + size, r"\begin{longtable}" + layout, caption + r" \\"]
        return "\n".join([*start, *body, r"\end{longtable}}"])
    start = [r"\begin{table*}", r"\centering" + size, caption + r"\smallskip"]
    start.append(r"\begin{tabular}" + layout)
    return "\n".join([*start, *body, r"\end{tabular}", r"\end{table*}"])


def _latex(text: str) -> str:
    return one_line(text).replace("--", "-\0-").translate(_LATEX_ESCAPES).replace("\0", "{}")


def _latex_line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_headings(table: TextTable) -> Iterator[str]:
    spans, rules, start = [""], "", 2
    for group, span in table.groups():
        spans.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(group)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}" if group else ""
        start += span
    if rules:
        yield from (_latex_line(spans), rules)
    yield _latex_line([*map(_latex, [table.label, *(c.heading for c in table.columns)])])


def _latex_rows(table: TextTable) -> Iterator[str]:
    for section, row in table.sectioned():
        if section:
            heading = rf"\textit{{{_latex(section)}}}"
            yield _latex_line([rf"\multicolumn{{{len(row.cells) + 1}}}{{l}}{{{heading}}}"])
        figures = _latex_line([*map(_latex, [row.label, *(cell.text for cell in row.cells)])])
        if any(cell.interval for cell in row.cells):
            small = [c.interval and rf"{{\tiny {_latex(c.interval)}}}" for c in row.cells]
            yield from (figures + "[-3pt]", _latex_line(["", *small]) + "[2pt]")
        else:
            yield figures
