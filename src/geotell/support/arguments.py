"""Checks a public function's arguments against its annotations."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Annotated, ParamSpec, TypeVar

from pydantic import ConfigDict, GetPydanticSchema, validate_call

from geotell.support.checking import input_errors
from geotell.support.progress import Progress

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

CheckedProgress = Annotated[Progress, GetPydanticSchema(lambda _, schema_of: schema_of(Callable))]
"""pydantic knows no protocol, so it checks only that this can be called."""

_CONFIG = ConfigDict(revalidate_instances="always", allow_inf_nan=False, defer_build=True)


def checks_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A bad argument, or a bad field of a dataclass that is one, raises `InputError`."""
    validated: Callable[..., Result] = validate_call(config=_CONFIG)(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # Given by name, an argument is named in the message.
        named = signature(function).bind(*args, **kwargs).arguments
        with input_errors():
            return validated(**named)

    return call
