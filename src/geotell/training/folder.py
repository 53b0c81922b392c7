"""The folder of a training job: its settings, checkpoints, curves and model card."""

import json
import platform
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import vl_convert
from filelock import FileLock, Timeout

from geotell import __version__
from geotell.models.local.trained import FORMAT_VERSION, TrainingRecord, read_record, read_versioned
from geotell.support.errors import InputError
from geotell.support.files import replacing
from geotell.training.plans import Evaluation

EVAL_CURVE = "eval_geoscore"
_JOB_FILE = "job.json"
_WHOLE = "whole"
_MOST_POINTS = 2000
_METHODS = {
    "sft": "Supervised fine-tuning of a LoRA adapter",
    "rl": "GRPO on a LoRA adapter",
    "head": "A linear head on frozen embeddings",
}


class JobFolder:
    def __init__(self, path: Path | str, settings: Mapping[str, Any]) -> None:
        self.path = Path(path).expanduser()
        self.checkpoints = self.path / "checkpoints"
        self._settings: dict[str, Any] = json.loads(json.dumps(settings))

    @property
    def is_finished(self) -> bool:
        return read_record(self.path) is not None

    def check(self) -> None:
        """Refuse a folder of other files, or of a job that has saved work with other settings."""
        begun = read_versioned(self.path / _JOB_FILE)
        if begun is None:
            if self.path.exists() and any(f.name[0] != "." for f in self.path.iterdir()):
                raise InputError(f"{self.path} holds other files. Choose another --out.")
        elif self.is_finished or self.last_checkpoint():
            before = begun.get("settings", {})
            if changed := [name for name, now in self._settings.items() if before.get(name) != now]:
                raise InputError(
                    f"{self.path} holds a job with other settings (changed: {', '.join(changed)}). "
                    "Choose another --out."
                )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with only_writer(self.path):
            with replacing(self.path / _JOB_FILE) as scratch:
                job = {"version": FORMAT_VERSION, "settings": self._settings}
                scratch.write_text(json.dumps(job, indent=2) + "\n", "utf-8")
            yield

    def mark_whole(self, step: int) -> None:
        """A job can be killed while it saves, so only a marked checkpoint is resumed from."""
        (self.checkpoints / f"checkpoint-{step}" / _WHOLE).touch()

    def last_checkpoint(self) -> Path | None:
        whole = (mark.parent for mark in self.checkpoints.glob(f"checkpoint-*/{_WHOLE}"))
        return max(whole, key=_step_of, default=None)

    def steps_done(self) -> int:
        return _step_of(checkpoint) if (checkpoint := self.last_checkpoint()) else 0

    def scored(self, step: int) -> Path:
        """Where the adapter that was scored at this step is kept, with its scores."""
        return self.checkpoints / f"scored-{step}"

    def drop_checkpoints(self) -> None:
        """Delete them, and keep what `--report-to` wrote beside them."""
        for path in [*self.checkpoints.glob("checkpoint-*"), *self.checkpoints.glob("scored-*")]:
            shutil.rmtree(path, ignore_errors=True)
        (self.checkpoints / "README.md").unlink(missing_ok=True)
        with suppress(OSError):
            self.checkpoints.rmdir()


def _step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another job is writing {folder}.") from None
    try:
        yield
    finally:
        lock.release()


def curves_in(history: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Turn a trainer's log into a row for each step. The first curve after `step` is the main one.

    GRPO's loss hovers about 0 whatever is learned, so its rewards take the loss's place.
    """
    logged = dict.fromkeys(key for entry in history for key in entry)
    parts = {key: key.split("/")[1] for key in logged if re.fullmatch("rewards/.*/mean", key)}
    names = {"reward": "reward", **parts} if parts else {"loss": "loss"}
    rows: dict[int, dict[str, float]] = {}
    for entry in history:
        values = {name: float(entry[key]) for key, name in names.items() if key in entry}
        values |= {EVAL_CURVE: entry[EVAL_CURVE]} if EVAL_CURVE in entry else {}
        rows.setdefault(entry["step"], {"step": entry["step"]}).update(values)
    columns = ["step", *names.values(), *([EVAL_CURVE] if EVAL_CURVE in logged else [])]
    return pl.DataFrame(list(rows.values()), infer_schema_length=None).select(columns)


def write_curves(folder: Path, curves: pl.DataFrame) -> None:
    with replacing(folder / "curves.csv") as scratch:
        curves.write_csv(scratch)

    def panel(name: str) -> dict[str, Any]:
        points = curves.select("step", value=name).drop_nulls()
        window = max(1, points.height // 10)
        points = points.with_columns(
            mean=pl.col("value").rolling_mean(window, min_samples=1, center=True)
        )
        x = {"field": "step", "type": "quantitative", "axis": {"tickMinStep": 1, "format": "d"}}
        y = {"type": "quantitative", "title": name, "scale": {"zero": False}}
        marks = {"value": {"type": "circle", "opacity": 0.35}, "mean": {"type": "line"}}
        return {
            "width": 520,
            "height": 170,
            "data": {"values": points.gather_every(1 + points.height // _MOST_POINTS).to_dicts()},
            "layer": [
                {"mark": mark, "encoding": {"x": x, "y": y | {"field": field}}}
                for field, mark in marks.items()
            ],
        }

    chart = {
        "title": "Each step, and a moving mean",
        "vconcat": list(map(panel, curves.columns[1:])),
    }
    with replacing(folder / "curves.png") as scratch:
        scratch.write_bytes(vl_convert.vegalite_to_png(chart, scale=1.5, allowed_base_urls=[]))


def versions_of(*libraries: str) -> dict[str, str]:
    ours = {"geotell": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in ("torch", "transformers", *libraries)}


def run_options(folder: Path | str, record: TrainingRecord) -> str:
    """What `geotell run` needs for this model."""
    kind = "clip" if record.stages[-1].method == "head" else "hf"
    prompt = ["--prompt", record.prompts[0]] if record.prompts else []
    return shlex.join(["-m", f"{kind}:{folder}", *prompt])


def write_card(folder: Path, record: TrainingRecord) -> None:
    """Write the model card, and then the record, which marks the folder as finished."""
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
        "A score near the places that it learned from says little about others. The terms of "
        "the base model, the photos and any replies that it learned from apply to it.\n"
    )
    for number, stage in enumerate(record.stages, start=1):
        yield f"## {number}. {_METHODS[stage.method]}\n"
        if found := stage.results.get("evaluation"):
            evaluation = Evaluation(**found)
            yield f"{evaluation.verdict()}\n"
            yield from _table("Mean GeoScore at step", evaluation.geoscores)
        for heading in ("data", "settings", "results", "versions"):
            yield from _table(heading.capitalize(), getattr(stage, heading))


def _table(heading: str, facts: Mapping[Any, Any]) -> Iterator[str]:
    yield from (f"| {heading} | |", "|---|---|")
    for name, value in facts.items():
        if value is not None and name != "evaluation":
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"| {str(name).replace('_', ' ')} | {_code(text)} |"
    yield ""


def _code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"
