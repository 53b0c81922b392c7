"""Cut the subject out of every frame of a video, though the models run on key frames only.

Optical flow carries the outline to the frames between two key frames, from both sides. Where the
two disagree, the frame between them becomes a key frame too. What is still in doubt is removed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import inf

import cv2
import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.geometry import (
    Floats,
    Mask,
    Pixels,
    blurred,
    bounds_of,
    fitted,
    grown,
    resized,
    stretched,
    within,
)
from geotell.masking.options import MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.pipeline import Finder, edit, find
from geotell.masking.regions import Box, Region, Regions, box_area, overlap_area, with_margin
from geotell.masking.subject.group import PETS, SURE, Group
from geotell.masking.subject.mending import thing_for
from geotell.masking.subject.models import QUICK_SIDE, Detection, Segmenter, detect_objects
from geotell.masking.subject.portrait import cell_colours, draw_backdrop, soft_backdrop
from geotell.masking.text.detection import line_of
from geotell.masking.video.motion import ChangeFinder, Grey
from geotell.media.video.frames import ClipFrame

_KEY_SECONDS, _KEY_FRAMES = 0.5, 16
"""The longest stretch between two key frames."""
_DETECTOR_SIDE, _FLOW_SIDE, _OUTLINE_SIDE = 400, 640, 1280
_LEAST_SIDE = 32
_DISAGREEMENT = 0.012
"""The share of the subject in dispute above which a stretch of `_KEY_FRAMES` is halved."""
_SAME_COLOUR = 16.0
"""In levels. A pixel that has changed by more than this was probably not followed."""
_EDGE = 3
"""In pixels of the flow."""
_SMALLEST_SUBJECT = 0.01
_SAME_THING, _SAME_OUTLINE = 0.3, 0.65
"""The overlap with a carried mask that a detection needs, and that a bare segment needs."""
_MOST_MISSES = 4
_LIVING = ("person", *PETS)
_FAR_OFF = 0.25
"""A share of the largest member's size, below which someone has left the group."""
_SHORTEST_SHOT_SECONDS, _OTHER_COLOURS = 1.0, 20
_UNSHRUNK = MaskOptions(style=MaskStyle.FILL)
"""A mask that is shrunk to its sign would let letters slip out as the sign moves."""


