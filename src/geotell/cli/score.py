"""`geotell score`"""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import say, say_json, tell
from geotell.cli.options import AsJson, ResampleBy, RunFolder, Seed, Setups, option
from geotell.geo.point import THRESHOLDS_KM
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.analysis.cues import CueRow
    from geotell.analysis.scores import Scores
    from geotell.analysis.table import Table

_WIDTH_OF_A_LOG = 120
_IN_ASCII = dict(zip("─−–†‡§“”", '---+!#""', strict=True))

DEFAULT_THRESHOLDS = ",".join(map(str, THRESHOLDS_KM))
Thresholds = Annotated[
    str, typer.Option(metavar="KM,...", help="The distances within which a guess counts as a hit.")
]
Sort = Annotated[
    str | None, option("COLUMN", "Best row first, by geoscore, km_median, 25km, cost or the like.")
]
By = Annotated[
    list[str] | None, option("COLUMN", "Break down by country or a dataset's column. Repeatable.")
]
Bins = Annotated[int, option("N", "How many ranges --by makes of numbers (5).", rare=True)]
Where = Annotated[
    list[str] | None, option("EXPR", "Only samples with country=FR,DE or 'year>=2020'. Repeatable.")
]
Common = Annotated[
    bool, typer.Option("--common", help="Keep the samples for which every setup has a result.")
]


def command(
    run: RunFolder,
    table: Annotated[
        list[str] | None,
        option("NAME", "Print all, results, leads, confidence, cues or another table. Repeatable."),
    ] = None,
    columns: Annotated[str, option("A,B", "Only these columns, such as n,geoscore,25km.")] = "",
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown tables.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX tables.")] = False,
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
    """Print a run's results, with intervals and paired tests."""
    if as_json + markdown + latex > 1:
        raise InputError("Give only one of --json, --markdown and --latex.")
    from geotell.report.text_formats import as_latex, as_markdown
    from geotell.runs.scoring import score

    scores = score(
        run,
        setups=setups or (),
        where=where or (),
        common=common,
        by=by or (),
        bins=bins,
        thresholds=thresholds,
        sort=sort,
        resample_by=resample_by,
        seed=seed,
    )
    names, chosen = _listed(*table or ()), _listed(columns)
    if as_json and not (names or chosen):
        say_json(scores.to_json())
    elif not (names or chosen or markdown or latex) or not (scores.setups or as_json):
        print_scores(scores)
    elif as_json:
        tables = scores.tables(names or ["results"], chosen)
        say_json({each.name: each.to_frame().to_dicts() for each in tables})
    elif tables := scores.tables(names, chosen) if names else _usual_tables(scores, chosen):
        _print(tables, as_markdown if markdown else as_latex if latex else None)
    else:
        tell(f"This run has nothing to put in the table {' or '.join(names)}.")


def print_scores(scores: "Scores") -> None:
    """Print the results, the paired tests and any breakdowns, and name the other tables."""
    from geotell.analysis.tables import table_makers

    if not scores.setups:
        tell("The run has no attempts yet.")
        return
    _print(printed := _usual_tables(scores))
    unprinted = [name for name in table_makers(scores) if name not in (t.name for t in printed)]
    others = [name for name in unprinted if name == "cues" or scores.table(name).rows]
    say(f"\nMore with “geotell score --table NAME”: {', '.join(others)}.")


def print_cues(rows: "Sequence[CueRow]", classifier: str) -> None:
    from geotell.analysis.cues import Cues
    from geotell.analysis.tables import cue_table

    _print([cue_table(Cues(rows, classifier))])


def _listed(*given: str) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


def _usual_tables(scores: "Scores", columns: Sequence[str] = ()) -> "list[Table]":
    from geotell.analysis.tables import breakdown_name, fewer_leads

    names = ["results", "leads", "changes", *map(breakdown_name, scores.breakdowns)]
    return [fewer_leads(table, scores) for table in scores.tables(names, columns)]


def _print(tables: "Iterable[Table]", write: "Callable[[Table], str] | None" = None) -> None:
    """Rules and signs that the stream cannot carry, as on a Windows pipe, become ASCII."""
    from geotell.report.text_formats import as_text

    width = shutil.get_terminal_size((_WIDTH_OF_A_LOG, 0)).columns
    text = "\n\n".join(write(table) if write else as_text(table, width) for table in tables)
    encoding = sys.stdout.encoding or "utf-8"
    lacking = {ord(s): plain for s, plain in _IN_ASCII.items() if not s.encode(encoding, "ignore")}
    say(text.translate(lacking))
