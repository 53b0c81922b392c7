"""Charts of what defences, prompts and tools change, and of how well a model knows its error."""

from collections.abc import Iterator, Sequence

from geotell.analysis.comparisons import Comparison
from geotell.analysis.pairing import ComparisonKind
from geotell.analysis.scores import SetupScore
from geotell.report.figures import (
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    GREY,
    NEAREST_SHOWN_KM,
    ROW_HEIGHT,
    WIDTH,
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
)
from geotell.report.tables import change_in_points, km_text

_ASKED_CONFIDENCE = 0.9
_VERDICTS = {True: "Real after correction", False: "Could be chance"}
_COUNTED = ("Any cause", "Wrong guesses only")
_PRICES = {"masked": "Area masked", "changed": "Change to the picture (1 − SSIM)"}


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
            "label": label,
            "change": each.geoscore.value,
            "low": each.geoscore.low,
            "high": each.geoscore.high,
            "verdict": _VERDICTS[each.geoscore.significant],
            "tip": f"{change_in_points(each.geoscore).text} against {each.against}",
        }
        for label, each in zip(labels, effects, strict=True)
    ]
    x = number("change", "Change in mean GeoScore", axis={"tickCount": 6})
    scale = {"domain": list(_VERDICTS.values()), "range": [BLUE, GREY]}
    where = {"y": rows_of("label", labels), "color": {"field": "verdict", "scale": scale}}
    chart = {
        "data": data(rows),
        "width": WIDTH,
        "height": (ROW_HEIGHT + 4) * len(rows),
        "layer": [
            layer(
                "rule", x=x | {"field": "low"}, x2={"field": "high"}, size={"value": 1.5}, **where
            ),
            layer("point", x=x, **where),
            guide({"type": "rule"}, x={"datum": 0}),
        ],
    }
    caption = (
        "Each setup against the same model without it, on the same photos, with 95% intervals."
    )
    return Figure("changes", "What each change does to GeoScore", caption, {"": draw(chart)})


def protection_against_price(
    comparisons: Sequence[Comparison], setups: Sequence[str]
) -> Figure | None:
    distances = {km for each in comparisons for km in each.protection_km or ()}
    by_distance = {km: list(_protections(comparisons, km)) for km in sorted(distances)[::-1]}
    views = {
        f"Located within {km} km": draw(_protection_chart(rows, km, setups))
        for km, rows in by_distance.items()
        if rows
    }
    caption = (
        "The share of located photos that a defence hides, with its 95% interval. Up and to the "
        "left is better. A cross leaves out refusals and missing answers, where there were any."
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
    y = share("inside", "Truth inside the radius", scale={"domain": [0, 1]})
    where = {
        "x": logarithmic(
            "radius", "Stated radius (km, log scale)", NEAREST_SHOWN_KM, FARTHEST_SHOWN_KM
        ),
        "color": colours("setup", [s.name for s in setups if s.calibration], names),
    }
    chart = {
        "data": data(rows),
        "width": WIDTH,
        "height": 260,
        "layer": [
            layer("rule", y=y | {"field": "low"}, y2={"field": "high"}, **where),
            {"mark": {"type": "line", "aria": False}, "encoding": {"y": y, **where}},
            layer("point", y=y, **where),
            guide(DASHED, y={"datum": _ASKED_CONFIDENCE}),
        ],
    }
    caption = (
        "Answers are grouped by the size of their radius, with 95% intervals. The hierarchical "
        "prompt asks for the dashed line: below it, a model is too sure of itself."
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
        yield {**row, **ends, "rate": rate.share.value, "counted": _COUNTED[0]}
        if protection.wrong_guess < rate.hits:
            yield {**row, "rate": protection.wrong_guess_share.value, "counted": _COUNTED[1]}


def _protection_chart(rows: Sequence[Spec], km: float, setups: Sequence[str]) -> Spec:
    shown = list(dict.fromkeys(row["setup"] for row in rows))
    y = share("rate", f"No longer within {km} km", scale={"domain": [0, 1]})
    shape: Spec = {"field": "counted", "scale": {"domain": _COUNTED, "range": ["circle", "cross"]}}
    if len(rows) == len(shown):
        shape["legend"] = None
    panels = [
        {
            "width": 380,
            "height": 260,
            "encoding": {
                "x": share(field, title, scale={"domainMin": 0, "padding": 12}),
                "color": colours("setup", shown, setups),
            },
            "layer": [
                layer(
                    {"type": "rule", "opacity": 0.6}, y=y | {"field": "low"}, y2={"field": "high"}
                ),
                layer({"type": "point", "size": 90}, y=y, shape=shape),
            ],
        }
        for field, title in _PRICES.items()
    ]
    return {"data": data(rows), "hconcat": panels, "spacing": 30}
