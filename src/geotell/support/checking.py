"""Checks what a caller passes in, with pydantic, and reports a fault as an `InputError`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, ValidationError

from geotell.support.errors import InputError

Item = TypeVar("Item")


def as_list(value: object) -> list[object]:
    """One item stands for a list of one. A path or a text is one item, and not its letters."""
    is_one = isinstance(value, str | bytes | os.PathLike | Mapping)
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


OneOrMany = Annotated[tuple[Item, ...], BeforeValidator(as_list)]


@contextmanager
def input_errors(source: object = "") -> Iterator[None]:
    """`source` leads the message. Values are left out, since a misplaced one may be a key."""
    try:
        yield
    except ValidationError as error:
        faults = "; ".join(
            f"{_place(fault['loc'])}: {fault['msg'].removeprefix('Value error, ')}".lstrip(": ")
            for fault in error.errors()
        )
        raise InputError(f"{source}: {faults}" if source else faults) from None


def _place(location: tuple[int | str, ...]) -> str:
    return " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in location)
