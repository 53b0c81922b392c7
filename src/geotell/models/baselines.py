"""Locators that never look at the picture, so that a table shows its floor."""

import random
from collections.abc import Sequence
from functools import cache

from geotell.geo.gazetteer import City, cities
from geotell.geo.point import Point
from geotell.messages import Question, Reply
from geotell.models.locator import LocalLocator, Profile, reply_naming
from geotell.support.errors import InputError

CONSTANT_GUESS = Point(48.0, 10.0)
"""Southern Germany: the middle of Europe, where public photo collections are densest."""
CITIES_DRAWN_FROM = 1000


class ConstantLocator:
    profile = Profile(
        "baseline:constant",
        identity={"lat": CONSTANT_GUESS.lat, "lon": CONSTANT_GUESS.lon},
        reads_prompt=False,
        sees_picture=False,
    )

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [reply_naming(CONSTANT_GUESS)] * len(questions)


class RandomCityLocator:
    """Each question's seed picks one of the most populous cities, all equally likely."""

    profile = Profile(
        "baseline:random-city",
        identity={"cities": CITIES_DRAWN_FROM},
        reads_prompt=False,
        sees_picture=False,
    )

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [
            reply_naming(random.Random(question.seed).choice(_largest_cities()))
            for question in questions
        ]


def open_baseline(name: str) -> LocalLocator:
    baselines: dict[str, LocalLocator] = {
        "constant": ConstantLocator(),
        "random-city": RandomCityLocator(),
    }
    if name not in baselines:
        known = ", ".join(baseline.profile.name for baseline in baselines.values())
        raise InputError(f"There is no baseline '{name}'. Choose from: {known}.")
    return baselines[name]


@cache
def _largest_cities() -> list[City]:
    return cities(min_population=100_000)[:CITIES_DRAWN_FROM]
