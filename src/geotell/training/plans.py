"""The options and the results of each kind of training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from geotell.support.checking import OneOrMany, checked
from geotell.training.rewards import Reward, distance_reward, form_reward


@dataclass(frozen=True)
class TrainingEstimate:
    """Memory is in bytes, for each process."""

    examples: int
    steps: int
    steps_done: int
    parameters: int
    longest_tokens: int
    device: str
    processes: int
    memory_needed: int
    memory: int

    @property
    def fits(self) -> bool:
        return self.memory_needed <= self.memory


@dataclass(frozen=True)
class TrainedAdapter:
    folder: Path
    steps: int
    measure: str
    """`loss` or `reward`."""
    start: float
    """Its mean over the first quarter of the steps."""
    end: float


Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]

SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@checked
class AdapterPlan:
    data: Path | str
    out: Path | str
    model: str = SMALL_MODEL
    """A hub name or a folder, with or without `hf:`. An adapter is trained further."""
    epochs: Positive = 1.0
    steps: Count | None = None
    """Takes the place of `epochs`."""
    batch: Count = 4
    """Examples, or for GRPO photos, that each process takes for one step."""
    learning_rate: Positive = 2e-4
    rank: Annotated[int, Field(ge=1, le=1024)] | None = None
    """16, unless the model is an adapter already."""
    max_side: Annotated[int, Field(ge=16)] | None = None
    """1,024 pixels, unless the model was trained at another size."""
    save_every: Count = 25
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


@checked
class SftPlan(AdapterPlan):
    """Fine-tuning on a folder of examples. The fields are the options of `train sft`."""


@checked
class RlPlan(AdapterPlan):
    """GRPO on a dataset. The fields are the options of `train rl`, and its rewards."""

    batch: Count = 2
    learning_rate: Positive = 5e-5
    prompt: str | Path | None = None
    """By default the one that the model was trained with, or else `direct`."""
    generations: Annotated[int, Field(ge=2)] = 4
    max_tokens: Count = 512
    temperature: Positive = 1.0
    rewards: Annotated[OneOrMany[Reward], Field(min_length=1)] = (distance_reward, form_reward)
    """They are added up."""
    columns: dict[str, str] | None = None
