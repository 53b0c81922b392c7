"""`geotell score`, `report` and `cues`, which choose and resample a run's attempts alike."""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import geotell
from geotell.cli import options
from geotell.cli.console import dollars, progress_display, say, say_json, tell
from geotell.cli.options import RunFolder, flag, option, options_for, rare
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
Bins = Annotated[int, rare("N", "How many ranges --by makes of numbers (5).")]
Where = Annotated[
    list[str] | None, option("EXPR", "Only samples with country=FR,DE or 'year>=2020'. Repeatable.")
]
Common = Annotated[bool, flag("--common", "Keep the samples for which every setup has a result.")]
ResampleBy = Annotated[
    Literal["city", "location", "photo"],
    rare("<city|location|photo>", "What the intervals treat as independent. [default: city]"),
]
Seed = Annotated[int, rare("N", "Seeds the resampling. [default: 0]", min=0)]


def score(
    run: RunFolder,
    table: Annotated[
        list[str] | None,
        option("NAME", "Print all, results, leads, confidence, cues or another table. Repeatable."),
    ] = None,
    columns: Annotated[str, option("A,B", "Only these columns, such as n,geoscore,25km.")] = "",
    as_json: options.AsJson = False,
    markdown: Annotated[bool, flag("--markdown", "Print Markdown tables.")] = False,
    latex: Annotated[bool, flag("--latex", "Print LaTeX tables.")] = False,
    setups: options.Setups = None,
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
    from geotell.analysis.options import ScoreOptions
    from geotell.report.text_formats import as_latex, as_markdown

    scores = geotell.score(run, **options_for(ScoreOptions, locals()))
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
    no_photos: Annotated[bool, flag("--no-photos", "Leave the pictures out.")] = False,
    dataset: Annotated[Path | None, rare("PATH", "Where moved photos are.")] = None,
    setups: options.Setups = None,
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
    from geotell.report.page import ReportOptions, write_report

    given = options_for(ReportOptions, locals())
    with progress_display() as progress:
        write_report(run, photos=not no_photos, progress=progress, **given)
    tell(f"Wrote {out}" + (f", and the figures in {figures}" if figures else ""))


def cues(
    run: RunFolder,
    judge: Annotated[
        str | None, option("MODEL", "Have this model label the texts, not the offline rules.")
    ] = None,
    max_cost: Annotated[
        float | None, option("USD", "Stop before the run's judging costs more.", min=0)
    ] = None,
    setups: options.Setups = None,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
    base_url: options.BaseUrl = None,
    concurrency: Annotated[
        int, rare("N", "Requests at a time to the judge. [default: 8]", min=1)
    ] = 8,
    rpm: Annotated[float | None, rare("N", "The most requests a minute to the judge.")] = None,
    catalogue: options.Catalogue = None,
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

    chosen = ScoreOptions(**options_for(ScoreOptions, locals()))
    if dry_run:
        estimate = estimate_labelling(run, **options_for(estimate_labelling, locals()))
        _print_estimate(estimate, as_json)
        return
    with progress_display() as progress:
        labelling = label_cues(run, **options_for(label_cues, locals()))
    # If this classifier labelled nothing, what the run holds is an earlier one's work.
    found = analyse_cues(run, chosen).setups if labelling.labelled else ()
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
        say(f"Estimated cost: {dollars(estimate.cost)}, and at most {dollars(estimate.ceiling)}.")
    say("Nothing was sent, and the run is unchanged.")


def _tell_how_it_ended(labelling: "Labelling") -> None:
    if not (labelling.labelled or labelling.unreadable or labelling.missing):
        tell("No reply in this run gives its reasoning. The stepwise and cues prompts ask for it.")
    if labelling.spent:
        tell(f"Judging this run has cost {dollars(labelling.spent)}.")
    if labelling.unreadable:
        tell(f"Left out, as the judge gave no readable labels: {labelling.unreadable:,}.")
    if labelling.missing:
        tell(f"Still to be judged: {labelling.missing:,}. The same command goes on from here.")
        if labelling.problem:
            tell(labelling.problem)
