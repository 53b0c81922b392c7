"""Charts of how large each setup's errors are."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from math import ceil, floor, log10

import numpy as np
from numpy.typing import NDArray

from geotell.analysis.scores import SetupScore
from geotell.geo.point import THRESHOLDS_KM
from geotell.report.figures import (
    BLUE,
    FARTHEST_SHOWN_KM,
    NEAREST_SHOWN_KM,
    ORANGE,
    WIDTH,
    Figure,
    Spec,
    colours,
    data,
    draw,
    layer,
    logarithmic,
    number,
    rows_of,
    share,
    symbols,
)
from geotell.report.tables import dollars, kilometres, km_text, p_value, points

Errors = Mapping[str, NDArray[np.float64]]
"""Each setup's errors in km, in rising order, of the attempts that it answered."""


_BINS_IN_A_DECADE = 4
_PANELS_IN_A_ROW = 3
_PAIR_HEIGHT = 54
_LABEL_SHIFT = "datum.average == 'Mean' ? 12 : -11"
_ERROR_TITLE = "Error (km, log scale)"


def mean_against_median(setups: Sequence[SetupScore]) -> Figure | None:
    rows = [
        {
            "setup": setup.name,
            "average": average,
            "km": max(found.value, NEAREST_SHOWN_KM),
            "low": max(found.low, NEAREST_SHOWN_KM),
            "high": max(found.high, NEAREST_SHOWN_KM),
            "label": cell.text,
            "tip": f"{setup.name}: {average.lower()} {cell.text} km ({cell.interval})",
        }
        for setup in setups
        for average, found in (
            ("Median", setup.accuracy.km_median),
            ("Mean", setup.accuracy.km_mean),
        )
        if found and (cell := kilometres(found))
    ]
    if not rows:
        return None
    medians = {s.name: s.accuracy.km_median.value for s in setups if s.accuracy.km_median}
    nearest = min(s.accuracy.km_median.low for s in setups if s.accuracy.km_median)
    x = logarithmic(
        "km", _ERROR_TITLE, 10 ** floor(log10(max(nearest, NEAREST_SHOWN_KM))), FARTHEST_SHOWN_KM
    )
    kinds = {"field": "average", "type": "nominal", "sort": ["Median", "Mean"]}
    colour = {**kinds, "scale": {"domain": ["Median", "Mean"], "range": [BLUE, ORANGE]}}
    chart = {
        "data": data(rows),
        "width": max(300, WIDTH + 40 - 6 * max(map(len, medians))),
        "height": _PAIR_HEIGHT * len(medians),
        "encoding": {
            "y": rows_of("setup", sorted(medians, key=medians.__getitem__)),
            "yOffset": {**kinds, "scale": {"range": [_PAIR_HEIGHT / 2 - 12, _PAIR_HEIGHT / 2 + 2]}},
            "color": colour,
        },
        "layer": [
            layer(
                {"type": "rule", "strokeWidth": 1.5}, x=x | {"field": "low"}, x2={"field": "high"}
            ),
            layer("point", x=x, shape={**kinds, "scale": {"domain": ["Median", "Mean"]}}),
            layer({"type": "text", "dy": {"expr": _LABEL_SHIFT}}, x=x, text={"field": "label"}),
        ],
    }
    caption = (
        "Over the attempts that were answered, with 95% intervals. A few far misses lift the mean "
        "far above the median, whether or not the errors have two peaks."
    )
    return Figure("figure-3-mean-and-median", "Mean and median error", caption, {"": draw(chart)})


