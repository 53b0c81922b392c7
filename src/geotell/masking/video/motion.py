"""How a video's picture moves and changes from one frame to the next.

A place in a frame is the complex number x + iy, so that a shift, zoom and turn is `a * z + b`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Places = NDArray[np.complex128]

_CAMERA_POINTS = 120
_FEWEST_POINTS = 8
_NOISE, _CHANGED, _STARK = 3, 14, 36
"""Differences in grey level."""
_CUT_SHARE, _CUT_AGREEMENT = 0.12, 0.3
_CELL = 32
_SUDDEN_PIXELS = 20
_FADING = 0.85
_MOST_STRAY_PIXELS = 6
_NEIGHBOURS = np.ones((3, 3), np.uint8)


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
    """Is shown each pair of neighbouring frames, in order."""

    def __init__(self) -> None:
        self._unrest: NDArray[np.float32] | None = None

    def between(self, before: Grey, after: Grey) -> FrameChange:
        if cv2.norm(before, after, cv2.NORM_INF) <= _NOISE:
            return FrameChange(Move(), is_none=True)
        camera, agreement = _camera_move(before, after)
        a, b = camera
        matrix = np.array([(a.real, -a.imag, b.real), (a.imag, a.real, b.imag)], float)
        # What has just come into view is taken from `after`, and so counts as no change.
        expected = cv2.warpAffine(
            before, matrix, after.shape[::-1], after.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )
        unexplained = _unexplained(np.asarray(expected, np.uint8), after)
        share = np.count_nonzero(unexplained > _CHANGED) / after.size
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


def looks_the_same(one: Grey, other: Grey) -> bool:
    return bool(np.count_nonzero(_unexplained(one, other) > _CHANGED) <= _MOST_STRAY_PIXELS)


def flow(before: Grey, after: Grey, starts: Places, guesses: Places, levels: int) -> Places:
    """Where the picture at each place went. NaN where it was lost."""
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
    return np.where(found.ravel(), as_places(ends), np.nan).reshape(starts.shape)


def as_places(pairs: object) -> Places:
    return np.array(pairs, float).reshape(-1, 2).view(np.complex128).ravel()


def as_pairs(places: Places) -> NDArray[np.float32]:
    return places.astype(np.complex64).ravel().view(np.float32).reshape(-1, 2)


def _camera_move(before: Grey, after: Grey) -> tuple[Move, float]:
    """With the share of the picture's corners that moved that way."""
    before, after = (np.asarray(cv2.pyrDown(grey), np.uint8) for grey in (before, after))
    # Spread out, so that a bright caption does not outvote the scene.
    corners = cv2.goodFeaturesToTrack(before, _CAMERA_POINTS, 0.002, max(before.shape) / 24)
    if corners is None or len(corners) < _FEWEST_POINTS:
        return Move(), 0.0
    starts = as_places(corners)
    ends = flow(before, after, starts, starts, levels=4)
    if (found := ~np.isnan(ends)).sum() < _FEWEST_POINTS:
        return Move(), 0.0
    matrix, agreeing = cv2.estimateAffinePartial2D(
        as_pairs(starts[found]), as_pairs(ends[found]), ransacReprojThreshold=1, maxIters=200
    )
    if matrix is None or agreeing.sum() < _FEWEST_POINTS / 2:
        return Move(), 0.0
    move = Move(complex(*matrix[:, 0]), 2 * complex(*matrix[:, 2]))
    return (move, agreeing.sum() / len(starts)) if abs(move.a - 1) < 0.3 else (Move(), 0.0)


def _unexplained(expected: Grey, seen: Grey) -> Grey:
    """How far each pixel is from all its neighbours in the other frame, so a slip is forgiven."""
    differences = [
        cv2.max(
            cv2.subtract(one, cv2.dilate(other, _NEIGHBOURS)),
            cv2.subtract(cv2.erode(other, _NEIGHBOURS), one),
        )
        for one, other in ((seen, expected), (expected, seen))
    ]
    return np.asarray(cv2.max(*differences), np.uint8)
