"""Charts of how often each type of cue is cited, and of the errors that go with it."""

from collections import Counter
from collections.abc import Sequence

from geotell.analysis.cues import DECISIVE_KM, NEAR_KM, Association, CueRow
from geotell.analysis.intervals import Interval
from geotell.report.figures import (
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    GREY,
    INK,
    NEAREST_SHOWN_KM,
    ORANGE,
    ROW_HEIGHT,
    Figure,
    Spec,
    colours,
    data,
    draw,
    guide,
    layer,
    logarithmic,
    number,
    rows_of,
    share,
    symbols,
)
from geotell.report.tables import km_text

_VERDICT_COLOURS = {
    Association.CLOSER: BLUE,
    Association.FARTHER: ORANGE,
    Association.NOT_CLEAR: INK,
    Association.UNDETERMINED: GREY,
}
_PANEL_WIDTH = 400
_RULED = {"grid": True, "gridColor": "#f1f3f5"}


def cue_frequency(rows: Sequence[CueRow], setups: Sequence[str], classifier: str) -> Figure | None:
    if not rows:
        return None
    hits: Counter[str] = Counter()
    for row in rows:
        hits[_name(row)] += row.frequency.hits
    order = [cue for cue, _ in hits.most_common()]
    replies = {row.setup: row.frequency.n for row in rows}
    total = sum(replies.values())
    bars = [
        {"cue": cue, "share": n / total, "tip": f"{n:,} of {total:,}"} for cue, n in hits.items()
    ]
    dots = [
        {
            "cue": _name(row),
            "setup": row.setup,
            "share": row.frequency.share.value,
            "tip": f"{row.setup}: {row.frequency.hits:,} of {row.frequency.n:,}",
        }
        for row in rows
    ]
    if len(replies) > 1:
        colour = colours("setup", list(replies), setups)
        dot = layer(
            {"type": "point", "opacity": 0.9}, color=colour, shape=symbols("setup", [*replies])
        )
        above = {"data": data(dots), **dot}
        caption = "Bars are over all labelled replies, and dots are each setup's."
    else:
        text = number("share", format=".0%")
        above = layer({"type": "text", "align": "left", "dx": 4}, text=text)
        caption = f"Over the {total:,} labelled replies of {rows[0].setup}."
    fill = "#d5dae0" if len(replies) > 1 else BLUE
    chart = {
        "data": data(bars),
        "width": 600,
        "height": ROW_HEIGHT * len(order),
        "encoding": {
            "x": share("share", "Replies that cite the cue", scale={"domain": [0, 1]}),
            "y": rows_of("cue", order),
        },
        "layer": [layer({"type": "bar", "color": fill, "height": 15}), above],
    }
    title = "How often each cue is cited"
    caption += f" Labelled by {classifier}."
    return Figure("figure-4-cue-frequency", title, caption, {"": draw(chart)})


def error_by_cue(rows: Sequence[CueRow], setups: Sequence[str], classifier: str) -> Figure | None:
    cited = {name: [row for row in rows if row.setup == name and row.km_mean] for name in setups}
    views = {setup: draw(_panels(own, classifier)) for setup, own in cited.items() if own}
    caption = (
        f"Left: how much more often replies that cite a cue are within {NEAR_KM} km than those "
        "that do not, with 95% intervals and a verdict that allows for the number of types. "
        f"Right: the paper's measure, which calls a cue decisive if its mean is under {DECISIVE_KM}"
        " km; one far miss can move that tenfold. Both show association, not cause. The number of "
        "replies is in brackets."
    )
    return Figure("figure-5-error-by-cue", "Error by cue", caption, views) if views else None


def _name(row: CueRow) -> str:
    return row.cue.replace("_", " ").capitalize()


def _label(row: CueRow) -> str:
    return f"{_name(row)} ({row.frequency.hits:,})"


def _panels(rows: Sequence[CueRow], classifier: str) -> Spec:
    def rank(row: CueRow) -> tuple[bool, float]:
        return row.association is Association.UNDETERMINED, -row.gap.value if row.gap else 1

    order = [_label(row) for row in sorted(rows, key=rank)]
    size = {"width": _PANEL_WIDTH, "height": ROW_HEIGHT * len(order)}
    return {
        "title": {"text": rows[0].setup, "subtitle": f"Labelled by {classifier}"},
        "hconcat": [_gaps(rows, order) | size, _errors(rows, order) | size],
        "spacing": 30,
        "resolve": {"scale": {"color": "independent", "shape": "independent"}},
    }


def _gap_row(row: CueRow, gap: Interval) -> Spec:
    value, low, high = 100 * gap.value, 100 * gap.low, 100 * gap.high
    tip = f"{_name(row)}: {value:+.0f} points ({low:+.0f} to {high:+.0f}), {row.association}"
    verdict = row.association.capitalize()
    return {
        "cue": _label(row),
        "gap": value,
        "low": low,
        "high": high,
        "verdict": verdict,
        "tip": tip,
    }


def _gaps(rows: Sequence[CueRow], order: Sequence[str]) -> Spec:
    title = f"Within {NEAR_KM} km: with the cue less without (points)"
    x = number("gap", title, scale={"domain": [-100, 100]}, axis={"tickCount": 5})
    scale = {
        "domain": [verdict.capitalize() for verdict in _VERDICT_COLOURS],
        "range": list(_VERDICT_COLOURS.values()),
    }
    where = {"y": rows_of("cue", order, axis=_RULED), "color": {"field": "verdict", "scale": scale}}
    return {
        "data": data(_gap_row(row, row.gap) for row in rows if row.gap),
        "layer": [
            layer("rule", x=x | {"field": "low"}, x2={"field": "high"}, **where),
            layer("point", x=x, **where),
            guide({"type": "rule"}, x={"datum": 0}),
        ],
    }


def _errors(rows: Sequence[CueRow], order: Sequence[str]) -> Spec:
    points = [
        {
            "cue": _label(row),
            "average": average,
            "km": max(km.value, NEAREST_SHOWN_KM),
            "tip": f"{_name(row)}: {average.lower()} {km_text(km.value)} km "
            f"({km_text(km.low)} to {km_text(km.high)})",
        }
        for row in rows
        for average, km in (("Median", row.km_median), ("Mean", row.km_mean))
        if km
    ]
    x = logarithmic("km", "Error (km, log scale)", NEAREST_SHOWN_KM, FARTHEST_SHOWN_KM)
    where = {"x": x, "y": rows_of("cue", order, axis=_RULED | {"labels": False})}
    averages = ["Median", "Mean"]
    colour = {"field": "average", "scale": {"domain": averages, "range": [BLUE, ORANGE]}}
    shape = {"field": "average", "scale": {"domain": averages}}
    joined = {"type": "line", "color": GREY, "strokeWidth": 1, "aria": False}
    label = {"type": "text", "text": "“decisive”", "align": "right", "dx": -4, "dy": -6}
    return {
        "data": data(points),
        "layer": [
            {"mark": joined, "encoding": {**where, "detail": {"field": "cue"}}},
            layer("point", color=colour, shape=shape, **where),
            guide(DASHED, x={"datum": DECISIVE_KM}),
            guide(label, x={"datum": DECISIVE_KM}, y={"value": 0}),
        ],
    }
