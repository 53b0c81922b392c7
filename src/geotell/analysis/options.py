"""How a run is to be scored."""

import re
from typing import Any, Self

from pydantic import BaseModel, NonNegativeInt, field_validator, model_validator

from geotell.analysis.places import Unit
from geotell.geo.point import THRESHOLDS_KM
from geotell.support.checking import OneOrMany, as_list, input_errors

_MOST_THRESHOLDS = 12
_NEAREST_KM, _FARTHEST_KM = 0.001, 20_100
_DISTANCE = re.compile(r"(\d*\.?\d+)(km|m)?")
_SORT_COLUMNS = ("geoscore_mean", "geoscore_median", "km_mean", "km_median")
_SORT_COLUMNS_WITHOUT_INTERVALS = ("n", "answered", "cost", "name")
_SHORT_FORMS = {"geoscore": "geoscore_mean", "km": "km_median", "setup": "name"}


class ScoreOptions(BaseModel, frozen=True, extra="forbid"):
    by: OneOrMany[str] = ()
    """The breakdowns: `continent`, `country`, or a column of the dataset."""
    resample_by: Unit = Unit.CITY
    seed: NonNegativeInt = 0
    setups: OneOrMany[str] = ()
    """The rows to keep. None at all means every one."""
    thresholds: tuple[int | float, ...] = THRESHOLDS_KM
    """In km, rising."""
    sort: str | None = None
    """A column of `Scores.to_frame`."""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        with input_errors():
            return cls(**values)

    @field_validator("thresholds", mode="before")
    @classmethod
    def _read_thresholds(cls, given: object) -> list[float]:
        """Numbers, or text such as `500 m, 25, 200 km`."""
        text = re.sub(r"\s+(?=k?m)", "", " ".join(map(str, as_list(given))).lower())
        distances = sorted(set(map(_kilometres, re.findall(r"[^\s,;]+", text))))
        if not 0 < len(distances) <= _MOST_THRESHOLDS:
            raise ValueError(f"give 1 to {_MOST_THRESHOLDS} distances in km, as in 0.5,25,200")
        return distances

    @field_validator("sort")
    @classmethod
    def _read_sort(cls, given: str | None) -> str | None:
        if given is None:
            return None
        name = "_".join(re.findall(r"[^\s_:,-]+", given.lower()))
        if within := re.fullmatch(r"(?:within(?:_km)?[_.]?)?([\d.]+)_?(k?m)?", name):
            return within_column(_kilometres(within[1] + (within[2] or "")))
        name = "_".join(sorted(name.replace("error", "km").split("_"), key=_is_average))
        return _SHORT_FORMS.get(name, name)

    @model_validator(mode="after")
    def _check_sort(self) -> Self:
        shares = map(within_column, self.thresholds)
        known = (*_SORT_COLUMNS, *shares, *_SORT_COLUMNS_WITHOUT_INTERVALS)
        if self.sort not in (None, *known):
            raise ValueError(f"sort: there is no column '{self.sort}'. Choose {', '.join(known)}.")
        return self


def within_column(km: float) -> str:
    return f"within_{km}_km"


def _is_average(word: str) -> bool:
    return word in ("mean", "median")


def _kilometres(text: str) -> float:
    """A whole number is an `int`, so that it is spelt without a point in headings and JSON."""
    found = _DISTANCE.fullmatch(text)
    km = float(found[1]) / (1000 if found[2] == "m" else 1) if found else 0
    if not _NEAREST_KM <= km <= _FARTHEST_KM:
        raise ValueError(
            f"'{text}' is not a distance from {_NEAREST_KM} to {_FARTHEST_KM} km. "
            "Commas part the distances, as in 0.5,25,2500"
        )
    return int(km) if km == int(km) else round(km, 6)


DEFAULTS = ScoreOptions()
