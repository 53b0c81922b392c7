"""Follows regions through a video, though the detector looks at only some of its frames.

Each region found is carried back through the last seconds, and on for as long as it keeps its
look. Its shape never changes, so masks hold steady: a larger sighting starts a track of its own.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import sqrt
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from geotell.masking.regions import Region
from geotell.masking.video.motion import (
    ChangeFinder,
    Grey,
    Move,
    Places,
    as_pairs,
    as_places,
    looks_the_same,
)
from geotell.masking.video.patches import ALIKE, Habit, Patch, carry, take_patch

LOOK_EVERY_SECONDS = 0.5

_WORKING_SIDE = 960
_MOST_FRAMES_UNSEEN = 30
_MEMORY_SECONDS, _MEMORY_FRAMES = 2.5, 90
"""How far back a region is carried, and how long one that was seen only once is kept."""
_NEW_VIEW, _NEW_VIEW_AT_A_TURN = 0.4, 0.08
_MOST_READINGS = 20
_WRITING = ("text", "code", "sign")
_ROOM_TO_MOVE = 0.06
"""Round people and vehicles, as a share of their size, since they change shape."""
_LOOSEST_FIT = 4


class FrameSource(Protocol):
    @property
    def seconds(self) -> float: ...
    @property
    def size(self) -> tuple[int, int]: ...
    def grey(self, longest_side: int) -> Grey: ...
    def image(self) -> Image.Image: ...


Finder = Callable[[Image.Image], Sequence[Region]]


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


def follow(
    frames: Iterable[FrameSource], find: Finder, every: float = LOOK_EVERY_SECONDS
) -> Iterator[TrackedFrame]:
    """The regions of each frame, a few seconds behind the reading. `find` is the detector.

    It looks `every` so many seconds, on both sides of a cut, where something suddenly appears,
    and where the camera has swung to a new view.
    """
    changes, last = ChangeFinder(), None
    shot: _Shot | None = None
    for frame in frames:
        grey = np.asarray(cv2.GaussianBlur(frame.grey(_WORKING_SIDE), (3, 3), 0.6), np.uint8)
        change = changes.between(shot.recent[-1].grey, grey) if shot else None
        if shot and last and change and not change.is_cut:
            if shot.turns_back(change.camera):
                yield from shot.look(last)
            shot.add(frame, grey, None if change.is_none else change.camera)
            if change.is_sudden or shot.is_due(every):
                yield from shot.look(frame)
        else:
            if shot and last:
                yield from shot.finish(last)
            shot = _Shot(find, frame, grey)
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
    outlines: list[tuple[Track, Places]] = field(default_factory=list)
    found: list[tuple[Region, Places]] | None = None
    """None if the detector did not look."""


@dataclass
class _Held:
    track: Track
    patch: Patch
    seen_last: float
    is_confirmed: bool = False
    doubts: int = 0


class _Shot:
    """The frames between two cuts. Places are in the pixels of the small grey picture."""

    def __init__(self, find: Finder, first: FrameSource, grey: Grey) -> None:
        self.find = find
        self.recent = deque([_Moment(first.seconds, grey, None)])
        self.held: list[_Held] = []
        self.scale = np.array(first.size) / grey.shape[::-1]
        self.view = as_places(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * grey.shape[::-1])
        self.detected: _Moment | None = None
        self.looked_at, self.frames_unseen, self.drift = first.seconds, 0, Move()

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

    def look(self, frame: FrameSource) -> Iterator[TrackedFrame]:
        """Runs the detector on the newest frame, and gives out the frames that are now settled."""
        now = self.recent[-1]
        if now.found is not None:
            return
        if self.detected and looks_the_same(self.detected.grey, now.grey):
            now.found = self.detected.found or []
        else:
            now.found = [(region, self._outline(region)) for region in self.find(frame.image())]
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

    def _confirms(self, region: Region, outline: Places) -> bool:
        """Whether a track covers the region already. That track then takes on its present look."""
        now = self.recent[-1]
        for held in self.held:
            if held.track.region.kind == region.kind and _covers(held.patch.outline_now, outline):
                held.patch = take_patch(now.grey, held.patch.outline_now, held.patch.habit)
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

    def _start(self, found: Sequence[tuple[Region, Places]]) -> None:
        now, started = self.recent[-1], []
        for region, outline in found:
            habit = Habit.WITH_THE_SCENE if region.kind in _WRITING else Habit.BY_ITSELF
            track = Track(region, now.seconds, now.seconds, now.seconds)
            _note_reading(track, region)
            held = _Held(track, take_patch(now.grey, outline, habit), now.seconds)
            for old in [old for old in self.held if _replaces(held, old)]:
                held.is_confirmed, held.patch.habit = True, old.patch.habit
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

    def _outline(self, region: Region) -> Places:
        points = (np.array(region.polygon) / self.scale - 0.5).astype(np.float32)
        room = (
            1.0 if region.kind in _WRITING else _ROOM_TO_MOVE * sqrt(np.ptp(points, axis=0).prod())
        )
        spread = as_places(points)[:, None] + room * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
        return as_places(cv2.convexHull(as_pairs(spread)))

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


def _bridge(held: _Held, moments: Sequence[_Moment]) -> None:
    """Where following failed, joins two sightings of one thing by a straight path.

    `moments` run back from the frame where `held` was found to the one looked at before it.
    """
    here, followed, kind = held.patch.outline, held.patch.outline_now, held.track.region.kind
    earlier = [outline for region, outline in moments[-1].found or () if region.kind == kind]
    if kind in _WRITING:
        # Burnt-in writing is at the same place, whatever moves behind it.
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
            moment.outlines.append((held.track, as_places(cv2.convexHull(as_pairs(between)))))


def _note_reading(track: Track, region: Region) -> None:
    if region.text and (region.text in track.readings or len(track.readings) < _MOST_READINGS):
        track.readings[region.text] += 1


def _replaces(new: _Held, old: _Held) -> bool:
    is_same_kind = new.track.region.kind == old.track.region.kind
    return is_same_kind and _covers(new.patch.outline, old.patch.outline_now)


def _covers(outer: Places, inner: Places) -> bool:
    """Nearly, since a region has a margin, and not by being far larger."""
    if (area := _area(inner)) * _LOOSEST_FIT < _area(outer) or _shared_area(
        outer, inner
    ) < 0.7 * area:
        return False
    slack = 1 + 0.4 * sqrt(min(cv2.minAreaRect(as_pairs(inner))[1]))
    edge = as_pairs(outer)
    return all(cv2.pointPolygonTest(edge, (z.real, z.imag), True) >= -slack for z in inner)


def _overlap(one: Places, other: Places) -> float:
    shared = _shared_area(one, other)
    return shared / (_area(one) + _area(other) - shared)


def _shared_area(one: Places, other: Places) -> float:
    return max(0.0, cv2.intersectConvexConvex(as_pairs(one), as_pairs(other))[0])


def _area(outline: Places) -> float:
    return cv2.contourArea(as_pairs(outline))
