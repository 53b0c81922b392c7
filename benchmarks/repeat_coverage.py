"""How often the 95% intervals hold the truth when each photo is asked about several times."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from benchmarks.harness import Row
from benchmarks.interval_coverage import points
from geotell.analysis.accuracy import FARTHEST_KM, measure_repeats
from geotell.analysis.comparisons import SetupParts, compare_setups
from geotell.analysis.options import ScoreOptions
from geotell.geo.point import EARTH_RADIUS_KM

_OPTIONS = ScoreOptions(thresholds=(25,))
_MODELS = {name: SetupParts(name, name, "", "none", "", name, 0, None) for name in "abc"}


@dataclass(frozen=True)
class World:
    name: str
    cities: int
    photos_a_city: int
    repeats: int
    noise: float
    """The standard deviation of log10 km between a photo's repeats."""


WORLDS = (
    World("100 photos × 5 repeats", 100, 1, 5, 0.5),
    World("100 photos × 5 nearly equal repeats", 100, 1, 5, 0.05),
    World("38 photos × 10 repeats", 38, 1, 10, 0.5),
    World("30 cities of 4 photos × 3 repeats", 30, 4, 3, 0.5),
)


def draw(random, world, cities):
    """Errors by photo and repeat, of two equally good models and a worse one."""
    photos = cities * world.photos_a_city

    def effect(of_city, of_photo):
        by_city = random.normal(0, of_city, cities).repeat(world.photos_a_city)
        return (by_city + random.normal(0, of_photo, photos))[:, None]

    difficulty = 1.2 + effect(0.9, 0.7)
    noises = random.normal(0, world.noise, (3, photos, world.repeats))
    return [
        np.minimum(10 ** (difficulty + worse + effect(0.3, 0.5) + noise), FARTHEST_KM)
        for worse, noise in zip((0, 0, 0.4), noises, strict=True)
    ]


@cache
def truths(world):
    """Worked out apart from the code under test. On one line, the medoid is the median."""
    km, _, worse = draw(np.random.default_rng(0), world, 400_000)
    ordered = np.sort(km, axis=1)
    middle = ordered[:, [(world.repeats - 1) // 2, world.repeats // 2]]
    return {
        "share": np.mean(km <= 25),
        "GeoScore": points(km).mean(),
        "median km": np.median(km),
        "best": np.mean(ordered[:, 0] <= 25),
        "consensus": np.mean(middle <= 25),
        "change": np.mean(points(worse) - points(km)),
    }


def as_attempts(km, world, *, clustered):
    """Every guess lies due east of a truth on the equator."""
    photos, repeats = np.indices(km.shape).reshape(2, -1)
    columns = {"sample": photos, "repeat": repeats, "km": km.ravel()}
    return pl.DataFrame(columns).with_columns(
        cluster=photos // world.photos_a_city if clustered else np.arange(km.size),
        geoscore=points(km).ravel(),
        lon=np.degrees(km.ravel() / EARTH_RADIUS_KM),
        lat=0.0,
        outcome=pl.lit("answered"),
    )


def lead_of(names, attempts):
    """The second's GeoScore less the first's, as (low, high), and whether it is called real."""
    (lead,) = compare_setups([_MODELS[name] for name in names], attempts, _OPTIONS)
    change = lead.geoscore
    ends = (change.low, change.high) if lead.setup == names[1] else (-change.high, -change.low)
    return ends, change.significant


def simulate(world, trials, *, clustered=True):
    """For each figure, the share of trials whose interval held it; and the share of false leads."""
    random, counts = np.random.default_rng(1), Counter()
    for _ in range(trials):
        errors = zip(_MODELS, draw(random, world, world.cities), strict=True)
        attempts = {name: as_attempts(km, world, clustered=clustered) for name, km in errors}
        repeats = measure_repeats(attempts["a"], _OPTIONS)
        found = {
            "share": repeats["mean"].within_km[25],
            "GeoScore": repeats["mean"].geoscore_mean,
            "median km": repeats["mean"].km_median,
            "best": repeats["best"].within_km[25],
            "consensus": repeats["consensus"].within_km[25],
        }
        ends = {name: (each.low, each.high) for name, each in found.items()}
        ends["change"], _ = lead_of("ac", attempts)
        counts.update({n: int(low <= truths(world)[n] <= high) for n, (low, high) in ends.items()})
        counts["false leads"] += lead_of("ab", attempts)[1]
    return {name: count / trials for name, count in counts.items()}


def measure(quick: bool) -> list[Row]:
    trials = 50 if quick else 1000
    coverage = {world.name: simulate(world, trials) for world in WORLDS}
    naive = simulate(WORLDS[0], trials, clustered=False)
    coverage[f"{WORLDS[0].name}, if repeats counted as photos"] = naive
    return [
        Row(
            f"Coverage of 95% intervals: {name}",
            ", ".join(f"{figure} {share:.1%}" for figure, share in shares.items()),
        )
        for name, shares in coverage.items()
    ]
