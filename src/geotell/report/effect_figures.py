"""Charts of what defences, prompts and tools change, and of how well a model knows its error."""

from collections.abc import Iterator, Sequence
from functools import partial

from geotell.analysis.comparisons import Comparison, ComparisonKind
from geotell.analysis.scores import SetupScore
from geotell.report.charts import (
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    GREY,
    INTERVAL,
    NEAREST_SHOWN_KM,
    SHIFTED,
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
    shift_apart,
)
from geotell.report.figures import Figure
from geotell.report.tables import change_in_points, km_text

_ASKED_CONFIDENCE = 0.9
_REAL, _CHANCE = "Real after correction", "Could be chance"
_VERDICTS = {_REAL: (BLUE, "diamond"), _CHANCE: (GREY, "circle")}
_PRICES = {"masked": "Area masked", "changed": "Change to the picture (1 − SSIM)"}
_HEIGHT = 260
_PANEL_WIDTH = 380
_SET_BESIDE = "A dot that would hide another is set beside it."


def changes(comparisons: Sequence[Comparison]) -> Figure | None:
    effects = [each for each in comparisons if each.kind is ComparisonKind.EFFECT]
    if not effects:
        return None
    names = [each.setup for each in effects]
    labels = [
        each.setup if names.count(each.setup) == 1 else f"{each.setup} vs {each.against}"
        for each in effects
    ]
    rows = [
        {
            "row": label,
            "change": each.geoscore.value,
            "low": each.geoscore.low,
            "high": each.geoscore.high,
            "verdict": _REAL if each.geoscore.significant else _CHANCE,
            "tip": f"{change_in_points(each.geoscore).text} against {each.against}",
        }
        for label, each in zip(labels, effects, strict=True)
    ]
    x = number("change", "Change in mean GeoScore", axis={"tickCount": 5})

    def chart(layout: Layout) -> Spec:
        style = kinds("verdict", _VERDICTS, layout)
        ends = {"x": x | {"field": "low"}, "x2": {"field": "high"}}
        return {"data": data(rows)} | in_rows(
            labels,
            26,
            layout,
            layer(INTERVAL, **ends, color=style["color"]),
            layer({"type": "point", "size": 90}, x=x, **style),
            guides=[guide({"type": "rule"}, x={"datum": 0})],
        )

    caption = (
        "Each setup against the same model without it, on the same photos, with 95% intervals."
    )
    return Figure("changes", "What each change does to GeoScore", caption, {"": draw(chart)})


def protection_against_price(
    comparisons: Sequence[Comparison], setups: Sequence[str]
) -> Figure | None:
    distances = {km for each in comparisons for km in each.protection_km or ()}
    views = {
        f"Located within {km} km": draw(partial(_protection_chart, rows, km, setups))
        for km in sorted(distances, reverse=True)
        if (rows := list(_protections(comparisons, km)))
    }
    caption = (
        "The share of located photos that a defence hides, with its 95% interval. Up and to the "
        "left is better. A hollow mark leaves out refusals and missing answers, where there were "
        f"any. {_SET_BESIDE}"
    )
    title = "Protection against price"
    return Figure("protection-and-price", title, caption, views) if views else None


def calibration(setups: Sequence[SetupScore]) -> Figure | None:
    rows = [
        {
            "setup": setup.name,
            "radius": max(band.radius_km_median, NEAREST_SHOWN_KM),
            "inside": band.inside.share.value,
            "low": band.inside.share.low,
            "high": band.inside.share.high,
            "tip": f"{setup.name}: {band.inside.hits:,} of {band.inside.n:,} inside a radius of "
            f"about {km_text(band.radius_km_median)} km",
        }
        for setup in setups
        if setup.calibration
        for band in setup.calibration.bands
    ]
    if not rows:
        return None
    names = [setup.name for setup in setups]
    x = logarithmic("radius", "Stated radius (km, log scale)", NEAREST_SHOWN_KM, FARTHEST_SHOWN_KM)
    y = share("inside", "Truth inside the radius", scale={"domain": [0, 1]})

    def chart(layout: Layout) -> Spec:
        style = series((setup.name for setup in setups if setup.calibration), names, layout)
        where = {"x": x, "color": style["color"]}
        return {
            "data": data(shift_apart(rows, x, y, layout.plot, _HEIGHT)),
            "width": layout.plot,
            "height": _HEIGHT,
            "layer": [
                layer(INTERVAL | SHIFTED, y=y | {"field": "low"}, y2={"field": "high"}, **where),
                {"mark": {"type": "line", "aria": False, **SHIFTED}, "encoding": {"y": y, **where}},
                layer({"type": "point", **SHIFTED}, x=x, y=y, **style),
                guide(DASHED, y={"datum": _ASKED_CONFIDENCE}),
            ],
        }

    caption = (
        "Answers are grouped by the size of their radius, with 95% intervals. The hierarchical "
        f"prompt asks for the dashed line: below it, a model is too sure of itself. {_SET_BESIDE}"
    )
    return Figure("calibration", "How often the stated radius holds", caption, {"": draw(chart)})


def _protections(comparisons: Sequence[Comparison], km: float) -> Iterator[Spec]:
    for each in comparisons:
        protection = (each.protection_km or {}).get(km)
        if not (protection and each.masked_share and each.similarity):
            continue
        rate = protection.rate
        row = {
            "setup": each.setup,
            "masked": each.masked_share.value,
            "changed": 1 - each.similarity.value,
            "tip": f"{each.setup}: {rate.hits:,} of {rate.n:,} protected, "
            f"{protection.wrong_guess:,} by a wrong guess",
        }
        ends = {"low": rate.share.low, "high": rate.share.high}
        yield {**row, **ends, "rate": rate.share.value, "hollow": False}
        if protection.wrong_guess < rate.hits:
            yield {**row, "rate": protection.wrong_guess_share.value, "hollow": True}


def _protection_chart(
    rows: Sequence[Spec], km: float, setups: Sequence[str], layout: Layout
) -> Spec:
    style = series((row["setup"] for row in rows), setups, layout)
    y = share("rate", f"No longer within {km} km", scale={"domain": [0, 1]})
    width = min(layout.plot, _PANEL_WIDTH)
    dot = {"type": "point", "size": 80, "filled": False, "strokeWidth": 1.3, **SHIFTED}

    def panel(field: str, title: str) -> Spec:
        most = max(0.05, 1.1 * max(row[field] for row in rows))
        x = share(field, title, scale={"domain": [0, most]})
        shifted = shift_apart(rows, x, y, width, _HEIGHT)
        return {
            "data": data(row for row in shifted if not row["hollow"]),
            "width": width,
            "height": _HEIGHT,
            "encoding": {"x": x, "color": style["color"]},
            "layer": [
                layer(INTERVAL | SHIFTED, y=y | {"field": "low"}, y2={"field": "high"}),
                layer(dot | {"filled": True}, y=y, shape=style["shape"]),
                layer(dot, y=y, shape=style["shape"])
                | {"data": data(row for row in shifted if row["hollow"])},
            ],
        }

    panels = [panel(*price) for price in _PRICES.items()]
    return {"vconcat" if layout.is_narrow else "hconcat": panels, "spacing": 30}
