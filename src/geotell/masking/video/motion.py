"""Estimate how the camera, and patches of the picture, move from one frame to the next.

A point in a frame is the complex number x + iy, so that a shift, zoom and turn is `a * z + b`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from math import sqrt
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.masking.geometry import Mask, Pixels

Grey = NDArray[np.uint8]
Points = NDArray[np.complex128]

_CAMERA_POINTS = 120
_FEWEST_POINTS = 8
NOISE, CHANGED, _STARK = 3, 14, 36
"""Differences in grey level."""
_CUT_SHARE, _CUT_AGREEMENT = 0.12, 0.3
_CELL = 32
_SUDDEN_PIXELS = 20
_FADING = 0.85
_MOST_STRAY_PIXELS = 6
_NEIGHBOURS = np.ones((3, 3), np.uint8)

ALIKE = 0.5
"""The least likeness at which a patch is taken to show the same thing."""
_CORNERS, _SAMPLES = 12, 256
_AGREEING_PIXELS = 0.8
_WITH_CAMERA_PIXELS = 0.5
_TRUST_IN_CAMERA = 300.0
"""In square pixels. A patch whose corners spread less than this zooms and turns with the camera."""
_LEAST_IN_VIEW = 0.2
_PREFERENCE = np.array([0.01, 0, 0])


class Move(NamedTuple):
    a: complex = 1
    b: complex = 0

    def then(self, other: "Move") -> "Move":
        return Move(other.a * self.a, other.a * self.b + other.b)

    def undone(self) -> "Move":
        return Move(1 / self.a, -self.b / self.a)


@dataclass(frozen=True)
class FrameChange:
    camera: Move
    """What most of the picture did."""
    is_cut: bool = False
    is_sudden: bool = False
    """Something came or went in a part of the picture that had been calm."""
    is_none: bool = False


class ChangeFinder:
    """Finds camera moves, cuts and sudden changes, given each pair of neighbouring frames."""

    def __init__(self) -> None:
        self._unrest: NDArray[np.float32] | None = None

    def between(self, before: Grey, after: Grey) -> FrameChange:
        if cv2.norm(before, after, cv2.NORM_INF) <= NOISE:
            return FrameChange(Move(), is_none=True)
        camera, agreement = camera_move(before, after)
        unexplained = difference(before, after, camera)
        share = np.count_nonzero(unexplained > CHANGED) / after.size
        if share > _CUT_SHARE and agreement < _CUT_AGREEMENT:
            self._unrest = None
            return FrameChange(Move(), is_cut=True)
        return FrameChange(camera, is_sudden=self._is_sudden(unexplained))

    def _is_sudden(self, unexplained: Grey) -> bool:
        cells = [max(1, side // _CELL) for side in unexplained.shape[::-1]]
        stark = (unexplained > _STARK).astype(np.float32)
        counts = cv2.resize(stark, cells, interpolation=cv2.INTER_AREA) * _CELL**2
        usual = 0 if self._unrest is None else self._unrest
        self._unrest = np.maximum(
            cv2.dilate(counts, _NEIGHBOURS), _FADING * usual, dtype=np.float32
        )
        return bool((counts > _SUDDEN_PIXELS + 4 * usual).any())


def difference(before: Grey, after: Grey, camera: Move) -> Grey:
    """Return how much each pixel has changed, beyond what the camera's move explains."""
    a, b = camera
    matrix = np.array([(a.real, -a.imag, b.real), (a.imag, a.real, b.imag)], float)
    # What has just come into view is taken from `after`, and so counts as no change.
    expected = cv2.warpAffine(
        before, matrix, after.shape[::-1], after.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    return _unexplained(np.asarray(expected, np.uint8), after)


def looks_the_same(one: Grey, other: Grey) -> bool:
    return bool(np.count_nonzero(_unexplained(one, other) > CHANGED) <= _MOST_STRAY_PIXELS)


def _flow(before: Grey, after: Grey, starts: Points, guesses: Points, levels: int) -> Points:
    """Return where each point went, by Lucas–Kanade optical flow. A lost point is NaN."""
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        as_pairs(starts),
        as_pairs(guesses),
        winSize=(13, 13),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return np.where(found.ravel(), as_points(ends), np.nan).reshape(starts.shape)


def as_points(pairs: object) -> Points:
    return np.array(pairs, float).reshape(-1, 2).view(np.complex128).ravel()


def as_pairs(points: Points) -> NDArray[np.float32]:
    return points.astype(np.complex64).ravel().view(np.float32).reshape(-1, 2)


def camera_move(before: Grey, after: Grey, scene: Mask | None = None) -> tuple[Move, float]:
    """Return the move that most corners of the scene agree on, and the share of them that do."""
    before, after = (np.asarray(cv2.pyrDown(grey), np.uint8) for grey in (before, after))
    mask = None if scene is None else scene[::2, ::2].astype(np.uint8)
    # Spread out, so that a bright caption does not outvote the scene.
    corners = cv2.goodFeaturesToTrack(
        before, _CAMERA_POINTS, 0.002, max(before.shape) / 24, mask=mask
    )
    if corners is None or len(corners) < _FEWEST_POINTS:
        return Move(), 0.0
    starts = as_points(corners)
    ends = _flow(before, after, starts, starts, levels=4)
    if (found := ~np.isnan(ends)).sum() < _FEWEST_POINTS:
        return Move(), 0.0
    matrix, agreeing = cv2.estimateAffinePartial2D(
        as_pairs(starts[found]), as_pairs(ends[found]), ransacReprojThreshold=1, maxIters=200
    )
    if matrix is None or agreeing.sum() < _FEWEST_POINTS / 2:
        return Move(), 0.0
    move = Move(complex(*matrix[:, 0]), 2 * complex(*matrix[:, 2]))
    return (move, agreeing.sum() / len(starts)) if abs(move.a - 1) < 0.3 else (Move(), 0.0)


def beyond_neighbours(pixels: Pixels, other: Pixels) -> Pixels:
    """How far each level is from all its neighbours in the other picture. A slip is forgiven."""
    low, high = cv2.erode(other, _NEIGHBOURS), cv2.dilate(other, _NEIGHBOURS)
    return np.asarray(cv2.max(cv2.subtract(pixels, high), cv2.subtract(low, pixels)), np.uint8)


def _unexplained(expected: Grey, seen: Grey) -> Grey:
    return np.maximum(beyond_neighbours(seen, expected), beyond_neighbours(expected, seen))


class MotionModel(IntEnum):
    """How a patch moves. While something covers it, it is taken to go on so."""

    BY_ITSELF = 0
    WITH_THE_SCENE = 1
    NOT_AT_ALL = 2


@dataclass
class Patch:
    """A tracked part of the picture. `pose` maps its points from their first frame to this one."""

    outline: Points
    corners: Points
    samples: Points
    levels: NDArray[np.float32]
    """How bright the samples were."""
    pose: Move = field(default_factory=Move)
    model: MotionModel = MotionModel.WITH_THE_SCENE
    likeness: float = 1.0
    """The correlation with how it first looked."""

    @property
    def outline_now(self) -> Points:
        return np.asarray(self.pose.a * self.outline + self.pose.b)


def take_patch(
    grey: Grey, outline: Points, model: MotionModel = MotionModel.WITH_THE_SCENE
) -> Patch:
    """Start tracking the part of a frame within a convex outline."""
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
    corners = np.resize(samples if found is None else as_points(found), _CORNERS)
    origin = complex(*low)
    samples += origin
    return Patch(outline, corners + origin, samples, _levels(grey, samples[None])[0], model=model)


def carry(patches: Sequence[Patch], before: Grey, after: Grey, camera: Move) -> None:
    """Moves each patch on by itself, with the scene or not at all, as best keeps its look."""
    if not patches:
        return
    a, b = np.array([patch.pose for patch in patches], complex).T[..., None]
    models = np.array([patch.model for patch in patches])
    corners = a * np.array([patch.corners for patch in patches]) + b
    with_scene = camera.a * corners + camera.b
    guesses = np.where(models[:, None] == MotionModel.WITH_THE_SCENE, with_scene, corners)
    ends = _flow(before, after, corners, guesses, levels=3)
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
        choice = MotionModel(best[number])
        if not likeness[choice, number] >= ALIKE:
            choice = patch.model
        elif has_moved[number] or strays[number]:
            is_with_scene = choice is MotionModel.BY_ITSELF and not strays[number]
            patch.model = MotionModel.WITH_THE_SCENE if is_with_scene else choice
        patch.pose = Move(complex(poses_a[choice, number, 0]), complex(poses_b[choice, number, 0]))
        # With too little of it in view, the last judgement stands.
        if not np.isnan(likeness[choice, number]):
            patch.likeness = float(likeness[choice, number])


def _fit(starts: Points, ends: Points, camera: Move) -> tuple[Points, Points]:
    """Return for each row the move that most of its corners agree on, or else the camera's."""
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


def _likeness(grey: Grey, samples: Points, levels: NDArray[np.float32]) -> NDArray[np.float64]:
    """Correlate each patch with its first appearance. One that is nearly out of view is NaN."""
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


def _levels(grey: Grey, points: Points) -> NDArray[np.float32]:
    pairs = as_pairs(points).reshape(-1, _SAMPLES, 2)
    levels = cv2.remap(grey, pairs, None, cv2.INTER_LINEAR)
    return np.asarray(levels, np.float32).reshape(points.shape)


def _in_view(points: Points, grey: Grey, margin: float) -> NDArray[np.bool_]:
    height, width = grey.shape
    x, y = points.real, points.imag
    is_inside = (
        (np.minimum(x, y) >= margin) & (x <= width - 1 - margin) & (y <= height - 1 - margin)
    )
    return np.asarray(is_inside)
