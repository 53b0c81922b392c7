"""The photos of people and pets, and how much of each a cut-out keeps."""

import cv2
import numpy as np
from PIL import Image

SUBJECT, BACKGROUND = 255, 0


def people_photos(data):
    """Each photo with its labels. Those that are neither subject nor background are not scored."""
    for photo in sorted((data / "people").glob("*.jpg")):
        yield photo, labels_of(photo)


def labels_of(photo):
    with Image.open(photo.with_suffix(".mask.png")) as labels:
        return np.asarray(labels.convert("L"))


def labelled(labels, kind, margin):
    """Where the labels are of that kind, but for a margin round the outline."""
    square = np.ones((2 * margin + 1,) * 2, np.uint8)
    return cv2.erode((labels == kind).view(np.uint8), square)


def main_subject(labels, margin):
    """The largest labelled body, less a margin. The labels count any large passer-by as subject."""
    _, bodies = cv2.connectedComponents(labelled(labels, SUBJECT, margin))
    return bodies == np.bincount(bodies[bodies > 0]).argmax()


def kept_and_left(opacity, labels, margin=0):
    """Shares of the subject and of the background that show, but for a margin round the outline."""
    shows = np.asarray(opacity) / 255
    areas = (labelled(labels, kind, margin) for kind in (SUBJECT, BACKGROUND))
    return tuple(float(shows[area > 0].mean()) for area in areas)
