"""`geotell train`: examples, sft, rl and head."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotell.cli.console import progress_display, say, say_json, tell
from geotell.cli.options import AsJson, DatasetColumns, RunFolder
from geotell.tables.columns import parse_column_options

if TYPE_CHECKING:
    from geotell.training.plans import RlPlan, SftPlan, TrainingEstimate

_SMALL_MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"

command = typer.Typer(
    help="Train a locator from a run or a dataset.", no_args_is_help=True, rich_markup_mode=None
)

_Dataset = Annotated[
    Path, typer.Argument(metavar="DATASET", help="The part to train on, from `dataset split`.")
]
_Out = Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder, or one to resume.")]
_Model = Annotated[
    str, typer.Option("--model", "-m", help="hf:REPO, or hf:FOLDER to train an adapter further.")
]
_Epochs = Annotated[float, typer.Option(help="Passes over the data.")]
_Steps = Annotated[int | None, typer.Option(help="Take this many steps, whatever --epochs is.")]
_LearningRate = Annotated[float, typer.Option(help="The size of a step.")]
_Rank = Annotated[int | None, typer.Option(help="The adapter's rank. Default: 16.")]
_MaxSide = Annotated[
    int | None,
    typer.Option(metavar="PX", help="Shrink pictures to this, now and in runs. Default: 1024."),
]
_SaveEvery = Annotated[int, typer.Option(metavar="STEPS", help="Between checkpoints.")]
_Seed = Annotated[int, typer.Option(help="Decides the order of the data, and every other draw.")]
_DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Give the steps and the memory, and load no weights.")
]


@command.command()
def examples(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the examples go.")],
    within_km: Annotated[float, typer.Option(help="Keep answers this near the truth.")] = 25,
    dataset: Annotated[
        Path | None,
        typer.Option(
            "--dataset",
            metavar="DATASET",
            help="Keep to its samples, matched by id, and take the photos from it.",
        ),
    ] = None,
    setup: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this setup. Repeatable.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(help="A name or a file, in place of each attempt's own prompt.")
    ] = None,
    answers_only: Annotated[
        bool, typer.Option("--answers-only", help="Leave out the reasoning and the tool rounds.")
    ] = False,
    per_photo: Annotated[
        int | None, typer.Option(metavar="N", help="Keep only each photo's N nearest attempts.")
    ] = None,
    verl: Annotated[bool, typer.Option("--verl", help="Also write verl's Parquet.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn the attempts that came near the truth into examples to fine-tune on."""
    from geotell.training.examples import ExamplesPlan, write_examples

    plan = ExamplesPlan(
        run, out, within_km, dataset, tuple(setup or ()), prompt, answers_only, per_photo, verl
    )
    with progress_display() as progress:
        summary = write_examples(plan, progress)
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
    examples: Annotated[
        Path, typer.Argument(metavar="EXAMPLES", help="A folder from `train examples`.")
    ],
    out: _Out,
    model: _Model = _SMALL_MODEL,
    epochs: _Epochs = 1,
    steps: _Steps = None,
    batch: Annotated[int, typer.Option(help="Examples in a step, for each process.")] = 4,
    learning_rate: _LearningRate = 2e-4,
    rank: _Rank = None,
    max_side: _MaxSide = None,
    save_every: _SaveEvery = 25,
    seed: _Seed = 0,
    dry_run: _DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Fine-tune an open model on examples, as a LoRA adapter."""
    from geotell.training.plans import SftPlan

    plan = SftPlan(
        examples, out, model, epochs, steps, batch, learning_rate, rank, max_side, save_every, seed
    )
    _estimate(plan, as_json) if dry_run else _tune(plan, as_json)


@command.command()
def rl(
    dataset: _Dataset,
    out: _Out,
    model: _Model = _SMALL_MODEL,
    prompt: Annotated[
        str | None, typer.Option(help="Default: the one that the model learned, or else direct.")
    ] = None,
    generations: Annotated[int, typer.Option(help="Replies to compare for each photo.")] = 4,
    max_tokens: Annotated[int, typer.Option(help="The longest reply.")] = 512,
    temperature: Annotated[float, typer.Option(help="How much the replies vary.")] = 1,
    epochs: _Epochs = 1,
    steps: _Steps = None,
    batch: Annotated[int, typer.Option(help="Photos in a step, for each process.")] = 2,
    learning_rate: _LearningRate = 5e-5,
    rank: _Rank = None,
    max_side: _MaxSide = None,
    save_every: _SaveEvery = 25,
    seed: _Seed = 0,
    column: DatasetColumns = None,
    dry_run: _DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Reinforce an open model with GRPO, rewarding near answers in the right form."""
    from geotell.training.plans import RlPlan

    plan = RlPlan(
        *(dataset, out, model, epochs, steps, batch, learning_rate, rank, max_side),
        save_every=save_every,
        seed=seed,
        prompt=prompt,
        generations=generations,
        max_tokens=max_tokens,
        temperature=temperature,
        columns=parse_column_options(column or ()),
    )
    _estimate(plan, as_json) if dry_run else _tune(plan, as_json)


