"""What a run is asked to do, given in code or in a TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from geotell.datasets.opening import DatasetSource
from geotell.defences.custom import Defence
from geotell.models.locator import ModelChoice
from geotell.models.prompts import DEFAULT_PROMPT
from geotell.models.rate_limiter import Pace
from geotell.models.registry import Model
from geotell.support.checking import AsGiven, Item, OneOrMany, as_list, checked, reading_toml
from geotell.support.errors import InputError
from geotell.support.files import expand_home

_MOST_REPEATS = 1000
_MOST_PICTURES = 64
_MOST_IN_A_BATCH = 1024
_PLURALS = {"model": "models", "prompt": "prompts", "defence": "defences"}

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
    repeats: Annotated[int, Field(ge=1, le=_MOST_REPEATS)] = 1
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    shots: _Several[Annotated[int, Field(ge=0, le=_MOST_PICTURES)]] = (0,)
    shots_from: AsGiven[DatasetSource | None] = None
    frames: _Listed[Annotated[int, Field(ge=1, le=_MOST_PICTURES)]] = ()
    split: str | None = None
    batch_size: Annotated[int, Field(ge=1, le=_MOST_IN_A_BATCH)] | None = None


def _spelt_as_fields(table: Mapping[str, Any]) -> dict[str, Any]:
    """Rename keys that are spelt as flags are, such as `model` and `max-cost`."""
    fields = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if (name := _PLURALS.get(name, name)) in fields:
            raise InputError(f"'{name}' is given twice, the second time as '{key}'.")
        fields[name] = value
    return fields


def _model_fields(given: object) -> object:
    if isinstance(given, dict):
        fields = _spelt_as_fields(given)
        price = fields.get("price")
        return fields | {"price": _spelt_as_fields(price) if isinstance(price, dict) else price}
    return {"name": given} if isinstance(given, str) else given


_ModelInFile = Annotated[ModelChoice, BeforeValidator(_model_fields)]


@checked
class _RunFile:
    """The keys that mean more in a file than in code. `Plan` checks the others."""

    dataset: str = ""
    out: str = ""
    catalogue: str = ""
    imagery: str = ""
    shots_from: str = ""
    defences: OneOrMany[str] = ()
    prompts: OneOrMany[str] = ()
    models: OneOrMany[_ModelInFile] = ()
    box_model: _ModelInFile | None = None


def load_plan(path: Path | str, **overrides: Any) -> Plan:
    """Read a run file, whose paths are relative to it. `overrides` are fields of `Plan`."""
    with reading_toml(path := Path(path)) as text:
        fields = _spelt_as_fields(tomllib.loads(text))
        if "redo_changed" in fields:
            raise InputError("--redo-changed discards paid replies, so give it as a flag.")
        if "dataset" not in fields | overrides:
            raise InputError("it names no dataset, and none was given with the command.")
        own = fields.keys() & _RunFile.__annotations__
        file = _RunFile(**{name: fields[name] for name in own})
        paths = ("dataset", "out", "catalogue", "shots_from")
        resolved = {name: _relative_to(path, getattr(file, name)) for name in paths} | {
            "prompts": [_file_or_name(path, prompt) for prompt in file.prompts],
            "defences": [_defence(path, name) for name in file.defences],
            "imagery": _file_or_name(path, file.imagery),
        }
        fields |= {name: resolved.get(name, getattr(file, name)) for name in own}
        return Plan(**fields | overrides)


def _relative_to(file: Path, name: str) -> Path:
    if name.startswith("hf://"):
        return Path(name)
    return file.parent / expand_home(name.replace("\\", "/"))


def _defence(file: Path, name: str) -> str:
    kind, _, folder = name.strip().partition(":")
    return f"files:{_relative_to(file, folder)}" if kind.lower() == "files" and folder else name


def _file_or_name(file: Path, name: str) -> str:
    path = _relative_to(file, name)
    return str(path.resolve()) if path.exists() else name
