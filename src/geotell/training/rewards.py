"""What `train rl` rewards. Each is a plain function of a reply's text and the true position."""

from collections.abc import Callable
from math import log1p, pi

from geotell.geo.point import EARTH_RADIUS_KM, Point, distance_km
from geotell.training.answer_form import strict_answer

Reward = Callable[[str, Point], float]

_FURTHEST_KM = pi * EARTH_RADIUS_KM


def distance_reward(reply: str, truth: Point) -> float:
    """From 1 on the spot to 0 at the antipode, and 0 for a reply not in the strict form.

    It falls with the logarithm of the distance. GeoScore is too flat nearby to teach streets.
    """
    point = strict_answer(reply)
    if point is None:
        return 0.0
    return max(0.0, 1 - log1p(distance_km(point, truth)) / log1p(_FURTHEST_KM))


def form_reward(reply: str, truth: Point) -> float:
    """0.2 for a reply in the strict form, so that any answer is worth more than none."""
    return 0.0 if strict_answer(reply) is None else 0.2
