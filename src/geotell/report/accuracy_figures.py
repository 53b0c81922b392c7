"""Charts of each setup's errors, and of how well it knows them."""

import re
from collections.abc import Callable, Iterator, Mapping
from math import log10

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geotell.analysis.options import within_column
from geotell.analysis.results import SetupScore
from geotell.analysis.scores import Scores
from geotell.analysis.table import Row, Table, km_text, p_text
from geotell.analysis.tables import breakdown_name
from geotell.report.charts import (
    AXIS_WIDTH,
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    NEAREST_SHOWN_KM,
    ORANGE,
    PAPER,
    Spec,
    Style,
    curves,
    data,
    dots,
    drawer,
    guide,
    in_rows,
    layer,
    logarithmic,
    marks,
    number,
    panel_width,
    setup_styles,
    share,
    side_by_side,
)
from geotell.report.figures import Figure, wrap

Errors = Mapping[str, NDArray[np.float64]]
"""Each setup's errors in km, in rising order, of the attempts that it answered."""

AVERAGES = {"Median": Style(BLUE), "Mean": Style(ORANGE, "diamond")}
ERROR_TITLE = "Error (km, log scale)"

_BINS_IN_A_DECADE = 4
_NARROWEST_HISTOGRAM = 260
_NEAREST_ON_A_CURVE_KM = 0.1
_MARK_SPACING = 14
_ASKED_CONFIDENCE = 0.9
_MOST_GROUPS, _MOST_DOTS = 15, 50


def averages(table: Table, label: Callable[[Row], str]) -> list[Spec]:
    """The marks of the median and the mean error."""
    return [m | {"kind": k} for k in AVERAGES for m in marks(table, f"km_{k.lower()}", row=label)]


def mean_against_median(scores: Scores) -> Figure | None:
    table = scores.table().select(["n", "answered", "km_median", "km_mean"])
    rows = averages(table, lambda row: scores.setup(row["setup"]).label)
    if not rows:
        return None
    medians = sorted((row for row in rows if row["kind"] == "Median"), key=lambda row: row["value"])
    ends = [FARTHEST_SHOWN_KM, *(row["low"] for row in medians)]
    x = logarithmic("value", ERROR_TITLE, ends, NEAREST_SHOWN_KM)
    beside = {"type": "text", "yOffset": {"expr": "3.6 * datum.drop"}}

    def chart(width: int) -> Spec:
        panel = dots(rows, x, AVERAGES, width)
        panel |= {
            "layer": [*panel["layer"], layer(beside, x=x, text={"field": "text"})],
            "step": 50,
        }
        return in_rows([row["row"] for row in medians], width, panel)

    return Figure("figure-3-mean-and-median", {"": drawer(chart)}, table.to_frame())


