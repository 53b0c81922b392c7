"""What fine-tuning and reinforcement share: the checks, the trainer and the finished folder."""

import hashlib
import json
import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isfinite, isqrt
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import PartialState
from PIL import Image

from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits
from geotell.models.local.fingerprint import weights_fingerprint
from geotell.models.local.generative import base_of, load_chat_model, load_chat_processor
from geotell.models.local.pretrained import (
    ADAPTER_CONFIG,
    best_device,
    load_config,
    quiet_transformers,
    unload,
)
from geotell.models.local.trained import Position, TrainingRecord, TrainingStage, read_record
from geotell.runs.sample_media import SampleFiles
from geotell.support.errors import GeotellError, InputError
from geotell.support.progress import Progress
from geotell.training import memory
from geotell.training.example_files import Row
from geotell.training.job_folder import JobFolder, step_of
from geotell.training.model_card import (
    curves_in,
    start_and_end,
    versions_of,
    write_card,
    write_curves,
)
from geotell.training.plans import AdapterPlan, TrainedAdapter, TrainingEstimate

_USUAL_RANK = 16
_USUAL_SIDE = 1024
_ROWS_MEASURED = 4

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    rows: Sequence[Row]
    """Each has the paths of its files under `images`."""
    description: Mapping[str, Any]
    positions: Sequence[Position]
    prompts: Sequence[str]


