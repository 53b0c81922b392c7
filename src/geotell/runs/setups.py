"""Multiplies a plan's options into setups."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from geotell.datasets.image_files import count_media
from geotell.datasets.sample import Sample
from geotell.defences.built_in import BuiltInDefence
from geotell.defences.custom import AnyDefence, ObjectDefence, open_defences
from geotell.masking import DETECTOR_VERSION
from geotell.media.picture import ImageLimits
from geotell.messages import Prompt
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from geotell.runs.named_models import NamedModel
from geotell.runs.plan import Plan
from geotell.runs.prompting import ExamplePool
from geotell.runs.sample_media import DEFAULT_FRAMES
from geotell.runs.store.records import Setup
from geotell.support.errors import InputError
from geotell.tools import MOST_ROUNDS, parse_tools

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class OpenSetup:
    """A setup with its model opened, and its prompt, defence and tools read."""

    record: Setup
    model: NamedModel
    prompt: Prompt
    defence: AnyDefence
    tools: tuple[str, ...]
    limits: ImageLimits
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
            if (limit := setup.limits.max_pictures) and most + setup.record.shots > limit:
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
        if (
            boxed := [defence.name for defence in defences if needs_boxes(defence)]
        ) and not box_model:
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
        frames: list[int | None] = [
            *dict.fromkeys(self.plan.frames if profile.sees_several else ())
        ]
        if any(tool_sets) and not model.calls_tools():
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
        profile = model.locator.profile
        parts = {
            f"+{defence.name}": defence.name != "none",
            f"[{prompt.name}]": prompt.name not in ("", DEFAULT_PROMPT),
            f"{{{','.join(tools)}}}": tools,
            f"({shots} shot{'s' * (shots != 1)})": shots,
            f"({frames} frame{'s' * (frames != 1)})": frames,
        }
        name = " ".join([model.name, *(part for part, applies in parts.items() if applies)])
        record = Setup(name, model.model, prompt.name, defence.name, ",".join(tools))
        settings = self._settings(model, prompt, defence, tools)
        if shots and self.example_pool:
            settings["examples"] = self.example_pool.settings
        record = replace(record, settings=settings, locator=model.name, shots=shots, frames=frames)
        return OpenSetup(record, model, prompt, defence, tools, profile.limits, {})

    def _settings(
        self, model: NamedModel, prompt: Prompt, defence: AnyDefence, tools: tuple[str, ...]
    ) -> dict[str, Any]:
        profile, box_model = model.locator.profile, self.box_model
        limits = {"max_side": profile.limits.max_side, "max_bytes": profile.limits.max_bytes}
        settings: dict[str, Any] = {
            "locator": dict(profile.identity),
            "limits": limits,
            "lossless": True,
        }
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
