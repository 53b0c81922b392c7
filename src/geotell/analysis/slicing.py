"""Chooses samples by the dataset's columns, and sorts them into groups for a breakdown."""

import operator
import re

import numpy as np
import polars as pl

from geotell.analysis.options import ScoreOptions
from geotell.analysis.places import as_text, country_code, own_columns, true_places
from geotell.geo.names import fold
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


def select_attempts(
    attempts: pl.DataFrame, samples: pl.DataFrame, options: ScoreOptions
) -> pl.DataFrame:
    """Apply `where`, then `common`."""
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
    """Put each sample in a group of an enum: numbers in rising order, else the largest first."""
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
    return as_text(columns[name])


def _numbers(values: pl.Series) -> pl.Series | None:
    """Read a column if nearly all of it is numbers, whose commas mark decimals or thousands."""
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
