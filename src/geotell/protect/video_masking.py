"""Masks a video frame by frame, and checks the result."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.masking.edits import Action, BoxEdit, edit_masks
from geotell.masking.fills import apply_masks
from geotell.masking.geometry import resized, smooth_fill
from geotell.masking.options import Level, MaskStyle
from geotell.masking.regions import Region
from geotell.masking.video.tracks import Track, TrackedFrame, follow
from geotell.media.video.clip import Clip, clock, open_clip
from geotell.media.video.encoding import VideoEncoder, encoding
from geotell.media.video.formats import Container
from geotell.media.video.frames import ClipFrame, Plane, decode, frames_at, planes_of, read_timeline
from geotell.media.video.writing import check_holds_nothing_else, failed_check
from geotell.protect.options import ProtectOptions
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

_TASK = "masking a video"
_FRAMES_CHECKED = 5
_ENCODERS_ERROR = 12
"""In grey levels, over a patch of 8 pixels square."""
_BLEND_SIDE = 320
_SUBPIXEL_BITS = 4
_FAR = 2**20


@dataclass(frozen=True)
class _Painted:
    """How one frame's masks should look in the copy."""

    number: int
    covered: Plane
    brightness: Plane


class VideoMasker:
    def __init__(
        self,
        clip: Clip,
        options: ProtectOptions,
        edits: Sequence[BoxEdit],
        regions: Sequence[Region],
    ) -> None:
        self.clip, self.options, self.edits = clip, options, edits
        self.timeline = read_timeline(clip.path)
        with closing(frames_at(clip.path, self.timeline, [0])) as first:
            self.size = next(first).size
        self.tracks: dict[Track, None] = {}
        """Those that were masked in some frame."""
        self.masked_frames = 0.0
        """The sum of the frames' masked shares."""
        self._drops = [edit for edit in edits if edit.action is Action.DROP]
        self._unused_drops = set(self._drops)
        self._boxes = [Track(region, 0, 0, self.timeline.seconds) for region in regions]
        self._boxes += (self._box(edit) for edit in edits if edit.action is Action.ADD)
        self._painted: list[_Painted] = []

    def write(self, target: Path, progress: Progress) -> VideoEncoder:
        """The video is decoded twice at once, since the masks need frames that are yet to come."""
        times, name = self.timeline.times, self.clip.path.name
        progress(_TASK, 0, len(times), name)
        with (
            open_clip(self.clip.path) as ahead,
            encoding(target, self.clip, self.size, self.options.mute) as encoder,
        ):
            tracked = self._tracked(ahead, progress)
            for frame in decode(self.clip, on_sound=encoder.write_sound):
                planes = encoder.planes(frame)
                if regions := self._regions(frame, next(tracked, None)):
                    self._paint(planes, regions, encoder.frames)
                encoder.write(frame, planes)
        self._check(target, encoder.frames)
        progress(_TASK, len(times), len(times), name)
        return encoder

    def notes(self, size: tuple[int, int]) -> Iterator[str]:
        if self.clip.container is not Container.MP4 or self.clip.codec != "h264":
            yield f"{self.clip.codec} in {self.clip.container} became H.264 in MP4"
        if size != self.size:
            yield f"it became {size[0]} × {size[1]}, since H.264 needs even sides"
        if self.timeline.warning:
            yield self.timeline.warning
        yield from self.clip.losses(self.timeline.seconds)
        for edit in filter(self._unused_drops.__contains__, self._drops):
            yield f"there was no mask to drop in the box {edit}"

    def _box(self, edit: BoxEdit) -> Track:
        (region,), _ = edit_masks((), [edit], self.size)
        start, end = edit.seconds or (0, self.timeline.seconds)
        if start > self.timeline.seconds:
            raise PhotoError(
                f"the box {edit} starts at {clock(start)}, "
                f"and the video ends at {clock(self.timeline.seconds)}"
            )
        return Track(region, start, start, min(end, self.timeline.seconds))

    def _tracked(self, ahead: Clip, progress: Progress) -> Iterator[TrackedFrame]:
        def frames() -> Iterator[ClipFrame]:
            times = self.timeline.times
            for frame in decode(ahead):
                done = min(int(np.searchsorted(times, frame.seconds)), len(times) - 1)
                progress(_TASK, done, len(times), ahead.path.name)
                yield frame

        if self.options.level is Level.TEXT or self.options.hide:
            return follow(frames(), self._find)
        return (TrackedFrame(frame.seconds, []) for frame in frames())

    def _find(self, image: Image.Image) -> list[Region]:
        from geotell.masking.pipeline import Finder, edit, find

        finder, keep = Finder(image), [one for one in self.edits if one.action is Action.KEEP]
        # A mask that is shrunk to its sign would let letters slip out as the sign moves.
        options = replace(self.options, style=MaskStyle.FILL)
        return list(edit(finder, find(finder, options), keep, options).masks)

    def _regions(self, frame: ClipFrame, tracked: TrackedFrame | None) -> list[Region]:
        if tracked is None or tracked.seconds != frame.seconds:
            raise PhotoError("the video is damaged: it decoded differently on two readings")
        found = {region: track for track, region in tracked.regions}
        for edit in self._drops:
            if not edit.seconds or edit.seconds[0] <= frame.seconds <= edit.seconds[1]:
                kept, had_none = edit_masks(list(found), [edit], self.size)
                found = {region: found[region] for region in kept}
                if not had_none:
                    self._unused_drops.discard(edit)
        # A frame stays on screen until the next, so the one before a box's start needs it too.
        times = self.timeline.times
        following = np.searchsorted(times, frame.seconds + 1e-6)
        until = times[following] if following < len(times) else np.inf
        boxes = (
            box for box in self._boxes if box.start < until - 1e-6 and frame.seconds <= box.end
        )
        found |= {box.region: box for box in boxes}
        self.tracks.update(zip(found.values(), repeat(None)))
        return list(found)

    def _paint(self, planes: list[Plane], regions: list[Region], number: int) -> None:
        covered = paint(planes, regions, self.size, self.options.style)
        self.masked_frames += np.count_nonzero(covered) / covered.size
        apart = len(self.timeline.times) / _FRAMES_CHECKED
        if not self._painted or number >= self._painted[-1].number + apart:
            self._painted.append(_Painted(number, covered, planes[0]))

    def _check(self, copy: Path, frames: int) -> None:
        check_holds_nothing_else(copy)
        timeline = read_timeline(copy)
        if len(timeline.times) != frames:
            raise failed_check("frames are missing from it")
        times = [timeline.times[painted.number] for painted in self._painted] or [0]
        for frame, painted in zip(frames_at(copy, timeline, times), self._painted, strict=False):
            errors = cv2.absdiff(planes_of(frame.stored)[0], painted.brightness)
            height, width = painted.covered.shape
            inside = resized(errors, (width, height)) * painted.covered
            if cv2.blur(inside, (4, 4)).max() > _ENCODERS_ERROR:
                raise failed_check(f"a mask is not as it was painted at {clock(frame.seconds)}")


