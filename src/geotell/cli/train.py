"""`geotell train`: examples, sft, rl and head."""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import geotell
from geotell.cli import options
from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import AsJson, DatasetColumns, Split, argument, flag, option, options_for

_SMALL_MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"

command = options.subcommands("Train a locator from a run or a dataset.")
_rare = partial(typer.Option, rich_help_panel=options.RARELY_NEEDED)

_Dataset = Annotated[str, argument("DATASET", "The photos to train on.")]
_Out = Annotated[Path, option("FOLDER", "A new folder, or one to resume.")]
_Model = Annotated[str, typer.Option("--model", "-m", help="hf:REPO, or hf:FOLDER of an adapter.")]
_Eval = Annotated[str | None, option("DATASET", "Score on it, and keep the best checkpoint.")]
_Epochs = Annotated[float, typer.Option(help="Passes over the data.")]
_Steps = Annotated[int | None, option("N", "Take this many steps, whatever --epochs is.")]
_MaxSide = Annotated[int | None, option("PX", "Shrink pictures, in runs too. Default: 1024.")]
_DryRun = Annotated[bool, flag("--dry-run", "Estimate the steps, memory and time only.")]
_EvalSplit = Annotated[str | None, option("NAME", "The part of --eval to use.", rare=True)]
_LearningRate = Annotated[float, _rare(help="The peak rate. It falls to 0 by the last step.")]
_Rank = Annotated[int | None, _rare(help="The adapter's rank. Default: 16.")]
_SaveEvery = Annotated[int, _rare(metavar="STEPS", help="Between checkpoints.")]
_Seed = Annotated[int, _rare(help="Decides the order of the data, and every other draw.")]
_ReportTo = Annotated[list[str] | None, _rare(metavar="NAME", help="A tracker, such as wandb.")]
_CheckMemory = Annotated[bool, _rare(help="Refuse a job that is estimated not to fit.")]


