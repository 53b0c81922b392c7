"""`geotell demo`"""

from pathlib import Path
from typing import Annotated

import typer

from geotell.cli.console import say
from geotell.cli.run import run_and_print

_DRAWN = (
    "These 12 street scenes are drawn, not photographed, and each has its town's name on a sign.\n"
    "The scores show that geotell works, not how good a model is. For real photos, run\n"
    "`geotell demo PHOTOS` or `make demo PHOTOS=DIR`.\n"
)


def command(
    photos: Annotated[
        Path | None,
        typer.Argument(metavar="[PHOTOS]", help="Geotagged photos, or a manifest, to use instead."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For its files.")] = Path("demo-output"),
) -> None:
    """Try a run, a protected photo and a report on drawn scenes."""
    from geotell.demo import demo_plan, write_before_and_after
    from geotell.report.page import write_report

    plan = demo_plan(photos, out)
    if photos is None:
        say(_DRAWN)
    result = run_and_print(plan)
    write_report(result.folder, report := out / "report.html")
    say(f"\nThe report, to open in a browser: {report}")
    say(f"One photo before and after protection: {write_before_and_after(photos, out)}")
    if not result.complete:
        raise typer.Exit(1)
