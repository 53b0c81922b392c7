"""`geotell reparse`"""

from typing import Annotated

import typer

from geotell.cli.console import tell
from geotell.cli.options import RunFolder
from geotell.cli.score import print_scores


def command(
    run: RunFolder,
    place_names: Annotated[
        bool | None,
        typer.Option(
            help="Whether a reply that names a city but gives no coordinates is placed with the "
            "gazetteer. Without either flag, the run keeps its setting.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Read a run's stored replies again, without asking any model."""
    from geotell.runs.scoring import score
    from geotell.runs.store.writer import reparse

    tell(f"{reparse(run, place_names=place_names)} attempts changed.")
    print_scores(score(run))