class AdapterJob(ABC):
    """Making one loads no weights. Under a launcher, every process makes its own."""

    def __init__(self, plan: AdapterPlan) -> None:
        self.plan = plan
        self.repo = _repo_of(plan.model)
        self.earlier = read_record(self.repo)
        self.max_side = plan.max_side or (self.earlier and self.earlier.max_side) or _USUAL_SIDE
        self.rank = _rank_of(self.repo, plan.rank)
        self.on_processor = best_device().type == "cpu"
        self.processes = int(os.environ.get("WORLD_SIZE", "1"))

    @property
    @abstractmethod
    def data(self) -> TrainingData: ...

    @abstractmethod
    def own_settings(self) -> dict[str, Any]:
        """With the method's name under `method`."""

    @abstractmethod
    def text_of(self, row: Row) -> str:
        """All that is known beforehand of what the model reads for this row."""

    @abstractmethod
    def tokens_held(self, longest: int) -> int: ...

    @abstractmethod
    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any: ...

    @cached_property
    def processor(self) -> Any:
        processor = load_chat_processor(self.repo)
        _limit_pictures(processor, self._shape.config, self.max_side)
        return processor

    def pictures(self, paths: Sequence[str]) -> list[Image.Image]:
        """By the way that they reach the model in a run."""
        found, _ = SampleFiles(tuple(map(Path, paths))).read()
        return [image_of(picture.prepared(ImageLimits(self.max_side))) for picture in found]

    @cached_property
    def estimate(self) -> TrainingEstimate:
        plan, count = self.plan, len(self.data.rows)
        steps = plan.steps or ceil(plan.epochs * ceil(count / (plan.batch * self.processes)))
        self._folder.check()
        checkpoint = self._folder.last_checkpoint()
        return TrainingEstimate(
            examples=count,
            steps=steps,
            steps_done=steps
            if self._folder.is_finished
            else step_of(checkpoint)
            if checkpoint
            else 0,
            parameters=sum(weight.numel() for weight in self._shape.parameters()),
            longest_tokens=self._longest_tokens,
            device=best_device().type,
            processes=self.processes,
            memory_needed=self._bytes_needed(recomputes=self._recomputes),
            memory=memory.bytes_for_a_process(),
        )

    def run(self, progress: Progress) -> TrainedAdapter:
        estimate, folder = self.estimate, self._folder
        if folder.is_finished:
            _log.info("%s is trained already.", folder.path)
            return self._result()
        if not estimate.fits:
            raise InputError(
                f"Training {self.plan.model} needs about {estimate.memory_needed / 1e9:.1f} GB, "
                f"and the {estimate.device} has {estimate.memory / 1e9:.1f} GB for it. "
                "Choose a smaller model, or lower --max-side."
            )
        # This also gives each process its own GPU, before the weights are put on one.
        state = PartialState(cpu=self.on_processor)
        with folder.claimed() if state.is_main_process else nullcontext(), _quiet():
            trainer = self._open_trainer(progress)
            if estimate.steps_done and state.is_main_process:
                _log.info("Resuming after step %d.", estimate.steps_done)
            checkpoint = folder.last_checkpoint()
            try:
                trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
            except torch.OutOfMemoryError:
                raise GeotellError("The memory ran out. Lower --max-side.") from None
            if state.is_main_process:
                self._save(trainer)
            state.wait_for_everyone()
        return self._result()

    def _open_trainer(self, progress: Progress) -> Any:
        from peft import LoraConfig

        plan, model = self.plan, load_chat_model(self.repo, trainable=True)
        adapter = None
        if base_of(self.repo) == self.repo:
            layers = list(memory.text_layers(model))
            adapter = LoraConfig(r=self.rank, lora_alpha=2 * self.rank, target_modules=layers)
        arguments = {
            "output_dir": str(self._folder.checkpoints),
            "max_steps": self.estimate.steps,
            "learning_rate": plan.learning_rate,
            "seed": plan.seed,
            "use_cpu": self.on_processor,
            "bf16": model.dtype == torch.bfloat16,
            "fp16": model.dtype == torch.float16,
            "activation_checkpointing": self._recomputes,
            "pad_to_multiple_of": None,
            "dataloader_pin_memory": False,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "save_steps": plan.save_every,
            "save_total_limit": 2,
            "disable_tqdm": True,
            "report_to": "none",
        }
        watcher = _Watcher(self._folder, progress)
        trainer = self.trainer(
            model,
            arguments,
            processing_class=self.processor,
            peft_config=adapter,
            callbacks=[watcher],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer

    def _save(self, trainer: Any) -> None:
        folder, base = self._folder.path, base_of(self.repo)
        trainer.accelerator.unwrap_model(trainer.model).save_pretrained(folder)
        self.processor.save_pretrained(folder)
        curves = curves_in(trainer.state.log_history)
        write_curves(folder, curves)
        measure, values = next(iter(curves.items()))
        start, end = (round(value, 4) for value in start_and_end(values))
        settings = {name: value for name, value in self._settings.items() if name != "data"}
        stage = TrainingStage(
            method=settings.pop("method"),
            data=dict(self.data.description),
            settings=settings | {"device": best_device().type, "dtype": str(trainer.model.dtype)},
            results={"steps": len(values), "measure": measure, "start": start, "end": end},
            versions=versions_of("trl", "peft", "accelerate"),
        )
        earlier = self.earlier
        record = TrainingRecord(
            base=base,
            base_weights=weights_fingerprint(base),
            stages=[*(earlier.stages if earlier else ()), stage],
            positions=sorted({*(earlier.positions if earlier else ()), *self.data.positions}),
            prompts=list(self.data.prompts),
            max_side=self.max_side,
        )
        write_card(folder, record)
        self._folder.drop_checkpoints()
        unload(str(self.plan.out))

    def _result(self) -> TrainedAdapter:
        record = read_record(self._folder.path)
        assert record
        return TrainedAdapter(self._folder.path, **record.stages[-1].results)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """All that a resumed job must share with the one that was begun."""
        digest = hashlib.sha256()
        for row in self.data.rows:
            names = [Path(path).name for path in row["images"]]
            digest.update(json.dumps({**row, "images": names}).encode())
        named = ("epochs", "steps", "batch", "learning_rate", "seed")
        return {
            "model": self.repo,
            "data": digest.hexdigest()[:16],
            **{name: getattr(self.plan, name) for name in named},
            "rank": self.rank,
            "max_side": self.max_side,
            "processes": self.processes,
            **self.own_settings(),
        }

    @cached_property
    def _folder(self) -> JobFolder:
        return JobFolder(self.plan.out, self._settings)

    @cached_property
    def _shape(self) -> Any:
        config = load_config(base_of(self.repo))
        with quiet_transformers():
            return memory.empty_model(config)

    @cached_property
    def _longest_tokens(self) -> int:
        rows = sorted(self.data.rows, key=lambda row: len(json.dumps(row)))[-_ROWS_MEASURED:]
        rows.append(max(self.data.rows, key=lambda row: len(row["images"])))
        return max(
            len(self.processor(text=[text], images=self.pictures(row["images"]))["input_ids"][0])
            for row in rows
            for text in [self.text_of(row)]
        )

    @cached_property
    def _recomputes(self) -> bool:
        """Doing each layer's work twice saves memory and costs a third more time."""
        return self._bytes_needed(recomputes=False) > memory.bytes_for_a_process() / 2

    def _bytes_needed(self, *, recomputes: bool) -> int:
        tokens = self.tokens_held(self._longest_tokens)
        return memory.bytes_needed(self._shape, self.rank, tokens, recomputes=recomputes)


class _Watcher(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, folder: JobFolder, progress: Progress) -> None:
        self._folder, self._progress = folder, progress

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._began = time.monotonic(), state.global_step
        if state.is_world_process_zero:
            self._progress("Training", state.global_step, state.max_steps)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if "loss" not in logs:
            return
        if not isfinite(float(logs["loss"])):
            raise GeotellError("The loss is no longer a number. Lower --learning-rate.")
        if state.is_world_process_zero:
            began, first = self._began
            pace = (time.monotonic() - began) / max(1, state.global_step - first)
            left = _duration(pace * (state.max_steps - state.global_step))
            measure = "reward" if "reward" in logs else "loss"
            note = f"{measure} {float(logs[measure]):.3f}, {left} left"
            self._progress("Training", state.global_step, state.max_steps, note)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        PartialState().wait_for_everyone()
        if state.is_world_process_zero:
            self._folder.mark_whole(state.global_step)
            if state.global_step < state.max_steps:
                write_curves(self._folder.path, curves_in(state.log_history))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _repo_of(model: str) -> str:
    repo = model.removeprefix("hf:")
    if (folder := Path(repo).expanduser()).is_dir() and repo:
        return str(folder.resolve())
    if repo == "local" or ":" in repo or not repo:
        raise InputError(
            f"'{model}' is not an open model that writes text. Name one as hf:REPO. "
            "For local and clip: models, use `geotell train head`."
        )
    return repo


def _rank_of(repo: str, asked: int | None) -> int:
    if base_of(repo) == repo:
        return asked or _USUAL_RANK
    rank = int(json.loads((Path(repo) / ADAPTER_CONFIG).read_bytes()).get("r", _USUAL_RANK))
    if asked not in (None, rank):
        raise InputError(f"{repo} is an adapter of rank {rank}, which training cannot change.")
    return rank


def _limit_pictures(processor: Any, config: Any, side: int) -> None:
    """SmolVLM and its kin enlarge a picture to fill their tiles, so theirs are made smaller."""
    pictures = processor.image_processor
    if hasattr(pictures, "do_image_splitting"):
        pictures.do_image_splitting = False
    if hasattr(pictures, "max_image_size") and hasattr(config, "scale_factor"):
        token_side = config.vision_config.patch_size * config.scale_factor
        tokens = max(1, min(side, config.vision_config.image_size) // token_side) ** 2
        pictures.max_image_size = {"longest_edge": isqrt(tokens) * token_side}
        pictures.size = type(pictures.size)(**pictures.max_image_size)
        processor.image_seq_len = tokens


@contextmanager
def _quiet() -> Iterator[None]:
    """The libraries' notes are about options that geotell's user does not set."""
    loggers = [logging.getLogger(name) for name in ("trl", "accelerate", "datasets")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with quiet_transformers():
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
