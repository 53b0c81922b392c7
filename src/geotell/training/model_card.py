"""Writes what a trained model is: its record for geotell, and its card for people."""

import json
import platform
import shlex
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from geotell import __version__
from geotell.models.local.trained import RECORD_FILE, TrainingRecord
from geotell.support.files import replacing

_METHODS = {
    "sft": "Supervised fine-tuning of a LoRA adapter",
    "rl": "GRPO on a LoRA adapter",
    "head": "A linear head on frozen embeddings",
}


def versions_of(*libraries: str) -> dict[str, str]:
    ours = {"geotell": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in ("torch", "transformers", *libraries)}


def run_options(folder: Path | str, record: TrainingRecord) -> str:
    """What `geotell run` needs for this model."""
    kind = "clip" if record.stages[-1].method == "head" else "hf"
    prompt = ["--prompt", record.prompts[0]] if record.prompts else []
    return shlex.join(["-m", f"{kind}:{folder}", *prompt])


def write_card(folder: Path, record: TrainingRecord) -> None:
    """The record goes last, since it marks the folder as finished."""
    with replacing(folder / "README.md") as scratch:
        scratch.write_text("\n".join(_lines(folder.resolve().name, record)), "utf-8")
    record.write(folder)


def _lines(name: str, record: TrainingRecord) -> Iterator[str]:
    # The hub refuses a card whose base model is a folder.
    base = [] if Path(record.base).is_absolute() else [f"base_model: {json.dumps(record.base)}"]
    yield from ("---", *base, "tags: [geotell, geolocation]", "---", "")
    yield f"# {_code(name)}\n"
    yield f"Guesses where a photo was taken. It needs its base model, {_code(record.base)}.\n"
    yield f"    geotell run DATASET {run_options(name, record)} --out RUN\n"
    yield (
        f"It learned from photos at {len(record.positions):,} positions, which {RECORD_FILE} lists "
        "to about a kilometre. A score near those says little about other places. The terms of "
        "the base model, the photos and any replies that it learned from apply to it.\n"
    )
    for number, stage in enumerate(record.stages, start=1):
        yield f"## {number}. {_METHODS[stage.method]}\n"
        for heading in ("data", "settings", "results", "versions"):
            yield from _table(heading.capitalize(), getattr(stage, heading))


def _table(heading: str, facts: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"| {heading} | |", "|---|---|")
    for name, value in facts.items():
        if value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"| {name.replace('_', ' ')} | {_code(text)} |"
    yield ""


def _code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"
