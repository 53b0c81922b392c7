"""Carry outlines by dense optical flow, and tell the subject's motion from the scene's.

A shift gives, for each pixel of one frame, the way to the same point in another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from geotell.masking.geometry import (
    Floats,
    Mask,
    Pixels,
    blurred,
    fitted,
    grown,
    resized,
    smooth_fill,
    stretched,
)
from geotell.masking.video.motion import Grey, as_pairs, as_points, camera_move
from geotell.media.video.frames import ClipFrame

_SIDE, _LEAST_SIDE = 640, 32
_SAME_COLOUR = 16.0
"""In levels. A pixel that has changed by more than this was probably not followed."""
_EDGE = 3
"""In pixels of the flow."""
_SQUARE = np.ones((_EDGE, _EDGE), np.uint8)
_LEAST_PAN, _RIGID = 0.015, 0.07


@dataclass(eq=False)
class Frame:
    """A frame at the size of the flow, and what is kept of it."""

    source: ClipFrame
    opacity: Pixels = field(init=False)
    steps: dict[float, Floats] = field(default_factory=dict)

    @cached_property
    def pixels(self) -> Pixels:
        width, height = fitted(self.source.size, min(_SIDE, max(self.source.size)))
        return np.asarray(self.source.image((max(width, _LEAST_SIDE), max(height, _LEAST_SIDE))))

    @cached_property
    def levels(self) -> Grey:
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.uint8)

    def small(self, opacity: Pixels) -> Mask:
        return resized(opacity, self.levels.shape[::-1]) > 127

    def step_to(self, other: "Frame") -> Floats:
        if (key := other.source.seconds) not in self.steps:
            flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
            # At full size and by plain brightness, it follows thin limbs better.
            flow.setFinestScale(0)
            flow.setUseMeanNormalization(False)
            flow.setPatchStride(4)
            flow.setVariationalRefinementIterations(2)
            self.steps[key] = flow.calc(self.levels, other.levels, None)  # type: ignore[call-overload]
        return self.steps[key]

    def error(self, other: "Frame", shift: Floats) -> Floats:
        """Return how badly the other frame predicts each pixel's colour. Under 1 is well."""
        red, green, blue = cv2.split(cv2.absdiff(warped(other.pixels, shift), self.pixels))
        return blurred(cv2.max(cv2.max(red, green), blue) / np.float32(_SAME_COLOUR), 1)


def shifts_to_first(frames: Sequence[Frame]) -> Iterator[Floats]:
    """Yield the shift from each later frame back to the first."""
    steps = (later.step_to(earlier) for earlier, later in pairwise(frames))
    return accumulate(steps, lambda rest, step: chained(step, rest))


def shifts_from_first(frames: Sequence[Frame]) -> Iterator[Floats]:
    """Yield the shift from the first frame to each later one."""
    steps = (earlier.step_to(later) for earlier, later in pairwise(frames))
    return accumulate(steps, chained)


def chained(first: Floats, second: Floats) -> Floats:
    """Return the shift that goes by one and then by the other."""
    return np.asarray(first + warped(second, first), np.float32)


def warped(values: np.ndarray, shift: Floats) -> np.ndarray:
    """Fetch the other frame's values, which may be at any resolution."""
    if (size := values.shape[1::-1]) != shift.shape[1::-1]:
        shift = resized(shift, size) * np.divide(size, shift.shape[1::-1], dtype=np.float32)
    method = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(values, shift, None, method, borderMode=cv2.BORDER_REPLICATE)


def carried(mask: Mask, shift: Floats) -> Mask:
    return np.asarray(warped(mask.view(np.uint8), shift) > 0)


