"""Finds each command in the module of its name, and turns errors into exit statuses."""

import atexit
import gc
import logging
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from geotell import __version__
from geotell.cli.console import WarningHandler, tell
from geotell.support.errors import GeotellError, InputError

COMMANDS = (
    "demo",
    "run",
    "import",
    "score",
    "export",
    "reparse",
    "setups",
    "merge",
    "cues",
    "report",
    "models",
    "dataset",
    "train",
    "audit",
    "protect",
    "ui",
)


class _Commands(TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: object, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        found = import_module(f"geotell.cli.{module}").command
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=cmd_name)
            return typer.main.get_group(holder).commands[cmd_name]
        holder.command(cmd_name)(found)
        return typer.main.get_command(holder)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"geotell {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure how well models tell where a photo was taken, and protect your own photos."""


def _set_up_process() -> None:
    logger = logging.getLogger("geotell")
    logger.handlers = [WarningHandler()]
    logger.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    # Python would spend a third of a run searching the libraries' own objects for garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Exit status 0 is done, 1 is done in part or stopped, and 2 is bad input or usage."""
    _set_up_process()
    try:
        app(arguments, prog_name="geotell")
    except (GeotellError, OSError) as error:
        tell(f"error: {error}")
        bad_path = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
        sys.exit(2 if isinstance(error, (InputError, *bad_path)) else 1)
