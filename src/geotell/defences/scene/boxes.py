"""Masks the boxes that a vision model draws round its own clues, until its guess is far off."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.cues.box_prompt import box_prompt
from geotell.defences.masks import apply_masks, masked_share
from geotell.defences.scene.goal import KIND, Goal, SceneMask
from geotell.defences.scene.grid import Grid
from geotell.geo.point import Point, distance_km
from geotell.masking.regions import Region
from geotell.media.picture import Picture
from geotell.media.prepare import prepare
from geotell.messages import Prompt, Question, Reply, Stop
from geotell.models.channel import ask_all
from geotell.models.locator import Fault, FinalFault, Locator
from geotell.models.prompts import load_prompt
from geotell.replies.boxes import read_boxes
from geotell.replies.reply import read_reply
from geotell.support.errors import PhotoError

MOST_TRIALS = 6
"""Each trial of a mask is a request, which may be paid for."""


def find_boxed_regions(image: Image.Image, goal: Goal, guide: Locator) -> SceneMask:
    """A refusal to guess never counts as a guess that is far off."""

    def shown(regions: Sequence[Region]) -> Picture:
        return prepare(apply_masks(image, regions, goal.style), guide.profile.limits)

    first = _guess(guide, shown(()))
    target = goal.truth or first

    def km_of(guess: Point | None) -> float | None:
        return distance_km(target, guess) if target and guess else None

    def is_away(km: float | None) -> bool:
        return km is not None and km > goal.beyond_km

    km = km_of(_guess(guide, shown(goal.already)) if goal.already else first)
    boxes = [] if is_away(km) else _boxes(guide, shown(goal.already), image.size)
    chosen: list[Region] = []
    affordable = _within_budget(boxes, goal, image.size)
    for count in _trial_sizes(len(affordable)):
        chosen = affordable[:count]
        if target and is_away(km := km_of(_guess(guide, shown([*goal.already, *chosen])))):
            break
    heat = _heat(boxes, image.size)
    return SceneMask(chosen, is_away(km), km_of(first), km, guide.profile.name, heat)


def _trial_sizes(boxes: int) -> list[int]:
    """One box more at each trial, and all that remain at the last."""
    return [*range(1, min(boxes, MOST_TRIALS)), boxes] if boxes else []


def _within_budget(boxes: Sequence[Region], goal: Goal, size: tuple[int, int]) -> list[Region]:
    kept: list[Region] = []
    share = masked_share(size, goal.already)
    for box in boxes:
        grown = masked_share(size, [*goal.already, *kept, box])
        if share < grown <= goal.budget:
            kept.append(box)
            share = grown
    return kept


def _heat(boxes: Sequence[Region], size: tuple[int, int]) -> NDArray[np.float32]:
    """The first box is the hottest, since the model is asked for the most telling first."""
    grid = Grid(size)
    heat = np.zeros(grid.shape, dtype=np.float32)
    for rank, box in enumerate(boxes):
        heat = np.maximum(
            heat,
            grid.spread(np.ones((1, 1), np.float32), box.box).astype(bool) / np.float32(rank + 1),
        )
    return heat


def _guess(guide: Locator, picture: Picture) -> Point | None:
    reply = _ask(guide, load_prompt("direct"), picture)
    return read_reply(reply.text, stop=reply.stop, place_names=True).point


def _boxes(guide: Locator, picture: Picture, size: tuple[int, int]) -> list[Region]:
    convention = guide.profile.box_format, picture.width, picture.height
    reply = _ask(guide, box_prompt("location", *convention), picture)
    boxes = None if reply.stop is Stop.REFUSED else read_boxes(reply.text, *convention)
    if boxes is None:
        raise PhotoError(
            f"{guide.profile.name} gave no boxes that could be read, so it cannot guide the masks"
        )
    width, height = size
    return [
        Region.from_box(KIND, left * width, top * height, right * width, bottom * height)
        for left, top, right, bottom in boxes
    ]


def _ask(guide: Locator, prompt: Prompt, picture: Picture) -> Reply:
    (reply,) = ask_all(guide, [Question(prompt, picture)])
    if isinstance(reply, FinalFault):
        raise reply
    if isinstance(reply, Fault):
        raise PhotoError(f"{guide.profile.name} could not be asked about it: {reply}")
    return reply
