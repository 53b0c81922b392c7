"""`train sft` and `train rl`: their options and their results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from geotell.datasets.opening import DatasetSource
from geotell.support.checking import AsGiven, OneOrMany, checked
from geotell.training.rewards import Reward, distance_reward, form_reward

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]

SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@dataclass(frozen=True)
class TrainingEstimate:
    """What a job needs. Memory is in bytes, for each process."""

    examples: int
    steps: int
    steps_done: int
    parameters: int
    longest_tokens: int
    device: str
    processes: int
    memory_needed: int
    memory: int
    seconds: float
    """For the steps that are left. It is rough, and takes every reply to be of full length."""

    @property
    def fits(self) -> bool:
        return self.memory_needed <= self.memory

    def refusal(self) -> str:
        return (
            f"The job does not fit: it needs about {self.memory_needed / 1e9:.1f} GB, of "
            f"{self.memory / 1e9:.1f} GB on the {self.device}. Choose a smaller model, lower "
            "--max-side, or try anyway with --no-check-memory."
        )

    def summary(self) -> str:
        done = f", of which {self.steps_done:,} are done" if self.steps_done else ""
        return (
            f"Steps: {self.steps:,}{done}\n"
            f"Data: {self.examples:,} examples, of up to about {self.longest_tokens:,} tokens\n"
            f"Model: {self.parameters / 1e6:,.0f} million parameters\n"
            f"Memory: about {self.memory_needed / 1e9:.1f} GB, "
            f"of {self.memory / 1e9:.1f} GB on the {self.device}\n"
            f"Time: roughly {duration(self.seconds)}"
        )


@checked
class Evaluation:
    """The scores on the `eval` dataset. A sample with no answer scores 0."""

    samples: int
    geoscores: dict[int, float]
    """The mean at each step that was scored. Step 0 is the model before training."""
    best_step: int
    """The trained checkpoint of highest score, which the folder keeps."""
    gain_interval: tuple[int, int]
    """The 95% interval of its gain over step 0, paired by sample."""

    def verdict(self) -> str:
        before, best = self.geoscores[0], self.geoscores[self.best_step]
        low, high = self.gain_interval
        doubt = "is not shown to help" if best > before else "did not help"
        return (
            f"Training {'helped' if low > 0 else doubt}: the mean GeoScore on {self.samples:,} "
            f"samples went from {before:.0f} to {best:.0f} at step {self.best_step:,}, which is "
            f"the checkpoint kept. The change has a 95% interval of {low:+} to {high:+}."
        )


@checked
class TrainedAdapter:
    folder: Path
    steps: int
    measure: str
    """`loss` or `reward`."""
    start: float
    """Its mean over the first quarter of the steps."""
    end: float
    evaluation: Evaluation | None = None


@checked
class AdapterPlan:
    data: Path | str
    out: Path | str
    model: str = SMALL_MODEL
    """A hub name or a folder, with or without `hf:`. An adapter is trained further."""
    epochs: Positive = 1.0
    steps: Count | None = None
    """Takes the place of `epochs`."""
    batch: Count | None = None
    """Examples, or for GRPO photos, in each process's step: 4, but 2 for GRPO on a CPU."""
    learning_rate: Positive = 2e-4
    rank: Annotated[int, Field(ge=1, le=1024)] | None = None
    """16, unless the model is an adapter already."""
    max_side: Annotated[int, Field(ge=16)] | None = None
    """1,024 pixels, unless the model was trained at another size."""
    save_every: Count = 25
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    eval: AsGiven[DatasetSource | None] = None
    """A dataset to score the model on before, during and after training."""
    eval_split: str | None = None
    report_to: OneOrMany[str] = ()
    check_memory: bool = True
    columns: dict[str, str] | None = None


@checked
class SftPlan(AdapterPlan):
    """Fine-tuning on a folder of examples. The fields are the options of `train sft`."""


@checked
class RlPlan(AdapterPlan):
    """GRPO on a dataset. The fields are the options of `train rl`, and its rewards."""

    learning_rate: Positive = 1e-4
    data: AsGiven[DatasetSource]  # type: ignore[assignment]
    prompt: str | Path | None = None
    """By default the one that the model was trained with, or else `direct`."""
    generations: Annotated[int, Field(ge=2)] | None = None
    """4 on a CPU, and 8 on a GPU."""
    max_tokens: Count | None = None
    """Enough for the replies that the model learned; else 512, but 64 for `direct` on a CPU."""
    temperature: Positive = 1.0
    rewards: Annotated[OneOrMany[Reward], Field(min_length=1)] = (distance_reward, form_reward)
    """Functions of a reply and the true position, whose values are added up."""
    split: str | None = None


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
