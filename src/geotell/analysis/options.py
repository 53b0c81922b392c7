"""How a run is to be scored."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, ValidationInfo, field_validator

from geotell.geo.point import THRESHOLDS_KM
from geotell.support.checking import OneOrMany, as_list, checked
from geotell.support.errors import InputError

NEAR_KM = 25
"""The distance that stands for the right city."""

_MOST_THRESHOLDS = 12
_NEAREST_KM, _FARTHEST_KM = 0.001, 20_100
_DISTANCE = re.compile(r"(\d*\.?\d+)(km|m)?")
_AVERAGES = ("geoscore_mean", "geoscore_median", "km_mean", "km_median")
_SORT_COUNTS = ("n", "answered", "cost", "name")
_SHORT_FORMS = {"geoscore": "geoscore_mean", "km": "km_median", "setup": "name"}


@checked
class ScoreOptions:
    by: OneOrMany[str] = ()
    """The breakdowns: `continent`, `country`, or a column of the dataset."""
    bins: Annotated[int, Field(ge=2, le=1000)] = 5
    """Into how many ranges a breakdown cuts a column of numbers."""
    where: OneOrMany[str] = ()
    """Conditions that a sample must meet, such as `country=FR,DE` or `year>=2020`."""
    common: bool = False
    """Whether to keep only the samples for which every setup has a result."""
    resample_by: Literal["city", "location", "photo"] = "city"
    """What the intervals treat as independent. With no city, it is the location."""
    seed: NonNegativeInt = 0
    setups: OneOrMany[str] = ()
    """The rows to keep. None at all means every one."""
    thresholds: tuple[int | float, ...] = THRESHOLDS_KM
    """In km, rising."""
    sort: str | None = None
    """A column of the results table."""

    @property
    def near_km(self) -> float:
        """The threshold to use where there is room for only one."""
        return min(self.thresholds, key=lambda km: abs(km - NEAR_KM))

    @field_validator("thresholds", mode="before")
    @classmethod
    def _read_thresholds(cls, given: object) -> list[float]:
        """Read numbers, or text such as `500 m, 25, 200 km`."""
        text = re.sub(r"\s+(?=k?m)", "", " ".join(map(str, as_list(given))).lower())
        distances = sorted(set(map(_threshold, re.findall(r"[^\s,;]+", text))))
        if not 0 < len(distances) <= _MOST_THRESHOLDS:
            raise ValueError(f"give 1 to {_MOST_THRESHOLDS} distances in km, as in 0.5,25,200")
        return distances

    @field_validator("sort")
    @classmethod
    def _read_sort(cls, given: str | None, info: ValidationInfo) -> str | None:
        shares = map(within_column, info.data.get("thresholds", THRESHOLDS_KM))
        return given and column_name(given, [*_AVERAGES, *shares, *_SORT_COUNTS])


def column_name(given: str, known: Sequence[str]) -> str:
    """Find the column that is meant: `median error` is `km_median`, and `25` is `within_25_km`."""
    typed = name = "_".join(re.findall(r"[^\s_:,-]+", given.lower()))
    if within := re.fullmatch(r"(?:within(?:_km)?[_.]?)?(\d*\.?\d+)_?(k?m)?", name):
        name = within_column(_in_km(*within.groups()))
    else:
        words = name.replace("error", "km").split("_")
        name = "_".join(sorted(words, key=lambda word: word in ("mean", "median")))
    for meant in (typed, name, _SHORT_FORMS.get(name)):
        if meant and meant in known:
            return meant
    raise InputError(f"There is no column '{given}'. Choose {', '.join(known)}.")


def within_column(km: float) -> str:
    return f"within_{km}_km"


def _in_km(number: str, unit: str | None) -> float:
    """Convert a distance. A whole number is an `int`, so that headings and JSON show no point."""
    km = float(number) / (1000 if unit == "m" else 1)
    return int(km) if km.is_integer() else round(km, 6)


def _threshold(text: str) -> float:
    km = _in_km(*found.groups()) if (found := _DISTANCE.fullmatch(text)) else 0
    if not _NEAREST_KM <= km <= _FARTHEST_KM:
        raise ValueError(
            f"'{text}' is not a distance from {_NEAREST_KM} to {_FARTHEST_KM} km. "
            "Commas separate the distances, as in 0.5,25,2500"
        )
    return km
