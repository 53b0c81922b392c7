"""The samples: their true places, and how they are chosen, grouped and clustered."""

import operator
import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from geotell.analysis.columns import SAMPLE_COLUMNS
from geotell.analysis.options import ScoreOptions
from geotell.geo.gazetteer import countries_at
from geotell.geo.names import countries, find_country, fold
from geotell.geo.point import Point, distance_km
from geotell.replies.outcome import Outcome
from geotell.support.errors import InputError

HAS_RESULT = pl.col("outcome") != Outcome.ERROR.value
"""A failed request says nothing of the model, so it is missing data and not a miss."""
FEW_GROUPS = 12

_NO_VALUE = "(none)"
_MOST_GROUPS = 1000
_SHARE_OF_NUMBERS = 0.9
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|<>|==?|<|>)([^<>=]*)")
_AND = re.compile(r"\s+(?:and|&&?)\s+(?=(?:(?!\sand\s)[^<>=!])+[<>=!])", re.IGNORECASE)
_ISO_DATE = r"^\d{4}-\d\d"
_QUOTES = " \t'\"‘’“”"

_HEADINGS = {
    "region": ("region", "state", "province", "admin1", "admin name", "prefecture"),
    "street": ("street", "street name", "road"),
}
_LONGEST_REGION_CODE = 3
_LOCATION_DECIMALS = 2  # About a kilometre.
_WIDEST_CITY_KM = 150


def select_attempts(
    attempts: pl.DataFrame, samples: pl.DataFrame, options: ScoreOptions
) -> pl.DataFrame:
    """Keep the attempts that the options `where` and `common` ask for."""
    if attempts.is_empty():
        return attempts
    if options.where:
        places = true_places(samples, locate=True)
        conditions = [part for each in options.where for part in _AND.split(each)]
        kept = samples.filter(*(_meets(samples, places, each) for each in conditions))
        attempts = attempts.join(kept, on="id", how="semi", maintain_order="left")
        if attempts.is_empty():
            raise InputError(f"No sample that was tried has {' and '.join(options.where)}.")
    if options.common:
        scored_by = pl.col("setup").filter(HAS_RESULT).n_unique()
        attempts = attempts.filter(scored_by.over("id") == attempts["setup"].n_unique())
        if attempts.is_empty():
            raise InputError("No sample has a result from every setup. Choose fewer with --setup.")
    return attempts


def groups_of(samples: pl.DataFrame, places: pl.DataFrame, column: str, bins: int) -> pl.Series:
    """Return each sample's group, as an enum ordered by number, or else by the group's size."""
    values = _values(samples, places, column)
    numbers = _numbers(values)
    if numbers is not None and numbers.n_unique() > max(bins, FEW_GROUPS):
        return binned(numbers, bins)
    if values.n_unique() > _MOST_GROUPS:
        raise InputError(
            f"'{column}' has {values.n_unique():,} different values. "
            f"A breakdown can have {_MOST_GROUPS:,} at most."
        )
    groups = pl.DataFrame({"name": values.fill_null(_NO_VALUE), "number": numbers})
    rank = -pl.len().over("name").cast(pl.Int64) if numbers is None else pl.col("number")
    order = groups.sort(rank, "name", nulls_last=True)["name"].unique(maintain_order=True)
    return groups["name"].cast(pl.Enum(order))


def binned(numbers: pl.Series, bins: int) -> pl.Series:
    """Cut numbers into ranges of about equal count, as a rising enum. Ties stay together."""
    ordered = numbers.drop_nulls().sort().to_numpy()
    tops = np.unique(ordered)
    if len(tops) > bins:
        tops = np.unique(np.quantile(ordered, np.arange(1, bins + 1) / bins, method="inverted_cdf"))
    bottoms = [ordered[0], *ordered[np.searchsorted(ordered, tops[:-1], side="right")]]
    ends = [*bottoms, *tops]
    # The fewest digits that keep the ends apart.
    digits = next(n for n in range(3, 18) if len({_number(x, n) for x in ends}) == len(set(ends)))
    names = [
        " to ".join(dict.fromkeys([_number(bottom, digits), _number(top, digits)]))
        for bottom, top in zip(bottoms, tops, strict=True)
    ]
    order = pl.Series([*names, _NO_VALUE])
    return order.gather(np.searchsorted(tops, numbers.to_numpy())).cast(pl.Enum(order))


def _number(number: float, digits: int) -> str:
    return f"{number:.0f}" if abs(number) >= 10 ** (digits - 1) else f"{number:.{digits}g}"


