"""Reads a run written as a TOML file. Its keys are the options of `geotell run`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from geotell.models.locator import ModelChoice, Price
from geotell.runs.plan import Plan
from geotell.support.errors import InputError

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


class _File(_Section):
    dataset: str | None = None
    out: str | None = None
    models: list[_Model] = []
    prompts: list[str] = []
    defences: list[str] = []
    tools: list[str] = []
    limit: int | None = None
    seed: int = 0
    columns: dict[str, str] = {}
    catalogue: str | None = None
    base_url: str | None = None
    concurrency: int = 0
    rpm: float | None = None
    retries: int = 0
    max_cost: _Dollars | None = None
    batch: bool = False
    ray: str | None = None
    box_model: _Model | None = None
    imagery: str | None = None
    place_names: bool = False

    @field_validator("prompts", "defences", "tools", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @field_validator("box_model", mode="before")
    @classmethod
    def _name_or_table(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("models", mode="before")
    @classmethod
    def _names_or_tables(cls, value: Any) -> Any:
        return [cls._name_or_table(model) for model in cls._one_or_many(value)]


def load_plan(path: Path | str, **overrides: Any) -> Plan:
    """Paths in the file are relative to the file. `overrides` are fields of `Plan`."""
    path = Path(path)
    try:
        file = _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
    except ValidationError as error:
        # Only the places are named: a misplaced key's value must not be printed.
        faults = (f"{_place(fault['loc'])}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{path}: {'; '.join(faults)}") from None

    fields = {name: getattr(file, name) for name in file.model_fields_set}
    for name in fields.keys() & {"dataset", "out", "catalogue"}:
        fields[name] = _beside(path, fields[name])
    if file.models:
        fields["models"] = [model.choice() for model in file.models]
    if file.box_model:
        fields["box_model"] = file.box_model.choice()
    if file.prompts:
        fields["prompts"] = [_file_or_name(path, prompt) for prompt in file.prompts]
    if file.imagery:
        fields["imagery"] = _file_or_name(path, file.imagery)
    fields |= overrides
    if "dataset" not in fields:
        raise InputError(f"{path} names no dataset, and none was given with the command.")
    return Plan(**fields)


def _place(location: tuple[int | str, ...]) -> str:
    return " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in location)


def _beside(file: Path, name: str) -> Path:
    return file.parent / Path(name.replace("\\", "/")).expanduser()


def _file_or_name(file: Path, name: str) -> str:
    path = _beside(file, name)
    return str(path.resolve()) if path.exists() else name
