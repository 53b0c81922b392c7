"""Checks what a caller passes in, with pydantic, and reports a fault as an `InputError`."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, cast, dataclass_transform

from pydantic import (
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    ValidationError,
    model_validator,
    validate_call,
)
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from geotell.support.errors import InputError
from geotell.support.progress import Progress

Item = TypeVar("Item")

_WORDS = {"unexpected_keyword_argument": "there is no such key"}


def as_list(value: object) -> list[object]:
    """Make a list of one item or of several. A path or a text is one item, and not its letters."""
    is_one = isinstance(value, str | bytes | os.PathLike | Mapping)
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


OneOrMany = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
AsGiven = Annotated[Item, GetPydanticSchema(lambda _, schema_of: schema_of(Any))]
"""An object that is checked where it is opened, and must not be copied on the way."""


def settings_of(custom: object, name: str) -> dict[str, Any]:
    """Return the `settings` of a user's own locator or defence, as a run will store them."""
    try:
        return dict(json.loads(json.dumps(dict(getattr(custom, "settings", {})), allow_nan=False)))
    except (TypeError, ValueError):
        raise InputError(f"{name}: `settings` must map names to JSON values.") from None


@contextmanager
def input_errors(source: object = "") -> Iterator[None]:
    """Turn pydantic's errors into an `InputError` without values, since one may be a key."""
    try:
        yield
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = " ".join(f"#{at + 1}" if isinstance(at, int) else at for at in fault["loc"])
            cause = _WORDS.get(fault["type"], fault["msg"]).removeprefix("Value error, ")
            faults.append(f"{place}: {cause}" if place else cause)
        raise InputError(f"{source}: " * bool(source) + "; ".join(faults)) from None


@contextmanager
def reading_toml(path: Path) -> Iterator[str]:
    """Yield the text of a user's file. Whatever the block finds wrong with it names the file."""
    try:
        yield path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text pasted from a page can bring curly quotes, "
            "no-break spaces or ``` lines with it."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

CheckedProgress = Annotated[Progress, GetPydanticSchema(lambda _, schema_of: schema_of(Callable))]
"""pydantic knows no protocol, so it checks only that this can be called."""

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def checked(cls: type[Item]) -> type[Item]:
    """Make a frozen dataclass that checks its fields when it is built, and raises `InputError`.

    Every plan and options object is declared this way. pydantic's validators work in it.
    """

    def report(built: Any, given: Any, check: Any) -> Any:
        if not isinstance(given, ArgsKwargs):
            # As another object's field, it leaves the message to that object, which knows its name.
            return check(given)
        # Given by name, a field is named in the message.
        named = dict(zip(built.__dataclass_fields__, given.args, strict=False))
        with input_errors():
            return check(ArgsKwargs(given.args[len(named) :], dict(**named, **given.kwargs or {})))

    validator: Any = classmethod(report)
    # A name of its own puts it outside a subclass's validators too.
    setattr(cls, f"_report_{cls.__name__}", model_validator(mode="wrap")(validator))
    return cast(type[Item], dataclass(cls, frozen=True, config=_CONFIG))


def checks_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check a public function's arguments against its annotations, and raise `InputError`."""
    validated: Callable[..., Result] = validate_call(config=_CONFIG)(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # Given by name, an argument is named in the message.
        named = signature(function).bind(*args, **kwargs).arguments
        with input_errors():
            return validated(**named)

    return call
