"""Protects one photo, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from geotell.detection.regions import Region
from geotell.geo.point import Point, distance_km
from geotell.media.capacity import room_for
from geotell.media.photo.decode import open_photo
from geotell.media.photo.position import read_position
from geotell.media.prepare import prepare
from geotell.models.locator import Locator
from geotell.protect.copies import Copy, make_copy, require_cleanable
from geotell.protect.edits import BoxEdit, apply_edits
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.audit.guesses import Guess
    from geotell.defences.scene.goal import SceneMask

_HALF_WAY_ROUND_KM = 20_000


class Level(StrEnum):
    """Each does all that the one before it does."""

    METADATA = "metadata"
    TEXT = "text"
    SCENE = "scene"


@dataclass(frozen=True)
class Protection:
    """What to do to each photo."""

    level: Level = Level.TEXT
    style: str = "fill"
    """`fill`, `blur` or `pixelate`."""
    checker: Locator | None = None
    """Is shown the photo before and after."""
    at: Point | None = None
    """The true position, in place of the photo's own."""
    guide: Locator | None = None
    """Chooses the scene's masks. None is `local`."""
    beyond_km: float = 200
    budget: float = 0.25
    """The share of the picture that masks may cover at the scene level, text included."""

    def __post_init__(self) -> None:
        if self.level == Level.SCENE and self.checker is None:
            raise InputError("The scene level needs a model to check its result.")
        if not 0 < self.beyond_km < _HALF_WAY_ROUND_KM:
            raise InputError(
                f"The target distance must be above 0 and under {_HALF_WAY_ROUND_KM:,} km."
            )
        if not 0 < self.budget <= 1:
            raise InputError("The area budget must be above 0% and at most 100% of the picture.")


@dataclass(frozen=True)
class Verdict:
    """Whether the scene's masks did their job, and on whose word."""

    guided_by: str
    checked_by: str
    beyond_km: float
    budget: float
    guide_put_off: bool
    """Whether masks within the budget moved the guide's own guess far enough."""
    km_before: float | None
    km_after: float | None
    """The checker's error on the saved copy."""
    truth_known: bool
    """If not, distances are from the checker's guess for the original."""

    @property
    def reached(self) -> bool:
        return self.guide_put_off and self._is_far(self.km_after)

    def in_words(self) -> str:
        models = f"Guided by {self.guided_by}, checked by {self.checked_by}"
        target = f"{models}, aiming for not within {self.beyond_km:g} km."
        if not self.reached:
            return f"{target} Not met: {self._shortfall()}. We advise against sharing this photo."
        if self._is_far(self.km_before):
            caution = (
                f"{self.checked_by} could not place the original either, so this shows little."
            )
        elif self.guided_by == self.checked_by:
            caution = "Masks flatter the model that they were fitted to: check with another."
        else:
            caution = "A stronger model may still place it."
        return f"{target} Met: {self._distance()}. {caution}"

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"reached": self.reached, "verdict": self.in_words()}

    def _is_far(self, km: float | None) -> bool:
        return km is not None and km > self.beyond_km

    def _shortfall(self) -> str:
        if not self.guide_put_off:
            return f"masking up to {self.budget:.0%} of the picture was not enough"
        return "there was no guess to measure" if self.km_after is None else self._distance()

    def _distance(self) -> str:
        origin = "the true place" if self.truth_known else "its guess for the original"
        return f"{self.checked_by} guessed {self.km_after:,.0f} km from {origin}"


@dataclass(frozen=True)
class Protected:
    copy: Copy
    before: "Guess | None" = None
    after: "Guess | None" = None
    verdict: Verdict | None = None


_USUAL = Protection()


def protect_photo(
    data: bytes,
    protection: Protection = _USUAL,
    *,
    regions: Sequence[Region] | None = None,
    edits: Sequence[BoxEdit] = (),
    progress: Progress = silent,
) -> Protected:
    """Makes a checked copy of an image file's bytes, or raises a PhotoError.

    `regions` are masked in place of the text that would be detected.
    """
    require_cleanable(data)
    with room_for(data):
        if protection.level == Level.METADATA and not edits:
            copy, scene = make_copy(data, regions or (), protection.style), None
        else:
            copy, scene = _masked_copy(data, protection, regions, edits, progress)
        return _put_to_checker(data, copy, scene, protection)


def _put_to_checker(
    data: bytes, copy: Copy, scene: "SceneMask | None", protection: Protection
) -> Protected:
    if protection.checker is None:
        return Protected(copy)

    from geotell.audit.guesses import ask_where

    truth, limits = protection.at or read_position(data), protection.checker.profile.limits
    pictures = [(prepare(version, limits), truth) for version in (data, copy.data)]
    before, after = ask_where(protection.checker, pictures)
    verdict = _verdict(scene, protection, before, after, truth) if scene else None
    return Protected(copy, before, after, verdict)


def _masked_copy(
    data: bytes,
    protection: Protection,
    regions: Sequence[Region] | None,
    edits: Sequence[BoxEdit],
    progress: Progress,
) -> "tuple[Copy, SceneMask | None]":
    photo = open_photo(data)
    if regions is None and protection.level != Level.METADATA:
        from geotell.detection.writing import detect

        regions = detect(photo.as_seen())
    regions, notes = apply_edits(regions or (), edits, photo.pixels.size)
    scene = None
    if protection.level == Level.SCENE:
        from geotell.defences.scene.finding import find_scene_regions

        scene = find_scene_regions(
            photo.as_seen(),
            protection.at or read_position(data),
            beyond_km=protection.beyond_km,
            budget=protection.budget,
            already=regions,
            guide=protection.guide,
            progress=progress,
        )
        regions = list(dict.fromkeys([*regions, *scene.regions]))
    copy = make_copy(data, regions, protection.style, photo)
    return replace(copy, notes=[*copy.notes, *notes]), scene


def _verdict(
    scene: "SceneMask", protection: Protection, before: "Guess", after: "Guess", truth: Point | None
) -> Verdict:
    origin = truth or before.point
    km = distance_km(origin, after.point) if origin and after.point else None
    return Verdict(
        guided_by=scene.guided_by,
        checked_by=after.model,
        beyond_km=protection.beyond_km,
        budget=protection.budget,
        guide_put_off=scene.reached,
        km_before=before.km,
        km_after=km,
        truth_known=truth is not None,
    )
