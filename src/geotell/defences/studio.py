"""Draws a studio's wall and floor from the subject alone: its shape, and how bright it is."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from geotell.defences.smooth_fill import Floats, blurred
from geotell.masking.tracing import Mask

_LIT_WALL = (216, 218, 222)
_SHADED_WALL = (132, 134, 138)
_LIT = 0.95
"""The quantile of a subject's pixels that stands for its light."""
_SUBJECT_LIGHT, _WALL_LIGHT = (70, 160), (0.84, 1.0)
"""A dim subject looks pasted on a bright wall, so the wall dims, but not enough to hide it."""
_LIGHT_GRID = 384
_LIGHT_REACH = 0.62
"""As a share of the picture's longer side."""
_SHADOW, _SHADOW_DEPTH = 0.55, 0.05
_CONTACT, _FEET = 0.75, 0.07
"""How dark the floor is right under a figure's feet, and the share of its height that they are."""
_LEAST_FIGURE = 0.15
"""A share of the largest. Anything smaller, such as a ball, may be in the air."""
_GRAIN = 6


def studio_wall(colours: Image.Image, opacity: Image.Image) -> Image.Image:
    """A grey wall, with a soft light behind the subject and a shadow where it meets the floor."""
    zoom = _LIGHT_GRID / max(opacity.size)
    grid = max(1, round(opacity.width * zoom)), max(1, round(opacity.height * zoom))
    shape = opacity.resize(grid, Image.Resampling.BOX)
    left, top, right, bottom = shape.getbbox() or (0, 0, *grid)
    down, across = np.indices(grid[::-1], np.float32)
    distance = np.hypot(across - (left + right) / 2, down - (2 * top + bottom) / 3) / _LIGHT_GRID
    light = np.exp(-((distance / _LIGHT_REACH) ** 2)) * _unshaded(np.asarray(shape) > 127)
    smooth = Image.fromarray(light * 255).resize(opacity.size, Image.Resampling.BICUBIC)
    # Without noise, so even a slope would show as bands.
    noise = np.random.default_rng(0).integers(0, _GRAIN, opacity.size[::-1], np.uint8)
    wall = Image.fromarray((np.asarray(smooth) + noise).clip(0, 255).astype(np.uint8))
    dimming = np.interp(_light_on(colours, opacity), _SUBJECT_LIGHT, _WALL_LIGHT)
    shaded, lit = (tuple(round(dimming * c) for c in tone) for tone in (_SHADED_WALL, _LIT_WALL))
    return ImageOps.colorize(wall, shaded, lit)


def _light_on(colours: Image.Image, opacity: Image.Image) -> int:
    solid = opacity.point(lambda level: 255 * (level == 255))
    darker = np.cumsum(colours.convert("L").histogram(solid))
    return int(np.searchsorted(darker, _LIT * darker[-1]))


def _unshaded(shape: Mask) -> Floats:
    """How much light reaches the floor, round each figure that stands within the frame."""
    light = np.ones(shape.shape, np.float32)
    count, figures, stats, _ = cv2.connectedComponentsWithStats(shape.view(np.uint8))
    if count < 2:
        return light
    _, main_top, _, main_height, main_area = max(stats[1:].tolist(), key=lambda figure: figure[-1])
    down, across = np.mgrid[: shape.shape[0], : shape.shape[1]]
    for number in range(1, count):
        left, top, width, height, area = stats[number].tolist()
        bottom = top + height
        if area < _LEAST_FIGURE * main_area or not main_top + main_height / 2 < bottom < len(shape):
            continue
        feet = (figures == number) & (down >= bottom - 1 - _FEET * height)
        middle = (left + width / 2 + np.nonzero(feet)[1].mean()) / 2
        deep = _SHADOW_DEPTH * max(width, height)
        aside, below = (across - middle) / (0.55 * width), (down - bottom + deep / 2) / deep
        light *= 1 - _SHADOW * np.exp(-(aside**4) - below**2)
        light *= 1 - _CONTACT * np.minimum(1, 2 * blurred(feet.astype(np.float32), 0.3 * deep))
    return light
