"""World maps of the dataset and of the guesses."""

from collections.abc import Sequence
from math import cos, radians

import numpy as np
import polars as pl

from geotell.geo.gazetteer import world
from geotell.report.charts import (
    BLUE,
    LAND,
    ORANGE,
    PALE,
    PAPER,
    SEA,
    Spec,
    as_svg,
    data,
    layer,
    number,
)
from geotell.report.figures import Drawing, Figure, wrap
from geotell.report.tables import km_text

_MOST_DOTS = 2500
_CELL_DEGREES = (1, 2, 3, 6)
_MOST_LINES = 500
_MOST_BYTES = 4_000_000
_WIDTH, _HEIGHT = 900, 440
_OUTLYING = 0.15
_NARROWEST_REGION_DEGREES, _WIDEST_REGION_DEGREES = 30, 80
_LEGEND = {"orient": "bottom-left", "direction": "vertical"}
_ENDS = {"Guess": (ORANGE, "triangle-up", 60), "Truth": (BLUE, "circle", 14)}
_END_STYLE = {
    channel: {
        "field": "end",
        "type": "nominal",
        "scale": {"domain": list(_ENDS), "range": values},
        "legend": _LEGEND if channel != "size" else None,
    }
    for channel, *values in zip(("color", "shape", "size"), *_ENDS.values(), strict=True)
}
_AT = {"longitude": number("lon"), "latitude": number("lat")}


def dataset_map(samples: pl.DataFrame) -> Figure:
    for degrees in _CELL_DEGREES:
        cell = (pl.col("true_lat", "true_lon") / degrees).floor()
        dots = samples.group_by(cell.name.prefix("cell_"), maintain_order=True).agg(
            lat=pl.mean("true_lat"), lon=pl.mean("true_lon"), photos=pl.len()
        )
        if dots.height <= _MOST_DOTS:
            break
    dots = dots.sort("photos", descending=True, maintain_order=True).select(
        "lat", "lon", "photos", tip=pl.format("Photos here: {}", "photos")
    )
    most = dots["photos"][0]
    legend = {"title": "Photos", "orient": "bottom-left", "format": ",d", "tickMinStep": 1}
    size = number(
        "photos",
        scale={"domain": [1, max(most, 6)], "range": [22 if dots.height < 800 else 6, 200]},
        legend={**legend, "values": sorted({1, (most + 1) // 2, most})} if most > 1 else None,
    )
    mark = {"type": "circle", "color": BLUE, "opacity": 0.7, "stroke": PAPER, "strokeWidth": 0.4}
    drawn = {"data": data(dots.to_dicts()), **layer(mark, **_AT, size=size)}
    views = {"World": _map(None, drawn)}
    if region := _region(samples):
        views["Where most are"] = _map(region, drawn)
    caption = f"The {samples.height:,} samples. Those in one cell of {degrees}° share a larger dot."
    return Figure("figure-1-dataset", "Where the photos were taken", caption, views)


def guess_map(attempts: pl.DataFrame, setups: Sequence[str], seed: int) -> Figure | None:
    columns = ("setup", "id", "true_lat", "true_lon", "lat", "lon", "km")
    answers = attempts.select(columns).drop_nulls("lat")
    views: dict[str, Drawing] = {}
    left_out, region, cut = False, _region(attempts), ""
    for mapped, setup in enumerate(setups):
        if sum(len(view.svg) for view in views.values()) > _MOST_BYTES:
            cut = f" To save room, only the best {mapped} setups are mapped."
            break
        own = answers.filter(pl.col("setup") == setup)
        left_out |= own.height > _MOST_LINES
        if own.height:
            layers = _guesses(own.sample(min(own.height, _MOST_LINES), seed=seed))
            views[setup] = _map(None, *layers, title=setup)
            if region:
                views[f"{setup}, closer"] = _map(region, *layers, title=setup)
    caption = "A great circle joins each true position, a dot, to its guess, a triangle."
    if answers.height < attempts["km"].count():
        caption += " Answers that are known only by their distance cannot be mapped."
    if left_out:
        caption += f" Each map shows at most {_MOST_LINES} answers, drawn at random."
    return Figure("guesses", "From truth to guess", caption + cut, views) if views else None


def _guesses(answers: pl.DataFrame) -> list[Spec]:
    rows = answers.to_dicts()
    lines = [[[row["true_lon"], row["true_lat"]], [row["lon"], row["lat"]]] for row in rows]
    tips = [f"{row['id']}: {km_text(row['km'])} km off" for row in rows]
    ends = (
        {"lat": row[f"{prefix}lat"], "lon": row[f"{prefix}lon"], "tip": tip, "end": end}
        for end, prefix in (("Guess", ""), ("Truth", "true_"))
        for row, tip in zip(rows, tips, strict=True)
    )
    paths = [{"type": "LineString", "coordinates": line} for line in lines]
    stroke = {"filled": False, "stroke": ORANGE, "strokeWidth": 0.7, "strokeOpacity": 0.45}
    return [
        _shapes(paths, **stroke),
        {"data": data(ends), **layer({"type": "point"}, **_AT, **_END_STYLE)},
    ]


def _region(samples: pl.DataFrame) -> Spec | None:
    """A projection for the part of the world that holds most samples, if that part is small."""
    (west, east), (south, north) = (
        np.quantile(samples[name].to_numpy(), [_OUTLYING, 1 - _OUTLYING]).tolist()
        for name in ("true_lon", "true_lat")
    )
    lon, lat = (west + east) / 2, (south + north) / 2
    across = max((east - west) * cos(radians(lat)), (north - south) * _WIDTH / _HEIGHT)
    if across > _WIDEST_REGION_DEGREES:
        return None
    return {
        "type": "azimuthalEqualArea",
        "rotate": [-lon, -lat],
        "scale": _WIDTH / radians(max(2 * across, _NARROWEST_REGION_DEGREES)),
        "translate": [_WIDTH / 2, _HEIGHT / 2],
        "clipAngle": 90,
        "clipExtent": [[0, 0], [_WIDTH, _HEIGHT]],
    }


def _shapes(shapes: Sequence[Spec], **style: object) -> Spec:
    return {"data": data(shapes), "mark": {"type": "geoshape", "aria": False, **style}}


def _map(region: Spec | None, *layers: Spec, title: str = "") -> Drawing:
    chart = {
        "width": _WIDTH,
        "height": _HEIGHT,
        "projection": region or {"type": "equalEarth"},
        "layer": [
            _shapes([{"type": "Sphere"}], fill=SEA, stroke=PALE),
            _shapes(world()["features"], fill=LAND, stroke=PAPER, strokeWidth=0.5),
            *({**each, "mark": {**each["mark"], "clip": bool(region)}} for each in layers),
        ],
    }
    titled = {"title": {"text": wrap(title, _WIDTH, bold=True)}} if title else {}
    return Drawing(as_svg(chart | titled))
