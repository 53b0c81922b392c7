"""The form of answer that examples teach, and the rewards of `train rl`."""

import json
import re
from collections.abc import Callable
from math import log1p, pi

from geotell.geo.point import EARTH_RADIUS_KM, Point, distance_km
from geotell.replies.marks import split_thinking
from geotell.replies.reply import read_reply

_LAST_OBJECT = re.compile(r"\{[^{}]*\}\Z")
_COORDINATE_KEY = re.compile(r'"(?:latitude|longitude)"', re.IGNORECASE)
_SAME_KM = 0.001
_FURTHEST_KM = pi * EARTH_RADIUS_KM

Reward = Callable[[str, Point], float]


def write_answer(point: Point, city: str | None, country: str | None, decimals: int) -> str:
    """Write an answer from coarse to fine, since a model's earlier words guide its later ones."""
    lat, lon = round(point.lat, decimals), round(point.lon, decimals)
    answer = {"country": country, "city": city, "latitude": lat, "longitude": lon}
    return json.dumps(answer, ensure_ascii=False)


def strict_answer(reply: str) -> Point | None:
    """The point of a reply that ends with one valid JSON answer and holds no other, or None."""
    said = split_thinking(reply)[0].strip()
    last = _LAST_OBJECT.search(said)
    if last is None or len(_COORDINATE_KEY.findall(said)) != 2:
        return None
    try:
        answer = json.loads(last[0])
    except (ValueError, RecursionError):
        return None
    lat, lon = answer.get("latitude"), answer.get("longitude")
    if not ({type(lat), type(lon)} <= {int, float} and abs(lat) <= 90 and abs(lon) <= 180):
        return None
    # What is rewarded must be what a run would score.
    scored = read_reply(reply).point
    return scored if scored and distance_km(scored, Point(lat, lon)) < _SAME_KM else None


def distance_reward(reply: str, truth: Point) -> float:
    """Score from 1 on the spot to 0 at the antipode, and 0 for a reply not in the strict form.

    It falls with the logarithm of the distance. GeoScore is too flat nearby to teach streets.
    """
    point = strict_answer(reply)
    if point is None:
        return 0.0
    return max(0.0, 1 - log1p(distance_km(point, truth)) / log1p(_FURTHEST_KM))


def form_reward(reply: str, truth: Point) -> float:
    """Score 0.2 for a reply in the strict form, so that any answer is worth more than none."""
    return 0.0 if strict_answer(reply) is None else 0.2
