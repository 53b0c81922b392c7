"""Follow each member of a video's group from one key frame to another, by SAM 2's memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.geometry import (
    Floats,
    Mask,
    Pixels,
    bounds_of,
    closed,
    fitted,
    grown,
    patches_touching,
    resized,
    union,
    within,
)
from geotell.masking.pipeline import Finder
from geotell.masking.regions import Box, with_margin
from geotell.masking.subject.group import PETS
from geotell.masking.subject.matting import matte
from geotell.masking.subject.mending import with_scraps
from geotell.masking.subject.models import QUICK_SIDE, Detection, Segmenter, detect_objects
from geotell.masking.video import flow
from geotell.masking.video.motion import Grey

LIVING = ("person", *PETS)
SPOKED, STRUNG = OPENWORK = ("bicycle", "tennis racket")
"""Things that the scene shows through."""

_DETECTOR_SIDE, _OUTLINE_SIDE, _STEPS = 400, 1280, 16
_MARGIN, _WIDE_MARGIN = 0.08, 0.4
_IN_VIEW, _CLEAR, WELL_TRACKED = 0.45, 0.65, 0.8
"""The tracker's least score to keep a mask, to remember or regain it, and to trust it."""
_SEAM = 8
"""In pixels of a mask."""
_ROUND_OPENWORK = {SPOKED: 8, STRUNG: 0}
"""In pixels of the flow. The seam between a bicycle and its rider shows the scene too."""


