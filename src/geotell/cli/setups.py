"""`geotell setups`: list, rename and remove."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import printable, say, say_json, show, tell
from geotell.cli.options import AsJson, RunFolder

if TYPE_CHECKING:
    from geotell.runs.store.setups import SetupSummary

command = typer.Typer(
    help="List, rename and remove the rows of a run's table.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@command.command("list")
def list_(run: RunFolder, as_json: AsJson = False) -> None:
    """Show each setup with its attempts and their cost."""
    from rich.table import Table

    from geotell.runs.store.setups import list_setups

    summaries = list_setups(run)
    if as_json:
        rows = [asdict(summary) for summary in summaries]
        say_json({"setups": [row.pop("setup") | row for row in rows]})
        return
    table = Table("setup", box=None, pad_edge=False)
    for heading in ("attempts", "errors", "repeats", "cost"):
        table.add_column(heading, justify="right")
    for each in summaries:
        counts = (f"{count:,}" for count in (each.attempts, each.errors, each.repeats))
        table.add_row(printable(each.setup.name), *counts, _cost(each))
    show(table)


@command.command()
def rename(
    run: RunFolder,
    old: Annotated[str, typer.Argument(metavar="NAME", help="As `setups list` shows it.")],
    new: Annotated[str, typer.Argument(metavar="NEW_NAME", help="What the table is to show.")],
) -> None:
    """Give a setup another name. The command that made it still resumes it."""
    from geotell.runs.store.setups import rename_setup

    rename_setup(run, old, new)
    say(f"Renamed '{old}' to '{new}'.")


@command.command()
def remove(
    run: RunFolder,
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="As `setups list` shows them.")
    ],
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Remove replies that were paid for without asking.")
    ] = False,
) -> None:
    """Remove setups and their attempts, for good."""
    from geotell.runs.store.setups import remove_setups

    say(f"Attempts removed: {remove_setups(run, names, discard_paid=yes or _agrees)}.")


def _agrees(paid: Sequence["SetupSummary"]) -> bool:
    for each in paid:
        tell(f"'{each.setup.name}': paid replies: {each.paid_replies:,}, cost: {_cost(each)}.")
    if not sys.stdin.isatty():
        tell("Add --yes to remove them for good.")
        return False
    return typer.confirm("Remove them for good?", err=True)


def _cost(summary: "SetupSummary") -> str:
    return "unknown" if summary.cost is None else f"${summary.cost:,.4f}"
