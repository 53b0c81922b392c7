"""Reads a model's reply: how the attempt ended, and where the model says the photo was taken."""

import re
from dataclasses import dataclass

from geotell.geo.point import Point
from geotell.locators.base import Outcome, Stop


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply comes to. The place names are its own words."""

    outcome: Outcome
    point: Point | None = None
    continent: str | None = None
    country: str | None = None
    region: str | None = None
    city: str | None = None
    street: str | None = None
    radius_km: float | None = None
    placed_by_name: bool = False


def split_thinking(text: str) -> tuple[str, str]:
    """The answer, and the thinking that came before it."""
    thinking, _, answer = text.rpartition("</think>")
    return answer, thinking.replace("<think>", "")


def read_reply(text: str, *, stop: Stop = Stop.COMPLETE, place_names: bool = False) -> Reading:
    """Read one reply."""
    answer, _ = split_thinking(text)
    lats = re.findall(r'lat\w*"?: *"?(-?\d+\.?\d*)', answer)
    lons = re.findall(r'(?:lon|lng)\w*"?: *"?(-?\d+\.?\d*)', answer)
    names = dict(re.findall(r'"(city|country)": *"([^"]+)"', answer))
    if lats and lons and abs(float(lats[-1])) <= 90 and abs(float(lons[-1])) <= 180:
        point = Point(float(lats[-1]), float(lons[-1]))
        if not point.is_placeholder:
            return Reading(Outcome.ANSWERED, point, **names)
    return Reading(Outcome.NO_ANSWER if stop is Stop.COMPLETE else Outcome(stop.value))
