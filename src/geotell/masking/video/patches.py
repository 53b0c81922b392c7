"""Keeps hold of patches of a picture from one frame to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from math import sqrt

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.masking.video.motion import Grey, Move, Places, as_pairs, as_places, flow

ALIKE = 0.5
"""The least likeness at which a patch is taken to show the same thing."""

_CORNERS, _SAMPLES = 12, 256
_AGREEING_PIXELS = 0.8
_WITH_CAMERA_PIXELS = 0.5
_TRUST_IN_CAMERA = 300.0
"""In square pixels. A patch whose corners spread less than this zooms and turns with the camera."""
_LEAST_IN_VIEW = 0.2


class Habit(IntEnum):
    """How a patch moves. While something covers it, it is taken to go on so."""

    BY_ITSELF = 0
    WITH_THE_SCENE = 1
    NOT_AT_ALL = 2


_UNMOVED = Move()
_PREFERENCE = np.array([0.01, 0, 0])


@dataclass
class Patch:
    """Its places are those of the frame that it was taken from, and `pose` brings them here."""

    outline: Places
    corners: Places
    samples: Places
    levels: NDArray[np.float32]
    """How bright the samples were."""
    pose: Move = _UNMOVED
    habit: Habit = Habit.WITH_THE_SCENE
    likeness: float = 1.0
    """The correlation with how it first looked."""

    @property
    def outline_now(self) -> Places:
        return np.asarray(self.pose.a * self.outline + self.pose.b)


def take_patch(grey: Grey, outline: Places, habit: Habit = Habit.WITH_THE_SCENE) -> Patch:
    """`outline` is convex."""
    pairs = as_pairs(outline)
    low = np.clip(pairs.min(axis=0), 0, np.array(grey.shape[::-1]) - 1).astype(int)
    right, bottom = np.maximum(pairs.max(axis=0).astype(int), low) + 1
    window = grey[low[1] : bottom, low[0] : right]
    inside = np.zeros_like(window)
    cv2.fillConvexPoly(inside, (pairs - low).astype(np.int32), 1)
    rows, columns = np.nonzero(inside if inside.any() else inside + 1)
    chosen = np.random.default_rng(0).integers(len(rows), size=_SAMPLES)
    samples = columns[chosen] + 1j * rows[chosen]
    apart = max(2, sqrt(len(rows) / _CORNERS) / 2)
    found = cv2.goodFeaturesToTrack(window, _CORNERS, 0.02, apart, mask=inside)
    corners = np.resize(samples if found is None else as_places(found), _CORNERS)
    origin = complex(*low)
    samples += origin
    return Patch(outline, corners + origin, samples, _levels(grey, samples[None])[0], habit=habit)


def carry(patches: Sequence[Patch], before: Grey, after: Grey, camera: Move) -> None:
    """Moves each patch on by itself, with the scene or not at all, as best keeps its look."""
    if not patches:
        return
    a, b = np.array([patch.pose for patch in patches], complex).T[..., None]
    habits = np.array([patch.habit for patch in patches])
    corners = a * np.array([patch.corners for patch in patches]) + b
    with_scene = camera.a * corners + camera.b
    guesses = np.where(habits[:, None] == Habit.WITH_THE_SCENE, with_scene, corners)
    ends = flow(before, after, corners, guesses, levels=3)
    ends[~(_in_view(corners, before, 3) & _in_view(ends, after, 3))] = np.nan
    own_a, own_b = _fit(corners, ends, camera)

    poses_a = np.array([own_a * a, camera.a * a, a])
    poses_b = np.array([own_a * b + own_b, camera.a * b + camera.b, b])
    samples = poses_a * np.array([patch.samples for patch in patches]) + poses_b
    likeness = _likeness(after, samples, np.array([patch.levels for patch in patches]))
    best = (np.nan_to_num(likeness, nan=-1) + _PREFERENCE[:, None]).argmax(axis=0)
    strays = np.abs(own_a * corners + own_b - with_scene).max(axis=1) > _WITH_CAMERA_PIXELS
    has_moved = np.abs(with_scene - corners).max(axis=1) > _WITH_CAMERA_PIXELS
    for number, patch in enumerate(patches):
        choice = Habit(best[number])
        if not likeness[choice, number] >= ALIKE:
            choice = patch.habit
        elif has_moved[number] or strays[number]:
            is_with_scene = choice is Habit.BY_ITSELF and not strays[number]
            patch.habit = Habit.WITH_THE_SCENE if is_with_scene else choice
        patch.pose = Move(complex(poses_a[choice, number, 0]), complex(poses_b[choice, number, 0]))
        # With too little of it in view, the last judgement stands.
        if not np.isnan(likeness[choice, number]):
            patch.likeness = float(likeness[choice, number])


def _fit(starts: Places, ends: Places, camera: Move) -> tuple[Places, Places]:
    """For each row, the move that most of its corners agree on. With too few, the camera's."""
    half = _CORNERS // 2
    with np.errstate(all="ignore"):
        from_pairs = (ends[:, :half] - ends[:, half:]) / (starts[:, :half] - starts[:, half:])
    # Each corner proposes its own shift: with the camera's zoom, and with that of a pair.
    tried_a = np.hstack([np.full(starts.shape, camera.a, complex), from_pairs])
    tried_a[~(np.abs(tried_a - camera.a) < 0.15)] = np.nan
    tried_b = np.hstack([ends, ends[:, :half]]) - tried_a * np.hstack([starts, starts[:, :half]])
    errors = np.abs(tried_a[..., None] * starts[:, None] + tried_b[..., None] - ends[:, None])
    votes = errors < _AGREEING_PIXELS
    agreeing = votes[np.arange(len(starts)), votes.sum(axis=2).argmax(axis=1)]

    count = agreeing.sum(axis=1, keepdims=True)
    starts, ends = np.where(agreeing, starts, 0), np.where(agreeing, ends, 0)
    start, end = (row.sum(axis=1, keepdims=True) / count.clip(1) for row in (starts, ends))
    offsets = (starts - start) * agreeing
    together = (offsets.conj() * (ends - end)).sum(axis=1, keepdims=True)
    spread = np.square(np.abs(offsets)).sum(axis=1, keepdims=True)
    a = (together + _TRUST_IN_CAMERA * camera.a) / (spread + _TRUST_IN_CAMERA)
    is_sure = count >= _CORNERS // 3
    return np.where(is_sure, a, camera.a), np.where(is_sure, end - a * start, camera.b)


