"""Films labelled people as they move and turn in front of a panning scene."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np
from PIL import Image

from tests.support.people import BACKGROUND, SUBJECT

KEY_COLOUR = (0, 255, 0)
"""Of `--backdrop lime`."""


@dataclass(frozen=True)
class Shot:
    photo: Image.Image
    labels: np.ndarray
    scene: Image.Image
    size: tuple[int, int]
    frames: int
    seed: int

    def pictures(self):
        """Each frame with its labels. Per frame, things move up to 1% of the width, and 1°."""
        random, (width, height) = Random(self.seed), self.size
        figure = (self.labels == SUBJECT).view(np.uint8)
        left, top, across, down = cv2.boundingRect(figure)
        zoom = min(0.8 * height / down, 0.5 * width / across)
        cover = 1.3 * max(width / self.scene.width, height / self.scene.height)
        pan, walk, turn = (random.choice((-1, 1)) * random.uniform(0.4, 1) for _ in range(3))
        place = np.array([random.uniform(0.35, 0.65) * width, height - zoom * down / 2])
        centre = np.array([left + across / 2, top + down / 2])
        for number in range(self.frames):
            # Time runs to and fro, so that a long shot stays in view.
            time = 10 * np.sin((number - self.frames / 2) / 10)
            x, y = (np.array(self.size) - np.multiply(self.scene.size, cover)) / 2
            view = np.array([(cover, 0, x + pan * time * width / 100), (0, cover, y)])
            move = cv2.getRotationMatrix2D(centre.tolist(), turn * time, zoom * (1 + time / 200))
            move[:, 2] += place - centre + (walk * time * width / 100, 0)
            scene, person, opacity = (
                Image.fromarray(cv2.warpAffine(np.asarray(pixels), matrix, self.size))
                for pixels, matrix in (
                    (self.scene.convert("RGB"), view),
                    (self.photo.convert("RGB"), move),
                    (figure * 255, move),
                )
            )
            # Where a tie or a bag was, the figure has a hole, which is not scored.
            truth = cv2.warpAffine(self.labels, move, self.size, flags=cv2.INTER_NEAREST)
            yield Image.composite(person, scene, opacity), truth


def kept_and_shown(copy, original, truth):
    """The shares of the subject and of the background that show in a frame of a copy."""
    copy, original = np.asarray(copy, float), np.asarray(original, float)
    # The opacity that best explains the pixel as a mix of the original and the backdrop.
    towards = original - KEY_COLOUR
    opacity = ((copy - KEY_COLOUR) * towards).sum(axis=2) / (np.square(towards).sum(axis=2) + 1)
    shows = opacity > 0.5
    return tuple(shows[truth == kind].mean() for kind in (SUBJECT, BACKGROUND))
