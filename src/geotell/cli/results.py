"""`geotell score`, `report` and `cues`, which choose and resample a run's attempts alike."""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import AsJson, BaseUrl, Catalogue, DryRun, RunFolder, Setups, option
from geotell.geo.point import THRESHOLDS_KM
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.analysis.scores import Scores
    from geotell.analysis.table import Table
    from geotell.runs.labelling import Labelling, LabellingEstimate

_WIDTH_OF_A_LOG = 120
_IN_ASCII = dict(zip("─−–†‡§“”", '---+!#""', strict=True))

_THRESHOLDS = ",".join(map(str, THRESHOLDS_KM))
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
ResampleBy = Annotated[
    Literal["city", "location", "photo"],
    option(
        "<city|location|photo>",
        "What the intervals treat as independent. [default: city]",
        rare=True,
    ),
]
Seed = Annotated[int, option("N", "Seeds the resampling. [default: 0]", rare=True, min=0)]


def score(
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
    thresholds: Thresholds = _THRESHOLDS,
    sort: Sort = None,
    resample_by: ResampleBy = "city",
    seed: Seed = 0,
) -> None:
    """Print a run's results, with intervals and paired tests."""
    if as_json + markdown + latex > 1:
        raise InputError("Give only one of --json, --markdown and --latex.")
    from geotell.report.text_formats import as_latex, as_markdown
    from geotell.runs import scoring

    scores = scoring.score(run, **_score_options(locals()))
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


def report(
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
    thresholds: Thresholds = _THRESHOLDS,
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
            progress=progress,
            **_score_options(locals()),
        )
    tell(f"Wrote {out}" + (f", and the figures in {figures}" if figures else ""))


def cues(
    run: RunFolder,
    judge: Annotated[
        str | None, option("MODEL", "Have this model label the texts, not the offline rules.")
    ] = None,
    max_cost: Annotated[
        float | None, option("USD", "Stop before the run's judging costs more.", min=0)
    ] = None,
    setups: Setups = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    base_url: BaseUrl = None,
    concurrency: Annotated[
        int, option("N", "Requests at a time to the judge. [default: 8]", rare=True, min=1)
    ] = 8,
    rpm: Annotated[
        float | None, option("N", "The most requests a minute to the judge.", rare=True)
    ] = None,
    catalogue: Catalogue = None,
    resample_by: ResampleBy = "city",
    seed: Seed = 0,
) -> None:
    """Label the cues that replies cite, and see which help."""
    if judge is None and (base_url or catalogue or rpm or max_cost is not None):
        raise InputError("--base-url, --catalogue, --max-cost and --rpm go with --judge MODEL.")
    from geotell.analysis.cues import Cues
    from geotell.analysis.options import ScoreOptions
    from geotell.analysis.scores import cue_table
    from geotell.runs.labelling import estimate_labelling, label_cues
    from geotell.runs.scoring import analyse_cues

    options = ScoreOptions(**_score_options(locals()))
    given: dict[str, Any] = {"base_url": base_url, "catalogue": catalogue, "setups": options.setups}
    if dry_run:
        _print_estimate(estimate_labelling(run, judge, **given), as_json)
        return
    given |= {"max_cost": max_cost, "concurrency": concurrency, "rpm": rpm}
    with progress_display() as progress:
        labelling = label_cues(run, judge, progress=progress, **given)
    # If this classifier labelled nothing, what the run holds is an earlier one's work.
    found = analyse_cues(run, options).setups if labelling.labelled else ()
    if as_json:
        say_json({**asdict(labelling), "setups": [setup.to_json() for setup in found]})
    elif found:
        _print([cue_table(Cues(found, labelling.classifier))])
    _tell_how_it_ended(labelling)
    if labelling.missing or labelling.unreadable:
        raise typer.Exit(1)


COMMANDS: dict[str, Callable[..., None]] = {"score": score, "report": report, "cues": cues}


def print_scores(scores: "Scores") -> None:
    """Print the results, the paired tests and any breakdowns, and name the other tables."""
    if not scores.setups:
        tell("The run has no attempts yet.")
        return
    _print(printed := _usual_tables(scores))
    unprinted = [name for name in scores.makers() if name not in (t.name for t in printed)]
    others = [name for name in unprinted if name == "cues" or scores.table(name).rows]
    say(f"\nMore with “geotell score --table NAME”: {', '.join(others)}.")


def _score_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Pick the fields of `ScoreOptions` out of a command's arguments."""
    from geotell.analysis.options import ScoreOptions

    names = (each.name for each in fields(ScoreOptions))
    return {name: arguments[name] for name in names if arguments.get(name) is not None}


def _listed(*given: str) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


def _usual_tables(scores: "Scores", columns: Sequence[str] = ()) -> "list[Table]":
    from geotell.analysis.scores import fewer_leads

    names = ["results", "leads", "changes", *(f"by {column}" for column in scores.breakdowns)]
    return [fewer_leads(table, scores) for table in scores.tables(names, columns)]


def _print(tables: "Iterable[Table]", write: "Callable[[Table], str] | None" = None) -> None:
    """Print tables. Signs that the stream cannot carry, as on a Windows pipe, become ASCII."""
    from geotell.report.text_formats import as_text

    width = shutil.get_terminal_size((_WIDTH_OF_A_LOG, 0)).columns
    text = "\n\n".join(write(table) if write else as_text(table, width) for table in tables)
    encoding = sys.stdout.encoding or "utf-8"
    lacking = {ord(s): plain for s, plain in _IN_ASCII.items() if not s.encode(encoding, "ignore")}
    say(text.translate(lacking))


def _print_estimate(estimate: "LabellingEstimate", as_json: bool) -> None:
    if as_json:
        say_json(asdict(estimate))
        return
    say(f"Texts to label: {estimate.texts:,}. Requests to make: {estimate.requests:,}.")
    if estimate.cost is None or estimate.ceiling is None:
        say("The cost is unknown, as the judge has no price. Give it one with --catalogue.")
    elif estimate.ceiling:
        say(f"Estimated cost: ${estimate.cost:,.4f}, and at most ${estimate.ceiling:,.4f}.")
    say("Nothing was sent, and the run is unchanged.")


def _tell_how_it_ended(labelling: "Labelling") -> None:
    if not (labelling.labelled or labelling.unreadable or labelling.missing):
        tell("No reply in this run gives its reasoning. The stepwise and cues prompts ask for it.")
    if labelling.spent:
        tell(f"Judging this run has cost ${labelling.spent:,.4f}.")
    if labelling.unreadable:
        tell(f"Left out, as the judge gave no readable labels: {labelling.unreadable:,}.")
    if labelling.missing:
        tell(f"Still to be judged: {labelling.missing:,}. The same command goes on from here.")
        if labelling.problem:
            tell(labelling.problem)
