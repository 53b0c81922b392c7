"""Finds lines of text in any script, whether or not they can be read."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import cos, radians, sin, sqrt

import cv2
import numpy as np
from numpy.typing import NDArray

from geotell.privacy.detect_networks import Pixels, read_line, text_probability

Polygon = NDArray[np.float32]

_FAINTEST = 25
_PEAK = 100
_CONFIDENT_READING = 0.7


@dataclass(frozen=True, slots=True)
class Line:
    """A tilted rectangle that fits a line of text closely."""

    x: float
    y: float
    length: float
    height: float
    degrees: float
    score: float

    def corners(self, margin: float = 0.0) -> Polygon:
        """Clockwise from the start of the line's top edge."""
        c, s = cos(radians(self.degrees)), sin(radians(self.degrees))
        along = np.array([c, s]) * (self.length / 2 + margin)
        across = np.array([-s, c]) * (self.height / 2 + margin)
        offsets = np.array([-along - across, along - across, along + across, across - along])
        return (offsets + np.array([self.x, self.y])).astype(np.float32)


def find_lines(pixels: Pixels) -> list[Line]:
    height, width = pixels.shape[:2]
    finest = min(1.5, sqrt(7e6 / (height * width)))
    lines = []
    for scale in (finest, finest / 3):
        size = max(1, round(width * scale)), max(1, round(height * scale))
        lines += _lines_in(text_probability(cv2.resize(pixels, size)), scale)
    return lines


def read_text(pixels: Pixels, line: Line) -> str | None:
    """What the line says, or None if it is too faint or in a script that cannot be read."""
    margin = line.height * 0.1
    length, height = round(line.length + 2 * margin), round(line.height + 2 * margin)
    level = np.array([(0, 0), (length, 0), (length, height)], np.float32)
    warp = cv2.getAffineTransform(line.corners(margin)[:3], level)
    strip = np.asarray(cv2.warpAffine(pixels, warp, (length, height)), np.uint8)
    text, confidence = read_line(strip)
    return text if text and confidence >= _CONFIDENT_READING else None


def _lines_in(probability: Pixels, scale: float) -> Iterator[Line]:
    spines = (probability > _FAINTEST).astype(np.uint8)
    for contour in cv2.findContours(spines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        peak = int(probability[top : top + height, left : left + width].max())
        if peak < _PEAK:
            continue
        (x, y), (long, short), degrees = cv2.minAreaRect(contour)
        if long < short:
            long, short, degrees = short, long, degrees + 90
        long, short = long + 1, short + 1
        grown = 1.6 * long * short / (long + short)
        yield Line(
            (x + 0.5) / scale,
            (y + 0.5) / scale,
            (long + grown) / scale,
            (short + grown) / scale,
            (degrees + 90) % 180 - 90,
            peak / 255,
        )
