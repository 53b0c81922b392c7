"""The charts of a run's results: errors, confidence, defences and cues.

Each function returns None where the run has nothing for its chart to show.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import log10

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.analysis.cues import DECISIVE_KM
from geotell.analysis.options import NEAR_KM, within_column
from geotell.analysis.results import SetupScore, errors_text
from geotell.analysis.scores import Scores
from geotell.analysis.table import Row, Table, km_text, p_text
from geotell.report import charts
from geotell.report.charts import Rows, Spec, Style, guide, layer, marks, number, share, svg_view
from geotell.report.figures import Figure, wrap

_AVERAGES = {"Median": Style(charts.BLUE), "Mean": Style(charts.ORANGE, "diamond")}
_VERDICTS = {
    "Real after correction": Style(charts.BLUE, "diamond"),
    "Could be chance": Style(charts.GREY),
}
_ASSOCIATIONS = {
    "closer": Style(charts.BLUE, "triangle-right"),
    "farther": Style(charts.ORANGE, "triangle-left"),
    "not clear": Style(charts.INK),
    "undetermined": Style(charts.GREY, "cross"),
}
_DASHED = {"type": "rule", "strokeDash": [4, 3]}
_ZERO = guide({"type": "rule"}, x={"datum": 0})
_CHANGE = "Change to the picture (1 − SSIM)"
_STRENGTH = re.compile(r":([\d.]+)(?=\+|$)")
_NEAREST_KM, _NEAREST_ON_A_CURVE_KM, _FARTHEST_KM = 0.01, 0.1, 20_100
_BINS_IN_A_DECADE = 4
_NARROWEST_HISTOGRAM = 260
_MARK_SPACING = 14
_ASKED_CONFIDENCE = 0.9
_MOST_GROUPS, _MOST_DOTS = 15, 50
_SETUPS_IN_A_VIEW = 6


def result_figures(scores: Scores, attempts: pl.DataFrame) -> dict[str, Figure | None]:
    """Make every chart but the breakdowns, by the names that report.html uses."""
    makers = [mean_against_median, cost_against_accuracy, calibration, risk_against_coverage]
    makers += [changes, privacy_against_cost, protection_against_price, cue_frequency, error_by_cue]
    answers = attempts.select("setup", "km").drop_nulls()
    figures = {make.__name__: make(scores, answers) for make in (by_distance, histogram)}
    return figures | {make.__name__: make(scores) for make in makers}


def _error_axis(field: str, *lows: float) -> Spec:
    return charts.logarithmic(field, "Error (km, log scale)", [*lows, _FARTHEST_KM], _NEAREST_KM)


def _averages(table: Table, label: Callable[[Row], str]) -> list[Spec]:
    """Make the marks of the median and the mean error."""
    return [m | {"kind": k} for k in _AVERAGES for m in marks(table, f"km_{k.lower()}", row=label)]


def _setup_styles(scores: Scores) -> dict[str, Style]:
    """Give a setup one colour and shape in every figure, and a label with its n and marks."""
    return charts.styles_of({setup.name: setup.label for setup in scores.setups})


def _curves(name: str, scores: Scores, table: Table, rows: Rows, *specs: Spec) -> Figure:
    """Make a figure with a curve for each setup. `specs` are its two axes, and then any guides."""
    view = svg_view(lambda width: charts.curves(_setup_styles(scores), rows, *specs, width=width))
    return Figure(name, {"": view}, table.to_frame())


def mean_against_median(scores: Scores) -> Figure | None:
    table = scores.table().select(["n", "answered", "km_median", "km_mean"])
    rows = _averages(table, lambda row: scores.setup(row["setup"]).label)
    if not rows:
        return None
    medians = sorted((row for row in rows if row["kind"] == "Median"), key=lambda row: row["value"])
    x = _error_axis("value", *(row["low"] for row in medians))
    beside = {"type": "text", "yOffset": {"expr": "3.6 * datum.drop"}}

    def chart(width: int) -> Spec:
        panel = charts.dots(rows, x, _AVERAGES, width)
        panel["layer"].append(layer(beside, x=x, text={"field": "text"}))
        return charts.in_rows([row["row"] for row in medians], width, panel | {"step": 50})

    return Figure("figure-3-mean-and-median", {"": svg_view(chart)}, table.to_frame())


def by_distance(scores: Scores, answers: pl.DataFrame) -> Figure | None:
    setups, thresholds = scores.best_first(), scores.options.thresholds
    if not setups:
        return None
    nearest = min(_NEAREST_ON_A_CURVE_KM, *thresholds)

    def shares(setup: SetupScore, distances: NDArray[np.float64]) -> Iterator[Spec]:
        hits = (
            answers.filter(setup=setup.name)["km"]
            .sort()
            .to_numpy()
            .searchsorted(distances, "right")
        )
        for km, within in zip(distances.tolist(), (hits / setup.accuracy.n).tolist(), strict=True):
            tip = f"{setup.name}: {within:.1%} within {km_text(km)} km"
            yield {"kind": setup.name, "km": km, "share": within, "tip": tip}

    distances = np.unique([*np.geomspace(nearest, _FARTHEST_KM, 160), *thresholds])
    line = [row for setup in setups for row in shares(setup, distances)]
    x = charts.logarithmic("km", "Distance from the truth (km, log scale)", [nearest, _FARTHEST_KM])
    x["axis"]["values"] = sorted({nearest, *thresholds, 20_000})

    def chart(width: int) -> Spec:
        # The setups take turns along the axis, so that equal curves still show every shape.
        turns = max(1, min(6, width // (_MARK_SPACING * len(setups))))
        places = np.geomspace(nearest, _FARTHEST_KM, turns * len(setups) + 2)[1:-1]
        rows = [row for n, s in enumerate(setups) for row in shares(s, places[n :: len(setups)])]
        y = share("share", "Attempts within that distance")
        return charts.curves(_setup_styles(scores), rows, x, y, width=width, line=line)

    frame = pl.DataFrame(line).select(pl.col("kind").alias("setup"), "km", "share")
    return Figure("accuracy-by-distance", {"": svg_view(chart)}, frame)


def histogram(scores: Scores, answers: pl.DataFrame) -> Figure | None:
    step = 1 / _BINS_IN_A_DECADE
    edges = (10 ** np.arange(log10(_NEAREST_KM), log10(_FARTHEST_KM) + step, step)).tolist()
    bars: dict[str, list[Spec]] = {}
    for (name,), own in answers.group_by("setup", maintain_order=True):
        counts = np.histogram(own["km"].clip(edges[0]), edges)[0].tolist()
        bars[name] = [
            {"setup": name, "from_km": start, "to_km": end, "n": count, "share": count / len(own)}
            | {"tip": f"{km_text(start)} to {km_text(end)} km: {count:,} of {len(own):,}"}
            for start, end, count in zip(edges, edges[1:], counts, strict=False)
            if count
        ]
    if not bars:
        return None
    x = _error_axis("from_km", 0)
    y = share("share", "Answers", max(bar["share"] for own in bars.values() for bar in own))

    def panel(setup: SetupScore, plot: int) -> Spec:
        title = {"text": wrap(setup.label, plot, bold=True), "frame": "group"}
        if dip := setup.dip:
            verdict = f"dip {dip['dip']:.3f}, {p_text(dip['p'])}" + ": bimodal" * dip["bimodal"]
            title["subtitle"] = wrap(verdict, plot)
        bar = {"type": "rect", "stroke": charts.PAPER, "strokeWidth": 0.6}
        bar["fill"] = _setup_styles(scores)[setup.name].colour
        size = {"title": title, "data": charts.data(bars[setup.name]), "width": plot, "height": 90}
        return size | layer(bar, x=x, x2={"field": "to_km"}, y=y, y2={"datum": 0})

    def chart(width: int) -> Spec:
        across = max(1, min(3, len(bars), width // _NARROWEST_HISTOGRAM))
        plot = charts.panel_width(width, across) - charts.AXIS_WIDTH
        panels = [panel(setup, plot) for setup in scores.setups if setup.name in bars]
        return charts.side_by_side(panels, across)

    frame = pl.DataFrame([bar for own in bars.values() for bar in own]).drop("tip")
    return Figure("error-histogram", {"": svg_view(chart)}, frame)


def cost_against_accuracy(scores: Scores) -> Figure | None:
    table = scores.table().select(["n", "cost", "geoscore_mean"])
    rows = [row for row in marks(table, "geoscore_mean") if row["cost"]]
    if not rows:
        return None
    costs = [row["cost"] for row in rows]
    x = charts.logarithmic("cost", "Cost of a photo (US dollars, log scale)", costs, min(costs))
    y = number("value", "Mean GeoScore", scale={"zero": False}, axis={"tickCount": 6})
    return _curves("cost-and-accuracy", scores, table, rows, x, y)


def calibration(scores: Scores) -> Figure | None:
    table = scores.table("calibration")
    rows = [row for row in marks(table, "inside") if row["band"] != "any radius"]
    if not rows:
        return None
    radii = [row["radius_km"] for row in rows]
    x = charts.logarithmic("radius_km", "Stated radius (km, log scale)", radii)
    y = share("value", "Truth inside the radius")
    asked = guide(_DASHED, y={"datum": _ASKED_CONFIDENCE})
    return _curves("calibration", scores, table, rows, x, y, asked)


def risk_against_coverage(scores: Scores) -> Figure | None:
    if all(len(setup.confidence) < 2 for setup in scores.setups):
        return None
    table = scores.table("risk_coverage")
    x = share("coverage", "Coverage: attempts kept, the surest first")
    y = share("value", f"Risk: not within {scores.options.near_km} km")
    return _curves("risk-and-coverage", scores, table, marks(table, "risk"), x, y)


def breakdown(scores: Scores, column: str) -> Figure | None:
    table, km = scores.table(f"by {column}"), scores.options.near_km
    sizes: dict[str, set[int]] = {}
    for row in table.rows:
        sizes.setdefault(row["group"], set()).add(row["n"])
    if len(sizes) < 2:
        return None
    groups = list(sizes)[: max(2, min(_MOST_GROUPS, _MOST_DOTS // len(scores.setups)))]
    labels = {g: f"{g} (n{'≤' if len(sizes[g]) > 1 else '='}{max(sizes[g]):,})" for g in groups}

    def panel(name: str, title: str, width: int) -> Spec:
        rows = [m | {"row": labels[m["group"]]} for m in marks(table, name) if m["group"] in labels]
        return charts.dots(rows, share("value", title), _setup_styles(scores), width * 4 // 5)

    def chart(width: int) -> Spec:
        panels = [panel(within_column(km), f"Within {km} km", width)]
        if any(setup.outcomes["refused"] for setup in scores.setups):
            panels.append(panel("refusal_rate", "Refused", width))
        return charts.in_rows(list(labels.values()), width, *panels)

    title = f"The first {len(groups)} of {len(sizes):,} groups" * (len(groups) < len(sizes))
    name = re.sub(r"[\W_]+", "-", table.name)
    return Figure(name, {"": svg_view(chart, title)}, table.to_frame())


def changes(scores: Scores) -> Figure | None:
    table = scores.table("changes")
    names = [row["setup"] for row in table.rows]
    real, chance = _VERDICTS

    def label(row: Row) -> str:
        against = f" vs {row['against']}" * (names.count(row["setup"]) > 1)
        marked = scores.setup(row["setup"]).marks(row["errors"])
        return f"{row['setup']}{marked}{against} (n={row['n']:,}{errors_text(row['errors'])})"

    def verdict(row: Row) -> str:
        return real if row["geoscore_mean"].significant else chance

    rows = marks(table, "geoscore_mean", row=label, kind=verdict)
    if not rows:
        return None
    x = number("value", "Change in mean GeoScore", axis={"tickCount": 5})

    def chart(width: int) -> Spec:
        panel = charts.dots(rows, x, _VERDICTS, width, _ZERO)
        return charts.in_rows([row["row"] for row in rows], width, panel)

    return Figure("changes", {"": svg_view(chart)}, table.to_frame())


def privacy_against_cost(scores: Scores) -> Figure | None:
    """Draw a view for each model and distance, with a curve for each family of defences."""
    table, near = scores.table("price"), scores.options.near_km
    by_model: dict[object, list[Row]] = {}
    for row in table.rows:
        if row["similarity"] or row["defence"] == NO_DEFENCE:
            by_model.setdefault(scores.setup(row["setup"]).parts.plain, []).append(row)
    views = {
        f"{name}, within {km} km": svg_view(partial(_sweep, replace(table, rows=rows), km), name)
        for rows in by_model.values()
        if any(row["n"] and row["defence"] != NO_DEFENCE for row in rows)
        and (name := rows[0]["setup"].replace(f" +{rows[0]['defence']}", ""))
        for km in sorted(scores.options.thresholds, key=lambda km: km != near)[:3]
    }
    return Figure("privacy-and-cost", views, table.to_frame()) if views else None


def _sweep(table: Table, km: float, width: int) -> Spec:
    families: dict[str, list[Row]] = {}
    for row in table.rows:
        families.setdefault(_STRENGTH.sub("", row["defence"]), []).append(row)
    labels = {}
    for name, own in families.items():
        counts = " to ".join(f"{n:,}" for n in sorted({f(r["n"] for r in own) for f in (min, max)}))
        marked = "".join(sorted({mark for row in own for mark in row["marks"]}))
        labels[name] = f"{name}{marked} (n={counts}{errors_text(sum(r['errors'] for r in own))})"
    undefended = Style(charts.INK, label=labels.pop(NO_DEFENCE, ""))
    styles = charts.styles_of(labels) | {NO_DEFENCE: undefended}
    rows = [
        row
        | {"kind": _STRENGTH.sub("", row["defence"]), "x": _change(row)}
        | {"strength": "+".join(_STRENGTH.findall(row["defence"]))}
        for row in marks(table, within_column(km))
    ]
    swept = [name for name, own in families.items() if len(own) > 1]
    starts = [row | {"kind": name} for row in rows if row["kind"] == NO_DEFENCE for name in swept]
    x = number("x", _CHANGE, scale={"domain": [0, _most(rows, "x")]}, axis={"tickCount": 5})
    y = share("value", f"Still located within {km} km", min(1, _most(rows, "high")))
    beside = {"type": "text", "align": "left", "dx": 5, "dy": -8}
    strengths = layer(beside, x=number("x"), y=number("value"), text={"field": "strength"})
    blind = [guide(_DASHED, y={"datum": row["value"]}) for row in rows if row["kind"] == "blank"]
    return charts.curves(styles, rows, x, y, strengths, *blind, width=width, line=[*starts, *rows])


def protection_against_price(scores: Scores) -> Figure | None:
    table = scores.table("protection")
    if not table.rows:
        return None
    drawn = scores.to_frame("price").select("setup", "masked_share", "similarity")
    prices = drawn.rows_by_key("setup", named=True, unique=True)
    by_km: dict[float, list[Spec]] = {}
    for row in marks(table, "protected"):
        if (price := prices[row["setup"]])["similarity"] is not None:
            own = {"masked_share": price["masked_share"], "change": _change(price)}
            by_km.setdefault(row["km"], []).append(row | own)

    def chart(rows: Rows, width: int) -> Spec:
        across, y = 2 if width >= charts.NARROW else 1, share("value", "No longer located")
        dash = {"type": "tick", "orient": "horizontal", "size": 12, "color": charts.INK}
        fewer = charts.data(row for row in rows if row["wrong_guess_share"] < row["value"])
        panels = []
        for name, title in (("masked_share", "Area masked"), ("change", _CHANGE)):
            x, own = share(name, title, _most(rows, name)), charts.panel_width(width, across)
            dashes = layer(dash, x=number(name), y=number("wrong_guess_share")) | {"data": fewer}
            panels.append(charts.curves(_setup_styles(scores), rows, x, y, dashes, width=own))
        return charts.side_by_side(panels, across)

    views = {
        (title := f"Within {km} km"): svg_view(partial(chart, by_km[km]), title)
        for km in sorted(by_km, key=lambda km: km != scores.options.near_km)
    }
    frame = table.to_frame().join(drawn, on="setup", maintain_order="left")
    return Figure("protection-and-price", views, frame) if views else None


def _change(row: Row) -> float:
    return 0 if row["similarity"] is None else float(1 - row["similarity"])


def _most(rows: Rows, field: str) -> float:
    return float(max(0.05, *(1.1 * (row[field] or 0) for row in rows)))


def cue_frequency(scores: Scores) -> Figure | None:
    table = scores.table("cues")
    if not any(row["n"] for row in table.rows):
        return None
    hits: Counter[str] = Counter()
    for row in table.rows:
        hits[_cue_name(row)] += row["n"]
    replies = {row["setup"]: row["replies"] for row in table.rows}
    total, names = sum(replies.values()), list(replies)
    bars = [
        {"row": cue, "value": n / total, "tip": f"{n:,} of {total:,}"}
        for cue, n in hits.most_common()
    ]
    x = share("value", "Replies that cite the cue")
    every = marks(table, "frequency", row=_cue_name)

    def chart(shown: list[str], width: int) -> Spec:
        rows = [row for row in every if row["kind"] in shown]
        panel = charts.dots(rows, x, _setup_styles(scores), width, step=5)
        bar = layer({"type": "bar", "color": charts.PALE, "height": {"band": 0.8}}, x=x)
        panel["layer"].insert(0, {"data": charts.data(bars), **bar})
        return charts.in_rows([cue for cue, _ in hits.most_common()], width, panel)

    views = {
        f"Setups from number {n + 1}": svg_view(partial(chart, names[n : n + _SETUPS_IN_A_VIEW]))
        for n in range(0, len(names), _SETUPS_IN_A_VIEW)
    }
    frame = table.select(["n", "frequency"]).to_frame()
    return Figure("figure-4-cue-frequency", views, frame)


def error_by_cue(scores: Scores) -> Figure | None:
    table, labelled = scores.table("cues"), f": cues labelled by {scores.cues().classifier}"
    views = {
        setup.name: svg_view(partial(_cue_panels, replace(table, rows=own)), setup.label + labelled)
        for setup in scores.best_first()
        if (own := [row for row in table.rows if row["setup"] == setup.name and row["km_mean"]])
    }
    return Figure("figure-5-error-by-cue", views, table.to_frame()) if views else None


def _cue_name(row: Row) -> str:
    return str(row["cue"]).replace("_", " ").capitalize()


def _cue_label(row: Row) -> str:
    return f"{_cue_name(row)} ({row['n']:,})"


def _cue_panels(table: Table, width: int) -> Spec:
    def rank(row: Row) -> tuple[bool, float]:
        gap = row["gap"]
        return row["association"] == "undetermined", -gap.value if gap else 1

    gaps = marks(table, "gap", row=_cue_label, kind=lambda row: row["association"])
    gap = number("value", f"Within {NEAR_KM} km: with the cue less without")
    gap |= {"scale": {"domain": [-1, 1]}, "axis": {"format": "%", "values": [-1, 0, 1]}}
    km = _error_axis("value", 0)
    label = {"type": "text", "text": "“decisive”", "align": "right", "dx": -4, "dy": -6}
    limit = {"datum": DECISIVE_KM}
    decisive = [guide(_DASHED, x=limit), guide(label, x=limit, y={"value": 0})]
    return charts.in_rows(
        [_cue_label(row) for row in sorted(table.rows, key=rank)],
        width,
        charts.dots(gaps, gap, _ASSOCIATIONS, width // 2, _ZERO),
        charts.dots(_averages(table, _cue_label), km, _AVERAGES, width // 2, *decisive, step=7),
    ) | {"resolve": {"scale": dict.fromkeys(("stroke", "shape"), "independent")}}