@command.command()
def examples(
    run: options.RunFolder,
    out: Annotated[Path, option("FOLDER", "Where the examples go.")],
    within_km: Annotated[float, typer.Option(help="Keep answers this near the truth.")] = 25,
    dataset: Annotated[str | None, option("PATH", "Keep to its ids, and take its photos.")] = None,
    split: Split = None,
    setups: options.Setups = None,
    prompt: Annotated[str | None, option("NAME|FILE", "In place of each attempt's own.")] = None,
    answers_only: Annotated[bool, flag("--answers-only", "Keep no reasoning.")] = False,
    per_photo: Annotated[int | None, option("N", "Keep each photo's N nearest attempts.")] = None,
    verl: Annotated[bool, flag("--verl", "Also write verl's files.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a run's near attempts into examples to learn."""
    plan = geotell.ExamplesPlan(**options_for(geotell.ExamplesPlan, locals()))
    with progress_display() as progress:
        summary = geotell.write_examples(plan, progress)
    if as_json:
        say_json(summary.model_dump(exclude={"positions", "version"}))
        return
    say(f"Wrote {summary.examples:,} examples to {out}")
    for heading, counts in (("kept", summary.attempts), ("left out", summary.left_out)):
        say(f"\nAttempts {heading}: {sum(counts.values()):,}")
        for name, count in counts.items():
            say(f"{count:>7,}  {name}")


@command.command()
def sft(
    data: Annotated[Path, argument("EXAMPLES", "From `train examples`.")],
    out: _Out,
    model: _Model = _SMALL_MODEL,
    eval: _Eval = None,
    eval_split: _EvalSplit = None,
    epochs: _Epochs = 1,
    steps: _Steps = None,
    batch: Annotated[int, typer.Option(help="Examples in a step, for each process.")] = 4,
    max_side: _MaxSide = None,
    learning_rate: _LearningRate = 2e-4,
    rank: _Rank = None,
    save_every: _SaveEvery = 25,
    seed: _Seed = 0,
    report_to: _ReportTo = None,
    check_memory: _CheckMemory = True,
    columns: DatasetColumns = None,
    dry_run: _DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Fine-tune an open model on examples, as a LoRA adapter."""
    _tune(geotell.SftPlan(**options_for(geotell.SftPlan, locals())), dry_run, as_json)


@command.command()
def rl(
    data: _Dataset,
    out: _Out,
    model: _Model = _SMALL_MODEL,
    eval: _Eval = None,
    eval_split: _EvalSplit = None,
    split: Split = None,
    prompt: Annotated[str | None, option("NAME|FILE", "Default: as learned, or direct.")] = None,
    generations: Annotated[int | None, option("N", "For each photo. Default: 4; GPU: 8.")] = None,
    max_tokens: Annotated[int | None, option("N", "The longest reply. Default: by model.")] = None,
    epochs: _Epochs = 1,
    steps: _Steps = None,
    batch: Annotated[int | None, option("N", "Photos in a step. Default: 2; GPU: 4.")] = None,
    max_side: _MaxSide = None,
    temperature: Annotated[float, _rare(help="How much the replies vary.")] = 1,
    learning_rate: _LearningRate = 1e-4,
    rank: _Rank = None,
    save_every: _SaveEvery = 25,
    seed: _Seed = 0,
    report_to: _ReportTo = None,
    check_memory: _CheckMemory = True,
    columns: DatasetColumns = None,
    dry_run: _DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Reinforce an open model with GRPO, rewarding near answers."""
    _tune(geotell.RlPlan(**options_for(geotell.RlPlan, locals())), dry_run, as_json)


@command.command()
def head(
    data: _Dataset,
    out: _Out,
    model: Annotated[str, typer.Option("--model", "-m", help="A CLIP-like model.")] = "local",
    split: Split = None,
    apart_km: Annotated[float, _rare(help="The gap between the folds of cross-validation.")] = 25,
    embeddings: Annotated[Path | None, _rare(help="Their cache file. Default: in --out.")] = None,
    ray: Annotated[str | None, _rare(metavar="ADDRESS", help="Embed on this Ray cluster.")] = None,
    seed: _Seed = 0,
    columns: DatasetColumns = None,
    as_json: AsJson = False,
) -> None:
    """Learn a light head on a CLIP-like model's embeddings."""
    plan = geotell.HeadPlan(**options_for(geotell.HeadPlan, locals()))
    with progress_display() as progress:
        trained = geotell.train_head(plan, progress)
    if as_json:
        say_json(asdict(trained) | {"folder": str(out)})
        return
    say(f"Mean GeoScore of {trained.samples:,} samples, each scored without its own place:")
    say(f"  zero-shot      {trained.zero_shot:5.0f}")
    gain = trained.with_head - trained.zero_shot
    say(f"  with the head  {trained.with_head:5.0f}  ({gain:+.0f} ± {trained.gain_error:.0f})")
    if not trained.uses_head:
        say(f"The head is no better, so {out} answers as {model} does.")
    _say_how_to_run(out)


def _tune(plan: "geotell.SftPlan | geotell.RlPlan", dry_run: bool, as_json: bool) -> None:
    from geotell.training.tuning import open_job

    job = open_job(plan)
    if dry_run:
        estimate = job.estimate()
        say_json(asdict(estimate) | {"fits": estimate.fits}) if as_json else say(estimate.summary())
        if plan.check_memory and not estimate.fits:
            tell(estimate.refusal())
            raise typer.Exit(1)
        return
    with progress_display() as progress:
        trained = job.run(progress)
    # Under a launcher, only the first process speaks.
    if os.environ.get("RANK", "0") != "0":
        return
    if as_json:
        say_json(asdict(trained) | {"folder": str(plan.out)})
        return
    say(
        f"Mean {trained.measure}: {trained.start:.3f} in the first quarter of "
        f"{trained.steps:,} steps, and {trained.end:.3f} in the last"
    )
    if trained.evaluation:
        say(trained.evaluation.verdict())
    say(f"Curves: {trained.folder / 'curves.png'}")
    _say_how_to_run(Path(plan.out))


def _say_how_to_run(folder: Path) -> None:
    from geotell.models.local.trained import read_record

    if record := read_record(folder):
        say(f"Score it on other places: geotell run TEST {record.run_options(folder)} --out RUN")