def _values(samples: pl.DataFrame, places: pl.DataFrame, column: str) -> pl.Series:
    """Return a column as text, by its name in any letter case."""
    country, city = places["truth_country"], places["truth_city"]
    columns = {
        "continent": places["truth_continent"],
        "city": city + (" (" + country + ")").fill_null(""),
        **{"id": samples["id"], "lat": samples["true_lat"], "lon": samples["true_lon"]},
        **{name: samples[name] for name in own_columns(samples)},
        "country": places["country_name"],
    }
    name = column if column in columns else {fold(n): n for n in columns}.get(fold(column))
    if name is None:
        raise InputError(f"The dataset has no column '{column}'. It has: {', '.join(columns)}.")
    return _as_text(columns[name])


def _numbers(values: pl.Series) -> pl.Series | None:
    """Read a column as numbers, or None unless nearly all are. Commas may be decimal marks."""
    values = values.set(values.str.contains(r"(?i)^(n/?a|nan|null|none|unknown|[-–?])$"), None)
    with_commas = values.filter(values.str.contains(","))
    in_thousands = with_commas.str.contains(r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").all()
    plain = values.str.replace_all(",", "" if in_thousands else ".").str.replace("−", "-")
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers if numbers.count() > _SHARE_OF_NUMBERS * values.count() else None


def _meets(samples: pl.DataFrame, places: pl.DataFrame, condition: str) -> pl.Series:
    """Tell which samples meet one condition, such as `country=FR,DE` or `year>=2020`."""
    if not (found := _CONDITION.fullmatch(condition.strip())):
        raise InputError(
            f'--where cannot read "{condition}". Write a column, one of = != < <= > >=, and a '
            "value, as in year>=2020. For either of two values, write country=FR,DE."
        )
    column, sign, wanted = (part.strip(_QUOTES) for part in found.groups())
    values = _values(samples, places, column)
    numbers = _numbers(values)
    if sign in _ORDERS:
        if numbers is not None and (limit := _numbers(pl.Series([wanted]))) is not None:
            return pl.Series(_ORDERS[sign](numbers, limit[0]))
        if re.match(_ISO_DATE, wanted) and values.str.contains(_ISO_DATE).all():
            return pl.Series(_ORDERS[sign](values.str.head(len(wanted)), wanted))
        raise InputError(f'"{condition}" needs numbers, or dates like 2020-01-31, on both sides.')

    def key(text: str) -> object:
        if numbers is not None and (number := _numbers(pl.Series([text]))) is not None:
            return number[0]
        name = re.sub(r" \(\w\w\)$", "", text) if fold(column) == "city" else text
        return (fold(column) == "country" and country_code(name)) or fold(name) or name

    values = values.fill_null(_NO_VALUE)
    keys = {value: key(value) for value in values.unique().sort()}
    asked = [wanted] if key(wanted) in keys.values() else wanted.split(",")
    sought = {key(each.strip(_QUOTES) or _NO_VALUE): each for each in asked}
    if unknown := [each for own, each in sought.items() if own not in keys.values()]:
        some = ", ".join(list(keys)[:FEW_GROUPS]) + " and more" * (len(keys) > FEW_GROUPS)
        raise InputError(f"No sample has the {column} '{unknown[0].strip()}'. There are: {some}.")
    matches = values.is_in([value for value, own in keys.items() if own in sought])
    return matches if "=" in sign and sign != "!=" else ~matches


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
        truth_region=_level_column(samples, "region"),
        truth_city=_as_text(samples["true_city"]),
        truth_street=_level_column(samples, "street"),
    )
    region = pl.col("truth_region")
    is_code = (region.str.len_chars() <= _LONGEST_REGION_CODE) & region.str.contains("^[A-Z0-9]+$")
    # Only the codes of US states can be matched to names.
    return places.with_columns(pl.when(~is_code | (pl.col("truth_country") == "US")).then(region))


def own_columns(samples: pl.DataFrame) -> list[str]:
    """List the dataset's columns beyond those that every dataset has."""
    return [name for name in samples.columns if name not in SAMPLE_COLUMNS]


def _level_column(samples: pl.DataFrame, level: str) -> pl.Series | pl.Expr:
    found = (_as_text(samples[n]) for n in own_columns(samples) if fold(n) in _HEADINGS[level])
    return next(found, pl.lit(None, pl.String))


def _as_text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _mapped(column: pl.Series, mapping: Mapping[str, str | None]) -> pl.Series:
    return column.cast(pl.String).replace_strict(mapping, default=None, return_dtype=pl.String)


def with_clusters(samples: pl.DataFrame, unit: str = "city") -> pl.DataFrame:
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
    """Label each city with a negative number, as locations have the others. Namesakes differ."""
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