def accuracy_by_distance(setups: Sequence[SetupScore], errors: Errors) -> Figure:
    distances = np.unique([*np.geomspace(0.1, FARTHEST_SHOWN_KM, 160), *setups[0].accuracy.within_km])
    curves = [
        {"setup": setup.name, "km": km, "share": hits / setup.accuracy.n, "tip": setup.name}
        for setup in setups
        for km, hits in zip(
            distances.tolist(),
            np.searchsorted(errors[setup.name], distances, side="right").tolist(),
            strict=True,
        )
    ]
    marks = [
        {
            "setup": setup.name,
            "km": km,
            "share": found.value,
            "tip": f"{setup.name}: {found.value:.1%} within {km} km "
            f"({found.low:.1%} to {found.high:.1%})",
        }
        for setup in setups
        for km, found in setup.accuracy.within_km.items()
    ]
    x = logarithmic("km", "Distance from the truth (km, log scale)", 0.1, FARTHEST_SHOWN_KM)
    names = [setup.name for setup in setups]
    x["axis"]["values"] = [0.1, *THRESHOLDS_KM, 20_000]
    chart = {
        "width": WIDTH,
        "height": 290,
        "encoding": {
            "x": x,
            "y": share("share", "Attempts within that distance", scale={"domain": [0, 1]}),
            "color": colours("setup", names),
        },
        "layer": [
            {"data": data(curves), "mark": {"type": "line", "strokeWidth": 1.8, "aria": False}},
            {
                "data": data(marks),
                **layer({"type": "point", "size": 40}, shape=symbols("setup", names)),
            },
        ],
    }
    caption = "Over all attempts, so a curve ends below 100% where some had no answer."
    return Figure("accuracy-by-distance", "Accuracy against distance", caption, {"": draw(chart)})


def error_histogram(setups: Sequence[SetupScore], errors: Errors) -> Figure | None:
    answering = [setup for setup in setups if setup.accuracy.answered]
    if not answering:
        return None
    names = [setup.name for setup in setups]
    chart = {
        "concat": [_histogram(setup, errors[setup.name], names) for setup in answering],
        "columns": _PANELS_IN_A_ROW,
        "spacing": 24,
        "resolve": {"scale": {"y": "independent"}},
    }
    caption = (
        "Hartigan's dip test is on the logarithm of the error: p below 0.05 means more than one "
        f"peak. The first bar includes all errors under {km_text(NEAREST_SHOWN_KM)} km."
    )
    return Figure("error-histogram", "How the errors are spread", caption, {"": draw(chart)})


def cost_against_accuracy(setups: Sequence[SetupScore]) -> Figure | None:
    costs = {setup.name: setup.cost.per_photo for setup in setups if setup.cost.per_photo}
    if not costs:
        return None
    low = 10 ** floor(log10(min(costs.values()) / 1.2))
    high = 10 ** ceil(log10(max(costs.values()) * 1.2))
    x = logarithmic("cost", "Cost of a photo (US dollars, log scale)", low, high, prefix="$")
    y = number("score", "Mean GeoScore", scale={"zero": False}, axis={"tickCount": 6})
    chart = {
        "data": data(_priced(setups, costs)),
        "width": WIDTH,
        "height": 290,
        "encoding": {"x": x, "color": colours("setup", [*costs], [s.name for s in setups])},
        "layer": [
            layer(
                {"type": "rule", "strokeWidth": 1.5}, y=y | {"field": "low"}, y2={"field": "high"}
            ),
            layer({"type": "point", "size": 90}, y=y, shape=symbols("setup", [*costs])),
        ],
    }
    caption = "With 95% intervals."
    if len(costs) < len(setups):
        caption += " Setups whose cost is unknown, or nothing, are not shown."
    return Figure("cost-and-accuracy", "Cost against accuracy", caption, {"": draw(chart)})


def _priced(setups: Sequence[SetupScore], costs: Mapping[str, float]) -> Iterator[Spec]:
    for setup in setups:
        if cost := costs.get(setup.name):
            score = setup.accuracy.geoscore_mean
            tip = f"{setup.name}: GeoScore {points(score).text} for {dollars(cost).text} a photo"
            ends = {"score": score.value, "low": score.low, "high": score.high}
            yield {"setup": setup.name, "cost": cost, "tip": tip, **ends}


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
            "setup": setup.name,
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
        p = p_value(dip.p).text
        verdict += f", dip {dip.dip:.3f}, p {'< ' + p[1:] if p[0] == '<' else '= ' + p}"
        verdict += ": bimodal" * dip.bimodal
    return {
        "title": {
            "text": textwrap.wrap(setup.name, 42),
            "subtitle": verdict,
            "subtitleFontSize": 12,
        },
        "data": data(bars),
        "width": 270,
        "height": 130,
        **layer(
            {"type": "rect", "stroke": "white", "strokeWidth": 0.6},
            x=logarithmic("from", _ERROR_TITLE, edges[0], edges[-1]),
            x2={"field": "to"},
            y=share("share", "Answers"),
            y2={"datum": 0},
            color=colours("setup", names, legend=None),
        ),
    }
