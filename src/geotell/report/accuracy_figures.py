"""Charts of how large each setup's errors are."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil, floor, log10

import numpy as np
from numpy.typing import NDArray

from geotell.analysis.scores import SetupScore
from geotell.report.charts import (
    BLUE,
    FARTHEST_SHOWN_KM,
    INTERVAL,
    NEAREST_SHOWN_KM,
    ORANGE,
    PAPER,
    SHIFTED,
    Layout,
    Spec,
    data,
    draw,
    in_rows,
    kinds,
    layer,
    logarithmic,
    number,
    series,
    share,
    shift_apart,
    style_of,
)
from geotell.report.figures import Figure, wrap
from geotell.report.tables import dollars, kilometres, km_text, p_text, points

Errors = Mapping[str, NDArray[np.float64]]
"""Each setup's errors in km, in rising order, of the attempts that it answered."""

AVERAGES = {"Median": (BLUE, "circle"), "Mean": (ORANGE, "diamond")}
ERROR_TITLE = "Error (km, log scale)"

_BINS_IN_A_DECADE = 4
_PANELS_IN_A_ROW = 3
_PANEL_WIDTH = 270
_PAIR_HEIGHT = 54
_HEIGHT = 290
_NEAREST_ON_A_CURVE_KM = 0.1
_MARK_SPACING = 11


def mean_against_median(setups: Sequence[SetupScore]) -> Figure | None:
    rows = [
        {
            "row": setup.name,
            "average": average,
            "side": side,
            "km": max(found.value, NEAREST_SHOWN_KM),
            "low": max(found.low, NEAREST_SHOWN_KM),
            "high": max(found.high, NEAREST_SHOWN_KM),
            "label": cell.text,
            "tip": f"{setup.name}: {average.lower()} {cell.text} km ({cell.interval})",
        }
        for setup in setups
        for average, side, found in (
            ("Median", -1, setup.accuracy.km_median),
            ("Mean", 1, setup.accuracy.km_mean),
        )
        if found and (cell := kilometres(found))
    ]
    if not rows:
        return None
    medians = {s.name: s.accuracy.km_median.value for s in setups if s.accuracy.km_median}
    nearest = min(s.accuracy.km_median.low for s in setups if s.accuracy.km_median)
    x = logarithmic(
        "km", ERROR_TITLE, 10 ** floor(log10(max(nearest, NEAREST_SHOWN_KM))), FARTHEST_SHOWN_KM
    )
    apart = {"yOffset": {"expr": "6 * datum.side"}}
    label = {"type": "text", "yOffset": {"expr": "17.5 * datum.side"}}

    def chart(layout: Layout) -> Spec:
        style = kinds("average", AVERAGES, layout)
        colour = style["color"]
        return {"data": data(rows)} | in_rows(
            sorted(medians, key=medians.__getitem__),
            _PAIR_HEIGHT,
            layout,
            layer(INTERVAL | apart, x=x | {"field": "low"}, x2={"field": "high"}, color=colour),
            layer({"type": "point", **apart}, x=x, **style),
            layer(label, x=x, text={"field": "label"}, color=colour),
        )

    caption = (
        "Over the attempts that were answered, with 95% intervals. A few far misses lift the mean "
        "far above the median, whether or not the errors have two peaks."
    )
    return Figure("figure-3-mean-and-median", "Mean and median error", caption, {"": draw(chart)})


