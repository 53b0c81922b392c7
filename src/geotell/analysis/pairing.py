"""Which setups are set against which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from itertools import combinations

from geotell.models.prompts import DEFAULT_PROMPT

NO_DEFENCE = "none"
_CONTROL = "random:"


class ComparisonKind(StrEnum):
    LEAD = "lead"
    """One model against another."""
    EFFECT = "effect"
    """A defence, prompt, tools, examples or more frames against the same model without them."""
    CONTROL = "control"
    """A defence against random masks of the same area."""


@dataclass(frozen=True)
class SetupParts:
    """What a setup is made of."""

    name: str
    model: str
    prompt: str
    defence: str
    tools: str
    locator: str
    """The model's label, which tells apart one model that is run in two ways."""
    shots: int
    max_frames: int | None

    @property
    def defended(self) -> bool:
        return self.defence != NO_DEFENCE

    def differs_only_in(self, part: str, other: "SetupParts") -> bool:
        differing = {f.name for f in fields(self) if vars(self)[f.name] != vars(other)[f.name]}
        return differing - {"name"} == {part}


def plainest(setups: Sequence[SetupParts]) -> list[SetupParts]:
    """For each model, the setup that stands for it among the others."""
    chosen: dict[str, SetupParts] = {}
    for setup in sorted(setups, key=_elaborateness):
        chosen.setdefault(setup.locator, setup)
    return [setup for setup in setups if setup is chosen[setup.locator]]


def pairs_of(
    setups: Sequence[SetupParts],
) -> Iterator[tuple[ComparisonKind, SetupParts, SetupParts]]:
    plain = {setup.locator: setup for setup in plainest(setups)}
    for first, second in combinations(plain.values(), 2):
        yield ComparisonKind.LEAD, first, second
    for setup in setups:
        by_defence = {o.defence: o for o in setups if setup.differs_only_in("defence", o)}
        by_frames = [o for o in setups if setup.differs_only_in("max_frames", o)]
        fewest_frames = min([setup, *by_frames], key=_elaborateness)
        control = by_defence.get(_CONTROL + setup.defence)
        references = (by_defence.get(NO_DEFENCE), fewest_frames, plain[setup.locator])
        for against in dict.fromkeys(references):
            if against and against is not setup and against is not control:
                yield ComparisonKind.EFFECT, setup, against
        if control:
            yield ComparisonKind.CONTROL, setup, control


def _elaborateness(setup: SetupParts) -> tuple[object, ...]:
    """One frame of a video is a photo, so it is plainer than the default number."""
    frames = (setup.max_frames != 1, setup.max_frames or 0)
    return setup.defended, setup.tools, setup.shots, setup.prompt != DEFAULT_PROMPT, frames
