"""`geotell run`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from geotell.cli.console import progress_display, say, say_json, show, tell
from geotell.cli.options import AsJson, BaseUrl, Catalogue, DatasetColumns, PlaceNames
from geotell.cli.score import print_scores
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.runs.estimate import Estimate
    from geotell.runs.plan import Plan
    from geotell.runs.runner import RunResult

_ERRORS_SHOWN = 20
_RESUME = "The same command again does only what is missing."


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def command(
    dataset: Annotated[
        Path | None,
        typer.Argument(
            metavar="DATASET",
            help="A manifest, a benchmark, a folder of geotagged photos or videos, or a run file.",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        _option("MODEL", "A model or group to ask. Repeatable. [default: local]", "--model", "-m"),
    ] = None,
    out: Annotated[Path | None, _option("RUN", "The run's folder, new or to be resumed.")] = None,
    config: Annotated[Path | None, _option("FILE", "A run file. Flags override it.")] = None,
    prompt: Annotated[
        list[str] | None,
        _option(
            "NAME|FILE", "direct, stepwise (default), cues, hierarchical or a file. Repeatable."
        ),
    ] = None,
    defence: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "none (default), text, text-blur, downscale, noise, crop, scene, subject, cue:TYPE, "
            "random, or files:DIR for pictures made elsewhere. Repeatable.",
        ),
    ] = None,
    tools: Annotated[
        list[str] | None,
        _option("NAMES", "none (default), or a set from zoom,ocr,gazetteer,imagery. Repeatable."),
    ] = None,
    box_model: Annotated[
        str | None, _option("MODEL", "The vision model whose boxes cue:TYPE masks.")
    ] = None,
    imagery: Annotated[
        str | None,
        _option("SOURCE", "What the imagery tool shows: panoramax, mapillary or a dataset."),
    ] = None,
    shots: Annotated[
        list[int] | None, _option("N", "Put N worked examples before each question. Repeatable.")
    ] = None,
    shots_from: Annotated[Path | None, _option("DATASET", "Where the examples come from.")] = None,
    frames: Annotated[
        list[int] | None, _option("N", "Show N frames of each video. Repeatable. [default: 4]")
    ] = None,
    repeats: Annotated[
        int | None, _option("N", "Ask each setup about each sample N times. [default: 1]")
    ] = None,
    temperature: Annotated[
        float | None, _option("T", "The sampling temperature of each model that writes.")
    ] = None,
    max_tokens: Annotated[
        int | None, _option("N", "The cap on a reply, thinking included.")
    ] = None,
    limit: Annotated[int | None, _option("N", "Use only N samples, drawn at random.")] = None,
    split: Annotated[str | None, _option("NAME", "The dataset's split, such as test.")] = None,
    batch_size: Annotated[
        int | None, _option("N", "Samples that a local model takes at a time.")
    ] = None,
    seed: Annotated[int | None, _option("N", "Seeds every random choice. [default: 0]")] = None,
    column: DatasetColumns = None,
    place_names: PlaceNames = False,
    catalogue: Catalogue = None,
    base_url: BaseUrl = None,
    concurrency: Annotated[
        int | None, _option("N", "Requests at a time to each model. [default: 8]")
    ] = None,
    rpm: Annotated[float | None, _option("N", "The most requests a minute to each model.")] = None,
    retries: Annotated[
        int | None, _option("N", "Further tries after a fault that may pass. [default: 6]")
    ] = None,
    max_cost: Annotated[
        float | None,
        _option("USD", "Stop before the run's total cost, resumes included, passes this."),
    ] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Use the provider's batch API, at half price.")
    ] = False,
    ray: Annotated[str | None, _option("ADDRESS", "Run local models on a Ray cluster.")] = None,
    redo_changed: Annotated[
        bool, typer.Option("--redo-changed", help="Discard attempts on photos that have changed.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the requests and their cost, and send none.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Ask models where each photo was taken, and print the results."""
    from geotell.tables.columns import parse_column_options

    if config is None and dataset is not None and dataset.suffix.lower() == ".toml":
        config, dataset = dataset, None
    plan = _plan(
        config,
        dataset=dataset,
        models=model,
        out=out,
        prompts=prompt,
        defences=defence,
        tools=tools,
        box_model=box_model,
        imagery=imagery,
        shots=shots,
        shots_from=shots_from,
        frames=frames,
        repeats=repeats,
        temperature=temperature,
        max_tokens=max_tokens,
        limit=limit,
        seed=seed,
        split=split,
        batch_size=batch_size,
        columns=parse_column_options(column) if column else None,
        place_names=place_names or None,
        catalogue=catalogue,
        base_url=base_url,
        concurrency=concurrency,
        rpm=rpm,
        retries=retries,
        max_cost=max_cost,
        batch=batch or None,
        ray=ray,
        redo_changed=redo_changed or None,
    )
    if dry_run:
        from geotell.runs.estimate import estimate

        _print_estimates(estimate(plan), as_json)
    elif not run_and_print(plan, as_json).complete:
        raise typer.Exit(1)


def _plan(config: Path | None, **flags: Any) -> "Plan":
    given = {name: value for name, value in flags.items() if value is not None}
    if config is not None:
        from geotell.runs.plan import load_plan

        return load_plan(config, **given)
    if "dataset" not in given:
        raise InputError("Name a DATASET, or a run file.")
    from geotell.runs.plan import Plan

    return Plan(**given)


def run_and_print(plan: "Plan", as_json: bool = False) -> "RunResult":
    from geotell.runs.runner import run

    try:
        with progress_display() as progress:
            result = run(plan, progress)
    except KeyboardInterrupt:
        tell(f"Interrupted. {_RESUME}")
        raise typer.Exit(1) from None

    from geotell.runs.scoring import score

    scores = score(result.folder)
    if as_json:
        say_json(scores.to_json())
    else:
        print_scores(scores)
    _print_shortfall(result)
    return result


def _print_shortfall(result: "RunResult") -> None:
    failures = list(dict.fromkeys((sample_id, cause) for _, sample_id, cause in result.errors))
    if failures:
        tell(f"\nAttempts that ended in an error: {len(result.errors)}")
    for sample_id, cause in failures[:_ERRORS_SHOWN]:
        tell(f"  {sample_id}: {cause}")
    if len(failures) > _ERRORS_SHOWN:
        tell("  `geotell export` lists the rest.")
    for model, cause in result.stopped.items():
        tell(f"\n{model} stopped. {cause}")
    if result.untried:
        tell(f"Attempts not yet made: {result.untried}")
    if not result.complete:
        tell(f"To resume, mend the cause. {_RESUME}")


def _print_estimates(estimates: "list[Estimate]", as_json: bool) -> None:
    from dataclasses import asdict

    from rich.table import Table

    from geotell.runs.estimate import total

    whole = total(estimates)
    if as_json:
        say_json({"setups": [asdict(row) for row in estimates], "total": asdict(whole)})
        return
    table = Table("setup", box=None, pad_edge=False)
    for heading in ("requests", "estimated cost", "at most"):
        table.add_column(heading, justify="right")
    for row in (*estimates, whole):
        table.add_row(row.setup, str(row.requests), _dollars(row.cost), _dollars(row.ceiling))
    show(table)
    say("\nNothing was sent. 'At most' is the cost if every reply ran to its token cap.")
    if whole.most_requests > whole.requests:
        say(f"Tool calls are not in these costs, and can make it {whole.most_requests} requests.")


def _dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"
