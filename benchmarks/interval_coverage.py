"""How often the 95% intervals hold the truth, in a simulated world where the truth is known."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.harness import Row
from geotell.analysis.accuracy import FARTHEST_KM
from geotell.analysis.intervals import ALPHA, Clusters
from geotell.geo.point import GEOSCORE_SCALE_KM, MAX_GEOSCORE


@dataclass(frozen=True)
class Design:
    name: str
    sizes: tuple[int, ...]
    """How many photos each city has."""


DESIGNS = (
    Design("300 photos, each of its own city", (1,) * 300),
    Design("38 photos, each of its own city", (1,) * 38),
    Design("60 cities of 5 photos", (5,) * 60),
    Design("70 cities of 1 to 40 photos", tuple(max(1, 40 // rank) for rank in range(1, 71))),
    Design("5 cities of 20 photos", (20,) * 5),
)


def draw(random, cities):
    """The errors of two equally good models and of a worse one. Cities differ in difficulty."""

    def effect(of_city, of_photo):
        return random.normal(0, of_city, cities[-1] + 1)[cities] + random.normal(
            0, of_photo, len(cities)
        )

    difficulty = 1.2 + effect(0.9, 0.7)
    return [
        np.minimum(10 ** (difficulty + worse + effect(0.3, 0.5)), FARTHEST_KM)
        for worse in (0, 0, 0.4)
    ]


def points(km):
    return MAX_GEOSCORE * np.exp(-km / GEOSCORE_SCALE_KM)


@cache
def truths():
    km, _, worse = draw(np.random.default_rng(0), np.arange(1_000_000))
    return {
        "share within 25 km": np.mean(km <= 25),
        "mean GeoScore": points(km).mean(),
        "mean km": km.mean(),
        "median km": np.median(km),
        "change in share": np.mean(worse <= 25) - np.mean(km <= 25),
        "change in GeoScore": np.mean(points(worse) - points(km)),
    }


def simulate(design, trials, *, by_city=True):
    """For each figure, the share of trials whose interval held it; and the share of false leads."""
    random = np.random.default_rng(1)
    cities = np.repeat(np.arange(len(design.sizes)), design.sizes)
    clusters = Clusters(cities if by_city else np.arange(len(cities)))
    counts = Counter()
    for _ in range(trials):
        km, twin, worse = draw(random, cities)
        estimates = {
            "share within 25 km": clusters.share(km <= 25),
            "mean GeoScore": clusters.mean(points(km), MAX_GEOSCORE),
            "mean km": clusters.mean(km, FARTHEST_KM),
            "median km": clusters.median(km, FARTHEST_KM),
            "change in share": clusters.difference((worse <= 25) * 1.0 - (km <= 25), 1)[0],
            "change in GeoScore": clusters.difference(points(worse) - points(km), MAX_GEOSCORE)[0],
        }
        for name, estimate in estimates.items():
            counts[name] += estimate.low <= truths()[name] <= estimate.high
        counts["false leads"] += (
            clusters.difference(points(twin) - points(km), MAX_GEOSCORE)[1] < ALPHA
        )
    return {name: float(count / trials) for name, count in counts.items()}


def measure(quick: bool) -> list[Row]:
    trials = 200 if quick else 2000
    cases = [(design.name, design, True) for design in DESIGNS]
    cases.append((f"{DESIGNS[2].name}, if cities were ignored", DESIGNS[2], False))
    return [
        Row(
            f"Coverage of 95% intervals: {name}",
            ", ".join(
                f"{figure} {share:.1%}"
                for figure, share in simulate(design, trials, by_city=by_city).items()
            ),
        )
        for name, design, by_city in cases
    ]