def between(
    frame: Frame, keys: Sequence[Frame], shifts: Sequence[Floats], progress: float = 0.5
) -> tuple[Pixels, float]:
    """Return a frame's opacity from two key frames', and the share of it that is disputed."""
    size = keys[0].opacity.shape[::-1]
    early, late = (warped(key.opacity, shift) for key, shift in zip(keys, shifts, strict=True))
    errors = list(map(frame.error, keys, shifts))
    first, second, error = frame.small(early), frame.small(late), np.minimum(*errors)
    # The side that better predicts a pixel's colour decides it, and else the nearer side.
    share = resized(stretched(errors[0] - errors[1] + 2 * progress - 1, -1, 1), size)
    opacity = (early * (1 - share) + late * share) / 255
    # Near the outline, a pixel that neither side predicts may be background.
    opacity *= 1 - resized(stretched(error, 1.5, 3) * grown(~(first & second), _EDGE), size)
    opacity = stretched(blurred(opacity, 0.6 * size[0] / error.shape[1]), 0.2, 0.7)
    disputed = _eroded((first ^ second) | ((error > 2) & (first | second)))
    return (opacity * 255).astype(np.uint8), float(disputed.sum() / max(1, (first | second).sum()))


class _View(NamedTuple):
    other: Frame
    shift: Floats
    scene: Floats
    """The shift of what stays fixed in the scene."""
    slip: Floats
    """How far each pixel moves against the scene."""
    pan: float
    change: Floats


class Motion:
    """How the pixels of a run's first frame move, as seen from a few of its other frames."""

    def __init__(self, run: Sequence[Frame], figures: Mask) -> None:
        self._key = key = run[0]
        self._views: list[_View] = []
        points = as_points(np.indices(figures.shape)[::-1].reshape(2, -1).T.copy())
        for number, shift in enumerate(shifts_from_first(run), 1):
            if number in (len(run) // 4, len(run) // 2, len(run) - 1):
                other = run[number]
                (a, b), _ = camera_move(key.levels, other.levels, ~grown(figures, 4 * _EDGE))
                scene = as_pairs((a - 1) * points + b).reshape(shift.shape)
                slip, pan = np.linalg.norm(shift - scene, axis=2), np.hypot(*cv2.mean(scene)[:2])
                change = _doubt(key, other, scene)
                self._views.append(_View(other, shift, scene, slip, pan, change))
        changes = [view.change for view in self._views] or [np.zeros(figures.shape, np.float32)]
        self.unrest: Floats = np.min(changes, axis=0)
        """From 0 to 1: how surely each pixel does not stay fixed in the scene."""

    def with_scene(self, mask: Mask) -> Mask:
        """Return where a mask of the run's last frame would be in its first, as scenery."""
        return carried(mask, self._views[-1].scene) if self._views else mask

    def speed(self, mask: Mask) -> float:
        """Return how far most of a figure moves against the scene, as a share of its size."""
        slips = (np.median(view.slip[mask]) / np.sqrt(mask.sum()) for view in self._views)
        return float(max(slips, default=0)) if mask.any() else 0

    def is_panned_past(self, mask: Mask) -> bool:
        """Whether the camera turns, and the figure goes exactly with the scene."""
        turns = (view for view in self._views if view.pan > _LEAST_PAN * max(mask.shape))
        return any(np.median(view.slip[mask]) < _RIGID * view.pan for view in turns)

    def evidence(self, subject: Mask) -> Floats:
        """Return -1 where a pixel moves with the scene, and 1 where with the subject near it.

        Where both or neither would predict its colour, as when nothing moves, this is 0.
        """
        votes = np.zeros_like(self.unrest)
        for other, shift, *_, change in self._views:
            if (known := _eroded(subject) & (self._key.error(other, shift) < 1)).any():
                spread = smooth_fill(shift, known.astype(np.float32))
                votes += (change - _doubt(self._key, other, spread)) / len(self._views)
        return votes


def _doubt(frame: Frame, other: Frame, shift: Floats) -> Floats:
    return stretched(frame.error(other, shift), 0.3, 1.3)


def _eroded(mask: Mask) -> Mask:
    return np.asarray(cv2.erode(mask.view(np.uint8), _SQUARE)).view(np.bool_)
