"""What fine-tuning and reinforcement share: the checks, the trainer and the finished folder."""

import hashlib
import json
import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from math import ceil, isfinite
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import torch
import transformers
from accelerate import PartialState
from peft import LoraConfig
from PIL import Image

from geotell.datasets.opening import open_dataset
from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Prompt, Question
from geotell.models.local import generative, pretrained
from geotell.models.local.generative import base_of
from geotell.models.local.trained import Position, TrainingRecord, TrainingStage, read_record
from geotell.runs.sample_media import SampleFiles
from geotell.support.errors import GeotellError, InputError
from geotell.support.progress import Progress
from geotell.training import estimates
from geotell.training import folder as files
from geotell.training.estimates import Work
from geotell.training.evaluation import EVALUATIONS, Evaluator, keep_best
from geotell.training.inputs import Row
from geotell.training.plans import AdapterPlan, RlPlan, TrainedAdapter, TrainingEstimate, duration

_USUAL_RANK = 16
_USUAL_SIDE = 1024
_SMALLEST_TILE = 320
"""On a smaller tile SmolVLM cannot read even a large sign, and learns to ignore the picture."""
_ROWS_MEASURED = 4
_PICTURES_REMEMBERED = 1024

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    rows: Sequence[Row]
    """Each has the paths of its files under `images`."""
    description: Mapping[str, Any]
    positions: Sequence[Position]
    prompt_names: Sequence[str]
    prompt: Prompt
    max_tokens: int
    settings: Mapping[str, Any]
    """Those of this kind of job alone, with its name under `method`."""


