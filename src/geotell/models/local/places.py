"""The places that a contrastive locator chooses between, and the words that describe them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from geotell.geo.gazetteer import City, cities, name_counts
from geotell.geo.names import countries, us_states
from geotell.geo.point import EARTH_RADIUS_KM, Point

CITY_COUNT = 2000
SPACING_KM = 60
POPULATION_EXPONENT = 0.25
CITY_PROMPT = "a photo taken in {city}, {area}."
AREA_PROMPTS = (
    "a photo taken in {area}.",
    "a street view photo in {area}.",
    "a landscape in {area}.",
)


@dataclass(frozen=True, slots=True)
class Place:
    """A city that stands for the land round it."""

    city: City
    area: str
    """Its country or, in the United States, its state."""
    log_prior: float

    @property
    def city_text(self) -> str:
        return CITY_PROMPT.format(city=self.city.name, area=self.area)

    @property
    def area_texts(self) -> list[str]:
        return [prompt.format(area=self.area) for prompt in AREA_PROMPTS]


def choose_places() -> list[Place]:
    """The most prominent cities, none close to another of its country, and one in every country.

    Prominence grows with the number of names that a city has in other languages. That follows
    how much it is written about and photographed: by population alone, Venice would be left out.
    """
    counts, states = name_counts(), us_states()
    country_names = {country.code: country.name for country in countries()}

    def place_of(city: City) -> Place:
        names = counts[city.id]
        state = states.get(city.region) if city.country == "US" else None
        area = f"{state}, USA" if state else country_names[city.country]
        return Place(city, area, log(names) + POPULATION_EXPONENT * log(1 + city.population))

    ranked = sorted(map(place_of, cities()), key=lambda place: -place.log_prior)
    directions = unit_vectors([place.city.position for place in ranked])
    codes = np.array([place.city.country for place in ranked])
    crowded = np.zeros(len(ranked), dtype=np.bool_)
    chosen: list[Place] = []
    covered: set[str] = set()
    for index, place in enumerate(ranked):
        if not crowded[index] and (len(chosen) < CITY_COUNT or place.city.country not in covered):
            chosen.append(place)
            covered.add(place.city.country)
            compatriots = np.flatnonzero(codes == place.city.country)
            km = distances_km(directions[[index]], directions[compatriots])[0]
            crowded[compatriots[km < SPACING_KM]] = True
    return chosen


def texts_of(places: Sequence[Place]) -> list[str]:
    """Every text to embed, once each."""
    return list(dict.fromkeys(text for p in places for text in (p.city_text, *p.area_texts)))


def place_vectors(places: Sequence[Place], embedded: NDArray[np.float32]) -> NDArray[np.float32]:
    """Half the city and half its area. `embedded` has a row for each of `texts_of(places)`."""
    vector_of = dict(zip(texts_of(places), embedded, strict=True))
    towns = np.array([vector_of[place.city_text] for place in places])
    areas = np.array([sum(vector_of[text] for text in place.area_texts) for place in places])
    return np.asarray((towns + areas / np.linalg.norm(areas, axis=1, keepdims=True)) / 2)


def distances_km(starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row for each start and a column for each end, all given as unit vectors."""
    cosines = np.einsum("sd,ed->se", starts, ends)
    return np.asarray(EARTH_RADIUS_KM * np.arccos(np.clip(cosines, -1, 1)))


def unit_vectors(points: Sequence[Point]) -> NDArray[np.float64]:
    lat, lon = np.radians([(point.lat, point.lon) for point in points]).T
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