def accuracy_by_distance(scores: Scores, errors: Errors) -> Figure | None:
    setups, thresholds = scores.best_first(), scores.options.thresholds
    if not setups:
        return None
    nearest = min(_NEAREST_ON_A_CURVE_KM, *thresholds)

    def shares(setup: SetupScore, distances: NDArray[np.float64]) -> Iterator[Spec]:
        hits = np.searchsorted(errors[setup.name], distances, side="right")
        for km, within in zip(distances.tolist(), (hits / setup.accuracy.n).tolist(), strict=True):
            tip = f"{setup.name}: {within:.1%} within {km_text(km)} km"
            yield {"kind": setup.name, "km": km, "share": within, "tip": tip}

    distances = np.unique([*np.geomspace(nearest, FARTHEST_SHOWN_KM, 160), *thresholds])
    line = [row for setup in setups for row in shares(setup, distances)]
    x = logarithmic("km", "Distance from the truth (km, log scale)", [nearest, FARTHEST_SHOWN_KM])
    x["axis"]["values"] = sorted({nearest, *thresholds, 20_000})

    def chart(width: int) -> Spec:
        # The setups take turns along the axis, so that equal curves still show every shape.
        turns = max(1, min(6, width // (_MARK_SPACING * len(setups))))
        places = np.geomspace(nearest, FARTHEST_SHOWN_KM, turns * len(setups) + 2)[1:-1]
        rows = [row for n, s in enumerate(setups) for row in shares(s, places[n :: len(setups)])]
        y = share("share", "Attempts within that distance")
        return curves(rows, x, y, setup_styles(scores), width, line=line)

    frame = pl.DataFrame(line).select(pl.col("kind").alias("setup"), "km", "share")
    return Figure("accuracy-by-distance", {"": drawer(chart)}, frame)


def error_histogram(scores: Scores, errors: Errors) -> Figure | None:
    step = 1 / _BINS_IN_A_DECADE
    powers = np.arange(log10(NEAREST_SHOWN_KM), log10(FARTHEST_SHOWN_KM) + step, step)
    edges = (10**powers).tolist()
    bars: dict[str, list[Spec]] = {
        name: [
            {"setup": name, "from_km": start, "to_km": end, "n": count, "share": count / len(own)}
            | {"tip": f"{km_text(start)} to {km_text(end)} km: {count:,} of {len(own):,}"}
            for start, end, count in zip(edges, edges[1:], counts, strict=False)
            if count
        ]
        for name, own in errors.items()
        if len(own) and (counts := np.histogram(np.maximum(own, edges[0]), edges)[0].tolist())
    }
    if not bars:
        return None
    x = logarithmic("from_km", ERROR_TITLE, [0, FARTHEST_SHOWN_KM], NEAREST_SHOWN_KM)
    y = share("share", "Answers", max(bar["share"] for own in bars.values() for bar in own))

    def panel(setup: SetupScore, plot: int) -> Spec:
        title = {"text": wrap(setup.label, plot, bold=True), "frame": "group"}
        if dip := setup.dip:
            verdict = f"dip {dip.dip:.3f}, {p_text(dip.p)}" + ": bimodal" * dip.bimodal
            title["subtitle"] = wrap(verdict, plot)
        bar = {"type": "rect", "stroke": PAPER, "strokeWidth": 0.6}
        bar["fill"] = setup_styles(scores)[setup.name].colour
        size = {"title": title, "data": data(bars[setup.name]), "width": plot, "height": 90}
        return size | layer(bar, x=x, x2={"field": "to_km"}, y=y, y2={"datum": 0})

    def chart(width: int) -> Spec:
        across = max(1, min(3, len(bars), width // _NARROWEST_HISTOGRAM))
        plot = panel_width(width, across) - AXIS_WIDTH
        return side_by_side([panel(s, plot) for s in scores.setups if s.name in bars], across)

    frame = pl.DataFrame([bar for own in bars.values() for bar in own]).drop("tip")
    return Figure("error-histogram", {"": drawer(chart)}, frame)


def cost_against_accuracy(scores: Scores) -> Figure | None:
    table = scores.table().select(["n", "cost", "geoscore_mean"])
    rows = [row for row in marks(table, "geoscore_mean") if row["cost"]]
    if not rows:
        return None
    costs = [row["cost"] for row in rows]
    x = logarithmic("cost", "Cost of a photo (US dollars, log scale)", costs, min(costs))
    y = number("value", "Mean GeoScore", scale={"zero": False}, axis={"tickCount": 6})
    view = drawer(lambda width: curves(rows, x, y, setup_styles(scores), width))
    return Figure("cost-and-accuracy", {"": view}, table.to_frame())


def calibration(scores: Scores) -> Figure | None:
    table = scores.table("calibration")
    rows = [row for row in marks(table, "inside") if row["band"] != "any radius"]
    if not rows:
        return None
    x = logarithmic("radius_km", "Stated radius (km, log scale)", [r["radius_km"] for r in rows])
    y = share("value", "Truth inside the radius")
    asked = guide(DASHED, y={"datum": _ASKED_CONFIDENCE})
    view = drawer(lambda width: curves(rows, x, y, setup_styles(scores), width, asked))
    return Figure("calibration", {"": view}, table.to_frame())


def risk_against_coverage(scores: Scores) -> Figure | None:
    table = scores.table("risk_coverage")
    rows = list(marks(table, "risk"))
    if all(len(setup.confidence) < 2 for setup in scores.setups):
        return None
    x = share("coverage", "Coverage: attempts kept, the surest first")
    y = share("value", f"Risk: not within {scores.options.near_km} km")
    view = drawer(lambda width: curves(rows, x, y, setup_styles(scores), width))
    return Figure("risk-and-coverage", {"": view}, table.to_frame())


def breakdown(scores: Scores, column: str) -> Figure | None:
    table, km = scores.table(breakdown_name(column)), scores.options.near_km
    sizes: dict[str, set[int]] = {}
    for row in table.rows:
        sizes.setdefault(row["group"], set()).add(row["n"])
    if len(sizes) < 2:
        return None
    groups = list(sizes)[: max(2, min(_MOST_GROUPS, _MOST_DOTS // len(scores.setups)))]
    labels = {g: f"{g} (n{'≤' if len(sizes[g]) > 1 else '='}{max(sizes[g]):,})" for g in groups}

    def panel(name: str, title: str, width: int) -> Spec:
        found = marks(table, name, row=lambda row: labels.get(row["group"]))
        rows = [row for row in found if row["row"]]
        return dots(rows, share("value", title), setup_styles(scores), width * 4 // 5)

    def chart(width: int) -> Spec:
        panels = [panel(within_column(km), f"Within {km} km", width)]
        if any(setup.outcomes["refused"] for setup in scores.setups):
            panels.append(panel("refusal_rate", "Refused", width))
        return in_rows(list(labels.values()), width, *panels)

    title = f"The first {len(groups)} of {len(sizes):,} groups" * (len(groups) < len(sizes))
    name = re.sub(r"[\W_]+", "-", table.name)
    return Figure(name, {"": drawer(chart, title)}, table.to_frame())
