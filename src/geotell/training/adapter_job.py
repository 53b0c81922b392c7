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
from functools import partial
from math import ceil, isfinite
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import torch
import transformers
import trl.trainer.utils
from accelerate import PartialState
from accelerate.utils import gather_object
from peft import LoraConfig

from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point, distance_km, geoscore
from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Prompt, Question
from geotell.models.local import generative, pretrained
from geotell.models.local.generative import GenerationOptions, Writer, base_of
from geotell.models.local.pretrained import default_batch_size
from geotell.models.local.trained import Position, TrainingRecord, read_record
from geotell.replies.reply import read_reply
from geotell.runs.runner import count_near
from geotell.runs.sample_media import SampleFiles
from geotell.support.errors import GeotellError, InputError
from geotell.support.files import expand_home
from geotell.support.progress import Progress
from geotell.training import estimates
from geotell.training.estimates import Work
from geotell.training.examples import Row, readable_samples
from geotell.training.folder import EVAL_CURVE, JobFolder, stage_of, write_card, write_curves
from geotell.training.plans import AdapterPlan, RlPlan, TrainedAdapter, TrainingEstimate, duration

_EVALUATIONS = 4
"""How often `--eval` scores the model once training has begun."""
_USUAL_RANK = 16
_USUAL_SIDE = 1024
_SMALLEST_TILE = 320
"""On a smaller tile SmolVLM cannot read even a large sign, and learns to ignore the picture."""
_ROWS_MEASURED = 4
_PICTURES_CACHED = 1024

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """What a job learns from, and what `--eval` then asks the model."""

    rows: Sequence[Row]
    """Each has the paths of its files under `images`."""
    description: dict[str, Any]
    positions: Sequence[Position]
    prompt_names: list[str]
    prompt: Prompt
    max_tokens: int
    settings: Mapping[str, Any]
    """Those that only this kind of job has, and its name under `method`."""


