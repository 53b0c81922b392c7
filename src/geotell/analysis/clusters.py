"""Which samples show the same place, and so are not independent of each other."""

from enum import StrEnum

import polars as pl

from geotell.analysis.places import country_code
from geotell.geo.names import fold
from geotell.geo.point import Point, distance_km

_LOCATION_DECIMALS = 2  # About a kilometre.
_WIDEST_CITY_KM = 150


class Unit(StrEnum):
    """What is resampled for an interval."""

    CITY = "city"
    """The city where the dataset names one, and otherwise the location."""
    LOCATION = "location"
    PHOTO = "photo"


def with_clusters(samples: pl.DataFrame, unit: Unit = Unit.CITY) -> pl.DataFrame:
    """Add an integer column, `cluster`, that does not depend on the order of the rows."""
    if unit is Unit.PHOTO:
        return samples.with_columns(cluster=pl.col("id").rank("dense").cast(pl.Int64))
    spot = pl.struct(pl.col("true_lat", "true_lon").round(_LOCATION_DECIMALS) + 0.0)
    located = samples.with_columns(cluster=spot.rank("dense").cast(pl.Int64))
    if unit is Unit.LOCATION:
        return located
    located = located.with_columns(_city=pl.Series(_city_clusters(located), dtype=pl.Int64))
    # A sample with no city joins the city of another at the same location.
    city = pl.coalesce("_city", pl.min("_city").over("cluster"), "cluster")
    return located.with_columns(cluster=city).drop("_city")


def _city_clusters(located: pl.DataFrame) -> list[int | None]:
    """Negative numbers, apart from the locations'. Two Springfields are two cities."""
    named = (
        located.select("true_city", "true_country", "true_lat", "true_lon")
        .with_row_index()
        .filter(pl.col("true_city").str.strip_chars() != "")
        .sort("true_lat", "true_lon", "true_city")
    )
    names = {name: fold(name) for name in named["true_city"].unique()}
    countries = {
        name: country_code(name) or fold(name or "") for name in named["true_country"].unique()
    }
    clusters: list[int | None] = [None] * located.height
    namesakes: dict[tuple[str, str], list[tuple[Point, int]]] = {}
    for order, (row, city, country, lat, lon) in enumerate(named.iter_rows(), start=1):
        point = Point(lat, lon)
        known = namesakes.setdefault((names[city], countries[country]), [])
        near = (label for first, label in known if distance_km(first, point) < _WIDEST_CITY_KM)
        clusters[row] = next(near, None)
        if clusters[row] is None:
            known.append((point, -order))
            clusters[row] = -order
    return clusters
