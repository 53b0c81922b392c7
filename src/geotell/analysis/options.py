"""How a run is to be scored."""

from typing import Any, Self

from pydantic import BaseModel, NonNegativeInt

from geotell.analysis.clusters import Unit
from geotell.support.checking import OneOrMany, input_errors


class ScoreOptions(BaseModel, frozen=True, extra="forbid"):
    by: OneOrMany[str] = ()
    """The breakdowns: `continent`, `country`, or a column of the dataset."""
    resample_by: Unit = Unit.CITY
    seed: NonNegativeInt = 0

    @classmethod
    def checked(cls, **values: Any) -> Self:
        with input_errors():
            return cls(**values)


DEFAULTS = ScoreOptions()
