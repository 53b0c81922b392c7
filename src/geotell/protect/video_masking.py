"""Encode a video again, with its masks and its backdrop painted on each frame."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.masking.edits import Action, BoxEdit, edit_masks
from geotell.masking.fills import apply_masks
from geotell.masking.geometry import Mask, masked_share, resized, smooth_fill
from geotell.masking.options import Level, MaskOptions, MaskStyle
from geotell.masking.pipeline import paint
from geotell.masking.regions import Region, Regions
from geotell.masking.video.members import CutOut, applies_at
from geotell.masking.video.openwork import with_plain_strings
from geotell.masking.video.subject import SubjectTracker
from geotell.masking.video.tracks import Track, TrackedFrame, find_in_frame, follow
from geotell.media.video.clip import Clip, clock, open_clip
from geotell.media.video.encoding import (
    VideoEncoder,
    check_holds_nothing_else,
    encoding,
    failed_check,
)
from geotell.media.video.formats import Container
from geotell.media.video.frames import ClipFrame, Plane, decode, frames_at, planes_of, read_timeline
from geotell.protect.options import ProtectOptions
from geotell.protect.results import NO_SUBJECT, Copy, NoSubjectError
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

_TASK = "encoding a video"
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


class _Subject(NamedTuple):
    opacity: Plane
    backdrop: Image.Image
    openwork: dict[str, Mask]


class VideoMasker:
    def __init__(self, clip: Clip, options: ProtectOptions, edits: Sequence[BoxEdit]) -> None:
        self.clip, self.options, self.edits = clip, options, edits
        self.timeline = read_timeline(clip.path)
        with closing(frames_at(clip.path, self.timeline, [0])) as frames:
            self._first = next(frames)
        self.size = self._first.size
        self._tracks: dict[Track, None] = {}
        self._masked = self._kept = 0.0
        """Sums of the frames' shares."""
        self._drops = [edit for edit in edits if edit.action is Action.DROP]
        self._unused_drops = set(self._drops)
        boxes = {edit: self._box(edit) for edit in edits if edit.action is not Action.DROP}
        self._boxes = [box for edit, box in boxes.items() if edit.action is Action.ADD]
        self._cut_outs: deque[_Subject] = deque()
        """Of each frame that is waiting for its masks."""
        self._subject = SubjectTracker(options, edits)
        self._empty: list[tuple[float, float]] = []
        self._painted: list[_Painted] = []

    def write(self, target: Path, progress: Progress) -> Copy:
        """The video is decoded twice at once, since the masks need frames that are yet to come."""
        clip, options, count = self.clip, self.options, len(self.timeline.times)
        is_plain = options.level is Level.METADATA and not (options.hide or self._boxes)
        is_deep = is_plain and self._first.stored.format.components[0].bits > 8
        with (
            open_clip(clip.path) as ahead,
            encoding(target, clip, self.size, options.drops_sound, is_deep) as encoder,
        ):
            tracked = self._tracked(self._counted(decode(ahead), progress))
            for frame in decode(clip, on_sound=encoder.write_sound):
                masks = self._masks(frame, next(tracked, None))
                encoder.write(frame, self._planes(frame, masks, encoder))
        if options.level is Level.SUBJECT and not self._kept:
            raise NoSubjectError(NO_SUBJECT)
        self._check(target, encoder.frames)
        progress(_TASK, count, count, clip.path.name)
        tracks = sorted(self._tracks, key=lambda track: track.start)
        return Copy(
            target,
            Container.MP4,
            encoder.size,
            [track.region for track in tracks],
            self._masked / encoder.frames,
            options.style.is_opaque if tracks else None,
            [*self._notes(encoder), *encoder.notes],
            kept_share=self._kept / encoder.frames or None,
            frames=encoder.frames,
            seconds=self.timeline.seconds,
            mask_seconds=[track.seconds for track in tracks],
            no_subject_seconds=self._empty,
        )

    def _notes(self, encoder: VideoEncoder) -> Iterator[str]:
        if not encoder.deep and (self.clip.container, self.clip.codec) != (Container.MP4, "h264"):
            yield f"{self.clip.codec} in {self.clip.container} became H.264 in MP4"
        if encoder.size != self.size:
            yield "it became {} × {}, since the encoder needs even sides".format(*encoder.size)
        if self.clip.has_second_view:
            yield "the second view of this spatial video was dropped, so it is flat"
        yield from list(self.clip.losses(self.timeline.seconds)) or filter(
            None, [self.timeline.warning]
        )
        if self._empty:
            times = ", ".join(f"{clock(start)}–{clock(end)}" for start, end in self._empty)
            yield f"it shows the backdrop alone where no person or pet was found: {times}"
        for edit, seconds in self._subject.lost.items():
            yield (
                f"the thing to {edit.action} in the box {edit} was lost by {clock(seconds)}; "
                "if it comes back, give another box for it, with @START-"
            )
        for edit in filter(self._unused_drops.__contains__, self._drops):
            yield f"there was no mask to drop in the box {edit}"

    def _box(self, edit: BoxEdit) -> Track:
        region = Region.from_box("user", *edit.checked_box_in(self.size))
        start, end = edit.seconds or (0, self.timeline.seconds)
        if start > self.timeline.seconds:
            raise PhotoError(
                f"the box {edit} starts at {clock(start)}, "
                f"and the video ends at {clock(self.timeline.seconds)}"
            )
        return Track(region, start, start, min(end, self.timeline.seconds))

    def _counted(self, frames: Iterator[ClipFrame], progress: Progress) -> Iterator[ClipFrame]:
        count = len(self.timeline.times)
        for number, frame in enumerate(frames):
            progress(_TASK, min(number, count - 1), count, self.clip.path.name)
            yield frame

    def _tracked(self, frames: Iterator[ClipFrame]) -> Iterator[TrackedFrame]:
        options = self.options
        if options.level is Level.SUBJECT:
            cut_outs = map(self._queued, self._subject.cut_outs(frames))
            return follow(cut_outs, self._subject.text_on, is_key=lambda one: one.is_regular)
        if options.level is Level.METADATA and not options.hide:
            return (TrackedFrame(frame.seconds, []) for frame in frames)

        def detect(frame: ClipFrame) -> Sequence[Region]:
            kept = [
                e for e in self.edits if e.action is Action.KEEP and applies_at(e, frame.seconds)
            ]
            return find_in_frame(frame, options, kept)

        return follow(frames, detect, for_text=options.level is Level.TEXT)

    def _queued(self, cut_out: CutOut) -> CutOut:
        self._cut_outs.append(_Subject(cut_out.shown, cut_out.backdrop, cut_out.openwork))
        return cut_out

    def _masks(self, frame: ClipFrame, tracked: TrackedFrame | None) -> list[Region]:
        if tracked is None or tracked.seconds != frame.seconds:
            raise PhotoError("the video is damaged: it decoded differently on two readings")
        found = {region: track for track, region in tracked.regions}
        for edit in self._drops:
            if applies_at(edit, frame.seconds):
                kept, had_none = edit_masks(list(found), [edit], self.size)
                found = {region: found[region] for region in kept}
                if not had_none:
                    self._unused_drops.discard(edit)
        # A frame stays on screen until the next, so the one before a box's start needs it too.
        until = self._end_of(frame) - 1e-6
        boxes = (box for box in self._boxes if box.start < until and frame.seconds <= box.end)
        found |= {box.region: box for box in boxes}
        self._tracks |= dict.fromkeys(found.values())
        return list(found)

    def _end_of(self, frame: ClipFrame) -> float:
        times = self.timeline.times
        following = np.searchsorted(times, frame.seconds + 1e-6)
        return float(times[following]) if following < len(times) else self.timeline.seconds + 1e-5

    def _planes(self, frame: ClipFrame, masks: list[Region], encoder: VideoEncoder) -> list[Plane]:
        if self.options.level is Level.SUBJECT:
            subject = self._cut_outs.popleft()
            planes = encoder.planes(frame, self._portrait(frame, masks, subject))
            covered = (resized(subject.opacity, planes[1].shape[::-1]) == 0).view(np.uint8)
        elif masks:
            planes = encoder.planes(frame)
            covered = _paint_planes(planes, masks, self.size, self.options.style)
            self._masked += np.count_nonzero(covered) / covered.size
        else:
            return encoder.planes(frame)
        apart = len(self.timeline.times) / _FRAMES_CHECKED
        if not self._painted or encoder.frames >= self._painted[-1].number + apart:
            self._painted.append(_Painted(encoder.frames, covered, planes[0]))
        return planes

    def _portrait(self, frame: ClipFrame, masks: list[Region], subject: _Subject) -> Image.Image:
        opacity, backdrop, openwork = subject
        if not opacity.any():
            start, end = round(frame.seconds, 3), round(self._end_of(frame), 3)
            if self._empty and self._empty[-1][1] >= start:
                start = self._empty.pop()[0]
            self._empty.append((start, end))
            return backdrop
        self._kept += float(opacity.mean()) / 255
        self._masked += masked_share(self.size, masks) if masks else 0
        options = MaskOptions(style=self.options.style, backdrop=backdrop, crop=False)
        image = with_plain_strings(frame.image(), openwork)
        return paint(image, Regions(tuple(masks), Image.fromarray(opacity)), options)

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


def _paint_planes(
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
