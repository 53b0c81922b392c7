"""`geotell report`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from geotell.cli.console import progress_display, tell
from geotell.cli.options import ResampleBy, RunFolder, Seed, Setups, option
from geotell.cli.score import DEFAULT_THRESHOLDS, Bins, By, Common, Sort, Thresholds, Where


def command(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    figures: Annotated[Path | None, option("DIR", "Also write each figure, and its data.")] = None,
    figure_width: Annotated[str, option("WIDTH", "In in, cm, mm or pt (5.5in).")] = "5.5in",
    figure_format: Annotated[Literal["pdf", "svg"], typer.Option(help="Their format.")] = "pdf",
    no_photos: Annotated[bool, typer.Option("--no-photos", help="Leave the pictures out.")] = False,
    dataset: Annotated[Path | None, option("PATH", "Where moved photos are.", rare=True)] = None,
    setups: Setups = None,
    where: Where = None,
    common: Common = False,
    by: By = None,
    bins: Bins = 5,
    thresholds: Thresholds = DEFAULT_THRESHOLDS,
    sort: Sort = None,
    resample_by: ResampleBy = "city",
    seed: Seed = 0,
) -> None:
    """Write a run's results as one page that opens offline."""
    from geotell.report.page import write_report

    with progress_display() as progress:
        write_report(
            run,
            out,
            figures=figures,
            figure_width=figure_width,
            figure_format=figure_format,
            photos=not no_photos,
            dataset=dataset,
            setups=setups or (),
            thresholds=thresholds,
            sort=sort,
            where=where or (),
            common=common,
            by=by or (),
            bins=bins,
            resample_by=resample_by,
            seed=seed,
            progress=progress,
        )
    tell(f"Wrote {out}" + (f", and the figures in {figures}" if figures else ""))
