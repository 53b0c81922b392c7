"""Each sample's place, and the clusters of samples that show the same place."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from geotell.analysis.columns import SAMPLE_COLUMNS
from geotell.geo.gazetteer import countries_at
from geotell.geo.names import countries, find_country, fold
from geotell.geo.point import Point, distance_km

Unit = Literal["city", "location", "photo"]
"""What is resampled for an interval. A sample with no city falls back on its location."""

_HEADINGS = {
    "region": ("region", "state", "province", "admin1", "admin name", "prefecture"),
    "street": ("street", "street name", "road"),
}
_LONGEST_REGION_CODE = 3
_LOCATION_DECIMALS = 2  # About a kilometre.
_WIDEST_CITY_KM = 150


def country_code(name: str | None) -> str | None:
    country = find_country(name) if name else None
    return country.code if country else None


def true_places(samples: pl.DataFrame, *, locate: bool) -> pl.DataFrame:
    """Return `truth_continent` to `truth_street`, null where the dataset does not say.

    `truth_country` is an ISO code, and `country_name` its name. With `locate`, the position gives
    the country where the dataset does not.
    """
    named = samples["true_country"]
    codes = _mapped(named, {name: country_code(name) for name in named.drop_nulls().unique()})
    if locate and codes.has_nulls():
        missing = codes.is_null()
        lats, lons = samples.filter(missing).select("true_lat", "true_lon").get_columns()
        codes = codes.scatter(missing.arg_true(), countries_at(lats, lons))
    places = samples.select(
        truth_continent=_mapped(codes, {each.code: each.continent for each in countries()}),
        truth_country=codes,
        country_name=_mapped(codes, {each.code: each.name for each in countries()}),
        truth_region=_level(samples, "region"),
        truth_city=as_text(samples["true_city"]),
        truth_street=_level(samples, "street"),
    )
    region = pl.col("truth_region")
    is_code = (region.str.len_chars() <= _LONGEST_REGION_CODE) & region.str.contains("^[A-Z0-9]+$")
    # Only the codes of US states can be matched to names.
    return places.with_columns(pl.when(~is_code | (pl.col("truth_country") == "US")).then(region))


def own_columns(samples: pl.DataFrame) -> list[str]:
    """List the dataset's columns beyond those that every dataset has."""
    return [name for name in samples.columns if name not in SAMPLE_COLUMNS]


def _level(samples: pl.DataFrame, level: str) -> pl.Series | pl.Expr:
    found = (as_text(samples[n]) for n in own_columns(samples) if fold(n) in _HEADINGS[level])
    return next(found, pl.lit(None, pl.String))


def as_text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _mapped(column: pl.Series, mapping: Mapping[str, str | None]) -> pl.Series:
    return column.cast(pl.String).replace_strict(mapping, default=None, return_dtype=pl.String)


def with_clusters(samples: pl.DataFrame, unit: Unit = "city") -> pl.DataFrame:
    """Add an integer column, `cluster`, that does not depend on the order of the rows."""
    if unit == "photo":
        return samples.with_columns(cluster=pl.col("id").rank("dense").cast(pl.Int64))
    spot = pl.struct(pl.col("true_lat", "true_lon").round(_LOCATION_DECIMALS) + 0.0)
    located = samples.with_columns(cluster=spot.rank("dense").cast(pl.Int64))
    if unit == "location":
        return located
    located = located.with_columns(_city=pl.Series(_city_clusters(located), dtype=pl.Int64))
    # A sample with no city joins the city of another at the same location.
    city = pl.coalesce("_city", pl.min("_city").over("cluster"), "cluster")
    return located.with_columns(cluster=city).drop("_city")


def _city_clusters(located: pl.DataFrame) -> list[int | None]:
    """Number the cities below 0, apart from the locations. Two Springfields are two cities."""
    named = (
        located.select("true_city", "true_country", "true_lat", "true_lon")
        .with_row_index()
        .filter(pl.col("true_city").str.strip_chars() != "")
        .sort("true_lat", "true_lon", "true_city")
    )
    names = {name: fold(name) for name in named["true_city"].unique()}
    codes = {
        name: country_code(name) or fold(name or "") for name in named["true_country"].unique()
    }
    clusters: list[int | None] = [None] * located.height
    namesakes: dict[tuple[str, str], list[tuple[Point, int]]] = {}
    for order, (row, city, country, lat, lon) in enumerate(named.iter_rows(), start=1):
        point = Point(lat, lon)
        known = namesakes.setdefault((names[city], codes[country]), [])
        near = (label for first, label in known if distance_km(first, point) < _WIDEST_CITY_KM)
        clusters[row] = next(near, None)
        if clusters[row] is None:
            known.append((point, -order))
            clusters[row] = -order
    return clusters
