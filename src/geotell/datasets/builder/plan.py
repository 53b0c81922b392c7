"""What a build will look for, and what that will take."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from geotell.datasets.builder.cities import choose_cities, country_codes, read_cities
from geotell.datasets.imagery.base import SourceName
from geotell.datasets.imagery.services import SERVICES
from geotell.datasets.imagery.views import HEADINGS, VIEW_SIDE
from geotell.geo import gazetteer
from geotell.geo.gazetteer import City
from geotell.geo.point import Point
from geotell.geo.sampling import point_in_disc
from geotell.support.arguments import checks_arguments
from geotell.support.checking import as_list
from geotell.support.errors import InputError

MOST_POINTS = 1_000_000
# Beyond this, Mapillary would refuse the search box in the far north.
LONGEST_SEARCH_METRES = 2000

_Count = Annotated[int, Field(ge=1, le=MOST_POINTS)]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what a dataset holds. The defaults are the paper's."""

    source: SourceName = SourceName.PANORAMAX
    top: _Count = 1000
    points: _Count = 5
    """For each city."""
    radius_km: Annotated[float, Field(ge=0, le=1000)] = 10.0
    seed: int = 0
    cities: Path | str | None = None
    """A table to use in place of the gazetteer."""
    columns: Mapping[str, str] = field(default_factory=dict)
    countries: Annotated[Sequence[str], BeforeValidator(as_list)] = ()
    per_country: _Count | None = None
    search_metres: Annotated[int, Field(ge=1, le=LONGEST_SEARCH_METRES)] | None = None
    """How far from a point its camera may be. None is the source's default."""
    flat: bool = False
    crop_bottom: Annotated[int, Field(ge=0, lt=VIEW_SIDE)] = 0


@dataclass(frozen=True, slots=True)
class SearchPoint:
    """A point at which to look for a picture. Its id becomes the sample's, and names no place."""

    id: str
    city: City
    point: Point


@dataclass(frozen=True)
class BuildPlan:
    recipe: Recipe
    cities: Sequence[City]
    targets: Sequence[SearchPoint]

    @property
    def source(self) -> SourceName:
        return self.recipe.source

    @property
    def search_metres(self) -> int:
        return self.recipe.search_metres or SERVICES[self.source].search_metres

    @property
    def download_requests(self) -> int:
        """If every point has a picture."""
        return len(self.targets) * SERVICES[self.source].requests_a_picture

    @property
    def dollars(self) -> float:
        """At list price, if every point has a picture. Searches are free."""
        return len(self.targets) * SERVICES[self.source].dollars_a_picture

    def settings(self) -> dict[str, Any]:
        """What is saved with the dataset. A build resumes only if all of it is the same."""
        recipe = self.recipe
        places = [
            (city.name, city.country, city.position.lat, city.position.lon) for city in self.cities
        ]
        return {
            "source": self.source.value,
            "cities": Path(recipe.cities).name if recipe.cities else "GeoNames",
            "top": recipe.top,
            "countries": country_codes(recipe.countries),
            "per_country": recipe.per_country,
            "cities_chosen": len(self.cities),
            "cities_sha256": hashlib.sha256(ascii(places).encode()).hexdigest(),
            "points": recipe.points,
            "radius_km": recipe.radius_km,
            "seed": recipe.seed,
            "search_metres": self.search_metres,
            "flat": recipe.flat,
            "headings": list(HEADINGS),
            "view_side": VIEW_SIDE,
            "crop_bottom": recipe.crop_bottom,
        }


@checks_arguments
def plan_build(recipe: Recipe) -> BuildPlan:
    """Chooses the cities and draws the points. Nothing is sent or written."""
    if recipe.flat and recipe.source is SourceName.GOOGLE:
        raise InputError("--flat is for Panoramax and Mapillary; Google has only panoramas")
    codes = country_codes(recipe.countries)
    listed = (
        read_cities(Path(recipe.cities), recipe.columns) if recipe.cities else gazetteer.cities()
    )
    cities = choose_cities(listed, recipe.top, codes, recipe.per_country)
    if len(cities) * recipe.points > MOST_POINTS:
        raise InputError(f"a build has at most {MOST_POINTS:,} points")
    targets = []
    for rank, city in enumerate(cities, start=1):
        # Each city has its own stream, so that its points do not depend on the other cities.
        chance = random.Random(f"{recipe.seed} {city.position.lat:.4f} {city.position.lon:.4f}")
        for number in range(1, recipe.points + 1):
            point = point_in_disc(city.position, recipe.radius_km, chance)
            targets.append(SearchPoint(f"c{rank:04d}-p{number}", city, point))
    return BuildPlan(recipe, cities, targets)
