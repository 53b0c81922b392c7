"""Cut the subject out of every frame of a video, though the models run on key frames only.

The detector runs twice a second. Optical flow carries the outline to the frames between, from both
sides. Where the two disagree, SAM tracks the group into the frame between them, which becomes a key
frame too. What is still in doubt is removed.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.geometry import Floats, resized
from geotell.masking.options import MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.pipeline import Finder
from geotell.masking.regions import Box, Region, overlap_area, with_margin
from geotell.masking.subject.models import QUICK_SIDE, Segmenter
from geotell.masking.subject.portrait import cell_colours, draw_backdrop, soft_backdrop
from geotell.masking.text.detection import line_of
from geotell.masking.video import flow
from geotell.masking.video.group import Looks, Review
from geotell.masking.video.members import CloseUp, CutOut, applies_at, close_up
from geotell.masking.video.motion import ChangeFinder
from geotell.masking.video.openwork import without_gaps
from geotell.media.video.frames import ClipFrame

_KEY_SECONDS, _KEY_FRAMES = 0.5, 16
"""The longest stretch between two key frames."""
_DISAGREEMENT = 0.012
"""The share of the subject in dispute above which a stretch of `_KEY_FRAMES` is halved."""
_LEAST_MEMBER, _AGREEMENT = 30, 0.6
"""Pixels of the flow, and the share of a member on which the two sides must agree."""
_TALLEST_UNREAD = 0.2
"""A share of the subject's size."""
_SHORTEST_SHOT_SECONDS, _OTHER_COLOURS = 1.0, 20


class SubjectTracker:
    """A box to keep or remove names a thing at its start time, which is then followed."""

    def __init__(self, options: MaskOptions, edits: Sequence[BoxEdit]) -> None:
        self.options = options
        self._edits = [one for one in edits if one.action in (Action.KEEP, Action.REMOVE)]
        self.lost: dict[BoxEdit, float] = {}
        """The boxes whose things could not be followed for all of their time, and from when."""
        self._looks = Looks()
        self._text: list[Box] = []
        self._backdrop: Image.Image | None = None
        self._drawn_at, self._colours = -inf, np.zeros(3, np.float32)

    def cut_outs(self, frames: Iterable[ClipFrame]) -> Iterator[CutOut]:
        """Yield each frame's cut-out, at most one stretch behind the reading."""
        before = None
        for stretch in self._stretches(map(CutOut, frames)):
            first, last = stretch[0], stretch[-1]
            first.is_regular = last.is_regular = True
            if is_new_shot := first is not before:
                opening = Review(stretch, self.options).finish(self._looks)
            if first is not last:
                run = stretch[::-1]
                key = Review(run, self.options).finish(self._looks)
                if is_new_shot:
                    opening.look_back(last)
                _fill_round(key, [run])
            before = last
            self._note_losses(last)
            backdrop = self._backdrop_of(last) if is_new_shot else first.backdrop
            cleared = list(zip(stretch, without_gaps(stretch), strict=True))
            for frame, shown in cleared if is_new_shot else cleared[1:]:
                frame.shown, frame.backdrop = shown, backdrop
                yield frame

    def text_on(self, frame: CutOut) -> list[Region]:
        """Return the masks on a frame's subject. Call it on frames in their order.

        Over many frames, some fold or wheel is sure to pass for text once. So what does not read
        as a word must be shaped like a line and, if it is tall, have been there at the last look.
        """
        finder = Finder(frame.source.image(), read=True)
        finder.objects, finder.segmenter = frame.objects, Segmenter(finder.image, QUICK_SIDE)
        kept = resized(frame.opacity, finder.segmenter.grid) > 127
        tallest = _TALLEST_UNREAD * np.sqrt(kept.sum()) / finder.segmenter.zoom
        # A mask that is shrunk to its sign would let letters slip out as the sign moves.
        masks = finder.text_in(kept, MaskOptions(style=MaskStyle.FILL))
        sure = [mask for mask in masks if mask.kind != "text" or len(mask.text or "") > 1]
        lines = {mask: line_of(mask) for mask in masks if mask not in sure}
        before, self._text = self._text, [with_margin(mask.box, 1) for mask in masks]
        return sure + [
            mask
            for mask, line in lines.items()
            if not line.is_one_letter_long
            and (line.height < tallest or any(overlap_area(mask.box, box) for box in before))
        ]

    def _stretches(self, frames: Iterable[CutOut]) -> Iterator[list[CutOut]]:
        """Within a shot, each stretch begins with the frame that ended the one before."""
        changes, stretch, waiting = ChangeFinder(), list[CutOut](), self._edits
        for frame in frames:
            if stretch and changes.between(stretch[-1].levels, frame.levels).is_cut:
                yield stretch
                stretch = []
            stretch.append(frame)
            frame.boxes = [one for one in waiting if frame.seconds >= (one.seconds or (0,))[0]]
            waiting = [one for one in waiting if one not in frame.boxes]
            is_long = frame.seconds - stretch[0].seconds >= _KEY_SECONDS
            if is_long or len(stretch) > _KEY_FRAMES or (frame.boxes and len(stretch) > 1):
                yield stretch
                stretch = [frame]
        if stretch:
            yield stretch

    def _note_losses(self, frame: CutOut) -> None:
        held = [one.edit for one, seen in frame.members.items() if seen.mask.any()]
        for one in self._edits:
            if applies_at(one, frame.seconds) and one not in held:
                self.lost.setdefault(one, frame.seconds)
            elif one in held and one.action is Action.KEEP:
                self.lost.pop(one, None)

    def _backdrop_of(self, frame: CutOut) -> Image.Image:
        """Draw one picture for a shot. Averages that followed a pan would add up to the scene."""
        size, wanted, small = frame.size, self.options.backdrop, frame.levels.shape[::-1]
        if wanted is not NamedBackdrop.SOFT:
            wall = Image.new("RGB", size, "white"), Image.new("L", size, 255)
            self._backdrop = self._backdrop or draw_backdrop(wanted, *wall)
            return self._backdrop
        colours = cell_colours(frame.pixels, resized(frame.opacity, small) == 0)
        # A quick pan can pass for many cuts.
        is_soon = frame.seconds - self._drawn_at < _SHORTEST_SHOT_SECONDS
        is_alike = np.abs(colours - self._colours).mean() < _OTHER_COLOURS
        if not (self._backdrop and (is_soon or is_alike)):
            self._drawn_at, self._colours = frame.seconds, colours
            levels = soft_backdrop(colours, small).clip(0, 255)
            self._backdrop = Image.fromarray(resized(levels, size).round().astype(np.uint8))
        return self._backdrop