class AdapterJob(ABC):
    """A job that loads no weights until it runs. Under a launcher, each process has its own."""

    def __init__(self, plan: AdapterPlan) -> None:
        self.plan = plan
        self.repo = _repo_of(plan.model)
        self.earlier = read_record(self.repo)
        self.max_side = plan.max_side or (self.earlier and self.earlier.max_side) or _USUAL_SIDE
        self.rank = _rank_of(self.repo, plan.rank)
        self.on_cpu = pretrained.best_device().type == "cpu"
        self.processes = int(os.environ.get("WORLD_SIZE", "1"))
        self.batch = plan.batch or (2 if isinstance(plan, RlPlan) and self.on_cpu else 4)
        config = pretrained.load_config(base_of(self.repo))
        self.remembers_pictures = self.on_cpu and config.model_type in ("idefics3", "smolvlm")
        with pretrained.quiet_transformers(), torch.device("meta"):
            self._shape = transformers.AutoModelForImageTextToText.from_config(config)
        self.processor = generative.load_chat_processor(self.repo)
        _limit_pictures(self.processor, config, self.max_side)

    @property
    @abstractmethod
    def data(self) -> TrainingData: ...

    @abstractmethod
    def text_of(self, row: Row) -> str:
        """Return the text that the model reads for this row, as far as it is known beforehand."""

    @abstractmethod
    def work_of_step(self) -> Work: ...

    @abstractmethod
    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any: ...

    def pictures(self, paths: Sequence[Path]) -> list[Picture]:
        """Prepare a sample's pictures as a run does."""
        found, _ = SampleFiles(tuple(paths)).read()
        return [picture.prepared(ImageLimits(self.max_side)) for picture in found]

    def images(self, paths: Sequence[Path]) -> list[Image.Image]:
        return list(map(image_of, self.pictures(paths)))

    @property
    def longest_tokens(self) -> int:
        return int(self._longest_inputs["input_ids"].shape[1])

    def estimate(self) -> TrainingEstimate:
        """Check the plan, and work out what it needs."""
        self._folder.check()
        installed = transformers.integrations.get_available_reporting_integrations()
        if missing := set(self.plan.report_to) - {*installed, "none"}:
            raise InputError(f"--report-to: no tracker named '{min(missing)}' is installed.")
        per_epoch = ceil(len(self.data.rows) / (self.batch * self.processes))
        steps, tokens = self.plan.steps or ceil(self.plan.epochs * per_epoch), self.longest_tokens
        done = steps if self._folder.result() else self._folder.steps_done()
        count = len(self._evaluator.samples) / self.processes if self._evaluator else 0
        batches = ceil(count / generative.default_batch_size())
        scoring = Work(count, count * tokens, written=batches * self.data.max_tokens)
        works = [(self.work_of_step(), steps - done), (scoring, EVALUATIONS * (1 - done / steps))]
        return TrainingEstimate(
            examples=len(self.data.rows),
            steps=steps,
            steps_done=done,
            parameters=estimates.count_weights(self._shape),
            longest_tokens=tokens,
            device=pretrained.best_device().type,
            processes=self.processes,
            memory_needed=self._memory.needed,
            memory=self._memory.available,
            seconds=round(estimates.seconds_needed(self._shape, self._longest_inputs, works)),
        )

    def run(self, progress: Progress) -> TrainedAdapter:
        # This also gives each process its own GPU, before anything is put on one.
        state = PartialState(cpu=self.on_cpu)
        estimate, folder = self.estimate(), self._folder
        if finished := folder.result():
            _log.info("%s is trained already.", folder.path)
            return finished
        if self.plan.check_memory and not estimate.fits:
            raise InputError(estimate.refusal())
        claim = folder.claimed() if state.is_main_process else nullcontext()
        with claim, pretrained.quiet_transformers():
            trainer = self._open_trainer(estimate.steps, progress)
            done = estimate.steps_done
            if done and state.is_main_process:
                _log.info("Resuming after step %d.", done)
            try:
                trainer.train(str(folder.checkpoints / f"checkpoint-{done}") if done else None)
            except torch.OutOfMemoryError:
                raise GeotellError("The memory ran out. Lower --max-side.") from None
            if state.is_main_process:
                self._save(trainer)
            state.wait_for_everyone()
        return cast(TrainedAdapter, folder.result())

    def _open_trainer(self, steps: int, progress: Progress) -> Any:
        plan, model = self.plan, generative.load_chat_model(self.repo, trainable=True)
        if self.remembers_pictures:
            _remember_pictures(model)
        lora = None
        if base_of(self.repo) == self.repo:
            layers = list(estimates.text_layers(model))
            lora = LoraConfig(r=self.rank, lora_alpha=2 * self.rank, target_modules=layers)
        arguments = {
            "output_dir": str(self._folder.checkpoints),
            "max_steps": steps,
            "learning_rate": plan.learning_rate,
            "seed": plan.seed,
            "use_cpu": self.on_cpu,
            "bf16": model.dtype == torch.bfloat16,
            "fp16": model.dtype == torch.float16,
            "activation_checkpointing": self._memory.recomputes,
            "dataloader_pin_memory": False,
            "pad_to_multiple_of": None,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "save_steps": plan.save_every,
            "save_total_limit": 2,
            "disable_tqdm": True,
            "report_to": [name for name in plan.report_to if name != "none"],
        }
        trainer = self.trainer(model, arguments, processing_class=self.processor, peft_config=lora)
        trainer.remove_callback(transformers.PrinterCallback)

        def evaluate() -> None:
            if self._evaluator:
                self._evaluator.score(trainer, self.data.max_tokens, self._folder)

        trainer.add_callback(_Watcher(self._folder, progress, evaluate))
        return trainer

    def _save(self, trainer: Any) -> None:
        folder, base = self._folder.path, base_of(self.repo)
        trainer.accelerator.unwrap_model(trainer.model).save_pretrained(folder)
        self.processor.save_pretrained(folder)
        history = trainer.state.log_history
        values = files.write_curves(folder, history)
        # One step is mostly noise.
        quarter = max(1, len(values) // 4)
        start, end = (round(fmean(part), 4) for part in (values[:quarter], values[-quarter:]))
        results = {"steps": len(values), "measure": values.name, "start": start, "end": end}
        if scored := [entry["step"] for entry in history if files.EVAL_CURVE in entry]:
            results["evaluation"] = asdict(keep_best(self._folder, scored))
        if all(entry.get("frac_reward_zero_std") == 1 for entry in history if "loss" in entry):
            _log.warning(
                "No reply scored above another for the same photo, so nothing was learned. "
                "Teach the answer's form with `train sft` first, or raise --max-tokens."
            )
        settings = {name: value for name, value in self._settings.items() if name != "data"}
        settings |= {"device": trainer.model.device.type, "dtype": str(trainer.model.dtype)}
        stage = TrainingStage(
            method=settings.pop("method"),
            data=dict(self.data.description),
            settings=settings,
            results=results,
            versions=files.versions_of("trl", "peft", "accelerate"),
        )
        record = TrainingRecord(
            base=base,
            base_weights=pretrained.weights_fingerprint(base),
            stages=[*(self.earlier.stages if self.earlier else ()), stage],
            positions=self._positions,
            prompts=list(self.data.prompt_names),
            max_tokens=self.data.max_tokens,
            max_side=self.max_side,
        )
        files.write_card(folder, record)
        self._folder.drop_checkpoints()
        pretrained.unload(str(self.plan.out))

    @property
    def _positions(self) -> list[Position]:
        return [*(self.earlier.positions if self.earlier else ()), *self.data.positions]

    @cached_property
    def _evaluator(self) -> Evaluator | None:
        plan = self.plan
        if plan.eval is None:
            return None
        dataset = open_dataset(plan.eval, split=plan.eval_split, columns=plan.columns)
        return Evaluator(
            dataset, self._positions, lambda paths: Question(self.data.prompt, self.pictures(paths))
        )

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """The settings that a resumed job must share with the one that was begun."""
        digest = hashlib.sha256()
        for row in self.data.rows:
            names = [path.name for path in row["images"]]
            digest.update(json.dumps({**row, "images": names}).encode())
        named = ("epochs", "steps", "learning_rate", "seed")
        return {
            "model": self.repo,
            "data": digest.hexdigest()[:16],
            **{name: getattr(self.plan, name) for name in named},
            "batch": self.batch,
            "eval_samples": self._evaluator and len(self._evaluator.samples),
            "rank": self.rank,
            "max_side": self.max_side,
            "processes": self.processes,
            **self.data.settings,
        }

    @cached_property
    def _folder(self) -> files.JobFolder:
        return files.JobFolder(self.plan.out, self._settings)

    @cached_property
    def _longest_inputs(self) -> Any:
        rows = sorted(self.data.rows, key=lambda row: len(str(row)))[-_ROWS_MEASURED:]
        rows.append(max(self.data.rows, key=lambda row: len(row["images"])))
        process = partial(self.processor, return_tensors="pt")
        inputs = (process(text=[self.text_of(r)], images=self.images(r["images"])) for r in rows)
        return max(inputs, key=lambda one: one["input_ids"].shape[1])

    @cached_property
    def _memory(self) -> estimates.Memory:
        return estimates.memory_for(self._shape, self.rank, self.work_of_step().held)


@dataclass
class _Watcher(transformers.TrainerCallback):  # type: ignore[misc]
    _folder: files.JobFolder
    _progress: Progress
    _evaluate: Callable[[], None]

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._progress("Training", state.global_step, state.max_steps)
        if not state.global_step:
            self._evaluate()
        self._began = time.monotonic(), state.global_step

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if "loss" not in logs:
            return
        if not isfinite(float(logs["loss"])):
            raise GeotellError("The loss is no longer a number. Lower --learning-rate.")
        if state.is_world_process_zero:
            began, first = self._began
            pace = (time.monotonic() - began) / max(1, state.global_step - first)
            left = duration(pace * (state.max_steps - state.global_step))
            measure = "reward" if "reward" in logs else "loss"
            note = f"{measure} {float(logs[measure]):.3f}, {left} left"
            self._progress("Training", state.global_step, state.max_steps, note)
        self._evaluate()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        PartialState().wait_for_everyone()
        if state.is_world_process_zero:
            self._folder.mark_whole(state.global_step)
            if state.global_step < state.max_steps:
                files.write_curves(self._folder.path, state.log_history)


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
    rank: int = LoraConfig.from_pretrained(repo).r
    if asked not in (None, rank):
        raise InputError(f"{repo} is an adapter of rank {rank}, which training cannot change.")
    return rank


def _limit_pictures(processor: Any, config: Any, side: int) -> None:
    """Shrink the tile of SmolVLM and its kin, which would enlarge a picture to fill it."""
    pictures = processor.image_processor
    if hasattr(pictures, "do_image_splitting"):
        pictures.do_image_splitting = False
    if hasattr(pictures, "max_image_size") and hasattr(config, "scale_factor"):
        token_side = config.vision_config.patch_size * config.scale_factor
        across = min(max(side, _SMALLEST_TILE), config.vision_config.image_size) // token_side
        pictures.max_image_size = {"longest_edge": across * token_side}
        pictures.size = type(pictures.size)(**pictures.max_image_size)
        processor.image_seq_len = across**2


def _remember_pictures(model: Any) -> None:
    """Make SmolVLM's frozen vision half work once a picture, not once a reply and epoch."""
    model = next(part for part in model.modules() if "vision_model" in dict(part.named_children()))
    compute, seen = model.get_image_features, dict[bytes, Any]()

    def features(pixel_values: Any, pixel_attention_mask: Any = None, **_: Any) -> Any:
        rows = []
        for number, pixels in enumerate(pixel_values):
            key = hashlib.sha256(pixels.float().numpy().tobytes()).digest()
            if (found := seen.get(key)) is None:
                mask = None if pixel_attention_mask is None else pixel_attention_mask[[number]]
                with torch.no_grad():
                    (found,) = compute(pixels[None], mask, return_dict=True).pooler_output
                if len(seen) == _PICTURES_REMEMBERED:
                    seen.popitem()
                seen[key] = found
            rows.append(found)
        return transformers.modeling_outputs.BaseModelOutputWithPooling(pooler_output=rows)

    if not any(weight.requires_grad for weight in model.vision_model.parameters()):
        model.get_image_features = features
