"""`geotell cues`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import (
    AsJson,
    BaseUrl,
    Catalogue,
    DryRun,
    ResampleBy,
    RunFolder,
    Seed,
    Setups,
    option,
)
from geotell.cli.score import print_cues
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.runs.labelling import Labelling, LabellingEstimate


def command(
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
    from geotell.analysis.cues import cues_to_json, summarise_cues
    from geotell.analysis.places import Unit
    from geotell.runs.labelling import estimate_labelling, label_cues
    from geotell.runs.scoring import attempts_to_score
    from geotell.runs.store.reader import Run

    chosen = setups or ()
    if dry_run:
        estimate = estimate_labelling(
            run, judge, base_url=base_url, catalogue=catalogue, setups=chosen
        )
        _print_estimate(estimate, as_json)
        return
    with progress_display() as progress:
        labelling = label_cues(
            run,
            judge,
            max_cost=max_cost,
            base_url=base_url,
            catalogue=catalogue,
            concurrency=concurrency,
            rpm=rpm,
            progress=progress,
            setups=chosen,
        )
    with Run.open(run, setups=chosen) as opened:
        rows = summarise_cues(attempts_to_score(opened), opened.samples(), seed, Unit(resample_by))
    # If this classifier labelled nothing, what the run holds is an earlier one's work.
    rows = rows if labelling.labelled else []
    if as_json:
        say_json({**asdict(labelling), "setups": cues_to_json(rows)})
    elif rows:
        print_cues(rows, labelling.classifier)
    _tell_how_it_ended(labelling)
    if labelling.missing or labelling.unreadable:
        raise typer.Exit(1)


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
