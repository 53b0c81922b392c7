"""World maps of the dataset and of the guesses."""

from collections.abc import Callable, Sequence
from math import cos, radians
from typing import NamedTuple

import numpy as np
import polars as pl

from geotell.analysis.scores import Scores
from geotell.analysis.table import km_text
from geotell.geo.gazetteer import world
from geotell.report.charts import (
    BLUE,
    LAND,
    ORANGE,
    PALE,
    PAPER,
    SEA,
    Spec,
    data,
    drawer,
    layer,
    number,
)
from geotell.report.figures import Figure

_MOST_DOTS = 2500
_CELL_DEGREES = (1, 2, 3, 6)
_MOST_LINES = 500
_MOST_MAPS = 10
_ASPECT = 2.05
_OUTLYING = 0.15
_NARROWEST_REGION_DEGREES, _WIDEST_REGION_DEGREES = 30, 80
_ENDS = {"Guess": (ORANGE, "triangle-up", 60), "Truth": (BLUE, "circle", 14)}
_END_STYLE = {
    channel: {
        "field": "end",
        "type": "nominal",
        "scale": {"domain": list(_ENDS), "range": values},
    }
    for channel, *values in zip(("color", "shape", "size"), *_ENDS.values(), strict=True)
}
_AT = {"longitude": number("lon"), "latitude": number("lat")}


class _Region(NamedTuple):
    lon: float
    lat: float
    degrees_across: float

    def projection(self, width: int, height: int) -> Spec:
        return {
            "type": "azimuthalEqualArea",
            "rotate": [-self.lon, -self.lat],
            "scale": width / radians(self.degrees_across),
            "translate": [width / 2, height / 2],
            "clipAngle": 90,
            "clipExtent": [[0, 0], [width, height]],
        }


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
    legend = {"title": "Photos", "format": ",d", "tickMinStep": 1}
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
    return Figure(
        "figure-1-dataset", "Where the photos were taken", caption, views, dots.drop("tip")
    )


def guess_map(attempts: pl.DataFrame, scores: Scores) -> Figure | None:
    columns = ("setup", "id", "true_lat", "true_lon", "lat", "lon", "km")
    answers = attempts.select(columns).drop_nulls("lat")
    by_setup, region = answers.partition_by("setup", as_dict=True), _region(attempts)
    setups = [setup for setup in scores.best_first() if (setup.name,) in by_setup]
    most = _MOST_MAPS // 2 if region else _MOST_MAPS
    views, drawn = {}, []
    for setup in setups[:most]:
        own = by_setup[setup.name,]
        drawn.append(own.sample(min(own.height, _MOST_LINES), seed=scores.options.seed))
        views[setup.name] = _map(None, *_guesses(drawn[-1]), title=setup.label)
        if region:
            views[f"{setup.name}, closer"] = _map(region, *_guesses(drawn[-1]), title=setup.label)
    caption = "A great circle joins each true position, a dot, to its guess, a triangle."
    if answers.height < attempts["km"].count():
        caption += " Answers that are known only by their distance cannot be mapped."
    if any(own.height > _MOST_LINES for own in by_setup.values()):
        caption += f" Each map shows at most {_MOST_LINES} answers, drawn at random."
    if len(setups) > most:
        caption += f" To save room, only the best {most} setups are mapped."
    title = "From truth to guess"
    return Figure("guesses", title, caption, views, pl.concat(drawn)) if views else None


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
        {
            "data": data(ends),
            **layer({"type": "point", "filled": True, "fillOpacity": 1}, **_AT, **_END_STYLE),
        },
    ]


def _region(samples: pl.DataFrame) -> _Region | None:
    """The part of the world that holds most samples, if that part is small."""
    (west, east), (south, north) = (
        np.quantile(samples[name].to_numpy(), [_OUTLYING, 1 - _OUTLYING]).tolist()
        for name in ("true_lon", "true_lat")
    )
    lon, lat = (west + east) / 2, (south + north) / 2
    across = max((east - west) * cos(radians(lat)), (north - south) * _ASPECT)
    if across > _WIDEST_REGION_DEGREES:
        return None
    return _Region(lon, lat, max(2 * across, _NARROWEST_REGION_DEGREES))


def _shapes(shapes: Sequence[Spec], **style: object) -> Spec:
    return {"data": data(shapes), "mark": {"type": "geoshape", "aria": False, **style}}


def _map(region: _Region | None, *layers: Spec, title: str = "") -> Callable[[int], str]:
    def chart(whole: int) -> Spec:
        width, height = whole - 20, round((whole - 20) / _ASPECT)
        return {
            "width": width,
            "height": height,
            "projection": region.projection(width, height) if region else {"type": "equalEarth"},
            "layer": [
                _shapes([{"type": "Sphere"}], fill=SEA, stroke=PALE),
                _shapes(world()["features"], fill=LAND, stroke=PAPER, strokeWidth=0.5),
                *({**each, "mark": {**each["mark"], "clip": bool(region)}} for each in layers),
            ],
        }

    return drawer(chart, title)