@dataclass(frozen=True)
class CutOut:
    """One frame, and what is kept of it."""

    frame: ClipFrame
    opacity: Pixels
    backdrop: Image.Image
    masks: Sequence[Region] | None
    """The text on the subject, if this frame was searched for it."""

    @property
    def seconds(self) -> float:
        return self.frame.seconds

    @property
    def size(self) -> tuple[int, int]:
        return self.frame.size

    def grey(self, longest_side: int) -> Grey:
        """The scene is blurred, and not blanked, since a silhouette passes for a letter."""
        grey = self.frame.grey(longest_side)
        scene = cv2.blur(grey, (max(grey.shape) // 20 + 1,) * 2)
        return np.where(resized(self.opacity, grey.shape[::-1]) > 127, grey, scene)

    def text(self) -> Sequence[Region]:
        if self.masks is not None:
            return self.masks
        finder = _QuickFinder(self.frame.image())
        return finder.text_in(resized(self.opacity, finder.segmenter.grid) > 127, _UNSHRUNK)


@dataclass(frozen=True)
class _Member:
    """A person or thing in one frame, with its mask at the size of the flow."""

    label: str
    mask: Mask
    misses: int = 0
    """For how many key frames the detector has not seen it."""
    edit: BoxEdit | None = None
    """The user's box that named it."""


@dataclass
class _Frame:
    source: ClipFrame
    opacity: Pixels | None = None
    members: list[_Member] = field(default_factory=list)
    masks: Sequence[Region] | None = None
    flows: dict[float, Floats] = field(default_factory=dict)

    @cached_property
    def pixels(self) -> Pixels:
        size = self.source.size
        width, height = fitted(size, min(_FLOW_SIDE, max(size)))
        return np.asarray(self.source.image((max(width, _LEAST_SIDE), max(height, _LEAST_SIDE))))

    @cached_property
    def grey(self) -> Grey:
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.uint8)


class SubjectTracker:
    """A box to keep or remove names a thing at its start time, which is then followed."""

    def __init__(self, options: MaskOptions, edits: Sequence[BoxEdit]) -> None:
        self.options = options
        self._waiting = [one for one in edits if one.action in (Action.KEEP, Action.REMOVE)]
        self._followed = list(self._waiting)
        self.lost: dict[BoxEdit, float] = {}
        """The boxes whose things could not be followed for all of their time, and from when."""
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        # At full size and by plain brightness, it follows thin limbs better.
        self._flow.setFinestScale(0)
        self._flow.setUseMeanNormalization(False)
        self._flow.setPatchStride(4)
        self._flow.setVariationalRefinementIterations(2)
        self._backdrop: Image.Image | None = None
        self._drawn_at, self._colours = -inf, np.zeros(3, np.float32)

    def cut_outs(self, frames: Iterable[ClipFrame]) -> Iterator[CutOut]:
        """Yield each frame's cut-out, at most one stretch behind the reading."""
        last = None
        for stretch in self._stretches(map(_Frame, frames)):
            is_new_shot = stretch[0] is not last
            if is_new_shot:
                self._segment(stretch[0], [])
            if len(stretch) > 1:
                self._segment(stretch[-1], self._members_carried(stretch))
                if is_new_shot and len(stretch[-1].members) > len(stretch[0].members):
                    self._segment(
                        stretch[0], stretch[0].members + self._members_carried(stretch[::-1])
                    )
                self._fill(stretch)
            last = stretch[-1]
            held, seconds = [member.edit for member in last.members], last.source.seconds
            for one in self._followed:
                if applies_at(one, seconds) and one not in held:
                    self.lost.setdefault(one, seconds)
            if is_new_shot:
                self._draw_backdrop(last)
            for frame in stretch if is_new_shot else stretch[1:]:
                assert frame.opacity is not None and self._backdrop
                yield CutOut(frame.source, frame.opacity, self._backdrop, frame.masks)

    def _stretches(self, frames: Iterable[_Frame]) -> Iterator[list[_Frame]]:
        """Within a shot, each stretch begins with the frame that ended the one before."""
        changes, stretch = ChangeFinder(), list[_Frame]()
        starts = [one.seconds[0] for one in self._waiting if one.seconds]
        for frame in frames:
            if stretch and changes.between(stretch[-1].grey, frame.grey).is_cut:
                yield stretch
                stretch = []
            stretch.append(frame)
            first, now = stretch[0].source.seconds, frame.source.seconds
            is_long = now - first >= _KEY_SECONDS or len(stretch) > _KEY_FRAMES
            if is_long or any(first < start <= now for start in starts):
                yield stretch
                stretch = [frame]
        if stretch:
            yield stretch

    def _fill(self, stretch: Sequence[_Frame]) -> None:
        """Give an outline to each frame between the two key frames at the ends."""
        if len(stretch) < 3:
            return
        middle = len(stretch) // 2
        forwards, backwards = list(self._paths(stretch)), list(self._paths(stretch[::-1]))[::-1]
        ends = stretch[0], stretch[-1]
        _, disputed = _merged(stretch[middle], ends, (forwards[middle], backwards[middle]))
        # A short stretch gains less from another key frame.
        if disputed > _DISAGREEMENT * (_KEY_FRAMES / (len(stretch) - 1)) ** 0.8:
            members = _moved(ends[0].members, forwards[middle])
            members += _moved(ends[1].members, backwards[middle])
            self._segment(stretch[middle], members, is_regular=False)
            self._fill(stretch[: middle + 1])
            self._fill(stretch[middle:])
            return
        for number, frame in enumerate(stretch[1:-1], 1):
            paths = forwards[number], backwards[number]
            frame.opacity, _ = _merged(frame, ends, paths, number / (len(stretch) - 1))

    def _paths(self, stretch: Sequence[_Frame]) -> Iterator[Floats]:
        """Yield, for each frame, the point of the first frame that each pixel came from."""
        grid = np.indices(stretch[0].grey.shape, np.float32)[::-1].transpose(1, 2, 0).copy()
        yield (path := grid)
        for before, frame in pairwise(stretch):
            if (key := before.source.seconds) not in frame.flows:
                frame.flows[key] = self._flow.calc(frame.grey, before.grey, None)  # type: ignore[call-overload]
            step = frame.flows[key]
            yield (path := _warped(path - grid, grid + step) + grid + step)

    def _members_carried(self, stretch: Sequence[_Frame]) -> list[_Member]:
        if not stretch[0].members:
            return []
        *_, path = self._paths(stretch)
        return _moved(stretch[0].members, path)

    def _segment(self, frame: _Frame, expected: Sequence[_Member], is_regular: bool = True) -> None:
        """Find and edit a key frame's regions as a photo's, keeping its neighbours' group."""
        image, seconds = frame.source.image(), frame.source.seconds
        due = [one for one in self._waiting if seconds >= (one.seconds or (0, inf))[0]]
        self._waiting = [one for one in self._waiting if one not in due]
        expected = [m for m in expected if not m.edit or applies_at(m.edit, seconds)]
        boxes = {one: one.checked_box_in(image.size) for one in due}
        finder = _CloseUp(image, frame.grey.shape[::-1], expected, boxes)
        finder.is_regular = is_regular
        size = fitted(image.size, min(_OUTLINE_SIDE, max(image.size)))
        opacity, regions = Image.new("L", size), Regions()
        if finder.has_candidates:
            options = replace(self.options, backdrop=NamedBackdrop.STUDIO)
            regions = edit(finder, find(finder, options), finder.edits(), options)
        if regions.outline:
            left, top, right, bottom = (round(e * size[0] / image.width) for e in finder.window)
            opacity.paste(
                regions.outline.resize((right - left or 1, bottom - top or 1)), (left, top)
            )
        frame.opacity, frame.members = np.asarray(opacity), finder.members
        if is_regular:
            frame.masks = [mask.moved(*finder.window[:2]) for mask in regions.masks]

    def _draw_backdrop(self, frame: _Frame) -> None:
        """Draw one picture for a shot. Averages that followed a pan would add up to the scene."""
        size, wanted = frame.source.size, self.options.backdrop
        if wanted is not NamedBackdrop.SOFT:
            wall = Image.new("RGB", size, "white"), Image.new("L", size, 255)
            self._backdrop = self._backdrop or draw_backdrop(wanted, *wall)
            return
        assert frame.opacity is not None
        colours = cell_colours(frame.pixels, resized(frame.opacity, frame.grey.shape[::-1]) == 0)
        # A quick pan can pass for many cuts.
        is_soon = frame.source.seconds - self._drawn_at < _SHORTEST_SHOT_SECONDS
        is_alike = np.abs(colours - self._colours).mean() < _OTHER_COLOURS
        if not (self._backdrop and (is_soon or is_alike)):
            self._drawn_at, self._colours = frame.source.seconds, colours
            levels = soft_backdrop(colours, frame.grey.shape[::-1]).clip(0, 255)
            self._backdrop = Image.fromarray(resized(levels, size).round().astype(np.uint8))


class _QuickFinder(Finder):
    is_regular = True
    """False between the regular key frames, where no text and no new member is looked for."""

    def __init__(self, image: Image.Image) -> None:
        super().__init__(image, read=True)
        self.segmenter = Segmenter(self.image, QUICK_SIDE)

    def text_in(self, kept: Mask, options: MaskOptions) -> list[Region]:
        """Leave out short shapes that do not read. Over many frames, every fold looks like one."""
        return [
            mask
            for mask in (super().text_in(kept, _UNSHRUNK) if self.is_regular else ())
            if mask.kind == "code" or mask.text or not line_of(mask).is_one_letter_long
        ]

    def text_touching(self, added: Mask, kept: Mask, options: MaskOptions) -> list[Region]:
        return self.text_in(added, options)


class _CloseUp(_QuickFinder):
    """The part of a key frame that holds the group, on which SAM's quick size is sharp enough."""

    def __init__(
        self,
        image: Image.Image,
        flow_size: tuple[int, int],
        expected: Sequence[_Member],
        boxes: dict[BoxEdit, Box],
    ) -> None:
        objects, area = detect_objects(image, _DETECTOR_SIDE), box_area((0, 0, *image.size))
        self._zoom, self._flow_size = image.width / flow_size[0], flow_size
        seeds = [*boxes.values(), *(self._box_of(member) for member in expected)]
        seeds += (
            one.box
            for one in objects
            if one.label in _LIVING
            and one.score >= SURE
            and box_area(one.box) >= _SMALLEST_SUBJECT * area
        )
        self.has_candidates = bool(seeds)
        reaches = [with_margin(seed, 0.3) for seed in seeds]
        near = [one for one in objects if any(overlap_area(one.box, box) for box in reaches)]
        edges = np.array([*seeds, *(one.box for one in near)] or [(0, 0, *image.size)])
        around = (*edges[:, :2].min(axis=0), *edges[:, 2:].max(axis=0))
        self.window = within(with_margin(around, 0.08), image.size)
        super().__init__(image.crop(self.window))
        self.objects = [replace(one, box=self._inside(one.box)) for one in near]
        self._expected, self._boxes = expected, boxes
        self.members: list[_Member] = []
        self._group: Group | None = None

    def group(self, options: MaskOptions) -> Group:
        """Return a photo's group, and those who were in it a moment ago and are still there."""
        if self._group is None:
            # Over many frames, some part of the scene is sure to pass for a kite or a bag.
            chosen = super().group(options) if self.is_regular else {}
            self._group = group = {
                one: mask
                for one, mask in chosen.items()
                if one.score >= SURE or one.label in _LIVING
            }
            misses = {}
            for member in (member for member in self._expected if not member.edit):
                if (one := self._found_again(member)) and one not in group:
                    mask, largest = self.segmenter.in_box(one.box), max(map(_size, [*group, one]))
                    is_new = not any(other[mask].mean() > 0.8 for other in group.values())
                    if is_new and (one.label != "person" or _size(one) >= _FAR_OFF * largest):
                        group[one], misses[one] = mask, 0 if one.score else member.misses + 1
            if not any(one.label in _LIVING for one in group):
                group.clear()
            self.members += (
                _Member(one.label, self._on_flow(mask), misses.get(one, 0))
                for one, mask in group.items()
            )
        return self._group

    def edits(self) -> list[BoxEdit]:
        """Return the user's boxes, each moved to where its thing is now."""
        boxes = {one: self._inside(box) for one, box in self._boxes.items()}
        for member in self._expected:
            if member.edit and member.edit not in boxes and (one := self._found_again(member)):
                boxes[member.edit] = one.box
        moved = [BoxEdit(one.action, box) for one, box in boxes.items()]
        for given, now in zip(boxes, moved, strict=True):
            thing = thing_for(now, self.objects, self.segmenter)
            self.members.append(_Member("", self._on_flow(thing), edit=given))
        return moved

    def _found_again(self, member: _Member) -> Detection | None:
        """A detection where the flow says, or else a segment there. That has a score of 0."""

        def overlap(one: Detection) -> float:
            mask = self._on_flow(self.segmenter.in_box(one.box))
            return float((mask & member.mask).sum() / (mask | member.mask).sum())

        box = self._inside(self._box_of(member))
        alike = [
            one
            for one in self.objects
            if (member.edit or one.label == member.label) and overlap_area(one.box, box)
        ]
        best = max(alike, key=overlap, default=None)
        if best and overlap(best) >= (_SAME_OUTLINE if member.edit else _SAME_THING):
            return best
        bare = Detection(member.label, 0, box)
        return bare if member.misses < _MOST_MISSES and overlap(bare) >= _SAME_OUTLINE else None

    def _box_of(self, member: _Member) -> Box:
        left, top, right, bottom = (edge * self._zoom for edge in bounds_of(member.mask))
        return left, top, right, bottom

    def _inside(self, box: Box) -> Box:
        left, top, right, bottom = np.subtract(box, self.window[:2] * 2).tolist()
        return left, top, right, bottom

    def _on_flow(self, mask: Mask) -> Mask:
        scale = 1 / (self.segmenter.zoom * self._zoom)
        left, top = (edge / self._zoom for edge in self.window[:2])
        to_flow = np.array([(scale, 0, left), (0, scale, top)])
        return np.asarray(cv2.warpAffine(mask.view(np.uint8), to_flow, self._flow_size) > 0)


def _merged(
    frame: _Frame, keys: Sequence[_Frame], paths: Sequence[Floats], progress: float = 0.5
) -> tuple[Pixels, float]:
    """Return a frame's opacity from the two key frames', and the share of it that is disputed."""
    assert keys[0].opacity is not None
    size, small = keys[0].opacity.shape[::-1], frame.grey.shape[::-1]
    opacities, errors = [], []
    for key, path in zip(keys, paths, strict=True):
        assert key.opacity is not None
        fine = (resized(path, size) + 0.5) * np.divide(size, small, dtype=np.float32) - 0.5
        opacities.append(_warped(key.opacity, fine) / np.float32(255))
        red, green, blue = cv2.split(cv2.absdiff(_warped(key.pixels, path), frame.pixels))
        errors.append(blurred(cv2.max(cv2.max(red, green), blue) / np.float32(_SAME_COLOUR), 1))
    first, second = (resized(opacity, small) > 0.5 for opacity in opacities)
    # The side that better foretells a pixel's colour decides it, and else the nearer side.
    share = stretched(errors[0] - errors[1] + 2 * progress - 1, -1, 1)
    opacity = opacities[0] + (opacities[1] - opacities[0]) * resized(share, size)
    # Near the outline, a pixel that neither side foretells may be background.
    error = np.minimum(*errors)
    opacity *= 1 - resized(stretched(error, 1.5, 3) * grown(~(first & second), _EDGE), size)
    opacity = stretched(blurred(opacity, 0.7 * size[0] / small[0]), 0.35, 0.85)
    disputed = (first ^ second) | ((error > 2) & (first | second))
    thick = cv2.erode(disputed.view(np.uint8), np.ones((_EDGE, _EDGE), np.uint8))
    return (opacity * 255).astype(np.uint8), float(thick.sum() / max(1, (first | second).sum()))


def _moved(members: Iterable[_Member], path: Floats) -> list[_Member]:
    moved = (replace(m, mask=_warped(m.mask.view(np.uint8), path) > 0) for m in members)
    return [member for member in moved if member.mask.any()]


def _warped(values: np.ndarray, path: Floats) -> np.ndarray:
    return cv2.remap(values, path, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def applies_at(edit: BoxEdit, seconds: float) -> bool:
    return not edit.seconds or edit.seconds[0] <= seconds <= edit.seconds[1]


def _size(one: Detection) -> float:
    return max(one.box[2] - one.box[0], one.box[3] - one.box[1])
