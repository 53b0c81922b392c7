"""`geotell run`"""

from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

import geotell
from geotell.cli.console import progress_display, say, say_json, show_counts, tell
from geotell.cli.options import (
    AsJson,
    BaseUrl,
    Catalogue,
    DatasetColumns,
    DryRun,
    PlaceNames,
    Split,
    option,
)
from geotell.cli.results import print_scores
from geotell.support.errors import InputError

_ERRORS_SHOWN = 20
_RESUME = "The same command again does only what is missing."
_PROMPTS = "direct, stepwise (default), cues, hierarchical or a file. Repeatable."
_DEFENCES = (
    "none (default), text, text:blend, text-blur, subject, scene, blank, crop, downscale[:PX], "
    "noise[:SIGMA], jpeg[:QUALITY], blur[:CELLS], cue:TYPE, random, A+B for one after another, "
    "or files:DIR for pictures made elsewhere. Repeatable."
)
_rare = partial(option, rare=True)


def command(
    dataset: Annotated[
        str | None,
        typer.Argument(
            metavar="DATASET",
            help="A manifest, a published dataset, a folder of geotagged media, or a run file.",
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        option("MODEL", "A model or group to ask. Repeatable. [default: local]", "--model", "-m"),
    ] = None,
    out: Annotated[Path | None, option("RUN", "The run's folder, new or to be resumed.")] = None,
    prompts: Annotated[list[str] | None, option("NAME|FILE", _PROMPTS, "--prompt")] = None,
    defences: Annotated[list[str] | None, option("NAME", _DEFENCES, "--defence")] = None,
    split: Split = None,
    limit: Annotated[int | None, option("N", "Use only N samples, drawn at random.")] = None,
    repeats: Annotated[
        int | None, option("N", "Ask each setup about each sample N times. [default: 1]")
    ] = None,
    max_cost: Annotated[
        float | None,
        option("USD", "Stop before the run's total cost, resumes included, passes this."),
    ] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Use the provider's batch API, at half price.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    config: Annotated[Path | None, _rare("FILE", "A run file. Flags override it.")] = None,
    tools: Annotated[
        list[str] | None,
        _rare("NAMES", "none (default), or a set from zoom,ocr,gazetteer,imagery. Repeatable."),
    ] = None,
    box_model: Annotated[
        str | None, _rare("MODEL", "The vision model whose boxes cue:TYPE masks.")
    ] = None,
    imagery: Annotated[
        str | None,
        _rare("SOURCE", "What the imagery tool shows: panoramax, mapillary or a dataset."),
    ] = None,
    shots: Annotated[
        list[int] | None, _rare("N", "Put N worked examples before each question. Repeatable.")
    ] = None,
    shots_from: Annotated[str | None, _rare("DATASET", "Where the examples come from.")] = None,
    frames: Annotated[
        list[int] | None, _rare("N", "Show N frames of each video. Repeatable. [default: 4]")
    ] = None,
    temperature: Annotated[
        float | None, _rare("T", "The sampling temperature of each model that writes.")
    ] = None,
    max_tokens: Annotated[int | None, _rare("N", "The cap on a reply, thinking included.")] = None,
    seed: Annotated[int | None, _rare("N", "Seeds every random choice. [default: 0]")] = None,
    columns: DatasetColumns = None,
    place_names: PlaceNames = False,
    catalogue: Catalogue = None,
    base_url: BaseUrl = None,
    concurrency: Annotated[
        int | None, _rare("N", "Requests at a time to each model. [default: 8]")
    ] = None,
    rpm: Annotated[float | None, _rare("N", "The most requests a minute to each model.")] = None,
    retries: Annotated[
        int | None, _rare("N", "Further tries after a fault that may pass. [default: 6]")
    ] = None,
    batch_size: Annotated[
        int | None,
        _rare("N", "Samples that a local model takes at once. [default: by model and device]"),
    ] = None,
    ray: Annotated[str | None, _rare("ADDRESS", "Run local models on a Ray cluster.")] = None,
    redo_changed: Annotated[
        bool, _rare("", "Discard attempts on photos that have changed.", "--redo-changed")
    ] = False,
) -> None:
    """Ask models where each photo was taken."""
    # Every other parameter is a field of `Plan`. One that was not given leaves a run file's value.
    given = {
        name: value
        for name, value in locals().items()
        if name not in ("config", "dry_run", "as_json") and value is not None and value is not False
    }
    from geotell.tables.columns import parse_column_options

    if columns:
        given["columns"] = parse_column_options(columns)
    if config is None and dataset is not None and dataset.lower().endswith(".toml"):
        config = Path(given.pop("dataset"))
    if config is None and dataset is None:
        raise InputError("Name a DATASET, or a run file.")
    plan = geotell.Plan(**given) if config is None else geotell.load_plan(config, **given)
    if dry_run:
        _print_estimates(plan, as_json)
    elif not run_and_print(plan, as_json).complete:
        raise typer.Exit(1)


def run_and_print(plan: "geotell.Plan", as_json: bool = False) -> "geotell.RunResult":
    try:
        with progress_display() as progress:
            result = geotell.run(plan, progress)
    except KeyboardInterrupt:
        tell(f"Interrupted. {_RESUME}")
        raise typer.Exit(1) from None
    scores = geotell.score(result.folder)
    if as_json:
        say_json(scores.to_json())
    else:
        print_scores(scores)
    if result.spent:
        tell(f"\nThis run has cost {_dollars(result.spent)} in all.")
    _print_shortfall(result)
    return result


def _print_shortfall(result: "geotell.RunResult") -> None:
    samples: dict[str, dict[str, None]] = {}
    for _, sample_id, cause in result.errors:
        samples.setdefault(cause, {})[sample_id] = None
    if samples:
        tell(f"\nAttempts that ended in an error: {len(result.errors)}")
    for cause, ids in islice(samples.items(), _ERRORS_SHOWN):
        tell(f"  {', '.join(islice(ids, _ERRORS_SHOWN))}: {cause}")
    if max([len(samples), *map(len, samples.values())]) > _ERRORS_SHOWN:
        tell("  `geotell export` lists the rest.")
    for model, cause in result.stopped.items():
        tell(f"\n{model} stopped. {cause}")
    if result.untried:
        tell(f"Attempts not yet made: {result.untried}")
    if not result.complete:
        tell(f"To resume, mend the cause. {_RESUME}")


def _print_estimates(plan: "geotell.Plan", as_json: bool) -> None:
    from geotell.runs.runner import estimate, total

    whole = total(estimates := estimate(plan))
    if as_json:
        say_json({"setups": [asdict(row) for row in estimates], "total": asdict(whole)})
        return
    rows = [
        (row.setup, str(row.requests), _dollars(row.cost), _dollars(row.ceiling))
        for row in (*estimates, whole)
    ]
    show_counts(("setup", "requests", "estimated cost", "at most"), rows)
    say("\nNothing was sent. 'At most' is the cost if every reply ran to its token cap.")
    if whole.most_requests > whole.requests:
        say(f"Tool calls are not in these costs, and can make it {whole.most_requests} requests.")


def _dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"
