"""Cut the subject out of every frame of a video, though the models run on key frames only.

Optical flow carries the outline to the frames between two key frames, from both sides. Where the
two disagree, the frame between them becomes a key frame too. What is still in doubt is removed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np
from PIL import Image

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.geometry import Floats, fitted, resized
from geotell.masking.options import MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.pipeline import Finder, edit, find
from geotell.masking.regions import Box, Region, overlap_area, with_margin
from geotell.masking.subject.models import QUICK_SIDE, Segmenter
from geotell.masking.subject.portrait import cell_colours, draw_backdrop, soft_backdrop
from geotell.masking.text.detection import line_of
from geotell.masking.video import flow
from geotell.masking.video.group import CloseUp, CutOut, Runs, applies_at
from geotell.masking.video.motion import ChangeFinder
from geotell.media.video.frames import ClipFrame

_KEY_SECONDS, _KEY_FRAMES = 0.5, 16
"""The longest stretch between two key frames."""
_DISAGREEMENT = 0.012
"""The share of the subject in dispute above which a stretch of `_KEY_FRAMES` is halved."""
_OUTLINE_SIDE = 1280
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
        self.looks: dict[BoxEdit, list[Floats]] = {}
        """The colours of each thing to remove, and then those of the rest of its group."""
        self._text: list[Box] = []
        self._backdrop: Image.Image | None = None
        self._drawn_at, self._colours = -inf, np.zeros(3, np.float32)

    def cut_outs(self, frames: Iterable[ClipFrame]) -> Iterator[CutOut]:
        """Yield each frame's cut-out, at most one stretch behind the reading."""
        for stretch in self._stretches(map(CutOut, frames)):
            first, last = stretch[0], stretch[-1]
            first.is_regular = last.is_regular = True
            if is_new_shot := first.members is None:
                opening = self._segment([stretch])
            if first is not last:
                self._segment([stretch[::-1]])
                if is_new_shot:
                    flow.settle([stretch], opening.evidence, opening.fixed)
                self._fill(stretch)
                # Someone whom the detector misses at the end is easier to follow from close by.
                near = max(n for n, frame in enumerate(stretch[:-1]) if frame.members is not None)
                if near and stretch[near].headcount > last.headcount:
                    self._segment([stretch[near:][::-1]])
                    self._fill(stretch[near:])
            held = [member.edit for member in last.members or () if not member.misses]
            for one in self._edits:
                if applies_at(one, last.seconds) and one not in held:
                    self.lost.setdefault(one, last.seconds)
            backdrop = self._backdrop_of(last) if is_new_shot else first.backdrop
            for frame in stretch if is_new_shot else stretch[1:]:
                frame.backdrop = backdrop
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

    def _fill(self, stretch: Sequence[CutOut]) -> None:
        """Give an outline to each frame between the two key frames at the ends."""
        if len(stretch) < 3:
            return
        middle, ends = len(stretch) // 2, (stretch[0], stretch[-1])
        back, on = (list(flow.shifts_to_first(run[:-1])) for run in (stretch, stretch[::-1]))
        shifts = list(zip(back, on[::-1], strict=True))
        _, disputed = flow.between(stretch[middle], ends, shifts[middle - 1])
        # A short stretch gains less from another key frame.
        if disputed > _DISAGREEMENT * (_KEY_FRAMES / (len(stretch) - 1)) ** 0.8:
            self._segment([stretch[middle::-1], stretch[middle:]])
            self._fill(stretch[: middle + 1])
            self._fill(stretch[middle:])
            return
        for number, (frame, pair) in enumerate(zip(stretch[1:-1], shifts, strict=True), 1):
            frame.opacity, _ = flow.between(frame, ends, pair, number / (len(stretch) - 1))

    def _segment(self, runs: Runs) -> CloseUp:
        """Find and edit a key frame's outline as a photo's, and settle it with its neighbours."""
        frame, finder = runs[0][0], CloseUp(runs, self.looks)
        options = replace(self.options, backdrop=NamedBackdrop.STUDIO)
        outline = edit(finder, find(finder, options), finder.edits(), options).outline
        opacity = Image.new("L", fitted(frame.size, min(_OUTLINE_SIDE, max(frame.size))))
        if outline:
            zoom = opacity.width / frame.size[0]
            left, top, right, bottom = (round(edge * zoom) for edge in finder.window)
            opacity.paste(outline.resize((right - left or 1, bottom - top or 1)), (left, top))
        frame.opacity, frame.members = np.asarray(opacity), finder.members
        frame.overruled = np.zeros_like(finder.fixed)
        if known := [run for run in runs if len(run) > 1 and run[-1].members is not None]:
            flow.settle(known, finder.evidence, finder.fixed)
        return finder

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