@dataclass(frozen=True, eq=False)
class Member:
    label: str
    edit: BoxEdit | None = None
    """The user's box that named it."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """A member in one key frame."""

    mask: Mask
    """At the size of the flow. It is empty while the member is hidden."""
    box: Box
    memory: Floats
    """Where it was and how it looked, when last it was clearly seen."""
    first_memory: Floats
    """Of the outline from which tracking began. It keeps the mask from drifting."""
    score: float = 1
    misses: int = 0
    """For how many stretches nothing has confirmed it."""
    is_moving: bool = False


@dataclass(eq=False)
class CutOut(flow.Frame):
    """One frame, with its subject's opacity and its backdrop. Only a key frame has members."""

    backdrop: Image.Image = field(init=False)
    shown: Pixels = field(init=False)
    """The opacity, less the scene that shows through the subject."""
    openwork: dict[str, Mask] = field(default_factory=dict)
    """The mask of each kind of `OPENWORK`, at the size of the flow."""
    is_regular: bool = False
    """Whether it ends a stretch. Only there are text and new members looked for."""
    boxes: list[BoxEdit] = field(default_factory=list)
    """The user's boxes whose time starts here."""
    members: dict[Member, Sighting] = field(default_factory=dict)
    scenery: list[Mask] = field(default_factory=list)
    """The figures that were found to be part of the scene."""
    waiting: list[Mask] = field(default_factory=list)
    """The bystanders and furniture that will join if the next key frame chooses them too."""

    @property
    def seconds(self) -> float:
        return self.source.seconds

    @property
    def size(self) -> tuple[int, int]:
        return self.source.size

    @cached_property
    def objects(self) -> list[Detection]:
        return detect_objects(self.source.image(), _DETECTOR_SIDE)

    def grey(self, longest_side: int) -> Grey:
        """The scene is blurred, and not blanked, since a silhouette passes for a letter."""
        grey = self.source.grey(longest_side)
        scene = cv2.blur(grey, (max(grey.shape) // 20 + 1,) * 2)
        return np.where(resized(self.opacity, grey.shape[::-1]) > 127, grey, scene)


class CloseUp(Finder):
    """The part of a key frame that holds the group, on which SAM's quick size is sharp enough."""

    def __init__(self, frame: CutOut, around: Box) -> None:
        # In steps, so that SAM sees a still subject the same way each time.
        step = max(frame.size) / _STEPS
        steps = within(tuple(np.divide(around, step)), (_STEPS, _STEPS))
        self.frame, self.window = frame, within(tuple(np.multiply(steps, step)), frame.size)
        super().__init__(frame.source.image().crop(self.window))
        self.segmenter = Segmenter(self.image, QUICK_SIDE)
        self.members: dict[Member, Sighting] = {}
        self.masks: dict[Member, Mask] = {}
        """The members' masks at the size of the segmenter's."""
        self._zoom = frame.size[0] / frame.levels.shape[1]

    def track(self, member: Member, known: Sequence[Sighting]) -> None:
        """Find a member by their sightings on both sides, or else by the one and their first."""
        other = known[-1].memory if len(known) > 1 else known[0].first_memory
        is_same = other is known[0].memory
        mask, score = self.segmenter.tracked([other] if is_same else [other, known[0].memory])
        least = _IN_VIEW if any(seen.mask.any() for seen in known) else _CLEAR
        self.masks[member] = mask = mask & (score >= least)
        seen = replace(known[0], mask=self.on_flow(mask), score=score)
        if score >= _CLEAR and seen.mask.any():
            seen = replace(seen, box=self.box_of(seen.mask), memory=self.segmenter.memory_of(mask))
        self.members[member] = seen

    def start(self, member: Member, mask: Mask) -> None:
        """Begin to track a member from this outline."""
        if (small := self.on_flow(mask)).any():
            memory = self.segmenter.memory_of(mask)
            self.members[member] = Sighting(small, self.box_of(small), memory, memory)
            self.masks[member] = mask

    def finish(self) -> None:
        """Give the frame its members and its opacity."""
        frame, zoom = self.frame, min(1, _OUTLINE_SIDE / max(self.frame.size))
        opacity = Image.new("L", fitted(frame.size, round(zoom * max(frame.size))))
        outline = Image.fromarray(matte(self._outline(), self.working_pixels))
        left, top, right, bottom = (round(edge * zoom) for edge in self.window)
        opacity.paste(outline.resize((right - left or 1, bottom - top or 1)), (left, top))
        frame.opacity, frame.members = np.asarray(opacity), self.members
        solid = [seen.mask for one, seen in self.members.items() if one.label not in OPENWORK]
        rest = grown(frame.small(frame.opacity), 2) & ~np.any(solid, axis=0)
        for label in OPENWORK:
            if masks := [seen.mask for one, seen in self.members.items() if one.label == label]:
                frame.openwork[label] = grown(union(masks), _ROUND_OPENWORK[label]) & rest

    def look_again(self, neighbours: Sequence[CutOut]) -> bool:
        """Seek the hidden members whom nearer key frames show, and return whether one is found."""
        is_found = False
        for member, seen in self.members.items():
            near = [other.members.get(member, seen) for other in neighbours]
            if not seen.mask.any() and all(other.mask.any() for other in near):
                self.track(member, near)
                self.members[member] = replace(self.members[member], misses=seen.misses)
                is_found |= bool(self.masks[member].any())
        if is_found:
            self.finish()
        return is_found

    def look_back(self, later: CutOut) -> None:
        """Track the next key frame's members back into a shot's first, to mend and complete it."""
        for member, seen in later.members.items():
            if seen.score >= WELL_TRACKED and not member.edit:
                mask, score = self.segmenter.tracked([seen.memory])
                if score >= WELL_TRACKED and self.on_flow(mask).any():
                    self.start(member, mask)
                    later.members[member] = replace(seen, first_memory=self.members[member].memory)
        self.finish()

    def is_too_tight(self) -> bool:
        """Whether a member runs off a side that is not the frame's."""
        sides = np.s_[:, 0], np.s_[0], np.s_[:, -1], np.s_[-1]
        inner = np.not_equal(self.window, (0, 0, *self.frame.size))
        return any(m[sides[n]].any() for m in self.masks.values() for n in np.flatnonzero(inner))

    def box_of(self, mask: Mask) -> Box:
        """Return the place in the frame of a mask at the size of the flow."""
        left, top, right, bottom = (edge * self._zoom for edge in bounds_of(mask))
        return left, top, right, bottom

    def inside(self, box: Box) -> Box:
        left, top, right, bottom = np.subtract(box, self.window[:2] * 2).tolist()
        return left, top, right, bottom

    def on_flow(self, mask: Mask) -> Mask:
        scale = 1 / (self.segmenter.zoom * self._zoom)
        left, top = (edge / self._zoom for edge in self.window[:2])
        to_flow, size = np.array([(scale, 0, left), (0, scale, top)]), self.frame.levels.shape
        return np.asarray(cv2.warpAffine(mask.view(np.uint8), to_flow, size[::-1]) > 0)

    def _outline(self) -> Mask:
        """Join the members' masks, and apply the user's boxes, a later one winning."""
        masks = {one: self.masks[one] for one in self.members if self.masks[one].any()}
        group = [mask for one, mask in masks.items() if not one.edit]
        bodies = [mask for one, mask in masks.items() if not one.edit and one.label in LIVING]
        whole = np.zeros(self.segmenter.grid[::-1], np.bool_)
        if bodies:
            whole = _joined(group)
        for member, mask in masks.items():
            if member.edit and member.edit.action is Action.KEEP:
                whole = _joined([whole, mask])
            elif member.edit:
                whole = whole & ~with_scraps(mask, whole, bodies)
        return whole


def close_up(frame: CutOut, neighbours: Sequence[CutOut], others: Sequence[Box] = ()) -> CloseUp:
    """Track the neighbouring key frames' members in a view that also holds the other boxes."""
    known = _sightings([other.members for other in neighbours], frame.seconds)
    boxes = [*others, *(seen.box for sightings in known.values() for seen in sightings)]
    edges = np.array(boxes or [(0, 0, *frame.size)])
    around = (*edges[:, :2].min(axis=0), *edges[:, 2:].max(axis=0))
    for margin in (_MARGIN, _WIDE_MARGIN):
        view = CloseUp(frame, with_margin(around, margin))
        for member, sightings in known.items():
            view.track(member, sightings)
        if not view.is_too_tight():
            break
    return view


def applies_at(edit: BoxEdit, seconds: float) -> bool:
    return not edit.seconds or edit.seconds[0] <= seconds <= edit.seconds[1]


def _sightings(
    sides: Sequence[Mapping[Member, Sighting]], seconds: float
) -> dict[Member, list[Sighting]]:
    return {
        member: [other[member] for other in sides if member in other]
        for side in sides
        for member in side
        if not member.edit or applies_at(member.edit, seconds)
    }


def _joined(masks: Sequence[Mask]) -> Mask:
    """Return one mask, with no seam where two meet, and no thin hole."""
    whole = union(masks)
    narrow = closed(whole, _SEAM)
    if len(masks) > 1:
        whole |= narrow & (np.sum([grown(mask, 2 * _SEAM) for mask in masks], axis=0) > 1)
    return ~patches_touching(~whole, ~narrow)
