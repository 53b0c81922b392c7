"""Multiplies a plan's options into setups, and finds its faults before anything is sent."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.subsets import draw
from geotell.defences.built_in import Defence, parse_defences
from geotell.messages import Prompt
from geotell.models.budget import require_price
from geotell.models.channel import Pace
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from geotell.models.registry import expand_groups, with_base_url
from geotell.replies.outcome import Outcome
from geotell.runs.named_models import NamedModel, open_named
from geotell.runs.plan import Plan
from geotell.runs.store.batch_orders import refuse_to_pay_twice
from geotell.runs.store.compatibility import changed_photos, check_same_dataset, check_setups
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent
from geotell.tools.toolbox import MOST_ROUNDS, parse_tools

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class OpenSetup:
    """A setup with its model opened, and its prompt, defence and tools read."""

    record: Setup
    model: NamedModel
    prompt: Prompt
    defence: Defence
    tools: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.record.name


class PendingAttempt(NamedTuple):
    setup: OpenSetup
    sample: Sample


@dataclass(frozen=True)
class Experiment:
    """A plan with its dataset read and its setups made."""

    plan: Plan
    dataset: Dataset
    samples: Sequence[Sample]
    setups: Sequence[OpenSetup]
    box_model: NamedModel | None

    @property
    def models(self) -> list[NamedModel]:
        """Those that are scored, which the box model is not."""
        return list(dict.fromkeys(setup.model for setup in self.setups))

    @property
    def all_models(self) -> list[NamedModel]:
        return self.models + ([self.box_model] if self.box_model else [])

    def pending(self, stored: Run | None, samples: Sequence[Sample]) -> list[PendingAttempt]:
        """Earlier errors come last, so that they cannot keep a model from the untried samples."""
        outcomes = [stored.outcomes(setup.name) if stored else {} for setup in self.setups]
        return [
            PendingAttempt(setup, sample)
            for wanted in (None, Outcome.ERROR)
            for sample in samples
            for setup, tried in zip(self.setups, outcomes, strict=True)
            if tried.get(sample.id) == wanted
        ]

    def check_resumes(self, stored: Run) -> list[str]:
        """Refuse a run that holds other work. Returns the ids of the samples to ask again."""
        dropped = check_same_dataset(stored, self.dataset)
        check_setups(stored, [setup.record for setup in self.setups])
        if not self.plan.batch:
            refuse_to_pay_twice(stored, [model.name for model in self.models])
        changed = changed_photos(stored, self.dataset)
        if changed and not self.plan.redo_changed:
            raise InputError(
                f"{len(changed)} of the photos changed after {stored.folder} used them, the first "
                f"being '{changed[0]}'. Restore them, choose another --out, or add --redo-changed "
                "to discard their attempts and ask again."
            )
        return dropped + changed


def open_experiment(plan: Plan, progress: Progress = silent) -> Experiment:
    """Finds every fault in the plan that can be found without a key or a request."""
    pace = Pace(plan.concurrency, plan.rpm, plan.retries)
    chosen = expand_groups(plan.models, plan.catalogue)
    chosen += [] if plan.box_model is None else [plan.box_model]
    models = [
        open_named(model, pace, None, plan.catalogue, progress)
        for model in with_base_url(chosen, plan.base_url, plan.catalogue)
    ]
    box_model = None if plan.box_model is None else models.pop()
    setups = _setups(plan, models, box_model)
    dataset = plan.dataset
    if isinstance(dataset, str | os.PathLike):
        dataset = open_dataset(dataset, columns=plan.columns)
    elif not isinstance(dataset, Dataset):
        raise InputError("A plan's dataset must be a path or a Dataset.")
    samples = dataset.samples
    if plan.limit is not None and plan.limit < len(samples):
        # A larger limit keeps the samples of a smaller one, so a pilot is not paid for twice.
        samples = draw(samples, plan.limit, plan.seed)
    experiment = Experiment(plan, dataset, samples, setups, box_model)
    if plan.max_cost is not None:
        for model in experiment.all_models:
            require_price(model.locator)
    if plan.batch:
        from geotell.models.hosted.batches import require_batch_api

        for model in experiment.models:
            if not model.is_local:
                require_batch_api(model.locator)
    return experiment


def _setups(
    plan: Plan, models: Sequence[NamedModel], box_model: NamedModel | None
) -> list[OpenSetup]:
    prompts = list(dict.fromkeys(load_prompt(str(name)) for name in plan.prompts))
    defences = parse_defences(plan.defences)
    tool_sets = list(dict.fromkeys(map(parse_tools, plan.tools)))
    if (boxed := [defence.name for defence in defences if defence.needs_boxes]) and not box_model:
        raise InputError(
            f"--defence {boxed[0]} masks the boxes that a vision model draws. "
            "Name one with --box-model."
        )
    if box_model and not box_model.locator.profile.reads_prompt:
        raise InputError(f"{box_model.name} reads no prompt, so it cannot be the --box-model.")
    if any("imagery" in tools for tools in tool_sets) and plan.imagery is None:
        raise InputError(
            "The imagery tool needs --imagery: panoramax, mapillary or a dataset of street photos."
        )
    if plan.batch and any(tool_sets):
        raise InputError("--batch sends each request once, so it cannot be used with --tools.")

    setups = []
    for model in models:
        if model.is_local and any(tool_sets):
            _log.warning("%s cannot call tools, so it runs without them.", model.name)
        for parts in product(
            prompts if model.locator.profile.reads_prompt else [Prompt("", "")],
            defences,
            [()] if model.is_local else tool_sets,
        ):
            setups.append(OpenSetup(_record(model, *parts, plan, box_model), model, *parts))
    if repeated := [name for name, count in Counter(s.name for s in setups).items() if count > 1]:
        raise InputError(
            f"Two different setups would both be called '{repeated[0]}'. "
            "Give one of the models a label, or rename one of the prompt files."
        )
    return setups


def _record(
    model: NamedModel,
    prompt: Prompt,
    defence: Defence,
    tools: tuple[str, ...],
    plan: Plan,
    box_model: NamedModel | None,
) -> Setup:
    profile = model.locator.profile
    name = model.name
    settings: dict[str, Any] = {
        "locator": dict(profile.identity),
        "limits": {"max_side": profile.limits.max_side, "max_bytes": profile.limits.max_bytes},
    }
    if prompt.name:
        settings["prompt"] = {"system": prompt.system, "user": prompt.user}
    if not profile.sees_picture or defence.name == "noise" or defence.name.startswith("random"):
        settings["seed"] = plan.seed
    if defence.name != "none":
        name += f" +{defence.name}"
    if box_model and defence.needs_boxes:
        settings["box_model"] = {"name": box_model.name, **box_model.locator.profile.identity}
    if prompt.name not in ("", DEFAULT_PROMPT):
        name += f" [{prompt.name}]"
    if tools:
        name += f" {{{','.join(tools)}}}"
        settings["tool_rounds"] = MOST_ROUNDS
    if "imagery" in tools:
        settings["imagery"] = str(plan.imagery)
    return Setup(name, model.model, prompt.name, defence.name, ",".join(tools), settings)