class AdapterJob(ABC):
    """A checked plan, which loads no weights until it runs. Each process has its own."""

    def __init__(self, plan: AdapterPlan) -> None:
        installed = transformers.integrations.get_available_reporting_integrations()
        if missing := set(plan.report_to) - {*installed, "none"}:
            raise InputError(f"--report-to: no tracker named '{min(missing)}' is installed.")
        self.plan = plan
        self.repo = _repo_of(plan.model)
        self.earlier = read_record(self.repo)
        self.max_side = plan.max_side or (self.earlier and self.earlier.max_side) or _USUAL_SIDE
        self.rank = _rank_of(self.repo, plan.rank)
        self.on_cpu = pretrained.best_device().type == "cpu"
        self.processes = int(os.environ.get("WORLD_SIZE", "1"))
        self.batch = plan.batch or (2 if isinstance(plan, RlPlan) and self.on_cpu else 4)
        config = pretrained.load_config(base_of(self.repo))
        self.caches_pictures = self.on_cpu and config.model_type in ("idefics3", "smolvlm")
        with pretrained.quiet_transformers(), torch.device("meta"):
            self._shape = transformers.AutoModelForImageTextToText.from_config(config)
        self.processor = generative.load_chat_processor(self.repo)
        _limit_pictures(self.processor, config, self.max_side)
        self.data = self.read_data()
        self._positions = [*(self.earlier.positions if self.earlier else ()), *self.data.positions]
        self._held_out = _read_eval(plan, self._positions)
        self.folder = JobFolder(plan.out, self._settings())
        self._longest_inputs = self._find_longest_inputs()
        self.longest_tokens = int(self._longest_inputs["input_ids"].shape[1])
        held = self.work_of_step().held
        self._memory, self._recomputes = estimates.memory_for(self._shape, self.rank, held)

    @abstractmethod
    def read_data(self) -> TrainingData: ...

    @abstractmethod
    def text_of(self, row: Row) -> str:
        """Return what the model reads for a loaded row, as far as it is known beforehand."""

    @abstractmethod
    def work_of_step(self) -> Work: ...

    @abstractmethod
    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any: ...

    def pictures(self, paths: Sequence[Path]) -> list[Picture]:
        """Prepare a sample's pictures as a run does."""
        found, _ = SampleFiles(tuple(paths)).read()
        return [picture.prepared(ImageLimits(self.max_side)) for picture in found]

    def loaded(self, row: Row) -> Row:
        """Return a row as TRL takes it, with pixels in place of paths."""
        return {**row, "images": list(map(image_of, self.pictures(row["images"])))}

    def estimate(self) -> TrainingEstimate:
        per_epoch = ceil(len(self.data.rows) / (self.batch * self.processes))
        steps, tokens = self.plan.steps or ceil(self.plan.epochs * per_epoch), self.longest_tokens
        done = steps if self.folder.result() else self.folder.steps_done()
        count = len(self._held_out) / self.processes
        batches = ceil(count / default_batch_size())
        scoring = Work(count, count * tokens, written=batches * self.data.max_tokens)
        scorings = sum(step > done or not done for step in _scored_steps(steps))
        works = [(self.work_of_step(), steps - done), (scoring, scorings)]
        return TrainingEstimate(
            examples=len(self.data.rows),
            steps=steps,
            steps_done=done,
            parameters=self._shape.num_parameters(),
            longest_tokens=tokens,
            device=pretrained.best_device().type,
            processes=self.processes,
            memory_needed=self._memory,
            memory=estimates.memory_available(),
            seconds=round(estimates.seconds_needed(self._shape, self._longest_inputs, works)),
        )

    def run(self, progress: Progress) -> TrainedAdapter:
        # This also gives each process its own GPU, before anything is put on one.
        state, folder = PartialState(cpu=self.on_cpu), self.folder
        if finished := folder.result():
            _log.info("%s is trained already.", folder.path)
            return finished
        estimate = self.estimate()
        if self.plan.check_memory and not estimate.fits:
            raise InputError(estimate.refusal())
        claim = folder.claimed() if state.is_main_process else nullcontext()
        with claim, pretrained.quiet_transformers():
            trainer = self._open_trainer(estimate.steps)
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.add_callback(_Monitor(folder, progress, partial(self._evaluate, trainer)))
            if (done := estimate.steps_done) and state.is_main_process:
                _log.info("Resuming after step %d.", done)
            try:
                trainer.train(str(folder.checkpoint(done)) if done else None)
            except torch.OutOfMemoryError:
                raise GeotellError("The memory ran out. Lower --max-side.") from None
            if state.is_main_process:
                self._save(trainer)
            state.wait_for_everyone()
        return cast(TrainedAdapter, folder.result())

    def _open_trainer(self, steps: int) -> Any:
        plan, model = self.plan, generative.load_chat_model(self.repo, trainable=True)
        if self.caches_pictures:
            _cache_picture_features(model)
        trl.trainer.utils._CHUNKED_LOGPROB_CHUNK_SIZE = estimates.words_at_once()
        layers = list(estimates.text_layers(model))
        lora = LoraConfig(r=self.rank, lora_alpha=2 * self.rank, target_modules=layers)
        arguments = {
            "output_dir": str(self.folder.checkpoints),
            "max_steps": steps,
            "learning_rate": plan.learning_rate,
            "seed": plan.seed,
            "use_cpu": self.on_cpu,
            "bf16": model.dtype == torch.bfloat16,
            "fp16": model.dtype == torch.float16,
            "activation_checkpointing": self._recomputes,
            "dataloader_pin_memory": False,
            "pad_to_multiple_of": None,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "save_steps": plan.save_every,
            "save_total_limit": 2,
            "disable_tqdm": True,
            "report_to": [name for name in plan.report_to if name != "none"],
        }
        new = lora if base_of(self.repo) == self.repo else None
        return self.trainer(model, arguments, processing_class=self.processor, peft_config=new)

    def _evaluate(self, trainer: Any) -> None:
        """Log the mean GeoScore on `--eval` and save the adapter, if this is a step for that."""
        step = trainer.state.global_step
        if not self._held_out or step not in _scored_steps(trainer.state.max_steps):
            return
        model = trainer.accelerator.unwrap_model(trainer.model).eval()
        writer = Writer(model, self.processor, GenerationOptions(self.data.max_tokens))
        scores, size = [], default_batch_size()
        with PartialState().split_between_processes(self._held_out) as own:
            for batch in (own[start : start + size] for start in range(0, len(own), size)):
                questions = [Question(self.data.prompt, self.pictures(paths)) for paths, _ in batch]
                for reply, (_, truth) in zip(writer.prepare(questions)(), batch, strict=True):
                    guess = read_reply(reply.text, stop=reply.stop).point
                    scores.append(geoscore(distance_km(guess, truth)) if guess else 0.0)
        scores = gather_object(scores)
        if trainer.is_world_process_zero():
            self.folder.save_scored(step, model, scores)
        trainer.log({EVAL_CURVE: fmean(scores)})
        model.train()

    def _save(self, trainer: Any) -> None:
        folder, base, history = self.folder, base_of(self.repo), trainer.state.log_history
        trainer.accelerator.unwrap_model(trainer.model).save_pretrained(folder.path)
        self.processor.save_pretrained(folder.path)
        values = write_curves(folder.path, history)
        # One step is mostly noise.
        quarter = max(1, len(values) // 4)
        start, end = (round(fmean(part), 4) for part in (values[:quarter], values[-quarter:]))
        results = {"steps": len(values), "measure": values.name, "start": start, "end": end}
        if self._held_out:
            results["evaluation"] = asdict(folder.keep_best(_scored_steps(len(values))))
        if all(entry.get("frac_reward_zero_std") == 1 for entry in history if "loss" in entry):
            _log.warning(
                "No reply scored above another for the same photo, so nothing was learned. "
                "Teach the answer's form with `train sft` first, or raise --max-tokens."
            )
        settings = {name: value for name, value in folder.settings.items() if name != "data"}
        settings |= {"device": trainer.model.device.type, "dtype": str(trainer.model.dtype)}
        stage = stage_of(settings.pop("method"), self.data.description, settings, results)
        record = TrainingRecord(
            base=base,
            base_weights=pretrained.weights_fingerprint(base),
            stages=[*(self.earlier.stages if self.earlier else ()), stage],
            positions=self._positions,
            prompts=self.data.prompt_names,
            max_tokens=self.data.max_tokens,
            max_side=self.max_side,
        )
        write_card(folder.path, record)
        folder.drop_checkpoints()
        pretrained.unload(str(self.plan.out))

    def _settings(self) -> dict[str, Any]:
        """Return the settings that a resumed job must share with the one that was begun."""
        digest = hashlib.sha256()
        for row in self.data.rows:
            names = [path.name for path in row["images"]]
            digest.update(json.dumps({**row, "images": names}).encode())
        named = ("epochs", "steps", "learning_rate", "seed")
        return {
            "model": self.repo,
            "data": digest.hexdigest()[:16],
            **{name: getattr(self.plan, name) for name in named},
            **{name: getattr(self, name) for name in ("batch", "rank", "max_side", "processes")},
            "eval_samples": len(self._held_out) or None,
            **self.data.settings,
        }

    def _find_longest_inputs(self) -> Any:
        rows = sorted(self.data.rows, key=lambda row: len(str(row)))[-_ROWS_MEASURED:]
        rows.append(max(self.data.rows, key=lambda row: len(row["images"])))
        process = partial(self.processor, return_tensors="pt")
        loaded = map(self.loaded, rows)
        inputs = (process(text=[self.text_of(row)], images=row["images"]) for row in loaded)
        return max(inputs, key=lambda one: one["input_ids"].shape[1])


@dataclass
class _Monitor(transformers.TrainerCallback):  # type: ignore[misc]
    """Reports each step, has the model scored, and marks each checkpoint as whole."""

    _folder: JobFolder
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
                write_curves(self._folder.path, state.log_history)


def _scored_steps(steps: int) -> list[int]:
    return sorted({ceil(steps * n / _EVALUATIONS) for n in range(_EVALUATIONS + 1)})


def _read_eval(plan: AdapterPlan, trained: Sequence[Position]) -> list[tuple[list[Path], Point]]:
    """Return the files and the true position of each sample of `--eval`."""
    if plan.eval is None:
        return []
    dataset = open_dataset(plan.eval, split=plan.eval_split, columns=plan.columns)
    if len(samples := readable_samples(dataset)) < 2:
        raise InputError("--eval needs at least 2 samples.")
    if near := count_near(trained, samples):
        _log.warning(
            "%d samples of --eval lie within 25 km of the training photos, so their scores "
            "will flatter the model. Divide the photos with `geotell dataset split`.",
            near,
        )
    return [(dataset.paths_of(sample), sample.position) for sample in samples]


def _repo_of(model: str) -> str:
    repo = model.removeprefix("hf:")
    if (folder := expand_home(repo)).is_dir() and repo:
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


def _cache_picture_features(model: Any) -> None:
    """Run SmolVLM's frozen vision half once for each picture, not for each reply and epoch."""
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
                if len(seen) == _PICTURES_CACHED:
                    seen.popitem()
                seen[key] = found
            rows.append(found)
        return transformers.modeling_outputs.BaseModelOutputWithPooling(pooler_output=rows)

    if not any(weight.requires_grad for weight in model.vision_model.parameters()):
        model.get_image_features = features
