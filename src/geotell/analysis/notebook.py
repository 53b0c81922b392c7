"""The results as a table that a notebook displays."""

from collections.abc import Iterable, Mapping
from html import escape

from geotell.analysis.intervals import Interval

Figures = Mapping[str, str | float | Interval | None]


def html_table(rows: Iterable[Figures], caption: str) -> str:
    rows = list(rows)
    headings = "".join(f"<th>{name}</th>" for name in next(iter(rows), ()))
    body = "".join(
        f"<tr>{''.join(f'<td>{_cell(*item)}</td>' for item in row.items())}</tr>" for row in rows
    )
    return (
        f'<table><caption style="caption-side: bottom">{escape(caption)}</caption>'
        f"<thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(column: str, value: str | float | Interval | None) -> str:
    if isinstance(value, Interval):
        form = {"within": ".1%", "geoscore": ".0f", "km": ".1f"}[column.partition("_")[0]]
        return f"{value.value:{form}}<br><small>{value.low:{form}}–{value.high:{form}}</small>"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "–" if value is None else escape(str(value))
