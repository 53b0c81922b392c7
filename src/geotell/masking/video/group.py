"""Choose the group in a key frame: a photo's, corrected by its neighbours and by motion."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import product

import cv2
import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.geometry import (
    Floats,
    Mask,
    blurred,
    bounds_of,
    closed,
    grown,
    patches_of,
    patches_touching,
    resized,
    union,
    within,
)
from geotell.masking.options import MaskOptions
from geotell.masking.pipeline import Finder
from geotell.masking.regions import Box, Region, box_area, overlap_area, with_margin
from geotell.masking.subject.group import PETS, SURE, Group, find_group
from geotell.masking.subject.mending import thing_for
from geotell.masking.subject.models import QUICK_SIDE, Detection, Segmenter, detect_objects
from geotell.masking.video import flow
from geotell.masking.video.motion import Grey

_DETECTOR_SIDE, _STEPS = 400, 16
_LIVING, _HELD, _SCENERY = ("person", *PETS), "held thing", "scenery"
_CERTAIN, _MOST_MISSES = 0.98, 4
_SMALLEST_SUBJECT = 0.01
_SAME_THING, _SAME_OUTLINE = 0.3, 0.65
"""The overlap with a carried mask that a detection needs, and that a bare segment needs."""
_TOUCHING = 5
_FAR_OFF, _SMALLEST_HELD = 0.25, 0.02
"""Shares of the group's size: the length of someone who has left it, and a held thing's area."""
_FROZEN, _ON_THE_MOVE = 0.008, 0.06
"""How far a figure moves against the scene in a stretch, as a share of its size."""
_WITH_THE_SCENE, _WITH_THE_GROUP, _RESTLESS = -0.1, 0.25, 0.5
_LEAST_LIKENESS = 0.7


@dataclass(frozen=True, eq=False)
class _Member:
    """A person or thing in one frame, with its mask at the size of the flow."""

    label: str
    mask: Mask
    misses: int = 0
    """For how many key frames the detector has not seen it."""
    is_moving: bool = False
    edit: BoxEdit | None = None
    """The user's box that named it."""


