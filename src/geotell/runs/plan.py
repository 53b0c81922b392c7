"""What a run is asked to do, and the setups that this multiplies into."""

import hashlib
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from math import isfinite
from pathlib import Path
from typing import Any

from geotell.defences.built_in import Defence, parse_defences
from geotell.messages import Prompt
from geotell.models.channel import Pace
from geotell.models.locator import LocalLocator
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from geotell.models.registry import Model, expand_groups
from geotell.runs.named_models import Entrant, enter
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.tools.toolbox import MOST_ROUNDS, parse_tools

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """The options of `geotell run`, under the same names."""

    dataset: Path | str
    models: Sequence[Model] = ("local",)
    out: Path | str | None = None
    prompts: Sequence[str | Path] = (DEFAULT_PROMPT,)
    defences: Sequence[str] = ("none",)
    tools: Sequence[str] = ("none",)
    limit: int | None = None
    seed: int = 0
    columns: Mapping[str, str] = field(default_factory=dict)
    catalogue: Path | None = None
    base_url: str | None = None
    concurrency: int = Pace.concurrency
    rpm: float | None = None
    retries: int = Pace.retries
    max_cost: float | None = None
    batch: bool = False
    ray: str | None = None
    box_model: Model | None = None
    imagery: str | None = None
    place_names: bool = False
    redo_changed: bool = False

    def __post_init__(self) -> None:
        for name in ("models", "prompts", "defences", "tools"):
            if not isinstance(getattr(self, name), list | tuple):
                raise InputError(f"A plan's {name} must be a list.")
        if not (self.models and self.prompts and self.defences and self.tools):
            raise InputError("A run needs at least one model, prompt, defence and set of tools.")
        for name, value, least in (
            ("limit", self.limit, 1),
            ("max-cost", self.max_cost, 0),
            ("seed", self.seed, 0),
        ):
            if value is not None and not (isfinite(value) and value >= least):
                raise InputError(f"--{name} must be {least} or more, not {value}.")

    def enter(self, model: Model, progress: Progress) -> Entrant:
        pace = Pace(self.concurrency, self.rpm, self.retries)
        return enter(model, pace, self.base_url, self.catalogue, progress)


@dataclass(frozen=True)
class Trial:
    """A setup, ready to be tried."""

    setup: Setup
    prompt: Prompt
    defence: Defence
    tools: tuple[str, ...]


@dataclass(frozen=True)
class Lane:
    """One model's share of a run. Lanes go side by side, so none waits for another."""

    entrant: Entrant
    trials: tuple[Trial, ...]


def lanes_of(plan: Plan, boxer: Entrant | None, progress: Progress) -> list[Lane]:
    prompts = list(dict.fromkeys(load_prompt(str(name)) for name in plan.prompts))
    defences = parse_defences(plan.defences)
    tool_sets = list(dict.fromkeys(map(parse_tools, plan.tools)))
    _check_needs(plan, defences, tool_sets, boxer)

    models: list[Model] = []
    for model in expand_groups(plan.models, plan.catalogue):
        if model not in models:
            models.append(model)
    lanes = []
    for entrant in (plan.enter(model, progress) for model in models):
        profile, local = entrant.locator.profile, isinstance(entrant.locator, LocalLocator)
        if local and any(tool_sets):
            _log.warning("%s cannot call tools, so it runs without them.", entrant.name)
        choices = product(
            prompts if profile.reads_prompt else [Prompt("", "")],
            defences,
            [()] if local else tool_sets,
        )
        lanes.append(Lane(entrant, tuple(_trial(entrant, *c, plan, boxer) for c in choices)))

    names = Counter(trial.setup.name for lane in lanes for trial in lane.trials)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"Two different setups would both be called '{repeated[0]}'. "
            "Give one of the models a label, or rename one of the prompt files."
        )
    return lanes


def _check_needs(
    plan: Plan,
    defences: Sequence[Defence],
    tool_sets: Sequence[tuple[str, ...]],
    boxer: Entrant | None,
) -> None:
    for defence in defences:
        if needs_boxes(defence) and boxer is None:
            raise InputError(
                f"--defence {defence.name} masks the boxes that a vision model draws. "
                "Name one with --box-model."
            )
    if boxer and not boxer.locator.profile.reads_prompt:
        raise InputError(f"{boxer.name} reads no prompt, so it cannot be the --box-model.")
    if any("imagery" in tools for tools in tool_sets) and plan.imagery is None:
        raise InputError(
            "The imagery tool needs --imagery: panoramax, mapillary or a dataset of street photos."
        )
    if plan.batch and any(tool_sets):
        raise InputError("--batch sends each request once, so it cannot be used with --tools.")


def needs_boxes(defence: Defence) -> bool:
    return defence.finder is not None and defence.finder.startswith("cue:")


def _trial(
    entrant: Entrant,
    prompt: Prompt,
    defence: Defence,
    tools: tuple[str, ...],
    plan: Plan,
    boxer: Entrant | None,
) -> Trial:
    profile = entrant.locator.profile
    name = entrant.name
    settings: dict[str, Any] = {"locator": dict(profile.identity), "limits": asdict(profile.limits)}
    if prompt.name:
        settings["prompt"] = {"system": prompt.system, "user": prompt.user}
    if not profile.sees_picture or defence.name == "noise" or defence.name.startswith("random"):
        settings["seed"] = plan.seed
    if defence.name != "none":
        name += f" +{defence.name}"
    if boxer and needs_boxes(defence):
        settings["box_model"] = {"name": boxer.name, **boxer.locator.profile.identity}
    if prompt.name not in ("", DEFAULT_PROMPT):
        name += f" [{prompt.name}]"
    if tools:
        name += f" {{{','.join(tools)}}}"
        settings["tool_rounds"] = MOST_ROUNDS
    if "imagery" in tools:
        settings["imagery"] = plan.imagery
    setup = Setup(name, entrant.model, prompt.name, defence.name, ",".join(tools), settings)
    return Trial(setup, prompt, defence, tools)


def sample_seed(seed: int, sample_id: str) -> int:
    """The same for a sample whatever the order of the work and whichever machine does it."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {sample_id}".encode(), digest_size=8).digest())