def accuracy_by_distance(setups: Sequence[SetupScore], errors: Errors) -> Figure:
    thresholds = list(setups[0].accuracy.within_km)
    nearest = min(_NEAREST_ON_A_CURVE_KM, *thresholds)
    distances = np.unique([*np.geomspace(nearest, FARTHEST_SHOWN_KM, 160), *thresholds])
    names = [setup.name for setup in setups]

    def shares(setup: SetupScore, distances: NDArray[np.float64]) -> Iterator[Spec]:
        hits = np.searchsorted(errors[setup.name], distances, side="right")
        for km, within in zip(distances.tolist(), (hits / setup.accuracy.n).tolist(), strict=True):
            yield {"setup": setup.name, "km": km, "share": within}

    x = logarithmic("km", "Distance from the truth (km, log scale)", nearest, FARTHEST_SHOWN_KM)
    x["axis"]["values"] = sorted({nearest, *thresholds, 20_000})
    y = share("share", "Attempts within that distance", scale={"domain": [0, 1]})

    def chart(layout: Layout) -> Spec:
        # The setups take turns along the axis, so that equal curves still show every shape.
        turns = max(1, min(6, layout.plot // (_MARK_SPACING * len(setups))))
        places = np.geomspace(nearest, FARTHEST_SHOWN_KM, turns * len(setups) + 2)[1:-1]
        marks = [
            row | {"tip": f"{setup.name}: {row['share']:.1%} within {km_text(row['km'])} km"}
            for first, setup in enumerate(setups)
            for row in shares(setup, places[first :: len(setups)])
        ]
        style = series(names, names, layout)
        return {
            "width": layout.plot,
            "height": _HEIGHT,
            "encoding": {"x": x, "y": y, "color": style["color"]},
            "layer": [
                {
                    "data": data(row for setup in setups for row in shares(setup, distances)),
                    "mark": {"type": "line", "strokeWidth": 1.6, "aria": False},
                },
                {"data": data(marks), **layer("point", shape=style["shape"])},
            ],
        }

    caption = "Over all attempts, so a curve ends below 100% where some had no answer."
    return Figure("accuracy-by-distance", "Accuracy against distance", caption, {"": draw(chart)})


def error_histogram(setups: Sequence[SetupScore], errors: Errors) -> Figure | None:
    answering = [setup for setup in setups if setup.accuracy.answered]
    if not answering:
        return None
    names = [setup.name for setup in setups]
    panels = [_histogram(setup, errors[setup.name], names) for setup in answering]

    def chart(layout: Layout) -> Spec:
        return {
            "concat": panels,
            "columns": 1 if layout.is_narrow else _PANELS_IN_A_ROW,
            "spacing": 24,
            "resolve": {"scale": {"y": "independent"}},
        }

    caption = (
        "Hartigan's dip test is on the logarithm of the error: p below 0.05 means more than one "
        f"peak. The first bar includes all errors under {km_text(NEAREST_SHOWN_KM)} km."
    )
    if any(setup.repeats for setup in answering):
        caption += " The test takes only the first answer for each sample."
    return Figure("error-histogram", "How the errors are spread", caption, {"": draw(chart)})


def cost_against_accuracy(setups: Sequence[SetupScore]) -> Figure | None:
    rows = list(_priced(setups))
    if not rows:
        return None
    caption = "With 95% intervals. A dot that would hide another is set beside it."
    if len(rows) < len(setups):
        caption += " Setups whose cost is unknown, or nothing, are not shown."
    drawing = draw(partial(_cost_chart, rows, [setup.name for setup in setups]))
    return Figure("cost-and-accuracy", "Cost against accuracy", caption, {"": drawing})


def _priced(setups: Sequence[SetupScore]) -> Iterator[Spec]:
    for setup in setups:
        if cost := setup.cost.per_photo:
            score = setup.accuracy.geoscore_mean
            tip = f"{setup.name}: GeoScore {points(score).text} for {dollars(cost).text} a photo"
            ends = {"score": score.value, "low": score.low, "high": score.high}
            yield {"setup": setup.name, "cost": cost, "tip": tip, **ends}


def _cost_chart(rows: Sequence[Spec], setups: Sequence[str], layout: Layout) -> Spec:
    low = 10 ** floor(log10(min(row["cost"] for row in rows) / 1.2))
    high = 10 ** ceil(log10(max(row["cost"] for row in rows) * 1.2))
    x = logarithmic("cost", "Cost of a photo (US dollars, log scale)", low, high, prefix="$")
    least, most = min(row["low"] for row in rows), max(row["high"] for row in rows)
    domain = [100 * floor(least / 100), 100 * ceil(most / 100)]
    y = number("score", "Mean GeoScore", scale={"domain": domain}, axis={"tickCount": 6})
    style = series((row["setup"] for row in rows), setups, layout)
    return {
        "data": data(shift_apart(rows, x, y, layout.plot, _HEIGHT)),
        "width": layout.plot,
        "height": _HEIGHT,
        "encoding": {"x": x, "color": style["color"]},
        "layer": [
            layer(INTERVAL | SHIFTED, y=y | {"field": "low"}, y2={"field": "high"}),
            layer({"type": "point", "size": 80, **SHIFTED}, y=y, shape=style["shape"]),
        ],
    }


def _histogram(setup: SetupScore, errors: NDArray[np.float64], names: Sequence[str]) -> Spec:
    powers = np.arange(
        log10(NEAREST_SHOWN_KM),
        log10(FARTHEST_SHOWN_KM) + 1 / _BINS_IN_A_DECADE,
        1 / _BINS_IN_A_DECADE,
    )
    edges = (10**powers).tolist()
    counts = np.histogram(np.maximum(errors, edges[0]), edges)[0].tolist()
    bars = (
        {
            "from": start,
            "to": end,
            "share": count / len(errors),
            "tip": f"{km_text(start)} to {km_text(end)} km: {count:,} of {len(errors):,}",
        }
        for start, end, count in zip(edges, edges[1:], counts, strict=False)
        if count
    )
    verdict = f"{len(errors):,} answers"
    if dip := setup.dip:
        verdict += f", dip {dip.dip:.3f}, {p_text(dip.p)}"
        verdict += ": bimodal" * dip.bimodal
    title = {"text": wrap(setup.name, _PANEL_WIDTH, bold=True), "subtitle": verdict}
    colour, _ = style_of(setup.name, names)
    return {
        "title": title | {"frame": "group"},
        "data": data(bars),
        "width": _PANEL_WIDTH,
        "height": 130,
        **layer(
            {"type": "rect", "fill": colour, "stroke": PAPER, "strokeWidth": 0.6},
            x=logarithmic("from", ERROR_TITLE, edges[0], edges[-1]),
            x2={"field": "to"},
            y=share("share", "Answers"),
            y2={"datum": 0},
        ),
    }