@dataclass(eq=False)
class CutOut(flow.Frame):
    """One frame, with its subject's opacity and its backdrop."""

    backdrop: Image.Image = field(init=False)
    is_regular: bool = False
    """Whether it ends a stretch. Only there are text and new members looked for."""
    boxes: list[BoxEdit] = field(default_factory=list)
    """The user's boxes whose time starts here."""
    members: list[_Member] | None = None
    """None until it is segmented."""

    @property
    def seconds(self) -> float:
        return self.source.seconds

    @property
    def size(self) -> tuple[int, int]:
        return self.source.size

    @property
    def headcount(self) -> int:
        return sum(member.label in _LIVING for member in self.members or ())

    @cached_property
    def objects(self) -> list[Detection]:
        return detect_objects(self.source.image(), _DETECTOR_SIDE)

    def grey(self, longest_side: int) -> Grey:
        """The scene is blurred, and not blanked, since a silhouette passes for a letter."""
        grey = self.source.grey(longest_side)
        scene = cv2.blur(grey, (max(grey.shape) // 20 + 1,) * 2)
        return np.where(resized(self.opacity, grey.shape[::-1]) > 127, grey, scene)


Runs = Sequence[Sequence[CutOut]]
"""The frames from a key frame to its neighbour, on one side or on both."""


class CloseUp(Finder):
    """The part of a key frame that holds the group, on which SAM's quick size is sharp enough."""

    def __init__(self, runs: Runs, looks: dict[BoxEdit, list[Floats]]) -> None:
        self._runs, self._frame, self._looks = runs, (frame := runs[0][0]), looks
        self._zoom = frame.size[0] / frame.levels.shape[1]
        carried = (member for run in runs for member in _carried(run))
        self._expected = [m for m in carried if not m.edit or applies_at(m.edit, frame.seconds)]
        seeds = [one.checked_box_in(frame.size) for one in frame.boxes]
        seeds += (self._box_of(m.mask) for m in self._expected if m.label != _SCENERY)
        least = _SMALLEST_SUBJECT * box_area((0, 0, *frame.size))
        living = (one for one in frame.objects if one.label in _LIVING and one.score >= SURE)
        seeds += (one.box for one in living if box_area(one.box) >= least)
        reaches = [with_margin(seed, 0.3) for seed in seeds]
        near = [one for one in frame.objects if any(overlap_area(one.box, b) for b in reaches)]
        edges = np.array([*seeds, *(one.box for one in near)] or [(0, 0, *frame.size)])
        around = (*edges[:, :2].min(axis=0), *edges[:, 2:].max(axis=0))
        # In steps, so that SAM sees a still subject the same way each time.
        step = max(frame.size) / _STEPS
        steps = within(tuple(np.divide(with_margin(around, 0.04), step)), (_STEPS, _STEPS))
        self.window = within(tuple(np.multiply(steps, step)), frame.size)
        super().__init__(frame.source.image().crop(self.window))
        self.segmenter = Segmenter(self.image, QUICK_SIDE)
        self.objects = [replace(one, box=self._inside(one.box)) for one in near]
        self.members: list[_Member] = []
        self.fixed = np.zeros(frame.levels.shape, np.bool_)
        """Those who join or leave here, and the user's things. No neighbour overrules them."""

    def text_in(self, kept: Mask, options: MaskOptions) -> list[Region]:
        """Text is looked for later, in the settled outline."""
        return []

    def text_touching(self, added: Mask, kept: Mask, options: MaskOptions) -> list[Region]:
        return []

    def group(self, options: MaskOptions) -> Group:
        """Return the members of a moment ago who are still there, and the newcomers."""
        known = [m for m in self._expected if not m.edit and m.label != _SCENERY]
        followed = {one: member for member in known if (one := self._found_again(member))}
        chosen = find_group(self.objects, self.segmenter, options.hide)
        bodies = {one: self._mask(one) for one in (*followed, *chosen) if one.label in _LIVING}
        self._motion = flow.Motion(self._runs, union([self.fixed, *bodies.values()]))
        sure = [mask for one, mask in bodies.items() if one.score >= SURE] or bodies.values()
        self.evidence = self._motion.evidence(union([self.fixed, *sure]))
        is_scenery = cache(partial(self._is_scenery, bodies))
        if scenery := [one for one in chosen if one not in followed and is_scenery(one)]:
            self.members += (_Member(_SCENERY, self._mask(one)) for one in scenery)
            rest = [one for one in self.objects if one not in scenery]
            chosen = find_group(rest, self.segmenter, options.hide)

        staying = [one for one in followed if one.score >= SURE or not is_scenery(one)]
        new = [o for o in chosen if o not in followed and not is_scenery(o) and self._is_real(o)]
        masks: Group = {}
        for one in sorted(staying + new, key=lambda one: -one.score):
            if not _is_among(self._mask(one), masks.values()):
                masks[one] = self._mask(one)
        self._group = masks = _together(masks, chosen)
        masks |= self._held_things(masks.values())

        for one in (*masks, *followed):
            others = masks.values() if one in followed else (member.mask for member in known)
            if not _is_among(self._mask(one), others):
                self.fixed |= grown(self._mask(one), _TOUCHING)
        for one, mask in masks.items():
            misses = 0 if one.score or one.label == _HELD else followed[one].misses + 1
            is_moving = one in bodies and self._motion.speed(mask) > _ON_THE_MOVE
            self.members.append(_Member(one.label, mask, misses, is_moving))
        return {one: self.segmenter.in_box(one.box) for one in masks}

    def edits(self) -> list[BoxEdit]:
        """Return the user's boxes, each moved to where its thing is now."""
        frame, moved = self._frame, []
        boxes = {one: self._inside(one.checked_box_in(frame.size)) for one in frame.boxes}
        for member in self._expected:
            if member.edit and member.edit not in boxes and (one := self._found_again(member)):
                boxes[member.edit] = one.box
        # A thing to remove that was lost is known again by its colours.
        for (given, looks), (one, mask) in product(self._looks.items(), self._group.items()):
            own, *rivals = np.dot(looks, self._colours(mask))
            if applies_at(given, frame.seconds) and own >= max([*rivals, _LEAST_LIKENESS]):
                boxes.setdefault(given, one.box)
        for given, box in boxes.items():
            moved.append(BoxEdit(given.action, box))
            mask = self._on_flow(thing_for(moved[-1], self.objects, self.segmenter))
            self.members.append(_Member("", mask, edit=given))
            if given.action is Action.REMOVE and given in frame.boxes:
                rest = (other for other in self._group.values() if not _is_among(other, [mask]))
                self._looks[given] = [*map(self._colours, (mask, *rest))]
        named = (member.mask for member in (*self.members, *self._expected) if member.edit)
        self.fixed = union([self.fixed, *(grown(mask, _TOUCHING) for mask in named)])
        return moved

    def _found_again(self, member: _Member) -> Detection | None:
        """Return a detection where the flow says, or else a bare segment, whose score is 0."""
        box = self._inside(self._box_of(member.mask))
        alike = {
            one: _overlap(self._mask(one), member.mask)
            for one in self.objects
            if (member.edit or one.label == member.label) and overlap_area(one.box, box)
        }
        if max(alike.values(), default=0) >= (_SAME_OUTLINE if member.edit else _SAME_THING):
            return max(alike, key=alike.__getitem__)
        bare = Detection(member.label, 0, box)
        is_there = _overlap(self._mask(bare), member.mask) >= _SAME_OUTLINE
        return bare if is_there and member.misses < _MOST_MISSES else None

    def _is_real(self, one: Detection) -> bool:
        """Whether a newcomer is beyond doubt, moves with the group, or is in another frame too.

        Over many frames, some part of the scene is sure to pass for a kite or a person once.
        """
        others = (other for run in self._runs for other in run[-1].objects if other.score >= SURE)
        boxes = [self._inside(other.box) for other in others if other.label == one.label]
        if one.score >= _CERTAIN:
            is_sure = bool(boxes) or one.label in _LIVING
        elif one.label in _LIVING and not self._frame.is_regular:
            return False
        else:
            near = (box for box in boxes if overlap_area(box, with_margin(one.box, 0.3)))
            is_sure = one.score >= SURE and any(1 / 2 < _size(b) / _size(one.box) < 2 for b in near)
        evidence = float(self.evidence[self._mask(one)].mean())
        if self._frame.is_regular:
            return is_sure or evidence > _WITH_THE_GROUP
        return is_sure and evidence > _WITH_THE_SCENE

    def _is_scenery(self, bodies: dict[Detection, Mask], one: Detection) -> bool:
        """Whether it stays fixed in the scene while the group moves on: a parked bike, a mural."""
        mask, motion = self._mask(one), self._motion
        scenery = (member.mask for member in self._expected if member.label == _SCENERY)
        if _is_among(mask, scenery) and motion.speed(mask) < _FROZEN:
            return True
        others = [body for other, body in bodies.items() if other != one]
        movers = [body for body in others if motion.speed(body) > _ON_THE_MOVE]
        # Someone may be posing, so the camera must be turning, and more towards another.
        leads = [*movers, *(member.mask for member in self._expected if member.is_moving)]
        if one.label in _LIVING:
            is_aside = any(_off_centre(lead) < _off_centre(mask) for lead in leads)
            if is_aside and motion.is_panned_past(mask):
                return True
            if one.score >= SURE:
                return False
        near = grown(mask, _TOUCHING)
        is_used = any(body[near].any() and motion.speed(body) <= _ON_THE_MOVE for body in others)
        return bool(movers) and not is_used and self.evidence[mask].mean() < _WITH_THE_SCENE

    def _held_things(self, masks: Collection[Mask]) -> dict[Detection, Mask]:
        """Return the nameless things that move in a hollow of the group, such as a kettle."""
        if not (masks and self._frame.is_regular):
            return {}
        kept, unrest, held = union(masks), self._motion.unrest, {}
        size = np.sqrt(kept.sum())
        hollows = closed(kept, size)
        patches, areas = patches_of(blurred(unrest * ~kept, 1 + size / 50) > _RESTLESS)
        for number in np.flatnonzero(areas > _SMALLEST_HELD * kept.sum()):
            if hollows[patch := patches == number].mean() < 1 / 3:
                continue
            one = Detection(_HELD, 0, self._inside(self._box_of(patch)))
            new = self._mask(one) & ~kept
            around = grown(new, size / 4) & ~grown(kept | new, _TOUCHING)
            named = (o for o in self.objects if o.score >= SURE and overlap_area(o.box, one.box))
            if (
                _SMALLEST_HELD < new.sum() / kept.sum() < 1
                and hollows[new].mean() > 1 / 3
                and unrest[new].mean() - cv2.mean(unrest, around.view(np.uint8))[0] > _RESTLESS
                and self.evidence[new].mean() > 0
                and not _is_among(new, map(self._mask, named))
            ):
                held[one] = self._mask(one)
        return held

    def _colours(self, mask: Mask) -> Floats:
        """Return the root of a colour histogram. The dot product of two is their likeness."""
        bins = (self._frame.pixels[mask] // 43) @ (1, 6, 36)
        return np.sqrt(np.bincount(bins, minlength=216) / max(1, len(bins)), dtype=np.float32)

    def _mask(self, one: Detection) -> Mask:
        return self._on_flow(self.segmenter.in_box(one.box))

    def _box_of(self, mask: Mask) -> Box:
        left, top, right, bottom = (edge * self._zoom for edge in bounds_of(mask))
        return left, top, right, bottom

    def _inside(self, box: Box) -> Box:
        left, top, right, bottom = np.subtract(box, self.window[:2] * 2).tolist()
        return left, top, right, bottom

    def _on_flow(self, mask: Mask) -> Mask:
        scale = 1 / (self.segmenter.zoom * self._zoom)
        left, top = (edge / self._zoom for edge in self.window[:2])
        to_flow = np.array([(scale, 0, left), (0, scale, top)])
        return np.asarray(cv2.warpAffine(mask.view(np.uint8), to_flow, self.fixed.shape[::-1]) > 0)


def applies_at(edit: BoxEdit, seconds: float) -> bool:
    return not edit.seconds or edit.seconds[0] <= seconds <= edit.seconds[1]


def _carried(run: Sequence[CutOut]) -> list[_Member]:
    """Return the members of a run's last frame, moved to where they are in its first."""
    if len(run) < 2 or not run[-1].members:
        return []
    *_, shift = flow.shifts_from_first(run)
    moved = {m: flow.warped(m.mask.view(np.uint8), shift) > 0 for m in run[-1].members}
    return [replace(member, mask=mask) for member, mask in moved.items() if mask.any()]


def _together(masks: dict[Detection, Mask], chosen: Group) -> dict[Detection, Mask]:
    """Leave out whoever has gone far off, and the things that are no longer joined to anyone."""
    least = _FAR_OFF * max((_size(one.box) for one in masks), default=0)
    far = [one for one in masks if one.label == "person" and _size(one.box) < least]
    near = {one: mask for one, mask in masks.items() if one in chosen or one not in far}
    if not (living := [mask for one, mask in near.items() if one.label in _LIVING]):
        return {}
    joined = patches_touching(grown(union(near.values()), _TOUCHING), union(living))
    return {one: mask for one, mask in near.items() if one in chosen or joined[mask].any()}


def _overlap(one: Mask, other: Mask) -> float:
    return float((one & other).sum() / max(1, (one | other).sum()))


def _is_among(mask: Mask, others: Iterable[Mask]) -> bool:
    return not mask.any() or any(other[mask].sum() > 0.8 * mask.sum() for other in others)


def _off_centre(mask: Mask) -> float:
    left, _, right, _ = bounds_of(mask)
    return abs(left + right - int(mask.shape[1]))


def _size(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])
