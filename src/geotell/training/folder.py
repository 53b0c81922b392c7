"""The folder of a training job: its settings, checkpoints, curves and model card."""

import json
import platform
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import polars as pl
import vl_convert
from filelock import FileLock, Timeout
from jinja2 import Template

from geotell import __version__
from geotell.models.local.trained import (
    FORMAT_VERSION,
    RECORD_FILE,
    Facts,
    TrainingRecord,
    TrainingStage,
    read_record,
    read_versioned,
)
from geotell.support.errors import InputError
from geotell.support.files import expand_home, replacing
from geotell.training.plans import Evaluation, TrainedAdapter

EVAL_CURVE = "eval_geoscore"
_JOB_FILE = "job.json"
_WHOLE = "whole"
_MOST_POINTS = 2000


class JobFolder:
    """An adapter's folder. One with other files, or with work of other settings, is refused."""

    def __init__(self, path: Path | str, settings: Mapping[str, Any]) -> None:
        self.path = expand_home(path)
        self.checkpoints = self.path / "checkpoints"
        self.settings: dict[str, Any] = json.loads(json.dumps(settings))
        begun = read_versioned(self.path / _JOB_FILE, dict)
        if begun is None:
            refuse_other_files(self.path)
        elif self.result() or self.steps_done():
            before = begun.get("settings", {})
            if changed := [name for name, now in self.settings.items() if before.get(name) != now]:
                raise InputError(
                    f"{self.path} holds a job with other settings (changed: {', '.join(changed)}). "
                    "Choose another --out."
                )

    def result(self) -> TrainedAdapter | None:
        """Return None until the job has finished."""
        record = read_record(self.path)
        return TrainedAdapter(self.path, **record.stages[-1].results) if record else None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with only_writer(self.path):
            job = {"version": FORMAT_VERSION, "settings": self.settings}
            _write(self.path / _JOB_FILE, json.dumps(job, indent=2))
            yield

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"checkpoint-{step}"

    def mark_whole(self, step: int) -> None:
        """Mark a checkpoint as one to resume from. A job can be killed while it saves."""
        (self.checkpoint(step) / _WHOLE).touch()

    def steps_done(self) -> int:
        marks = self.checkpoints.glob(f"checkpoint-*/{_WHOLE}")
        return max((int(mark.parent.name.removeprefix("checkpoint-")) for mark in marks), default=0)

    def save_scored(self, step: int, model: Any, scores: Sequence[float]) -> None:
        model.save_pretrained(kept := self.checkpoints / f"scored-{step}")
        _write(kept / "scores.json", json.dumps(scores))

    def keep_best(self, steps: Sequence[int]) -> Evaluation:
        """Of the trained adapters that were scored at these steps, make the best the folder's."""
        kept = {step: self.checkpoints / f"scored-{step}" for step in steps}
        scores = {n: json.loads((kept[n] / "scores.json").read_bytes()) for n in steps}
        means = {step: round(fmean(values), 1) for step, values in scores.items()}
        best = max(reversed(steps[1:]), key=means.__getitem__)
        shutil.copy(kept[best] / "adapter_model.safetensors", self.path)
        gains = [after - before for before, after in zip(scores[0], scores[best], strict=True)]
        gain, margin = fmean(gains), 1.96 * stdev(gains) / len(gains) ** 0.5
        return Evaluation(len(gains), means, best, (round(gain - margin), round(gain + margin)))

    def drop_checkpoints(self) -> None:
        """Delete the checkpoints, and keep what `--report-to` wrote beside them."""
        for path in [*self.checkpoints.glob("checkpoint-*"), *self.checkpoints.glob("scored-*")]:
            shutil.rmtree(path, ignore_errors=True)
        (self.checkpoints / "README.md").unlink(missing_ok=True)
        with suppress(OSError):
            self.checkpoints.rmdir()


def refuse_other_files(folder: Path, *ours: str) -> None:
    """Refuse an --out that holds anything but hidden files and those named."""
    names = {file.name.removesuffix("-journal") for file in folder.glob("[!.]*")}
    if folder.is_file() or names - set(ours):
        raise InputError(f"{folder} holds other files. Choose another --out.")


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"Another job is writing {folder}.") from None
    with lock:
        yield


def write_curves(folder: Path, history: Sequence[Mapping[str, Any]]) -> pl.Series:
    """Write a trainer's log as a table and a chart, and return the curve that judges the job.

    GRPO's loss hovers about 0 whatever is learned, so its rewards take the loss's place.
    """
    log = pl.DataFrame(history, infer_schema_length=None)
    parts = {key: key.split("/")[1] for key in log.columns if re.fullmatch("rewards/.*/mean", key)}
    names = ["reward", *parts] if parts else ["loss"]
    names += [EVAL_CURVE] if EVAL_CURVE in log.columns else []
    curves = log.group_by("step").agg(pl.col(names).max()).sort("step").rename(parts)
    with replacing(folder / "curves.csv") as scratch:
        curves.write_csv(scratch)

    def panel(name: str) -> dict[str, Any]:
        points = curves.select("step", value=name).drop_nulls()
        mean = pl.col("value").rolling_mean(1 + points.height // 10, min_samples=1, center=True)
        points = points.with_columns(mean=mean).gather_every(1 + points.height // _MOST_POINTS)
        x = {"field": "step", "type": "quantitative", "axis": {"tickMinStep": 1, "format": "d"}}
        y = {"type": "quantitative", "title": name, "scale": {"zero": False}}
        marks = {"value": {"type": "circle", "opacity": 0.35}, "mean": {"type": "line"}}
        layers = [{"mark": marks[f], "encoding": {"x": x, "y": y | {"field": f}}} for f in marks]
        return {"width": 520, "height": 170, "data": {"values": points.to_dicts()}, "layer": layers}

    panels = list(map(panel, curves.columns[1:]))
    chart = {"title": "Each step, and a moving mean", "vconcat": panels}
    with replacing(folder / "curves.png") as scratch:
        scratch.write_bytes(vl_convert.vegalite_to_png(chart, scale=1.5, allowed_base_urls=[]))
    return curves[names[0]].drop_nulls()


def stage_of(method: Any, data: Facts, settings: Facts, results: Facts) -> TrainingStage:
    """Describe a finished job, with the versions of the libraries that did it."""
    libraries = ["numpy"] if method == "head" else ["trl", "peft", "accelerate"]
    versions = {"geotell": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("torch", "transformers", *libraries)}
    return TrainingStage(method, data, settings, results, versions)


def write_card(folder: Path, record: TrainingRecord) -> None:
    """Write the model card, and then the record, which marks the folder as finished."""
    source = (Path(__file__).with_name("templates") / "card.md").read_text("utf-8")
    template, dumps = Template(source, trim_blocks=True), partial(json.dumps, ensure_ascii=False)
    helpers = {"dumps": dumps, "Path": Path, "Evaluation": Evaluation}
    card = template.render(helpers, name=folder.resolve().name, record=record)
    _write(folder / "README.md", card)
    _write(folder / RECORD_FILE, record.model_dump_json())


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text.strip() + "\n", "utf-8")
