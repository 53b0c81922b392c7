"""The commands that move attempts into and out of runs, and tidy them."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import geotell
from geotell.cli import options
from geotell.cli.console import dollars, progress_display, say, say_json, say_table, tell
from geotell.cli.options import RunFolder, argument, flag, option, options_for, rare
from geotell.cli.results import print_scores
from geotell.support.errors import InputError
from geotell.tables.columns import parse_column_options

if TYPE_CHECKING:
    from geotell.runs.store.managing import SetupSummary

_IDS_SHOWN = 5
_LONGEST_ID = 200
_REPLIES = "A table of replies, guesses or km, an Inspect log, or OpenAI batch output."
_REPLY_COLUMNS = (
    "Name the id, reply, reasoning, lat, lon, position, km, country, city, radius_km, "
    "confidence, repeat, input_tokens, output_tokens or cost column of REPLIES."
)
_OutRun = Annotated[Path, option("RUN", "A new run, or one to add to.")]


def import_(
    dataset: Annotated[str, argument("DATASET", "The true positions.")],
    replies: Annotated[Path, argument("REPLIES", _REPLIES)],
    out: _OutRun,
    model: Annotated[
        str | None,
        option("NAME", "What the table calls the model, if REPLIES does not say.", "--model", "-m"),
    ] = None,
    split: options.Split = None,
    columns: Annotated[list[str] | None, rare("ROLE=HEADING", _REPLY_COLUMNS, "--column")] = None,
    dataset_column: Annotated[
        list[str] | None, rare("ROLE=HEADING", "Name a column of DATASET.")
    ] = None,
    place_names: options.PlaceNames = False,
) -> None:
    """Score replies or guesses that were made elsewhere."""
    try:
        given = {"dataset_columns": parse_column_options(dataset_column or ())}
    except InputError as error:
        raise InputError(str(error).replace("--column", "--dataset-column", 1)) from None
    with progress_display() as progress:
        result = geotell.import_replies(**options_for(geotell.import_replies, locals() | given))
    tell(f"Rows imported: {result.added}.")
    for count, what in (
        (result.already_there, "Rows that the run already held"),
        (result.repeated, "Rows that repeat another"),
        (result.errors, "Rows that hold an error in place of a reply"),
        (result.samples_without_row, "Samples with no row, which are not counted"),
    ):
        if count:
            tell(f"{what}: {count}.")
    if result.unjoined:
        shown = ", ".join(f"'{name[:_LONGEST_ID]}'" for name in result.unjoined[:_IDS_SHOWN])
        more = ", ..." if len(result.unjoined) > _IDS_SHOWN else ""
        tell(f"warning: {len(result.unjoined)} rows match no sample in the dataset: {shown}{more}")
    print_scores(geotell.score(out))


def export(
    run: RunFolder,
    out: Annotated[Path, option("FILE", "A file ending in .csv, .jsonl, .parquet or .geojson.")],
    setups: options.Setups = None,
) -> None:
    """Write a run's attempts as a table, one a row."""
    say(f"Wrote {geotell.export(run, out, setups=setups or ())} attempts to {out}")


def pack(
    run: RunFolder,
    out: Annotated[Path, option("DIR", "A new folder.")],
    with_photos: Annotated[
        bool, flag("--with-photos", "Add the dataset's files, metadata included.")
    ] = False,
    setups: options.Setups = None,
) -> None:
    """Write a run as Parquet that a reviewer can score."""
    count = geotell.pack(run, out, with_photos=with_photos, setups=setups or ())
    say(f"Packed {count} attempts in {out}")


def merge(
    runs: Annotated[list[Path], argument("RUN...", "The runs to join.")], out: _OutRun
) -> None:
    """Join runs from several people or machines."""
    with progress_display() as progress:
        merged = geotell.merge(runs, out, progress=progress)
    tell(f"Attempts added to {out}: {merged.added}.")
    if merged.already_there:
        tell(f"Attempts that it already held: {merged.already_there}.")
    print_scores(geotell.score(out))


def reparse(
    run: RunFolder,
    place_names: Annotated[
        bool | None, option("", "Whether to place a reply that names a city and no coordinates.")
    ] = None,
) -> None:
    """Switch place names on or off, or upgrade an old run.

    Every command reads replies with the current parser. This stores that reading, which makes a
    large run of an older version quick to open.
    """
    tell(f"{geotell.reparse(run, place_names=place_names)} attempts changed.")
    print_scores(geotell.score(run))


setups = options.subcommands("List, rename and remove the rows of a run's table.")


@setups.command("list")
def list_(run: RunFolder, as_json: options.AsJson = False) -> None:
    """Show each setup with its attempts and their cost."""
    summaries = geotell.list_setups(run)
    if as_json:
        rows = [asdict(summary) for summary in summaries]
        say_json({"setups": [row.pop("setup") | row for row in rows]})
        return
    cells = [
        (s.setup.name, f"{s.attempts:,}", f"{s.errors:,}", f"{s.repeats:,}", dollars(s.cost))
        for s in summaries
    ]
    say_table(("setup", "attempts", "errors", "repeats", "cost"), cells)


@setups.command()
def rename(
    run: RunFolder,
    old: Annotated[str, argument("NAME", "As `setups list` shows it.")],
    new: Annotated[str, argument("NEW_NAME", "What the table is to show.")],
) -> None:
    """Give a setup another name.

    The command that made it still resumes it.
    """
    geotell.rename_setup(run, old, new)
    say(f"Renamed '{old}' to '{new}'.")


@setups.command()
def remove(
    run: RunFolder,
    names: Annotated[list[str], argument("NAME...", "As `setups list` shows them.")],
    yes: Annotated[
        bool, flag("--yes -y", "Remove replies that were paid for without asking.")
    ] = False,
) -> None:
    """Remove setups and their attempts, for good."""
    say(f"Attempts removed: {geotell.remove_setups(run, names, discard_paid=yes or _agrees)}.")


def _agrees(paid: Sequence["SetupSummary"]) -> bool:
    for each in paid:
        cost = dollars(each.cost)
        tell(f"'{each.setup.name}': paid replies: {each.paid_replies:,}, cost: {cost}.")
    if not sys.stdin.isatty():
        tell("Add --yes to remove them for good.")
        return False
    return typer.confirm("Remove them for good?", err=True)


COMMANDS: dict[str, Any] = {
    "import": import_,
    "export": export,
    "pack": pack,
    "merge": merge,
    "setups": setups,
    "reparse": reparse,
}
