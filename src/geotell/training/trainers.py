"""The two kinds of adapter job: TRL's SFTTrainer on examples, and its GRPOTrainer on photos."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

import datasets
import trl
from jinja2 import TemplateError

from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point
from geotell.media.photo.decode import image_of
from geotell.messages import Prompt, Question
from geotell.models.local.generative import chat_of, template_takes_tools
from geotell.models.prompts import PROMPTS, load_prompt
from geotell.runs.prompting import hint_columns
from geotell.support.errors import InputError
from geotell.training.adapter_job import AdapterJob, TrainingData
from geotell.training.estimates import Work
from geotell.training.examples import Row, read_examples, readable_samples
from geotell.training.plans import RlPlan
from geotell.training.rewards import Reward

# Short examples go through the model together, and long ones one by one.
_TOKENS_AT_ONCE = 2048
_WARM_UP_SHARE = 0.05
"""Its first step has a learning rate of 0, so a job of under 20 steps does without."""
_SHORT_REPLY_TOKENS = 64
_LONG_REPLY_TOKENS = 512

_log = logging.getLogger(__name__)


class SftJob(AdapterJob):
    def read_data(self) -> TrainingData:
        summary, rows = read_examples(self.plan.data)
        plain = [row for row in rows if not row["tools"]]
        if len(plain) < len(rows) and not template_takes_tools(self.processor):
            cause = f"The chat template of {self.plan.model} has no place for tools"
            if not plain:
                raise InputError(f"{cause}, and every example uses them.")
            _log.warning("%s, so %d examples are left out.", cause, len(rows) - len(plain))
            rows = plain
        description = {
            "folder": Path(self.plan.data).resolve().name,
            "examples": len(rows),
            "run": summary.run,
            "within_km": summary.within_km,
            "attempts": summary.attempts,
        }
        # The scores of `--eval` come from asking what most examples ask.
        asked = Counter(row["prompt"][0]["content"][-1].get("text", "") for row in rows)
        rendered = [self._rendered(row) for row in rows]
        longest = max((row["completion"] for row in rendered), key=len)
        most = max(_SHORT_REPLY_TOKENS, len(self.processor.tokenizer.encode(longest)) * 3 // 2)
        prompt, settings = Prompt("examples", asked.most_common(1)[0][0]), {"method": "sft"}
        positions, names = summary.positions, summary.prompts
        return TrainingData(rendered, description, positions, names, prompt, most, settings)

    def text_of(self, row: Row) -> str:
        return str(row["prompt"] + row["completion"])

    def work_of_step(self) -> Work:
        tokens = self.longest_tokens
        return Work(self.batch, trained=self.batch * tokens, held=self._at_once() * tokens)

    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any:
        config = trl.SFTConfig(
            **arguments,
            per_device_train_batch_size=self._at_once(),
            gradient_accumulation_steps=self.batch // self._at_once(),
            warmup_steps=_WARM_UP_SHARE if arguments["max_steps"] * _WARM_UP_SHARE >= 1 else 0,
            # TRL would cut through a picture's tokens. The pictures are limited instead.
            max_length=None,
        )
        return trl.SFTTrainer(model, _on_one_gpu(config), train_dataset=_dataset(self), **common)

    def _at_once(self) -> int:
        most = min(self.batch, max(1, _TOKENS_AT_ONCE // self.longest_tokens))
        return max(count for count in range(1, most + 1) if self.batch % count == 0)

    def _rendered(self, row: Row) -> Row:
        """Render it as text, since TRL's collator for pictures gives the template no tools."""
        chat = {"prompt": row["prompt"], "completion": row["completion"]}
        try:
            texts = trl.apply_chat_template(chat, self.processor, tools=row["tools"])
        except (TemplateError, ValueError) as error:
            raise InputError(f"{self.plan.model} cannot take an example: {error}") from None
        return {**texts, "images": row["images"]}


