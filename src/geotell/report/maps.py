"""World maps of the dataset and of the guesses."""

from collections.abc import Callable, Sequence
from math import cos, radians

import numpy as np
import polars as pl

from geotell.analysis.scores import Scores
from geotell.analysis.table import km_text
from geotell.geo.gazetteer import world
from geotell.report import charts
from geotell.report.charts import BLUE, ORANGE, PAPER, Spec, data, layer, number, svg_view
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
    channel: {"field": "end", "scale": {"domain": list(_ENDS), "range": values}}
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
    note = f"The {samples.height:,} samples. Those in one cell of {degrees}° share a larger dot."
    return Figure("figure-1-dataset", views, dots.drop("tip"), note)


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
    unmapped = answers.height < attempts["km"].count()
    note = "Answers that are known only by their distance cannot be mapped. " * unmapped
    if len(setups) > most or any(own.height > _MOST_LINES for own in by_setup.values()):
        note += f"At most {most} setups are mapped, each with up to {_MOST_LINES} random answers."
    return Figure("guesses", views, pl.concat(drawn), note) if views else None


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
    dots = layer({"type": "point", "filled": True}, **_AT, **_END_STYLE)
    return [_shapes(paths, **stroke), {"data": data(ends), **dots}]


def _region(samples: pl.DataFrame) -> Callable[[int], Spec] | None:
    """Return a projection, at any width, of the region that holds most samples, if it is small."""
    (west, east), (south, north) = (
        np.quantile(samples[name].to_numpy(), [_OUTLYING, 1 - _OUTLYING]).tolist()
        for name in ("true_lon", "true_lat")
    )
    lon, lat = (west + east) / 2, (south + north) / 2
    across = max((east - west) * cos(radians(lat)), (north - south) * _ASPECT)
    if across > _WIDEST_REGION_DEGREES:
        return None
    return lambda width: {
        "type": "azimuthalEqualArea",
        "rotate": [-lon, -lat],
        "scale": width / radians(max(2 * across, _NARROWEST_REGION_DEGREES)),
        "translate": [width / 2, width / _ASPECT / 2],
        "clipAngle": 90,
        "clipExtent": [[0, 0], [width, width / _ASPECT]],
    }


def _shapes(shapes: Sequence[Spec], **style: object) -> Spec:
    return {"data": data(shapes), "mark": {"type": "geoshape", "aria": False, **style}}


def _map(
    region: Callable[[int], Spec] | None, *layers: Spec, title: str = ""
) -> Callable[[int], str]:
    def chart(whole: int) -> Spec:
        width, height = whole - 20, round((whole - 20) / _ASPECT)
        return {
            "width": width,
            "height": height,
            "projection": region(width) if region else {"type": "equalEarth"},
            "layer": [
                _shapes([{"type": "Sphere"}], fill=charts.SEA, stroke=charts.PALE),
                _shapes(world()["features"], fill=charts.LAND, stroke=PAPER, strokeWidth=0.5),
                *({**each, "mark": {**each["mark"], "clip": bool(region)}} for each in layers),
            ],
        }

    return svg_view(chart, title)