def _fill_round(key: CloseUp, runs: Sequence[Sequence[CutOut]]) -> None:
    """Fill the runs that start at a key frame. What it missed is easier to track from close by."""
    for run in runs:
        _fill(run)
    ends = [next((n for n, one in enumerate(run) if n and one.members), 0) for run in runs]
    near = [run[: end + 1] for run, end in zip(runs, ends, strict=True)]
    is_nearer = any(0 < end < len(run) - 1 for run, end in zip(runs, ends, strict=True))
    if is_nearer and key.look_again([run[-1] for run in near]):
        for run in near:
            _fill(run)


def _fill(stretch: Sequence[CutOut]) -> None:
    """Give an outline to each frame between the two key frames at the ends."""
    if len(stretch) < 3:
        return
    middle, ends = len(stretch) // 2, (stretch[0], stretch[-1])
    if not any(end.opacity.any() for end in ends):
        for frame in stretch:
            frame.opacity = ends[0].opacity
        return
    back, on = (list(flow.shifts_to_first(run[:-1])) for run in (stretch, stretch[::-1]))
    shifts = list(zip(back, on[::-1], strict=True))
    _, disputed = flow.between(stretch[middle], ends, shifts[middle - 1])
    # A short stretch gains less from another key frame.
    is_disputed = disputed > _DISAGREEMENT * (_KEY_FRAMES / (len(stretch) - 1)) ** 0.8
    if is_disputed or _loses_a_member(ends, shifts[middle - 1]):
        view = close_up(stretch[middle], ends)
        view.finish()
        _fill_round(view, [stretch[middle::-1], stretch[middle:]])
        return
    for number, (frame, pair) in enumerate(zip(stretch[1:-1], shifts, strict=True), 1):
        frame.opacity, _ = flow.between(frame, ends, pair, number / (len(stretch) - 1))
        for end, shift in zip(ends, pair, strict=True):
            for label, mask in end.openwork.items():
                frame.openwork[label] = flow.carried(mask, shift) | frame.openwork.get(label, False)


def _loses_a_member(ends: Sequence[CutOut], shifts: Sequence[Floats]) -> bool:
    """Whether flow puts a member where the other side has nothing, however small they are."""
    shown = [flow.carried(end.small(end.opacity), s) for end, s in zip(ends, shifts, strict=True)]
    for end, shift, own, other in zip(ends, shifts, shown, shown[::-1], strict=True):
        for seen in end.members.values():
            carried = own & flow.carried(seen.mask, shift)
            if carried.sum() > _LEAST_MEMBER and other[carried].mean() < _AGREEMENT:
                return True
    return False
