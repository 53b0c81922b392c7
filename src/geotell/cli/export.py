"""`geotell export`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.cli.console import say
from geotell.cli.options import RunFolder, Setups


def command(
    run: RunFolder,
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="A file ending in .csv, .jsonl, .parquet or .geojson."),
    ],
    setups: Setups = None,
) -> None:
    """Write a run's attempts, one a row."""
    from geotell.runs.export import export

    say(f"Wrote {export(run, out, setups=setups or ())} attempts to {out}")
