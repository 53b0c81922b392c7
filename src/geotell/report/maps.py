"""World maps of the dataset and of the guesses."""

from collections.abc import Sequence

import polars as pl

from geotell.geo.outlines import world
from geotell.report.figures import BLUE, ORANGE, Figure, Spec, data, draw, layer, number
from geotell.report.tables import km_text

_MOST_DOTS = 2500
_CELL_DEGREES = (1, 2, 3, 6)
_MOST_LINES = 500
_MOST_MAPS = 12
_WIDTH, _HEIGHT = 900, 440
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
    mark = {"type": "circle", "color": BLUE, "opacity": 0.7, "stroke": "white", "strokeWidth": 0.4}
    chart = _on_the_world({"data": data(dots.to_dicts()), **layer(mark, **_AT, size=size)})
    caption = f"The {samples.height:,} samples. Those in one cell of {degrees}° share a dot."
    return Figure("figure-1-dataset", "Where the photos were taken", caption, {"": draw(chart)})


def guess_map(attempts: pl.DataFrame, setups: Sequence[str], seed: int) -> Figure | None:
    columns = ("setup", "id", "true_lat", "true_lon", "lat", "lon", "km")
    answers = attempts.select(columns).drop_nulls("km")
    views, left_out = {}, False
    for setup in setups[:_MOST_MAPS]:
        own = answers.filter(pl.col("setup") == setup)
        left_out |= own.height > _MOST_LINES
        if own.height:
            views[setup] = draw(
                _guesses(setup, own.sample(min(own.height, _MOST_LINES), seed=seed))
            )
    caption = "A great circle joins each true position (blue) to its guess (orange)."
    if left_out:
        caption += f" Each map shows at most {_MOST_LINES} answers, drawn at random."
    if len(setups) > _MOST_MAPS:
        caption += f" Only the best {_MOST_MAPS} setups are mapped."
    return Figure("guesses", "From truth to guess", caption, views) if views else None


def _guesses(setup: str, answers: pl.DataFrame) -> Spec:
    rows = answers.to_dicts()
    lines = [[[row["true_lon"], row["true_lat"]], [row["lon"], row["lat"]]] for row in rows]
    tips = [f"{row['id']}: {km_text(row['km'])} km off" for row in rows]

    def dots(prefix: str, colour: str, size: int) -> Spec:
        points = (
            {"lat": row[f"{prefix}lat"], "lon": row[f"{prefix}lon"], "tip": tip}
            for row, tip in zip(rows, tips, strict=True)
        )
        mark = {"type": "circle", "color": colour, "size": size, "opacity": 1}
        return {"data": data(points), **layer(mark, **_AT)}

    paths = [{"type": "LineString", "coordinates": line} for line in lines]
    stroke = {"filled": False, "stroke": ORANGE, "strokeWidth": 0.7, "strokeOpacity": 0.45}
    chart = _on_the_world(_shapes(paths, **stroke), dots("", ORANGE, 34), dots("true_", BLUE, 14))
    return {**chart, "title": setup}


def _shapes(shapes: Sequence[Spec], **style: object) -> Spec:
    return {"data": data(shapes), "mark": {"type": "geoshape", "aria": False, **style}}


def _on_the_world(*layers: Spec) -> Spec:
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "projection": {"type": "equalEarth"},
        "layer": [
            _shapes([{"type": "Sphere"}], fill="#f7fafc", stroke="#dde1e6"),
            _shapes(world()["features"], fill="#dfe3e8", stroke="white", strokeWidth=0.5),
            *layers,
        ],
    }
