"""Fine-tuning and reinforcement of an open model. TRL has the loops, and PEFT the adapter."""

from typing import TYPE_CHECKING

from geotell.support.checking import CheckedProgress, checks_arguments
from geotell.support.errors import InputError, require_extra
from geotell.support.progress import silent
from geotell.training.plans import RlPlan, SftPlan, TrainedAdapter, TrainingEstimate

if TYPE_CHECKING:
    from geotell.training.adapter_job import AdapterJob


@checks_arguments
def train_sft(plan: SftPlan, progress: CheckedProgress = silent) -> TrainedAdapter:
    """Fits a LoRA adapter to examples, or resumes doing so."""
    return _job(plan).run(progress)


@checks_arguments
def train_rl(plan: RlPlan, progress: CheckedProgress = silent) -> TrainedAdapter:
    """Runs GRPO on pairs of picture and position, or resumes doing so."""
    return _job(plan).run(progress)


def estimate_training(plan: SftPlan | RlPlan) -> TrainingEstimate:
    """The steps and the memory of a job. It loads no weights and writes nothing."""
    if not isinstance(plan, SftPlan | RlPlan):
        raise InputError(f"An SftPlan or an RlPlan was expected, not {type(plan).__name__}.")
    return _estimate_rl(plan) if isinstance(plan, RlPlan) else _estimate_sft(plan)


@checks_arguments
def _estimate_sft(plan: SftPlan) -> TrainingEstimate:
    return _job(plan).estimate


@checks_arguments
def _estimate_rl(plan: RlPlan) -> TrainingEstimate:
    return _job(plan).estimate


def _job(plan: SftPlan | RlPlan) -> "AdapterJob":
    require_extra("train", "Training a language model", "trl", "peft", "datasets")
    if isinstance(plan, RlPlan):
        from geotell.training.reinforcement import RlJob

        return RlJob(plan)
    from geotell.training.supervised import SftJob

    return SftJob(plan)