def paint(
    planes: list[Plane], regions: Sequence[Region], size: tuple[int, int], style: MaskStyle
) -> Plane:
    """Masks a frame's Y, U and V in place, so that the rest of it is never converted.

    The regions are in a picture of `size`. Gives the masked places, at the size of U and V.
    """
    brightness, *colours = planes
    height, width = colours[0].shape
    halved = [region.scaled(width / size[0], height / size[1]) for region in regions]
    covered = np.zeros((height, width), np.uint8)
    for region in halved:
        corners = (np.clip(region.polygon, -_FAR, _FAR) - 0.5) * 2**_SUBPIXEL_BITS
        cv2.fillPoly(covered, [corners.astype(np.int32)], 1, shift=_SUBPIXEL_BITS)
    small = cv2.merge(
        [cv2.resize(brightness, (width, height), interpolation=cv2.INTER_AREA), *colours]
    )
    fill = cv2.split(_fill(np.asarray(small, np.uint8), covered, halved, style))
    for plane, values in zip(planes, fill, strict=True):
        to_plane = partial(cv2.resize, dsize=plane.shape[::-1], interpolation=cv2.INTER_NEAREST)
        cv2.copyTo(to_plane(values), to_plane(covered), plane)
    return covered


def _fill(
    pixels: NDArray[np.uint8], covered: Plane, regions: Sequence[Region], style: MaskStyle
) -> NDArray[np.uint8]:
    """Averages work on Y, U and V as they do on colours, and grey is 128 in all of them."""
    if style is MaskStyle.FILL:
        return np.full_like(pixels, 128)
    if style is not MaskStyle.BLEND:
        return np.asarray(apply_masks(Image.fromarray(pixels), regions, style))
    # A photo's blend also continues lines and adds grain, which would shimmer from frame to frame.
    height, width = covered.shape
    step = max(1, round(max(height, width) / _BLEND_SIDE))
    coarse = max(1, width // step), max(1, height // step)
    shown = (covered == 0).view(np.uint8)
    known = resized(shown.astype(np.float32), coarse)
    sums = resized(cv2.bitwise_and(pixels, pixels, mask=shown), coarse)
    is_whole = (known > 0.999).astype(np.float32)
    fill = smooth_fill(sums, is_whole).clip(0, 255).round().astype(np.uint8)
    return np.asarray(cv2.resize(fill, (width, height), interpolation=cv2.INTER_LINEAR), np.uint8)
