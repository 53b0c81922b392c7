"""Finds each command, lays out its help, and turns errors into exit statuses."""

import atexit
import gc
import logging
import sys
import warnings
from collections import defaultdict
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from geotell import __version__
from geotell.cli import manage, results, run
from geotell.cli.console import WarningHandler, tell
from geotell.support.errors import GeotellError, InputError

COMMAND_GROUPS = {
    "Before you share a photo or video": ("audit", "protect", "ui"),
    "To benchmark models": ("demo", "dataset", "models", "run", "score", "report", "cues", "train"),
    "To manage and share runs": tuple(manage.COMMANDS),
}
"""Each is the `command` of the module of its name, unless `_GATHERED` has it."""
_GATHERED = {**manage.COMMANDS, **results.COMMANDS, **run.COMMANDS}


class _Command(TyperCommand):
    """A command whose help has its panels in plain text, since Rich would double its time."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = f"{parameter.param_type_name.capitalize()}s"
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        for title in filter(sections.get, sections):
            with formatter.section(title):
                formatter.write_dl(sections[title])


class _Commands(TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        return [name for names in COMMAND_GROUPS.values() for name in names]

    def get_command(self, ctx: object, cmd_name: str) -> Any:
        if cmd_name not in self.list_commands(ctx):
            return None
        found = _GATHERED.get(cmd_name) or import_module(f"geotell.cli.{cmd_name}").command
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        if isinstance(found, typer.Typer):
            for subcommand in found.registered_commands:
                subcommand.cls = _Command
            holder.add_typer(found, name=cmd_name)
            return typer.main.get_group(holder).commands[cmd_name]
        holder.command(cmd_name, cls=_Command)(found)
        return typer.main.get_command(holder)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMAND_GROUPS.items():
            helps = [self.get_command(ctx, name).get_short_help_str(sys.maxsize) for name in names]
            with formatter.section(title):
                formatter.write_dl(list(zip((f"{name:7}" for name in names), helps, strict=True)))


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


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit status 0 is done, 1 is done in part or stopped, and 2 is bad input."""
    logger = logging.getLogger("geotell")
    logger.handlers = [WarningHandler()]
    logger.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    # Python would spend a third of a run searching the libraries' own objects for garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="geotell")
    except (GeotellError, OSError) as error:
        tell(f"error: {error}")
        bad_path = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
        sys.exit(2 if isinstance(error, (InputError, *bad_path)) else 1)