class RlJob(AdapterJob):
    plan: RlPlan

    def read_data(self) -> TrainingData:
        learned = self.earlier.prompts[0] if self.earlier and self.earlier.prompts else "direct"
        if self.plan.prompt is None and learned not in PROMPTS:
            raise InputError(
                f"{self.plan.model} learned the prompt {learned}. Give it as --prompt."
            )
        prompt = load_prompt(self.plan.prompt or learned)
        dataset = open_dataset(self.plan.data, split=self.plan.split, columns=self.plan.columns)
        if hint_columns(prompt, dataset.samples):
            raise InputError("`train rl` gives no hints. Choose a prompt without {{fields}}.")
        samples = readable_samples(dataset)
        if len(samples) < (fewest := self.batch * self.processes):
            raise InputError(f"A step takes {fewest} photos, and there are {len(samples)}.")
        truths = [(sample.position.lat, sample.position.lon) for sample in samples]
        rows = [{"images": dataset.paths_of(s), "truth": truths[n]} for n, s in enumerate(samples)]
        description = {"dataset": dataset.source.name, "samples": len(samples)}
        fitting = self.earlier.max_tokens if self.earlier and prompt.name == learned else None
        is_short = self.on_cpu and prompt.name == "direct"
        usual = _SHORT_REPLY_TOKENS if is_short else _LONG_REPLY_TOKENS
        max_tokens = self.plan.max_tokens or fitting or usual
        settings = {
            "method": "rl",
            "generations": self.generations,
            "max_tokens": max_tokens,
            "temperature": self.plan.temperature,
            "prompt": f"{prompt.system}\n\n{prompt.user}".strip(),
            "rewards": _names(self.plan.rewards),
        }
        return TrainingData(rows, description, truths, [prompt.name], prompt, max_tokens, settings)

    @property
    def generations(self) -> int:
        return self.plan.generations or (4 if self.on_cpu else 8)

    def loaded(self, row: Row) -> Row:
        question = Question(self.data.prompt, self.pictures(row["images"]))
        images = list(map(image_of, question.pictures))
        return {**row, "prompt": chat_of(question.messages), "images": images}

    def text_of(self, row: Row) -> str:
        return str(self.processor.apply_chat_template(row["prompt"], add_generation_prompt=True))

    def work_of_step(self) -> Work:
        pictures = self.batch * (1 if self.caches_pictures else 2 * self.generations)
        written = self.data.max_tokens
        held = self.generations * (self.longest_tokens + written)
        # Each token goes through the model once to be sampled, and again to be trained on.
        return Work(pictures, self.batch * held, self.batch * held, written, held)

    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any:
        # A sampled placeholder would have no picture to stand for, and end the job.
        ids = [getattr(model.config, f"{kind}_token_id", None) for kind in ("image", "video")]
        config = trl.GRPOConfig(
            **arguments,
            per_device_train_batch_size=self.generations,
            gradient_accumulation_steps=self.batch,
            num_generations=self.generations,
            max_completion_length=self.data.max_tokens,
            temperature=self.plan.temperature,
            generation_kwargs={"suppress_tokens": [n for n in ids if n is not None]},
        )
        rewards = list(map(_for_trl, self.plan.rewards, self.data.settings["rewards"]))
        return trl.GRPOTrainer(model, rewards, _on_one_gpu(config), _dataset(self), **common)


def _dataset(job: AdapterJob) -> Any:
    """Hand TRL the job's rows, reading each one's pictures when it is drawn."""

    def load(batch: dict[str, Any]) -> dict[str, Any]:
        rows = [job.loaded(job.data.rows[number]) for number in batch["images"]]
        return {name: [row[name] for row in rows] for name in rows[0]}

    numbered = [{**row, "images": number} for number, row in enumerate(job.data.rows)]
    return datasets.Dataset.from_list(numbered).with_transform(load)


def _on_one_gpu(config: Any) -> Any:
    """Keep a process to one GPU, as Trainer does for a split model. TRL refuses DataParallel."""
    if config.n_gpu > 1:
        _log.warning("Only 1 of %d GPUs is used. For all, use `accelerate launch`.", config.n_gpu)
        config._n_gpu = 1
    return config


def _names(rewards: Sequence[Reward]) -> list[str]:
    """Name the rewards for the curves, no two alike."""
    names = [getattr(reward, "__name__", type(reward).__name__).strip("<>") for reward in rewards]
    taken = [*names, "reward", "step"]
    return [f"{name}_{n}" if taken.count(name) > 1 else name for n, name in enumerate(names, 1)]


def _for_trl(reward: Reward, name: str) -> Callable[..., list[float]]:
    def of_batch(completions: Sequence[Any], truth: Sequence[Any], **_: Any) -> list[float]:
        replies = [messages[-1].get("content") or "" for messages in completions]
        values = [reward(reply, Point(*at)) for reply, at in zip(replies, truth, strict=True)]
        with suppress(TypeError):
            if all(map(isfinite, values)):
                return list(map(float, values))
        raise InputError(f"The reward {name} must return a number, and gave {values!r:.100}.")

    of_batch.__name__ = name
    return of_batch
