"""`geotell run`, with `demo`, which shows a run, and `models`, which lists what one can ask."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

import geotell
from geotell.cli import options
from geotell.cli.console import dollars, progress_display, say, say_json, say_table, tell
from geotell.cli.options import argument, flag, option, options_for, rare
from geotell.cli.results import print_scores
from geotell.support.errors import InputError

_ERRORS_SHOWN = 20
_RESUME = "The same command again does only what is missing."
_DATASET = "A manifest, a published dataset, a folder of geotagged media, or a run file."
_PROMPTS = "direct, stepwise (default), cues, hierarchical or a file. Repeatable."
_DEFENCES = (
    "none (default), text, text:blend, text-blur, subject, scene, blank, crop, downscale[:PX], "
    "noise[:SIGMA], jpeg[:QUALITY], blur[:CELLS], cue:TYPE, random, A+B for one after another, "
    "or files:DIR for pictures made elsewhere. Repeatable."
)
_DRAWN = (
    "These 12 street scenes are drawn, not photographed, and each has its town's name on a sign.\n"
    "The scores show that geotell works, not how good a model is. For real photos, run\n"
    "`geotell demo PHOTOS` or `make demo PHOTOS=DIR`.\n"
)


def run(
    dataset: Annotated[str | None, argument("DATASET", _DATASET)] = None,
    models: Annotated[
        list[str] | None,
        option("MODEL", "A model or group to ask. Repeatable. [default: local]", "--model", "-m"),
    ] = None,
    out: Annotated[Path | None, option("RUN", "The run's folder, new or to be resumed.")] = None,
    prompts: Annotated[list[str] | None, option("NAME|FILE", _PROMPTS, "--prompt")] = None,
    defences: Annotated[list[str] | None, option("NAME", _DEFENCES, "--defence")] = None,
    split: options.Split = None,
    limit: Annotated[int | None, option("N", "Use only N samples, drawn at random.")] = None,
    repeats: Annotated[
        int | None, option("N", "Ask each setup about each sample N times. [default: 1]")
    ] = None,
    max_cost: Annotated[
        float | None,
        option("USD", "Stop before the run's total cost, resumes included, passes this."),
    ] = None,
    batch: Annotated[bool, flag("--batch", "Use the provider's batch API, at half price.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
    config: Annotated[Path | None, rare("FILE", "A run file. Flags override it.")] = None,
    tools: Annotated[
        list[str] | None,
        rare("NAMES", "none (default), or a set from zoom,ocr,gazetteer,imagery. Repeatable."),
    ] = None,
    box_model: Annotated[
        str | None, rare("MODEL", "The vision model whose boxes cue:TYPE masks.")
    ] = None,
    imagery: Annotated[
        str | None,
        rare("SOURCE", "What the imagery tool shows: panoramax, mapillary or a dataset."),
    ] = None,
    shots: Annotated[
        list[int] | None, rare("N", "Put N worked examples before each question. Repeatable.")
    ] = None,
    shots_from: Annotated[str | None, rare("DATASET", "Where the examples come from.")] = None,
    frames: Annotated[
        list[int] | None, rare("N", "Show N frames of each video. Repeatable. [default: 4]")
    ] = None,
    temperature: Annotated[
        float | None, rare("T", "The sampling temperature of each model that writes.")
    ] = None,
    max_tokens: Annotated[int | None, rare("N", "The cap on a reply, thinking included.")] = None,
    seed: Annotated[int | None, rare("N", "Seeds every random choice. [default: 0]")] = None,
    columns: options.DatasetColumns = None,
    place_names: options.PlaceNames = False,
    catalogue: options.Catalogue = None,
    base_url: options.BaseUrl = None,
    concurrency: Annotated[
        int | None, rare("N", "Requests at a time to each model. [default: 8]")
    ] = None,
    rpm: Annotated[float | None, rare("N", "The most requests a minute to each model.")] = None,
    retries: Annotated[
        int | None, rare("N", "Further tries after a fault that may pass. [default: 6]")
    ] = None,
    batch_size: Annotated[
        int | None,
        rare("N", "Samples that a local model takes at once. [default: by model and device]"),
    ] = None,
    ray: Annotated[str | None, rare("ADDRESS", "Run local models on a Ray cluster.")] = None,
    redo_changed: Annotated[
        bool, flag("--redo-changed", "Discard attempts on photos that have changed.", rare=True)
    ] = False,
) -> None:
    """Ask models where each photo was taken."""
    # An option that was not given leaves a run file's value, and so does a flag that is off.
    given = options_for(geotell.Plan, locals())
    given = {name: value for name, value in given.items() if value is not False}
    if config is None and dataset is not None and dataset.lower().endswith(".toml"):
        config = Path(given.pop("dataset"))
    if config is None and dataset is None:
        raise InputError("Name a DATASET, or a run file.")
    plan = geotell.Plan(**given) if config is None else geotell.load_plan(config, **given)
    if dry_run:
        _print_estimates(plan, as_json)
    elif not _run_and_print(plan, as_json).complete:
        raise typer.Exit(1)


def demo(
    photos: Annotated[
        Path | None, argument("[PHOTOS]", "Geotagged photos, or a manifest, to use instead.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For its files.")] = Path("demo-output"),
) -> None:
    """Try a run, a protected photo and a report on drawn scenes."""
    from geotell.demo import demo_plan, write_before_and_after

    plan = demo_plan(photos, out)
    if photos is None:
        say(_DRAWN)
    result = _run_and_print(plan)
    geotell.write_report(result.folder, report := out / "report.html")
    say(f"\nThe report, to open in a browser: {report}")
    say(f"One photo before and after protection: {write_before_and_after(photos, out)}")
    if not result.complete:
        raise typer.Exit(1)


def models(catalogue: options.Catalogue = None, as_json: options.AsJson = False) -> None:
    """List the known models, their prices, and which keys are set."""
    from geotell.models.hosted.catalogue import list_models

    listing = list_models(catalogue)
    if as_json:
        say_json(listing)
        return
    headings = ("model", "group", "$ in / out", "key", "status")
    say_table(headings, map(_model_row, listing["models"]), numbers=False)
    say()
    keys = [(name, key["variable"], _key_state(key)) for name, key in listing["providers"].items()]
    say_table(("provider", "key variable", "key"), keys, numbers=False)
    say("\nPrices are US dollars for a million tokens. Any other provider:id works too.")
    say("With no key: local, clip:REPO, hf:REPO, baseline:constant and baseline:random-city.")


COMMANDS: dict[str, Callable[..., None]] = {"run": run, "demo": demo, "models": models}


def _run_and_print(plan: "geotell.Plan", as_json: bool = False) -> "geotell.RunResult":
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
        tell(f"\nThis run has cost {dollars(result.spent)} in all.")
    _print_what_is_missing(result)
    return result


def _print_what_is_missing(result: "geotell.RunResult") -> None:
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
        (row.setup, str(row.requests), dollars(row.cost), dollars(row.ceiling))
        for row in (*estimates, whole)
    ]
    say_table(("setup", "requests", "estimated cost", "at most"), rows)
    say("\nNothing was sent. 'At most' is the cost if every reply ran to its token cap.")
    if whole.most_requests > whole.requests:
        say(f"Tool calls are not in these costs, and can make it {whole.most_requests} requests.")


def _model_row(model: dict[str, Any]) -> tuple[str, ...]:
    price = "{input:g} / {output:g}".format(**model["price"]) if model["price"] else "unknown"
    advice = model["retirement"] and model["successor"] and f"use {model['successor']}"
    status = "; ".join(filter(None, (model["price_note"], model["retirement"], advice)))
    return model["name"], ", ".join(model["groups"]), price, _key_state(model["key"]), status


def _key_state(key: dict[str, Any]) -> str:
    return "set" if key["is_set"] else "not set" if key["needed"] else "optional"