@command.command()
def head(
    dataset: _Dataset,
    out: _Out,
    model: Annotated[
        str, typer.Option("--model", "-m", help="local, local:large or clip:REPO.")
    ] = "local",
    apart_km: Annotated[
        float, typer.Option(help="How far cross-validation keeps its parts from each other.")
    ] = 25,
    embeddings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where embeddings are kept. Default: in --out."),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Embed the photos on this Ray cluster.")
    ] = None,
    seed: _Seed = 0,
    column: DatasetColumns = None,
    as_json: AsJson = False,
) -> None:
    """Learn a light head on the frozen embeddings of a CLIP-like model."""
    from geotell.training.head import HeadPlan, train_head

    columns = parse_column_options(column or ())
    with progress_display() as progress:
        plan = HeadPlan(dataset, out, model, apart_km, embeddings, ray, seed, columns)
        trained = train_head(plan, progress)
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


def _estimate(plan: "SftPlan | RlPlan", as_json: bool) -> None:
    from geotell.training.tuning import estimate_training

    estimate = estimate_training(plan)
    if as_json:
        say_json(asdict(estimate) | {"fits": estimate.fits})
    else:
        _print_estimate(estimate)
    if not estimate.fits:
        tell("It does not fit. Choose a smaller model, or lower --max-side.")
        raise typer.Exit(1)


def _print_estimate(estimate: "TrainingEstimate") -> None:
    done = f", of which {estimate.steps_done:,} are done" if estimate.steps_done else ""
    say(f"Steps: {estimate.steps:,}{done}")
    say(f"Data: {estimate.examples:,} examples, of up to about {estimate.longest_tokens:,} tokens")
    say(f"Model: {estimate.parameters / 1e6:,.0f} million parameters")
    needed, there = estimate.memory_needed / 1e9, estimate.memory / 1e9
    say(f"Memory: about {needed:.1f} GB, of {there:.1f} GB on the {estimate.device}")


def _tune(plan: "SftPlan | RlPlan", as_json: bool) -> None:
    from geotell.training.plans import RlPlan
    from geotell.training.tuning import train_rl, train_sft

    with progress_display() as progress:
        trained = (
            train_rl(plan, progress) if isinstance(plan, RlPlan) else train_sft(plan, progress)
        )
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
    say(f"Curves: {trained.folder / 'curves.png'}")
    _say_how_to_run(Path(plan.out))


def _say_how_to_run(folder: Path) -> None:
    from geotell.models.local.trained import read_record
    from geotell.training.model_card import run_options

    if record := read_record(folder):
        say(f"Score it on other places: geotell run TEST {run_options(folder, record)} --out RUN")
