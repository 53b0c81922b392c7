"""`geotell score`"""

import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import say, say_json, tell
from geotell.cli.options import AsJson, By, ResampleBy, RunFolder, Seed, Setups
from geotell.geo.point import THRESHOLDS_KM
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.analysis.cues import CueRow
    from geotell.analysis.scores import Scores
    from geotell.report.tables import TextTable

_WIDTH_OF_A_LOG = 120
_IN_ASCII = dict(zip("─−–†‡“”", '---+!""', strict=True))

DEFAULT_THRESHOLDS = ",".join(map(str, THRESHOLDS_KM))
Thresholds = Annotated[
    str, typer.Option(metavar="KM,...", help="The distances within which a guess counts as a hit.")
]
Sort = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Put the best row first by geoscore, km_median, within_25_km, cost, name or the like.",
    ),
]


def command(
    run: RunFolder,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown tables.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX tables.")] = False,
    setups: Setups = None,
    thresholds: Thresholds = DEFAULT_THRESHOLDS,
    sort: Sort = None,
    by: By = None,
    resample_by: ResampleBy = "city",
    seed: Seed = 0,
) -> None:
    """Print a run's results, with 95% intervals and paired comparisons."""
    if as_json + markdown + latex > 1:
        raise InputError("Give only one of --json, --markdown and --latex.")
    from geotell.report.text_formats import as_latex, as_markdown, tables_of
    from geotell.runs.scoring import score

    scores = score(
        run,
        seed=seed,
        by=by or (),
        resample_by=resample_by,
        setups=setups or (),
        thresholds=thresholds,
        sort=sort,
    )
    if as_json:
        say_json(scores.to_json())
    elif scores.setups and (markdown or latex):
        _say_tables(map(as_markdown if markdown else as_latex, tables_of(scores)))
    else:
        print_scores(scores)


def print_scores(scores: "Scores") -> None:
    from geotell.report.text_formats import tables_of

    if scores.setups:
        print_tables(tables_of(scores))
    else:
        tell("The run has no attempts yet.")


def print_cues(rows: "Sequence[CueRow]", classifier: str) -> None:
    from geotell.report.cue_section import cue_tables

    print_tables(cue_tables(rows, classifier))


def print_tables(tables: Iterable["TextTable"]) -> None:
    from geotell.report.tables import as_text

    width = shutil.get_terminal_size((_WIDTH_OF_A_LOG, 0)).columns
    _say_tables(as_text(table, width) for table in tables)


def _say_tables(tables: Iterable[str]) -> None:
    """Rules and signs that the stream cannot carry, as on a Windows pipe, become ASCII."""
    encoding = sys.stdout.encoding or "utf-8"
    lacking = {ord(s): plain for s, plain in _IN_ASCII.items() if not s.encode(encoding, "ignore")}
    say("\n\n".join(tables).translate(lacking))
