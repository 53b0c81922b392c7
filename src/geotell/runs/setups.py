"""Opens the models that a plan names, and multiplies them by its other options into setups."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from geotell.datasets.image_files import count_media
from geotell.datasets.sample import Sample
from geotell.defences.built_in import BuiltInDefence
from geotell.defences.custom import AnyDefence, ObjectDefence, open_defences
from geotell.masking import DETECTOR_VERSION
from geotell.messages import Prompt
from geotell.models.local.pretrained import weights_fingerprint
from geotell.models.locator import LocalLocator, Locator, ModelChoice
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from geotell.models.rate_limiter import Budget, Pace, RateLimiter
from geotell.models.registry import Model, open_locator
from geotell.runs.plan import Plan
from geotell.runs.prompting import ExamplePool
from geotell.runs.sample_media import DEFAULT_FRAMES
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError
from geotell.support.progress import Progress
from geotell.tools import MOST_ROUNDS, parse_tools

Item = TypeVar("Item")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NamedModel:
    name: str
    """What the table calls it."""
    model: str
    locator: Locator
    pace: Pace

    @property
    def is_local(self) -> bool:
        return isinstance(self.locator, LocalLocator)

    @property
    def repo(self) -> str | None:
        """The hub name or folder of its weights, if geotell loads them."""
        return getattr(self.locator, "repo", None)

    @cached_property
    def weights(self) -> str | None:
        """The fingerprint of its weights when the run started."""
        return self.fingerprint()

    def fingerprint(self) -> str | None:
        return weights_fingerprint(self.repo) if self.repo else None

    def check(self) -> None:
        """Raises `InputError` if a key or an address is missing."""
        if not isinstance(self.locator, LocalLocator):
            self.locator.check()

    async def ask_each(
        self,
        items: Iterable[Item],
        handle: Callable[[RateLimiter, Item], Awaitable[None]],
        budget: Budget,
        report: Callable[[int, str], None],
    ) -> str | None:
        """Handle the items at the model's pace, and return why it stopped early, if it did.

        `report` is given the number handled and a note on any retries.
        """
        limiter, done = RateLimiter(self.locator, self.pace, budget), 0

        async def counted(item: Item) -> None:
            nonlocal done
            await handle(limiter, item)
            done += 1
            limiter.on_change()

        limiter.on_change = lambda: report(done, limiter.note)
        try:
            await limiter.each(items, counted)
        finally:
            await limiter.close()
        return limiter.stopped


def open_named(
    model: Model, pace: Pace, base_url: str | None, catalogue: Path | None, progress: Progress
) -> NamedModel:
    """A model's own pace and address come before those that are given for all."""
    choice = ModelChoice(model) if isinstance(model, str) else model
    if isinstance(choice, ModelChoice):
        choice = replace(choice, base_url=choice.base_url or base_url)
        pace = Pace(choice.concurrency or pace.concurrency, choice.rpm or pace.rpm, pace.retries)
    locator = open_locator(choice, catalogue=catalogue, progress=progress)
    if isinstance(choice, ModelChoice) and choice.label:
        return NamedModel(choice.label, choice.name, locator, pace)
    return NamedModel(locator.profile.name, locator.profile.name, locator, pace)


@dataclass(frozen=True, eq=False)
class OpenSetup:
    """A setup with its model opened, and its prompt, defence and tools read."""

    record: Setup
    model: NamedModel
    prompt: Prompt
    defence: AnyDefence
    tools: tuple[str, ...]
    hints: Mapping[str, str]
    """The dataset's column for each field of the prompt."""

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def frames(self) -> int:
        """How many it takes from a video."""
        usual = DEFAULT_FRAMES if self.model.locator.profile.sees_several else 1
        return self.record.frames or usual


