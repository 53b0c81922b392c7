"""Track regions through a video, though the detector runs on key frames only.

Each region is tracked back through the last seconds, and forwards for as long as it keeps its
appearance. Its shape never changes, so masks hold steady: a larger detection starts a new track.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise
from math import ceil, sqrt
from typing import Any, Protocol, TypeVar

import cv2
import numpy as np

from geotell.masking.edits import Edit
from geotell.masking.faces import skin_of
from geotell.masking.geometry import Mask, grown, resized, share_in
from geotell.masking.options import MaskOptions, MaskStyle
from geotell.masking.pipeline import Finder, edit, find
from geotell.masking.regions import Region, overlap_area
from geotell.masking.subject.models import detect_objects
from geotell.masking.text.ocr import text_evidence
from geotell.masking.video.motion import (
    ALIKE,
    CHANGED,
    NOISE,
    ChangeFinder,
    Grey,
    MotionModel,
    Move,
    Patch,
    Points,
    as_pairs,
    as_points,
    carry,
    difference,
    looks_the_same,
    take_patch,
)
from geotell.media.video.frames import ClipFrame

LOOK_EVERY_SECONDS = 0.5

_WORKING_SIDE = 960
_MOST_FRAMES_UNSEEN = 30
_MEMORY_SECONDS, _MEMORY_FRAMES = 2.5, 90
"""How far back a region is carried, and how long one that was seen only once is kept."""
_NEW_VIEW, _NEW_VIEW_AT_A_TURN = 0.4, 0.08
_MOST_READINGS = 20
_TEXT = ("text", "code", "sign")
_ROOM_TO_MOVE = 0.06
"""Round people and vehicles, as a share of their size, since they change shape."""
_LOOSEST_FIT = 4
_CHECK_EVERY_FRAMES = 3
_CHECK_PIXELS, _CHECK_MARGIN = 250_000, 12
"""The most pixels that a check for new text is given, and the context round each change."""
_LEAST_CHANGE, _LEAST_TEXT = 12, 30
"""In pixels of the small grey picture."""
_SURE_OF_TEXT = -0.2
"""A log10 probability."""
_MOST_ALARMS = 2
_ON_SKIN, _DETECTOR_SIDE = 0.4, 256


class FrameSource(Protocol):
    @property
    def seconds(self) -> float: ...
    @property
    def size(self) -> tuple[int, int]: ...
    def grey(self, longest_side: int) -> Grey: ...


Frame = TypeVar("Frame", bound=FrameSource)


@dataclass(eq=False)
class Track:
    """One region, followed through the frames in which it shows."""

    region: Region
    """Where it was at `found_at`."""
    found_at: float
    start: float
    end: float
    """The times of the first and the last frame that show it. Its mask may last longer."""
    readings: Counter[str] = field(default_factory=Counter)

    @property
    def seconds(self) -> tuple[float, float]:
        return round(self.start, 3), round(self.end, 3)


@dataclass(frozen=True)
class TrackedFrame:
    seconds: float
    regions: list[tuple[Track, Region]]


def find_in_frame(
    frame: ClipFrame, options: MaskOptions, edits: Sequence[Edit] = (), *, read: bool = False
) -> Sequence[Region]:
    """Find and edit a key frame's masks, as a photo's."""
    finder = Finder(frame.image(), read=read)
    if not options.hide:
        # Looking for faces takes longer than finding text, and matters only for a mask on skin.
        skin = skin_of(np.asarray(finder.image.reduce(2)))
        boxes = [mask.box for mask in finder.text if share_in(mask, skin, frame.size) > _ON_SKIN]
        objects = detect_objects(finder.image, _DETECTOR_SIDE) if boxes else []
        finder.objects = [one for one in objects if any(overlap_area(one.box, b) for b in boxes)]
    # A mask that is shrunk to its sign would let letters slip out as the sign moves.
    options = replace(options, style=MaskStyle.FILL)
    return edit(finder, find(finder, options), edits, options).masks


def follow(
    frames: Iterable[Frame],
    detect: Callable[[Frame], Sequence[Region]],
    every: float = LOOK_EVERY_SECONDS,
    *,
    is_key: Callable[[Frame], bool] | None = None,
    for_text: bool = True,
) -> Iterator[TrackedFrame]:
    """Yield the regions of each frame, a few seconds behind the reading.

    `detect` runs on key frames: `every` so many seconds, at a sudden change and at a new view, or
    else where `is_key` says. It also runs on both sides of a cut and, `for_text`, on new text.
    """
    changes, last = ChangeFinder(), None
    shot: _Shot | None = None
    for frame in frames:
        grey = np.asarray(cv2.GaussianBlur(frame.grey(_WORKING_SIDE), (3, 3), 0.6), np.uint8)
        change = changes.between(shot.recent[-1].grey, grey) if shot else None
        if shot and last and change and not change.is_cut:
            if not is_key and shot.turns_back(change.camera):
                yield from shot.look(last)
            shot.add(frame, grey, None if change.is_none else change.camera)
            if is_key(frame) if is_key else change.is_sudden or shot.is_due(every):
                shot.alarms[:] = 0
                yield from shot.look(frame)
            elif for_text and shot.has_new_text(frame):
                yield from shot.look(frame)
        else:
            if shot and last:
                yield from shot.finish(last)
            shot = _Shot(detect, frame, grey)
            yield from shot.look(frame)
        last = frame
    if shot and last:
        yield from shot.finish(last)


@dataclass
class _Moment:
    seconds: float
    grey: Grey
    camera: Move | None
    """Since the frame before. None if the two are the same."""
    outlines: list[tuple[Track, Points]] = field(default_factory=list)
    found: list[tuple[Region, Points]] | None = None
    """None if the detector did not look."""


@dataclass
class _Held:
    track: Track
    patch: Patch
    seen_last: float
    is_confirmed: bool = False
    doubts: int = 0


class _Shot:
    """The frames between two cuts. Points are in the pixels of the small grey picture."""

    def __init__(
        self, detect: Callable[[Any], Sequence[Region]], first: FrameSource, grey: Grey
    ) -> None:
        self.detect = detect
        self.recent = deque([_Moment(first.seconds, grey, None)])
        self.held: list[_Held] = []
        self.scale = np.array(first.size) / grey.shape[::-1]
        self.view = as_points(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * grey.shape[::-1])
        self.detected: _Moment | None = None
        self.looked_at, self.frames_unseen, self.drift = first.seconds, 0, Move()
        self.alarms = np.zeros_like(grey)
        """How often each pixel has passed for new text. A pattern may, again and again."""

    def add(self, frame: FrameSource, grey: Grey, camera: Move | None) -> None:
        before, now = self.recent[-1], _Moment(frame.seconds, grey, camera)
        self.recent.append(now)
        self.frames_unseen += 1
        self.drift = self.drift.then(camera or Move())
        self._carry(self.held, before, now, camera)

    def is_due(self, every: float) -> bool:
        is_time = self.recent[-1].seconds - self.looked_at >= every - 0.01
        is_new = self._novelty(self.drift) > _NEW_VIEW
        return is_time or is_new or self.frames_unseen >= _MOST_FRAMES_UNSEEN

    def turns_back(self, camera: Move) -> bool:
        """Whether what has come into view is about to leave it again, unseen."""
        novelty = self._novelty(self.drift)
        return novelty > _NEW_VIEW_AT_A_TURN and self._novelty(self.drift.then(camera)) < novelty

    def has_new_text(self, frame: FrameSource) -> bool:
        """Run the text network alone, on the parts that are changing and that no track covers."""
        if self.frames_unseen % _CHECK_EVERY_FRAMES or len(self.recent) <= _CHECK_EVERY_FRAMES:
            return False
        before, *since = list(self.recent)[-_CHECK_EVERY_FRAMES - 1 :]
        now, looked = since[-1], self.recent[max(-len(self.recent), -self.frames_unseen - 1)]
        camera = reduce(Move.then, (moment.camera or Move() for moment in since))
        # A fade changes little from frame to frame, and much since the last key frame.
        changed = difference(looked.grey, now.grey, self.drift) > CHANGED
        changed &= difference(before.grey, now.grey, camera) > NOISE
        unwatched = (self.alarms >= _MOST_ALARMS).view(np.uint8)
        for _, outline in now.outlines:
            cv2.fillConvexPoly(unwatched, as_pairs(outline).astype(np.int32), 1)
        text = _text_among(changed & (unwatched == 0), frame) & (unwatched == 0)
        if np.count_nonzero(text) < _LEAST_TEXT:
            return False
        self.alarms += grown(text, _CHECK_MARGIN)
        return True

    def look(self, frame: FrameSource) -> Iterator[TrackedFrame]:
        """Runs the detector on the newest frame, and gives out the frames that are now settled."""
        now = self.recent[-1]
        if now.found is not None:
            return
        if self.detected and looks_the_same(self.detected.grey, now.grey):
            now.found = self.detected.found or []
        else:
            now.found = [(region, self._outline(region)) for region in self.detect(frame)]
            self.detected = now
        self.looked_at, self.frames_unseen, self.drift = now.seconds, 0, Move()
        new = [pair for pair in now.found if not self._confirms(*pair)]
        self.held = [held for held in self.held if self._lasts(held)]
        self._start(new)
        oldest = now.seconds - _MEMORY_SECONDS
        while self.recent[0].seconds < oldest or len(self.recent) > _MEMORY_FRAMES:
            yield self._settled(self.recent.popleft())

    def finish(self, last: FrameSource) -> Iterator[TrackedFrame]:
        yield from self.look(last)
        while self.recent:
            yield self._settled(self.recent.popleft())

    def _confirms(self, region: Region, outline: Points) -> bool:
        """Whether a track covers the region already. That track then takes on its present look."""
        now = self.recent[-1]
        for held in self.held:
            if held.track.region.kind == region.kind and _covers(held.patch.outline_now, outline):
                held.patch = take_patch(now.grey, held.patch.outline_now, held.patch.model)
                held.is_confirmed |= held.seen_last < now.seconds
                held.seen_last = held.track.end = now.seconds
                _note_reading(held.track, region)
                return True
        return False

    def _lasts(self, held: _Held) -> bool:
        """The detector misses much, so a region that it has found twice stays while it is there."""
        is_recent = self.recent[-1].seconds - held.seen_last < _MEMORY_SECONDS
        held.doubts = 0 if held.patch.likeness >= ALIKE else held.doubts + 1
        is_there = held.doubts <= held.is_confirmed and self._shows(held.patch)
        return is_there and (held.is_confirmed or is_recent)

    def _start(self, found: Sequence[tuple[Region, Points]]) -> None:
        now, started = self.recent[-1], []
        for region, outline in found:
            model = MotionModel.WITH_THE_SCENE if region.kind in _TEXT else MotionModel.BY_ITSELF
            track = Track(region, now.seconds, now.seconds, now.seconds)
            _note_reading(track, region)
            held = _Held(track, take_patch(now.grey, outline, model), now.seconds)
            for old in [old for old in self.held if _replaces(held, old)]:
                held.is_confirmed, held.patch.model = True, old.patch.model
                self.held.remove(old)
            now.outlines.append((track, outline))
            started.append(held)
        self.held += started
        self._carry_back([replace(held, patch=replace(held.patch)) for held in started])

    def _carry_back(self, going: list[_Held]) -> None:
        moments, is_first_look = list(reversed(self.recent)), True
        for count, (after, before) in enumerate(pairwise(moments), 2):
            self._carry(going, after, before, after.camera and after.camera.undone())
            if before.found is None:
                continue
            for held in going if is_first_look else ():
                _bridge(held, moments[:count])
            is_first_look = False
            going = [h for h in going if h.patch.likeness >= ALIKE and self._shows(h.patch)]

    def _carry(self, helds: list[_Held], old: _Moment, new: _Moment, camera: Move | None) -> None:
        if camera:
            carry([held.patch for held in helds], old.grey, new.grey, camera)
        for held in helds:
            track = held.track
            new.outlines.append((track, held.patch.outline_now))
            if held.patch.likeness >= ALIKE:
                track.start, track.end = min(track.start, new.seconds), max(track.end, new.seconds)

    def _outline(self, region: Region) -> Points:
        points = (np.array(region.polygon) / self.scale - 0.5).astype(np.float32)
        room = 1.0 if region.kind in _TEXT else _ROOM_TO_MOVE * sqrt(np.ptp(points, axis=0).prod())
        spread = as_points(points)[:, None] + room * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
        return as_points(cv2.convexHull(as_pairs(spread)))

    def _settled(self, moment: _Moment) -> TrackedFrame:
        regions = []
        for track, outline in moment.outlines:
            if _shared_area(outline, self.view):
                points = ((as_pairs(outline) + 0.5) * self.scale).tolist()
                regions.append((track, Region(track.region.kind, tuple(map(tuple, points)))))
        return TrackedFrame(moment.seconds, regions)

    def _shows(self, patch: Patch) -> bool:
        return _shared_area(patch.outline_now, self.view) > 0

    def _novelty(self, drift: Move) -> float:
        """The share of this view that was not in the last one looked at, or the other way round."""
        moved = drift.a * self.view + drift.b
        return 1 - _shared_area(moved, self.view) / max(_area(moved), _area(self.view))


def _text_among(changed: Mask, frame: FrameSource) -> Mask:
    """Return the changed pixels that lie on text. The less has changed, the closer the look."""
    near = cv2.dilate(changed.view(np.uint8), np.ones((2 * _CHECK_MARGIN,) * 2, np.uint8))
    boxes = map(
        cv2.boundingRect, cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    )
    parts = [np.s_[top : top + height, left : left + width] for left, top, width, height in boxes]
    parts = [part for part in parts if np.count_nonzero(changed[part]) >= _LEAST_CHANGE]
    text = np.zeros_like(changed)
    if not parts:
        return text
    zoom = min(2.0, sqrt(_CHECK_PIXELS / sum(changed[part].size for part in parts)))
    grey = frame.grey(2 * _WORKING_SIDE)
    scale = len(grey) / len(changed)
    for part in parts:
        crop = grey[tuple(slice(int(side.start * scale), ceil(side.stop * scale)) for side in part)]
        size = changed[part].shape[::-1]
        view = resized(crop, (ceil(size[0] * zoom), ceil(size[1] * zoom))).astype(np.uint8)
        text[part] = resized(text_evidence(np.dstack([view] * 3)), size) > _SURE_OF_TEXT
    return text & grown(changed, 3)


def _bridge(held: _Held, moments: Sequence[_Moment]) -> None:
    """Join two detections of one thing by a straight path, where tracking failed.

    `moments` run back from the frame where `held` was found to the one looked at before it.
    """
    here, followed, kind = held.patch.outline, held.patch.outline_now, held.track.region.kind
    earlier = [outline for region, outline in moments[-1].found or () if region.kind == kind]
    if kind in _TEXT:
        # Burnt-in text is at the same place, whatever moves behind it.
        earlier = [
            old for old in earlier if _overlap(old, here) > max(0.5, _overlap(old, followed) + 0.1)
        ]
    elif all(_overlap(old, followed) < 0.5 for old in earlier):
        reach = 2 * sqrt(_area(here))
        earlier = [old for old in earlier if abs(old.mean() - here.mean()) < reach]
    else:
        return
    if earlier:
        there = min(earlier, key=lambda old: abs(old.mean() - here.mean()))
        for moment, share in zip(moments, np.linspace(0, 1, len(moments)), strict=True):
            between = (1 - share) * here[:, None] + share * there
            moment.outlines.append((held.track, as_points(cv2.convexHull(as_pairs(between)))))


def _note_reading(track: Track, region: Region) -> None:
    if region.text and (region.text in track.readings or len(track.readings) < _MOST_READINGS):
        track.readings[region.text] += 1


def _replaces(new: _Held, old: _Held) -> bool:
    is_same_kind = new.track.region.kind == old.track.region.kind
    return is_same_kind and _covers(new.patch.outline, old.patch.outline_now)


def _covers(outer: Points, inner: Points) -> bool:
    """Return whether one outline nearly covers another, without being far larger."""
    if (area := _area(inner)) * _LOOSEST_FIT < _area(outer) or _shared_area(
        outer, inner
    ) < 0.7 * area:
        return False
    slack = 1 + 0.4 * sqrt(min(cv2.minAreaRect(as_pairs(inner))[1]))
    edge = as_pairs(outer)
    return all(cv2.pointPolygonTest(edge, (z.real, z.imag), True) >= -slack for z in inner)


def _overlap(one: Points, other: Points) -> float:
    shared = _shared_area(one, other)
    return shared / (_area(one) + _area(other) - shared)


def _shared_area(one: Points, other: Points) -> float:
    return max(0.0, cv2.intersectConvexConvex(as_pairs(one), as_pairs(other))[0])


def _area(outline: Points) -> float:
    return cv2.contourArea(as_pairs(outline))
