"""Declares options, passes them on, and holds those that several commands share."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

from geotell.tables.columns import parse_column_options

RARELY_NEEDED = "Rarely needed"


def subcommands(text: str) -> typer.Typer:
    return typer.Typer(help=text, no_args_is_help=True, rich_markup_mode=None)


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


def option(metavar: str, text: str, *names: str, rare: bool = False, **more: Any) -> Any:
    """Declare an option whose help gives its own default. `rare` ones are listed apart."""
    panel = RARELY_NEEDED if rare else None
    return typer.Option(
        *names, metavar=metavar, help=text, show_default=False, rich_help_panel=panel, **more
    )


rare = partial(option, rare=True)


def flag(names: str, text: str, rare: bool = False) -> Any:
    """Declare a switch that has no `--no-` form."""
    return option("", text, *names.split(), rare=rare)


def options_for(target: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out of a command's `locals()` what a function or dataclass takes by the same name."""
    names = getattr(target, "__dataclass_fields__", None) or signature(target).parameters
    assert not any(str(each).startswith("**") for each in names.values()), "it must name them all"
    given = {name: values[name] for name in names if values.get(name) is not None}
    if "columns" in given:
        given["columns"] = parse_column_options(given["columns"])
    return given


_PLACE_NAMES = "Place a reply that names a city but gives no coordinates, and mark it so."
_COLUMNS = "Name the dataset's id, file, lat, lon, position, city or country column."

RunFolder = Annotated[Path, argument("RUN", "The run's folder.")]
Setups = Annotated[
    list[str] | None, option("NAME", "Only this row of the table. Repeatable.", "--setup")
]
PlaceNames = Annotated[bool, flag("--place-names", _PLACE_NAMES, rare=True)]
Catalogue = Annotated[Path | None, rare("FILE", "A TOML file that extends the model catalogue.")]
BaseUrl = Annotated[str | None, rare("URL", "The address of the model's server.")]
Split = Annotated[str | None, option("NAME", "The part of the dataset to use, such as test.")]
DatasetColumns = Annotated[list[str] | None, rare("ROLE=HEADING", _COLUMNS, "--column")]
DryRun = Annotated[bool, flag("--dry-run", "Print the requests and their cost, and send none.")]
AsJson = Annotated[bool, flag("--json", "Print JSON.")]
