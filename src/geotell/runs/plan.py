"""What a run is asked to do, given in code or in a TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from geotell.datasets.opening import DatasetSource
from geotell.defences.custom import Defence
from geotell.models.locator import ModelChoice, Price
from geotell.models.prompts import DEFAULT_PROMPT
from geotell.models.rate_limiter import Pace
from geotell.models.registry import Model
from geotell.support.checking import AsGiven, OneOrMany, as_list, checked, input_errors
from geotell.support.errors import InputError

Item = TypeVar("Item")

MOST_REPEATS = 1000
MOST_PICTURES = 64
MOST_IN_A_BATCH = 1024

_Listed = Annotated[
    Sequence[Item],
    BeforeValidator(lambda given: given if isinstance(given, tuple) else as_list(given)),
]
_Several = Annotated[_Listed[Item], Field(min_length=1)]


@checked
class Plan:
    """The options of `geotell run`, under the same names. One item may stand for a list."""

    dataset: AsGiven[DatasetSource]
    models: _Several[AsGiven[Model]] = ("local",)
    out: Path | str | None = None
    prompts: _Several[str | Path] = (DEFAULT_PROMPT,)
    defences: _Several[AsGiven[str | Defence]] = ("none",)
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
    box_model: AsGiven[Model | None] = None
    imagery: str | Path | None = None
    place_names: bool = False
    redo_changed: bool = False
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 1
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    shots: _Several[Annotated[int, Field(ge=0, le=MOST_PICTURES)]] = (0,)
    shots_from: AsGiven[DatasetSource | None] = None
    frames: _Listed[Annotated[int, Field(ge=1, le=MOST_PICTURES)]] = ()
    split: str | None = None
    batch_size: Annotated[int, Field(ge=1, le=MOST_IN_A_BATCH)] | None = None


_Positive = Annotated[int, Field(gt=0)]
_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_PLURALS = {"model": "models", "prompt": "prompts", "defence": "defences"}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _spelt_as_flags(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        named = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
        return {_PLURALS.get(key, key): value for key, value in named.items()}


class _Price(_Section):
    input: _Dollars
    output: _Dollars


class _Model(_Section):
    name: str
    label: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    options: dict[str, Any] = {}
    price: _Price | None = None
    max_side: _Positive | None = None
    max_bytes: _Positive | None = None
    concurrency: _Positive | None = None
    rpm: float | None = None

    def choice(self) -> ModelChoice:
        price = Price(self.price.input, self.price.output) if self.price else None
        return ModelChoice(**self.model_dump(exclude={"price"}), price=price)


_NameOrModel = Annotated[
    _Model, BeforeValidator(lambda given: {"name": given} if isinstance(given, str) else given)
]


class _RunFile(_Section):
    """The keys that mean more in a file than in code. `Plan` checks the others."""

    model_config = ConfigDict(extra="allow")

    dataset: str | None = None
    out: str | None = None
    catalogue: str | None = None
    imagery: str | None = None
    shots_from: str | None = None
    defences: OneOrMany[str] = ()
    prompts: OneOrMany[str] = ()
    models: OneOrMany[_NameOrModel] = ()
    box_model: _NameOrModel | None = None


def load_plan(path: Path | str, **overrides: Any) -> Plan:
    """Paths in the file are relative to the file. `overrides` are fields of `Plan`."""
    path = Path(path)
    try:
        with input_errors(path):
            file = _RunFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a run file.") from None

    fields = {name: getattr(file, name) for name in file.model_fields_set}
    if "redo_changed" in fields:
        raise InputError(f"{path}: --redo-changed discards paid replies, so give it as a flag.")
    for name in fields.keys() & {"dataset", "out", "catalogue", "shots_from"}:
        fields[name] = _relative_to(path, fields[name])
    if file.models:
        fields["models"] = [model.choice() for model in file.models]
    if file.box_model:
        fields["box_model"] = file.box_model.choice()
    if file.prompts:
        fields["prompts"] = [_file_or_name(path, prompt) for prompt in file.prompts]
    if file.defences:
        fields["defences"] = [_defence(path, name) for name in file.defences]
    if file.imagery:
        fields["imagery"] = _file_or_name(path, file.imagery)
    fields |= overrides
    if "dataset" not in fields:
        raise InputError(f"{path} names no dataset, and none was given with the command.")
    try:
        return Plan(**fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _relative_to(file: Path, name: str) -> Path:
    if name.startswith("hf://"):
        return Path(name)
    return file.parent / Path(name.replace("\\", "/")).expanduser()


def _defence(file: Path, name: str) -> str:
    kind, _, folder = name.strip().partition(":")
    return f"files:{_relative_to(file, folder)}" if kind.lower() == "files" and folder else name


def _file_or_name(file: Path, name: str) -> str:
    path = _relative_to(file, name)
    return str(path.resolve()) if path.exists() else name
