"""What a run is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, GetPydanticSchema, model_validator
from pydantic.dataclasses import dataclass

from geotell.datasets.sample import Dataset
from geotell.defences.custom import Defence
from geotell.models.channel import Pace
from geotell.models.prompts import DEFAULT_PROMPT
from geotell.models.registry import Model
from geotell.runs.named_models import NamedModel, open_named
from geotell.support.checking import as_list, input_errors
from geotell.support.progress import Progress

Item = TypeVar("Item")

MOST_REPEATS = 1000
MOST_PICTURES = 64

_Listed = Annotated[
    Sequence[Item],
    BeforeValidator(lambda given: given if isinstance(given, tuple) else as_list(given)),
]
_Several = Annotated[_Listed[Item], Field(min_length=1)]
# Objects that are checked where they are opened, and must not be copied on the way.
_AsGiven = Annotated[Item, GetPydanticSchema(lambda _, schema_of: schema_of(Any))]


@dataclass(frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Plan:
    """The options of `geotell run`, under the same names. One item may stand for a list."""

    dataset: _AsGiven[Path | str | Dataset]
    models: _Several[_AsGiven[Model]] = ("local",)
    out: Path | str | None = None
    prompts: _Several[str | Path] = (DEFAULT_PROMPT,)
    defences: _Several[_AsGiven[str | Defence]] = ("none",)
    tools: _Several[str] = ("none",)
    limit: Annotated[int, Field(ge=1)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    columns: Mapping[str, str] | None = field(default_factory=dict)
    catalogue: Path | None = None
    base_url: str | None = None
    concurrency: int = Pace.concurrency
    rpm: float | None = None
    retries: int = Pace.retries
    max_cost: Annotated[float, Field(ge=0)] | None = None
    batch: bool = False
    ray: str | None = None
    box_model: _AsGiven[Model | None] = None
    imagery: str | Path | None = None
    place_names: bool = False
    redo_changed: bool = False
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 1
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    shots: _Several[Annotated[int, Field(ge=0, le=MOST_PICTURES)]] = (0,)
    shots_from: _AsGiven[Path | str | Dataset | None] = None
    frames: _Listed[Annotated[int, Field(ge=1, le=MOST_PICTURES)]] = ()

    @model_validator(mode="wrap")
    @classmethod
    def _checked(cls, given: Any, check: Any) -> Any:
        with input_errors():
            return check(given)

    def enter(self, model: Model, progress: Progress) -> NamedModel:
        """Open a model with this plan's pace, address and catalogue."""
        pace = Pace(self.concurrency, self.rpm, self.retries)
        return open_named(model, pace, self.base_url, self.catalogue, progress)
