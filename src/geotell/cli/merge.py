"""`geotell merge`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.cli.console import progress_display, tell
from geotell.cli.score import print_scores


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The runs to join.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new run, or one to add to.")],
) -> None:
    """Join runs from several people or machines, unless they disagree."""
    from geotell.runs.scoring import score
    from geotell.runs.store.merging import merge

    with progress_display() as progress:
        merged = merge(runs, out, progress=progress)
    tell(f"Attempts added to {out}: {merged.added}.")
    if merged.already_there:
        tell(f"Attempts that it already held: {merged.already_there}.")
    print_scores(score(out))
