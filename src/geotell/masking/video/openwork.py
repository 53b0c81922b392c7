"""Hide the scene that shows through a member: between a bicycle's spokes, or a racket's strings.

SAM outlines such a thing as a solid shape, and as it passed a sign it would show all of it.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import cv2
import numpy as np
from PIL import Image

from geotell.masking.geometry import (
    Floats,
    Mask,
    Pixels,
    as_image,
    blurred,
    distances_from,
    grown,
    resized,
    smooth_fill,
    stretched,
)
from geotell.masking.video import flow
from geotell.masking.video.members import SPOKED, STRUNG, CutOut
from geotell.masking.video.motion import beyond_neighbours

_AROUND = 8
"""In pixels of the flow. So near the subject, the scene's flow is spoilt."""
_LEAST_MOVE = 3
"""In pixels of the flow. A bicycle that has moved less cannot be told from what is behind it."""
_SAME, _OTHER = 10, 24
"""Differences in level."""
_RIM = 0.25
"""A share of the radius of a racket's head."""

_Steps = Mapping[tuple[CutOut, CutOut], Floats]


def without_gaps(stretch: Sequence[CutOut]) -> list[Pixels]:
    """Return each frame's opacity, less the pixels of a bicycle that match the scene behind it."""
    if not any(SPOKED in frame.openwork for frame in stretch):
        return [frame.opacity for frame in stretch]
    scenes = {one: ~grown(one.small(one.opacity), _AROUND) for one in stretch}
    steps = {
        (one, other): smooth_fill(one.step_to(other), scenes[one].astype(np.float32))
        for pair in pairwise(stretch)
        for one, other in (pair, pair[::-1])
    }
    opacities = [frame.opacity for frame in stretch]
    for number, frame in enumerate(stretch):
        if SPOKED in frame.openwork:
            own = _own_pixels([stretch[number:], stretch[number::-1]], steps)
            kept = resized(np.where(frame.openwork[SPOKED], own, 1), frame.opacity.shape[::-1])
            opacities[number] = (frame.opacity * kept).astype(np.uint8)
    return opacities


def with_plain_strings(image: Image.Image, openwork: Mapping[str, Mask]) -> Image.Image:
    """Give the inside of a racket one colour, since the scene shows dimly through its strings."""
    if STRUNG not in openwork:
        return image
    depth = distances_from(~openwork[STRUNG])
    inside = as_image(255 * stretched(depth - _RIM * depth.max(), 0.5, 1.5), image.size)
    colour = np.round(cv2.mean(np.asarray(image), np.asarray(inside))[:3]).astype(int)
    return Image.composite(Image.new("RGB", image.size, tuple(colour)), image, inside)


def _own_pixels(runs: Sequence[Sequence[CutOut]], steps: _Steps) -> Floats:
    """Return 1 where the runs' first frame differs from the scene behind it, and 0 where not.

    The nearest frame on each side in which the scene lies bare decides. A slow bicycle leaves none,
    and then the frames that show the scene through it have a vote.
    """
    frame, bicycle = runs[0][0], runs[0][0].openwork[SPOKED]
    by_bare = np.full(bicycle.shape, np.inf, np.float32)
    votes, voters = np.zeros((2, *bicycle.shape), np.float32)
    for run in runs:
        waiting = bicycle.copy()
        shifts = accumulate((steps[pair] for pair in pairwise(run)), flow.chained)
        for other, shift in zip(run[1:], shifts, strict=True):
            if not waiting.any():
                break
            behind = flow.warped(other.pixels, shift)
            difference = np.max(cv2.split(beyond_neighbours(frame.pixels, behind)), axis=0)
            is_bare = ~flow.carried(grown(other.small(other.opacity), 2), shift)
            np.minimum(by_bare, difference, out=by_bare, where=waiting & is_bare)
            waiting &= ~is_bare
            there = flow.carried(other.openwork.get(SPOKED, bicycle & False), shift)
            if there.any() and abs(_centre(there) - _centre(bicycle)) > _LEAST_MOVE:
                votes += there * stretched(difference.astype(np.float32), _SAME, _OTHER)
                voters += there
    by_vote = np.divide(votes, voters, out=np.ones_like(votes), where=voters > 0)
    levels = np.where(np.isinf(by_bare), 2 * _OTHER * stretched(by_vote, 0.4, 0.9), by_bare)
    return stretched(blurred(levels.clip(0, 2 * _OTHER), 0.7), _SAME, _OTHER)


def _centre(mask: Mask) -> complex:
    rows, columns = np.nonzero(mask)
    return complex(columns.mean(), rows.mean())
