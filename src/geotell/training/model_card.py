"""Describe a trained model: its record for geotell, its model card and its curves."""

import json
import platform
import shlex
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl
import vl_convert

from geotell import __version__
from geotell.models.local.trained import RECORD_FILE, TrainingRecord
from geotell.support.files import replacing

Curves = Mapping[str, Sequence[float]]
"""A value for each step. The first curve is the one that the job is judged by."""

_MOST_POINTS = 2000


def curves_in(history: Sequence[Mapping[str, Any]]) -> Curves:
    """From a trainer's log. GRPO's loss hovers about 0 whatever is learned, so it is left out."""
    steps = [entry for entry in history if "loss" in entry]
    if not steps or "reward" not in steps[0]:
        return {"loss": [float(entry["loss"]) for entry in steps]}
    parts = [key for key in steps[0] if key.startswith("rewards/") and key.endswith("/mean")]
    names = {"reward": "reward", **{key.split("/")[1]: key for key in parts}}
    return {name: [float(entry[key]) for entry in steps] for name, key in names.items()}


def start_and_end(values: Sequence[float]) -> tuple[float, float]:
    """The means of the first and the last quarter, since one step is mostly noise."""
    quarter = max(1, len(values) // 4)
    return fmean(values[:quarter]), fmean(values[-quarter:])


def write_curves(folder: Path, curves: Curves) -> None:
    table = pl.DataFrame(dict(curves)).with_row_index("step", offset=1)
    with replacing(folder / "curves.csv") as scratch:
        table.write_csv(scratch)
    mean = pl.col("value").rolling_mean(max(1, table.height // 10), min_samples=1, center=True)
    points = table.unpivot(index="step").with_columns(mean=mean.over("variable"))
    points = points.filter(pl.col("step") % (1 + table.height // _MOST_POINTS) == 0)
    x = {"field": "step", "type": "quantitative", "axis": {"tickMinStep": 1, "format": "d"}}

    def panel(name: str) -> dict[str, Any]:
        y = {"type": "quantitative", "title": name, "scale": {"zero": False}}
        return {
            "width": 520,
            "height": 170,
            "data": {"values": points.filter(variable=name).to_dicts()},
            "layer": [
                {"mark": mark, "encoding": {"x": x, "y": y | {"field": field}}}
                for field, mark in (
                    ("value", {"type": "circle", "opacity": 0.35}),
                    ("mean", {"type": "line"}),
                )
            ],
        }

    chart = {"title": "Each step, and a moving mean", "vconcat": list(map(panel, curves))}
    with replacing(folder / "curves.png") as scratch:
        scratch.write_bytes(vl_convert.vegalite_to_png(chart, scale=1.5, allowed_base_urls=[]))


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
