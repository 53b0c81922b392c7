"""`geotell report`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.cli.console import progress_display, tell
from geotell.cli.options import By, ResampleBy, RunFolder, Seed, Setups
from geotell.cli.score import DEFAULT_THRESHOLDS, Sort, Thresholds


def command(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each figure as SVG and PDF.")
    ] = None,
    no_photos: Annotated[bool, typer.Option("--no-photos", help="Leave the pictures out.")] = False,
    dataset: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Where the photos are, if they have moved.")
    ] = None,
    setups: Setups = None,
    thresholds: Thresholds = DEFAULT_THRESHOLDS,
    sort: Sort = None,
    by: By = None,
    resample_by: ResampleBy = "city",
    seed: Seed = 0,
) -> None:
    """Write a run's tables, figures and explorer as one page that opens offline."""
    from geotell.report.page import write_report

    with progress_display() as progress:
        write_report(
            run,
            out,
            figures=figures,
            photos=not no_photos,
            dataset=dataset,
            setups=setups or (),
            thresholds=thresholds,
            sort=sort,
            by=by or (),
            resample_by=resample_by,
            seed=seed,
            progress=progress,
        )
    tell(f"Wrote {out}" + (f", and the figures in {figures}" if figures else ""))
