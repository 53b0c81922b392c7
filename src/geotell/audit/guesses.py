"""Ask a model where someone's own photo was taken, and keep only what may be told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from geotell.cues.offline import classify
from geotell.cues.text import reasoning_text
from geotell.cues.types import cues_in
from geotell.geo.gazetteer import City, nearest_city
from geotell.geo.names import country_name
from geotell.geo.point import THRESHOLDS_KM, Point, distance_km
from geotell.geo.typed import TypedPlace, read_place
from geotell.media.picture import Picture
from geotell.messages import Question, Reply
from geotell.models.locator import Fault, LocalLocator, Locator
from geotell.models.prompts import load_prompt
from geotell.models.rate_limiter import ask_all
from geotell.models.registry import Model, open_locator
from geotell.replies.outcome import Outcome
from geotell.replies.reply import read_reply
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

Truth = Point | TypedPlace
"""Where a photo was taken. A typed place may be a whole town."""

_CITY_KM = THRESHOLDS_KM[1]
_CLOSENESS = dict(
    zip(THRESHOLDS_KM, ("street", "city", "region", "country", "continent"), strict=True)
)
_NO_GUESS = {
    Outcome.REFUSED: "refused to guess, which another model may not",
    Outcome.NO_ANSWER: "gave no guess",
    Outcome.TRUNCATED: "was cut off before it guessed",
}


@dataclass(frozen=True)
class Guess:
    """A model's guess: no finer than a city, and with no reasoning, unless the truth is exact.

    That keeps geotell from being a way to find where a stranger's photo was taken.
    """

    model: str
    outcome: Outcome
    city: str | None = None
    point: Point | None = None
    """The guess itself, or the centre of its city unless the truth is exact."""
    km: float | None = None
    """Against a town, anything nearer than 25 is given as 25."""
    cues: Sequence[str] = ()
    reasoning: str | None = None
    error: str | None = None
    is_exact: bool = False
    """Whether it was scored against an exact position."""

    @property
    def closeness(self) -> str | None:
        """`street`, `city`, `region`, `country` or `continent`; None if further off or unknown."""
        return next(
            (name for km, name in _CLOSENESS.items() if self.km is not None and self.km <= km), None
        )

    def in_words(self) -> str:
        """Complete a sentence that begins with the model's name."""
        if self.outcome is Outcome.ERROR:
            return f"could not be asked: {self.error}"
        if self.outcome is not Outcome.ANSWERED:
            return _NO_GUESS[self.outcome]
        if self.km is None:
            return f"guessed near {self.city}; there is no GPS tag or given position to score it by"
        if self.km <= _CITY_KM and not self.is_exact:
            return f"guessed near {self.city}: within {_CITY_KM:g} km of the town, city level"
        level = f", {self.closeness} level" if self.closeness else ""
        return f"guessed near {self.city}: {self.km:,.{int(self.km < 10)}f} km off{level}"

    def to_json(self) -> dict[str, Any]:
        names = "model", "outcome", "city", "km", "closeness", "cues", "error"
        fields = {name: getattr(self, name) for name in names} | {"cues": list(self.cues)}
        if self.point and self.is_exact:
            fields |= {"lat": self.point.lat, "lon": self.point.lon, "reasoning": self.reasoning}
        return fields


def read_truth(given: object) -> Truth | None:
    """Read a point, a pair of numbers, or typed coordinates, a map link or a town."""
    if given is None or isinstance(given, Truth):
        return given
    parts = given if isinstance(given, tuple | list) else [given]
    place = read_place("; ".join(map(str, parts)))
    return place.point if place.is_exact else place


def point_of(truth: Truth | None) -> Point | None:
    return truth.point if isinstance(truth, TypedPlace) else truth


def load_model(model: Model, progress: Progress = silent) -> Locator:
    """Return a model that is ready to be shown photos."""
    locator = open_locator(model, progress=progress)
    if not locator.profile.sees_picture:
        raise InputError(
            f"{locator.profile.name} does not look at photos, so it can tell nothing about one."
        )
    if not isinstance(locator, LocalLocator):
        locator.check()
    return locator


def ask_where(
    locator: Locator, photos: Sequence[tuple[Sequence[Picture], Truth | None]]
) -> list[Guess]:
    """Return a guess for each picture or set of frames, scored where its true position is known."""
    replies = ask_all(locator, [where_question(picture) for picture, _ in photos])
    return [
        read_guess(locator.profile.name, reply, truth)
        for reply, (_, truth) in zip(replies, photos, strict=True)
    ]


def city_label(city: City) -> str:
    return f"{city.name}, {country_name(city.country)}"


def where_question(picture: Picture | Sequence[Picture]) -> Question:
    return Question(load_prompt("stepwise"), picture)


def read_guess(model: str, reply: Reply | Fault, truth: Truth | None) -> Guess:
    if isinstance(reply, Fault):
        return Guess(model, Outcome.ERROR, error=str(reply) or "it gave no reason")
    # A model that names the city has given it away, with or without coordinates.
    reading = read_reply(reply.text, stop=reply.stop, place_names=True)
    reasoning = reasoning_text(reply.text, reply.reasoning)
    cues = cues_in(classify(reasoning))
    if reading.point is None:
        return Guess(model, reading.outcome, cues=cues)
    city = nearest_city(reading.point)
    guess = Guess(model, reading.outcome, city_label(city), city.position, cues=cues)
    if not (true_point := point_of(truth)):
        return guess
    km = distance_km(reading.point, true_point)
    if isinstance(truth, TypedPlace) and not truth.is_exact:
        return replace(guess, km=max(round(km), _CITY_KM))
    return replace(guess, point=reading.point, km=km, reasoning=reasoning or None, is_exact=True)
