"""SmolVLM-256M before training, after `train sft` and after `train rl`, on unseen places."""

import time
from pathlib import Path

import numpy as np

import geotell
from benchmarks.harness import SHARED_DATA, Row
from benchmarks.training_data import STREET_VIEWS, geoscores, with_interval, work_folder
from geotell.training.plans import SMALL_MODEL

TEACHERS = ("claude-3.5-sonnet", "gpt-4o", "o1", "llama-3.2-90b-vision", "llava-v1.6-mistral-7b")
ANSWER_TOKENS = 64
LONGEST_MINUTES = 60


def measure(quick: bool) -> list[Row]:
    with work_folder() as folder:
        train, scored = folder / "split" / "train.csv", folder / "scored"
        write_examples(folder, train)
        began = time.monotonic()
        geotell.train_sft(
            geotell.SftPlan(
                folder / "examples",
                folder / "sft",
                epochs=0.5 if quick else 3,
                batch=8,
                learning_rate=5e-4,
                max_side=320,
            )
        )
        minutes = (time.monotonic() - began) / 60
        reinforced = geotell.train_rl(
            geotell.RlPlan(
                train,
                folder / "rl",
                f"hf:{folder / 'sft'}",
                steps=4 if quick else 80,
                max_tokens=ANSWER_TOKENS,
            )
        )
        repos = {"untrained": SMALL_MODEL, "sft": folder / "sft", "rl": folder / "rl"}
        geotell.run(
            geotell.Plan(
                folder / "split" / "test.csv",
                [geotell.ModelChoice(f"hf:{repo}", label) for label, repo in repos.items()],
                out=scored,
                prompts=["direct"],
                max_tokens=ANSWER_TOKENS,
                limit=10 if quick else 120,
            )
        )
        before, tuned, last = (geoscores(scored, f"{label} [direct]") for label in repos)
        readable = {label: share_answered(scored, f"{label} [direct]") for label in repos}
    return [
        Row(
            "`train sft`, time",
            f"{minutes:.0f} min",
            target=f"{LONGEST_MINUTES} min",
            met=minutes <= LONGEST_MINUTES,
        ),
        Row(
            f"`train sft`, readable answers on {len(tuned)} photos",
            f"{readable['sft']:.0%}",
            f"untrained: {readable['untrained']:.0%}",
            target="95%",
            met=readable["sft"] >= 0.95,
        ),
        Row(
            "`train sft`, mean GeoScore",
            with_interval(tuned),
            f"untrained: {with_interval(before)}",
            with_interval(tuned - before, "+"),
            "higher",
            tuned.mean() > before.mean(),
        ),
        Row(
            f"`train rl`, mean reward in the last quarter of {reinforced.steps} steps",
            f"{reinforced.end:.3f}",
            f"first quarter: {reinforced.start:.3f}",
            target="higher",
            met=reinforced.end > reinforced.start,
        ),
        Row(
            f"`train rl`, mean GeoScore ({readable['rl']:.0%} readable)",
            with_interval(last),
            f"before it: {with_interval(tuned)}",
            with_interval(last - tuned, "+"),
        ),
    ]


def write_examples(folder: Path, train: Path) -> None:
    """From the nearest answer that any of five published models gave for each photo."""
    if (folder / "examples").exists():
        return
    for name in TEACHERS:
        replies = SHARED_DATA / "replies" / "jay2025" / f"{name}.csv"
        geotell.import_replies(STREET_VIEWS, replies, out=folder / "teachers", model=name)
    geotell.write_examples(
        geotell.ExamplesPlan(
            folder / "teachers",
            folder / "examples",
            within_km=200,
            dataset=train,
            answers_only=True,
            per_photo=1,
        )
    )


def share_answered(run: Path, setup: str) -> float:
    with geotell.Run.open(run, setups=setup) as opened:
        return float(np.mean(opened.attempts()["outcome"].to_numpy() == "answered"))