def _likeness(grey: Grey, samples: Places, levels: NDArray[np.float32]) -> NDArray[np.float64]:
    """NaN for a patch that is all but out of view."""
    counted = _in_view(samples, grey, 0)
    count = counted.sum(axis=-1, keepdims=True)
    now, then = (
        (row - (row * counted).sum(axis=-1, keepdims=True) / count.clip(1)) * counted
        for row in (_levels(grey, samples), levels)
    )
    # The constant makes two blank patches alike, and a blank one unlike any other.
    blank = 4 * count[..., 0] + 1
    scale = np.sqrt(((now * now).sum(axis=-1) + blank) * ((then * then).sum(axis=-1) + blank))
    likeness = ((now * then).sum(axis=-1) + blank) / scale
    return np.where(count[..., 0] >= _LEAST_IN_VIEW * _SAMPLES, likeness, np.nan)


def _levels(grey: Grey, places: Places) -> NDArray[np.float32]:
    pairs = as_pairs(places).reshape(-1, _SAMPLES, 2)
    levels = cv2.remap(grey, pairs, None, cv2.INTER_LINEAR)
    return np.asarray(levels, np.float32).reshape(places.shape)


def _in_view(places: Places, grey: Grey, margin: float) -> NDArray[np.bool_]:
    height, width = grey.shape
    x, y = places.real, places.imag
    is_inside = (
        (np.minimum(x, y) >= margin) & (x <= width - 1 - margin) & (y <= height - 1 - margin)
    )
    return np.asarray(is_inside)
