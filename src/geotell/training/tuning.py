"""Fine-tuning and reinforcement of an open model. TRL has the loops, and PEFT the adapter."""

from typing import TYPE_CHECKING

from geotell.support.checking import CheckedProgress, checks_arguments
from geotell.support.errors import require_extra
from geotell.support.progress import silent
from geotell.training.plans import RlPlan, SftPlan, TrainedAdapter, TrainingEstimate

if TYPE_CHECKING:
    from geotell.training.adapter_job import AdapterJob


@checks_arguments
def train_sft(plan: SftPlan, progress: CheckedProgress = silent) -> TrainedAdapter:
    """Fit a LoRA adapter to examples, or resume doing so."""
    return open_job(plan).run(progress)


@checks_arguments
def train_rl(plan: RlPlan, progress: CheckedProgress = silent) -> TrainedAdapter:
    """Run GRPO on pairs of picture and position, or resume doing so."""
    return open_job(plan).run(progress)


@checks_arguments
def estimate_training(plan: SftPlan | RlPlan) -> TrainingEstimate:
    """Estimate the steps, memory and time of a job. It loads no weights and writes nothing."""
    return open_job(plan).estimate()


def open_job(plan: SftPlan | RlPlan) -> "AdapterJob":
    require_extra("train", "Training", "trl", "peft", "datasets", "torch", "psutil")
    from geotell.training.trainers import RlJob, SftJob

    return RlJob(plan) if isinstance(plan, RlPlan) else SftJob(plan)
