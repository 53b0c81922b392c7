"""What a job on an adapter will take, and how it ended."""

from dataclasses import dataclass
from pathlib import Path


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
