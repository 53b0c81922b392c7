"""`train rl`: TRL's GRPOTrainer on pairs of picture and position."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from math import isfinite
from typing import Any

import datasets
import trl

from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point
from geotell.media.picture import Picture
from geotell.messages import Prompt, Question
from geotell.models.local.chat import chat_of
from geotell.models.local.trained import rounded_positions
from geotell.models.prompts import PROMPTS, load_prompt
from geotell.runs.prompting import hint_columns
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.training.adapter_job import AdapterJob, TrainingData
from geotell.training.example_files import Row
from geotell.training.plans import RlPlan, TrainedAdapter
from geotell.training.readable import readable_samples
from geotell.training.rewards import Reward

_ANY_PICTURE = Picture(b"", "image/jpeg", 1, 1)

_log = logging.getLogger(__name__)


class RlJob(AdapterJob):
    plan: RlPlan

    @cached_property
    def prompt(self) -> Prompt:
        learned = self.earlier.prompts[0] if self.earlier and self.earlier.prompts else "direct"
        if self.plan.prompt is None and learned not in PROMPTS:
            raise InputError(
                f"{self.plan.model} learned the prompt {learned}. Give it as --prompt."
            )
        return load_prompt(self.plan.prompt or learned)

    @cached_property
    def data(self) -> TrainingData:
        dataset = open_dataset(self.plan.data, columns=self.plan.columns)
        if hint_columns(self.prompt, dataset.samples):
            raise InputError("`train rl` gives no hints. Choose a prompt without {{fields}}.")
        samples = readable_samples(dataset)
        if len(samples) < (fewest := self.plan.batch * self.processes):
            raise InputError(f"A step takes {fewest} photos, and there are {len(samples)}.")
        rows = [
            {
                "images": list(map(str, dataset.paths_of(sample))),
                "truth": [sample.position.lat, sample.position.lon],
            }
            for sample in samples
        ]
        description = {"dataset": dataset.source.name, "samples": len(samples)}
        positions = rounded_positions(sample.position for sample in samples)
        return TrainingData(rows, description, positions, [self.prompt.name])

    def own_settings(self) -> dict[str, Any]:
        named = ("generations", "max_tokens", "temperature")
        return {
            "method": "rl",
            **{name: getattr(self.plan, name) for name in named},
            "prompt": f"{self.prompt.system}\n\n{self.prompt.user}".strip(),
            "rewards": _names(self.plan.rewards),
        }

    def text_of(self, row: Row) -> str:
        chat = self._chat(len(self.pictures(row["images"])))
        return str(self.processor.apply_chat_template(chat, add_generation_prompt=True))

    def tokens_held(self, longest: int) -> int:
        return (longest + self.plan.max_tokens) * self.plan.generations

    def trainer(self, model: Any, arguments: dict[str, Any], **common: Any) -> Any:
        def asked(batch: dict[str, Any]) -> dict[str, Any]:
            images = [self.pictures(paths) for paths in batch["images"]]
            return batch | {"images": images, "prompt": [self._chat(len(i)) for i in images]}

        plan = self.plan
        # A sampled placeholder would have no picture to stand for, and end the job.
        placeholders = [
            getattr(model.config, f"{kind}_token_id", None) for kind in ("image", "video")
        ]
        config = trl.GRPOConfig(
            **arguments,
            per_device_train_batch_size=plan.generations,
            gradient_accumulation_steps=plan.batch,
            num_generations=plan.generations,
            max_completion_length=plan.max_tokens,
            temperature=plan.temperature,
            lr_scheduler_type="constant",
            generation_kwargs={"suppress_tokens": [n for n in placeholders if n is not None]},
        )
        rewards = list(map(_for_trl, plan.rewards, _names(plan.rewards)))
        rows = datasets.Dataset.from_list(list(self.data.rows)).with_transform(asked)
        self._trainer = trl.GRPOTrainer(model, rewards, config, train_dataset=rows, **common)
        return self._trainer

    def run(self, progress: Progress) -> TrainedAdapter:
        self._trainer = None
        result = super().run(progress)
        if self._trainer and self._trainer.is_world_process_zero():
            steps = [entry for entry in self._trainer.state.log_history if "reward" in entry]
            if all(entry["frac_reward_zero_std"] == 1 for entry in steps):
                _log.warning(
                    "No reply scored above another for the same photo, so nothing was learned. "
                    "Teach the answer's form with `train sft` first, or raise --max-tokens."
                )
        return result

    def _chat(self, pictures: int) -> list[dict[str, Any]]:
        return chat_of(Question(self.prompt, [_ANY_PICTURE] * pictures).messages)


def _names(rewards: Sequence[Reward]) -> list[str]:
    """For the curves, so no two alike."""
    names = [getattr(reward, "__name__", type(reward).__name__).strip("<>") for reward in rewards]
    taken = [*names, "reward", "step"]
    return [f"{name}_{n}" if taken.count(name) > 1 else name for n, name in enumerate(names, 1)]


def _for_trl(reward: Reward, name: str) -> Callable[..., list[float]]:
    def of_batch(completions: Sequence[Any], truth: Sequence[Any], **_: Any) -> list[float]:
        replies = [messages[-1].get("content") or "" for messages in completions]
        values = [reward(reply, Point(*at)) for reply, at in zip(replies, truth, strict=True)]
        try:
            if all(map(isfinite, values)):
                return list(map(float, values))
        except TypeError:
            pass
        raise InputError(f"The reward {name} must return a number, and gave {values!r:.100}.")

    of_batch.__name__ = name
    return of_batch