@dataclass(frozen=True)
class SetupMaker:
    plan: Plan
    samples: Sequence[Sample]
    box_model: NamedModel | None
    example_pool: ExamplePool | None

    def setups_of(self, models: Sequence[NamedModel]) -> list[OpenSetup]:
        plan = self.plan
        prompts = list(dict.fromkeys(load_prompt(str(name)) for name in plan.prompts))
        defences = open_defences(plan.defences, self.samples)
        tool_sets = list(dict.fromkeys(map(parse_tools, plan.tools)))
        self._check_needs(defences, tool_sets)
        contents = {count_media(sample.file or sample.id) for sample in self.samples}
        if plan.frames and not any(videos for _, videos in contents):
            raise InputError("--frames chooses frames of videos, and the dataset has no video.")

        setups = [
            self._setup(model, *parts)
            for model in models
            for parts in self._choices(model, prompts, defences, tool_sets)
        ]
        if repeated := [name for name, n in Counter(s.name for s in setups).items() if n > 1]:
            raise InputError(
                f"Two different setups would both be called '{repeated[0]}'. Give one of the "
                "models a label, or rename one of the prompt files or defences."
            )
        for setup in setups:
            most = max(photos + videos * setup.frames for photos, videos in contents)
            limit = setup.model.locator.profile.limits.max_pictures
            if limit and most + setup.record.shots > limit:
                raise InputError(
                    f"{setup.name} would be sent {most + setup.record.shots} pictures in one "
                    f"request, and takes {limit} at most."
                )
        if contents != {(1, 0)}:
            for model in (model for model in models if not model.locator.profile.sees_several):
                _log.warning("%s takes one picture, so it sees one of each sample.", model.name)
        return setups

    def _check_needs(
        self, defences: Sequence[AnyDefence], tool_sets: Sequence[tuple[str, ...]]
    ) -> None:
        plan, box_model = self.plan, self.box_model
        boxed = [defence.name for defence in defences if needs_boxes(defence)]
        if boxed and not box_model:
            raise InputError(
                f"--defence {boxed[0]} masks the boxes that a vision model draws. "
                "Name one with --box-model."
            )
        if box_model and not box_model.locator.profile.reads_prompt:
            raise InputError(f"{box_model.name} reads no prompt, so it cannot be the --box-model.")
        if any("imagery" in tools for tools in tool_sets) and plan.imagery is None:
            raise InputError(
                "The imagery tool needs --imagery: panoramax, mapillary or a dataset of photos."
            )
        if plan.batch and any(tool_sets):
            raise InputError("--batch sends each request once, so it cannot be used with --tools.")
        if any(plan.shots) != (plan.shots_from is not None):
            raise InputError("Give --shots N and --shots-from DATASET together.")

    def _choices(
        self,
        model: NamedModel,
        prompts: Sequence[Prompt],
        defences: Sequence[AnyDefence],
        tool_sets: Sequence[tuple[str, ...]],
    ) -> Iterator[tuple[Prompt, AnyDefence, tuple[str, ...], int, int | None]]:
        """A model gets no setup for an option that cannot reach it."""
        profile = model.locator.profile
        shots = list(dict.fromkeys(self.plan.shots))
        frames = list[int | None](dict.fromkeys(self.plan.frames if profile.sees_several else ()))
        if any(tool_sets) and model.is_local and not getattr(model.locator, "takes_tools", False):
            _log.warning("%s cannot call tools, so it runs without them.", model.name)
            tool_sets = [()]
        if any(shots) and not (profile.reads_prompt and profile.sees_several):
            _log.warning("%s cannot take examples, so it runs without them.", model.name)
            shots = [0]
        prompts = prompts if profile.reads_prompt else [Prompt("", "")]
        return product(prompts, defences, tool_sets, shots, frames or [None])

    def _setup(
        self,
        model: NamedModel,
        prompt: Prompt,
        defence: AnyDefence,
        tools: tuple[str, ...],
        shots: int,
        frames: int | None,
    ) -> OpenSetup:
        parts = {
            f"+{defence.name}": defence.name != "none",
            f"[{prompt.name}]": prompt.name not in ("", DEFAULT_PROMPT),
            f"{{{','.join(tools)}}}": tools,
            f"({shots} shot{'s' * (shots != 1)})": shots,
            f"({frames} frame{'s' * (frames != 1)})": frames,
        }
        name = " ".join([model.name, *(part for part, applies in parts.items() if applies)])
        settings = self._settings(model, prompt, defence, tools)
        if shots and self.example_pool:
            settings["examples"] = self.example_pool.settings
        chosen = (prompt.name, defence.name, ",".join(tools))
        record = Setup(name, model.model, *chosen, settings, model.name, shots, frames)
        return OpenSetup(record, model, prompt, defence, tools, {})

    def _settings(
        self, model: NamedModel, prompt: Prompt, defence: AnyDefence, tools: tuple[str, ...]
    ) -> dict[str, Any]:
        profile, box_model = model.locator.profile, self.box_model
        limits = {"max_side": profile.limits.max_side, "max_bytes": profile.limits.max_bytes}
        settings: dict[str, Any] = {"locator": dict(profile.identity), "limits": limits}
        settings["lossless"] = True  # Tells these setups from those that 0.1 began.
        if prompt.name:
            settings["prompt"] = {"system": prompt.system, "user": prompt.user}
        is_random = isinstance(defence, BuiltInDefence) and defence.is_random
        if is_random or profile.uses_seed or not profile.sees_picture:
            settings["seed"] = self.plan.seed
        if model.weights:
            settings["weights"] = model.weights
        if box_model and needs_boxes(defence):
            settings["box_model"] = {"name": box_model.name, **box_model.locator.profile.identity}
        if isinstance(defence, BuiltInDefence) and defence.is_protect:
            settings["detector"] = DETECTOR_VERSION
        if isinstance(defence, ObjectDefence):
            settings["defence_settings"] = defence.settings
        if tools:
            settings["tool_rounds"] = MOST_ROUNDS
        if "imagery" in tools:
            settings["imagery"] = str(self.plan.imagery)
        return settings


def needs_boxes(defence: AnyDefence) -> bool:
    return isinstance(defence, BuiltInDefence) and defence.needs_boxes
