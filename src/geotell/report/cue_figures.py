"""Charts of how often each type of cue is cited, and of the errors that go with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from geotell.analysis.cues import DECISIVE_KM, NEAR_KM, Association, CueRow
from geotell.analysis.intervals import Interval
from geotell.report.accuracy_figures import AVERAGES, ERROR_TITLE
from geotell.report.charts import (
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    GREY,
    INK,
    NEAREST_SHOWN_KM,
    ORANGE,
    PALE,
    Layout,
    Spec,
    data,
    draw,
    guide,
    in_rows,
    kinds,
    layer,
    logarithmic,
    number,
    series,
    share,
)
from geotell.report.figures import Figure, wrap
from geotell.report.tables import km_text

_VERDICTS = {
    Association.CLOSER.capitalize(): (BLUE, "triangle-right"),
    Association.FARTHER.capitalize(): (ORANGE, "triangle-left"),
    Association.NOT_CLEAR.capitalize(): (INK, "circle"),
    Association.UNDETERMINED.capitalize(): (GREY, "cross"),
}
_ROW_HEIGHT = 24
_DOT_HEIGHT = 7
_SETUPS_IN_A_VIEW = 6
_FULL_PLOT, _HALF_PLOT = 680, 490


def cue_frequency(rows: Sequence[CueRow], setups: Sequence[str], classifier: str) -> Figure | None:
    if not rows:
        return None
    hits: Counter[str] = Counter()
    for row in rows:
        hits[_name(row)] += row.frequency.hits
    replies = {row.setup: row.frequency.n for row in rows}
    total, names = sum(replies.values()), list(replies)
    bars = [
        {"row": cue, "share": n / total, "tip": f"{n:,} of {total:,}"}
        for cue, n in hits.most_common()
    ]
    views = {}
    for start in range(0, len(names), _SETUPS_IN_A_VIEW):
        shown = names[start : start + _SETUPS_IN_A_VIEW]
        dots = list(_frequency_dots(rows, shown)) if len(names) > 1 else []
        title = f"Setups {start + 1} to {start + len(shown)}"
        views[title] = draw(partial(_frequency_chart, bars, dots, setups))
    caption = (
        "Bars are over all labelled replies, and marks are each setup's."
        if len(names) > 1
        else f"Over the {total:,} labelled replies of {names[0]}."
    )
    caption += f" Labelled by {classifier}."
    return Figure("figure-4-cue-frequency", "How often each cue is cited", caption, views)


def _frequency_dots(rows: Sequence[CueRow], setups: Sequence[str]) -> Iterator[Spec]:
    """Each setup has its own height within a row, so that equal shares hide nothing."""
    for row in rows:
        if row.setup in setups:
            yield {
                "row": _name(row),
                "setup": row.setup,
                "drop": _DOT_HEIGHT * (setups.index(row.setup) - (len(setups) - 1) / 2),
                "share": row.frequency.share.value,
                "tip": f"{row.setup}: {row.frequency.hits:,} of {row.frequency.n:,}",
            }


def _frequency_chart(
    bars: Sequence[Spec], dots: Sequence[Spec], setups: Sequence[str], layout: Layout
) -> Spec:
    layout = layout if layout.is_narrow else replace(layout, plot=_FULL_PLOT)
    x = share("share", "Replies that cite the cue", scale={"domain": [0, 1]})
    shown = dict.fromkeys(dot["setup"] for dot in dots)
    height = max(_ROW_HEIGHT, _DOT_HEIGHT * len(shown) + 8)
    if dots:
        mark = {"type": "point", "size": 44, "yOffset": {"expr": "datum.drop"}}
        above = {"data": data(dots), **layer(mark, x=x, **series(shown, setups, layout))}
    else:
        text = number("share", format=".0%")
        above = layer({"type": "text", "align": "left", "dx": 4}, x=x, text=text)
    bar = layer({"type": "bar", "color": PALE if dots else BLUE, "height": height - 7}, x=x)
    return {"data": data(bars)} | in_rows(
        [each["row"] for each in bars], height, layout, bar, above
    )


def error_by_cue(rows: Sequence[CueRow], setups: Sequence[str], classifier: str) -> Figure | None:
    cited = {name: [row for row in rows if row.setup == name and row.km_mean] for name in setups}
    views = {setup: draw(partial(_panels, own, classifier)) for setup, own in cited.items() if own}
    caption = (
        f"First: how much more often replies that cite a cue are within {NEAR_KM} km than those "
        "that do not, with 95% intervals and a verdict that allows for the number of types. "
        f"Second: the paper's measure, which calls a cue decisive if its mean is under "
        f"{DECISIVE_KM} km; one far miss can move that tenfold. Both show association, not cause. "
        "The number of replies is in brackets."
    )
    return Figure("figure-5-error-by-cue", "Error by cue", caption, views) if views else None


def _name(row: CueRow) -> str:
    return row.cue.replace("_", " ").capitalize()


def _label(row: CueRow) -> str:
    return f"{_name(row)} ({row.frequency.hits:,})"


def _panels(rows: Sequence[CueRow], classifier: str, layout: Layout) -> Spec:
    def rank(row: CueRow) -> tuple[bool, float]:
        return row.association is Association.UNDETERMINED, -row.gap.value if row.gap else 1

    rows = sorted(rows, key=rank)
    layout = layout if layout.is_narrow else replace(layout, plot=_HALF_PLOT)
    return {
        "title": {
            "text": wrap(rows[0].setup, layout.whole, bold=True),
            "subtitle": wrap(f"Labelled by {classifier}", layout.whole),
        },
        "vconcat" if layout.is_narrow else "hconcat": [_gaps(rows, layout), _errors(rows, layout)],
        "spacing": 30,
        "resolve": {"scale": {"color": "independent", "shape": "independent"}},
    }


def _gap_row(row: CueRow, gap: Interval) -> Spec:
    value, low, high = 100 * gap.value, 100 * gap.low, 100 * gap.high
    tip = f"{_name(row)}: {value:+.0f} points ({low:+.0f} to {high:+.0f}), {row.association}"
    verdict = row.association.capitalize()
    return {
        "row": _label(row),
        "gap": value,
        "low": low,
        "high": high,
        "verdict": verdict,
        "tip": tip,
    }


def _gaps(rows: Sequence[CueRow], layout: Layout) -> Spec:
    order = list(map(_label, rows))
    title = wrap(f"Within {NEAR_KM} km: with the cue less without (points)", layout.beside(order))
    x = number("gap", title, scale={"domain": [-100, 100]}, axis={"tickCount": 5})
    style = kinds("verdict", _VERDICTS, layout)
    return {"data": data(_gap_row(row, row.gap) for row in rows if row.gap)} | in_rows(
        order,
        _ROW_HEIGHT,
        layout,
        layer("rule", x=x | {"field": "low"}, x2={"field": "high"}, color=style["color"]),
        layer({"type": "point", "size": 80}, x=x, **style),
        guides=[guide({"type": "rule"}, x={"datum": 0})],
    )


def _errors(rows: Sequence[CueRow], layout: Layout) -> Spec:
    points = [
        {
            "row": _label(row),
            "average": average,
            "km": max(km.value, NEAREST_SHOWN_KM),
            "tip": f"{_name(row)}: {average.lower()} {km_text(km.value)} km "
            f"({km_text(km.low)} to {km_text(km.high)})",
        }
        for row in rows
        for average, km in (("Median", row.km_median), ("Mean", row.km_mean))
        if km
    ]
    x = logarithmic("km", ERROR_TITLE, NEAREST_SHOWN_KM, FARTHEST_SHOWN_KM)
    dot = {"type": "point", "yOffset": {"expr": "datum.average == 'Mean' ? 4 : -4"}}
    label = {"type": "text", "text": "“decisive”", "align": "right", "dx": -4, "dy": -6}
    limit = {"datum": DECISIVE_KM}
    return {"data": data(points)} | in_rows(
        list(map(_label, rows)),
        _ROW_HEIGHT,
        layout,
        layer(dot, x=x, **kinds("average", AVERAGES, layout)),
        guides=[guide(DASHED, x=limit), guide(label, x=limit, y={"value": 0})],
        labelled=layout.is_narrow,
    )
