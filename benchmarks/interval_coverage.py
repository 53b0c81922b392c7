"""How often the 95% intervals hold the truth, in worlds where the truth is known."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.harness import SHARED_DATA, Row
from geotell.analysis.accuracy import FARTHEST_KM
from geotell.analysis.intervals import Clusters
from geotell.analysis.samples import with_clusters
from geotell.geo.point import GEOSCORE_SCALE_KM, MAX_GEOSCORE
from geotell.runs.importing.storing import import_replies
from geotell.runs.store.reader import Run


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
REAL_WORLDS = (("jay2025/o1.csv", 38), ("jay2025/o1.csv", 300), ("imageo/gemini-2.5-pro.jsonl", 83))
"""A model's real errors, and how many of their cities a trial draws."""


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


def estimates(clusters, km, other=None):
    found = {
        "share within 25 km": clusters.share(km <= 25),
        "mean GeoScore": clusters.mean(points(km), MAX_GEOSCORE),
        "mean km": clusters.mean(km, FARTHEST_KM),
        "median km": clusters.median(km, FARTHEST_KM),
    }
    if other is not None:
        found["change in share"] = clusters.difference((other <= 25) * 1.0 - (km <= 25), 1)
        found["change in GeoScore"] = clusters.difference(points(other) - points(km), MAX_GEOSCORE)
    return found


def truths(km, other=None):
    """Worked out apart from the code under test."""
    other = km if other is None else other
    return {
        "share within 25 km": np.mean(km <= 25),
        "mean GeoScore": points(km).mean(),
        "mean km": km.mean(),
        "median km": np.median(km),
        "change in share": np.mean(other <= 25) - np.mean(km <= 25),
        "change in GeoScore": np.mean(points(other) - points(km)),
    }


def holds(found, truth):
    return {name: int(each.low <= truth[name] <= each.high) for name, each in found.items()}


@cache
def simulated_truths():
    km, _, worse = draw(np.random.default_rng(0), np.arange(1_000_000))
    return truths(km, worse)


def simulate(design, trials, *, by_city=True):
    """For each figure, the share of trials whose interval held it; and the share of false leads."""
    random = np.random.default_rng(1)
    cities = np.repeat(np.arange(len(design.sizes)), design.sizes)
    clusters = Clusters(cities if by_city else np.arange(len(cities)))
    counts = Counter()
    for _ in range(trials):
        km, twin, worse = draw(random, cities)
        counts.update(holds(estimates(clusters, km, worse), simulated_truths()))
        lead = clusters.difference(points(twin) - points(km), MAX_GEOSCORE)
        counts["false leads"] += lead.significant
    return {name: count / trials for name, count in counts.items()}


def redraw(replies, drawn, trials):
    """Takes a model's real errors as the whole world, and draws cities from it."""
    path = SHARED_DATA / "replies" / replies
    with tempfile.TemporaryDirectory() as folder:
        import_replies(path.with_name("truth.csv"), path, model="model", out=folder)
        with Run.open(folder) as run:
            answers = run.attempts().drop_nulls("km").join(with_clusters(run.samples()), on="id")
    cities = [city["km"].to_numpy() for city in answers.sort("id").partition_by("cluster")]
    truth, random, counts = truths(np.concatenate(cities)), np.random.default_rng(1), Counter()
    for _ in range(trials):
        picked = [cities[index] for index in random.integers(len(cities), size=drawn)]
        clusters = Clusters(np.repeat(np.arange(drawn), [len(city) for city in picked]))
        counts.update(holds(estimates(clusters, np.concatenate(picked)), truth))
    return {name: count / trials for name, count in counts.items()}


def measure(quick: bool) -> list[Row]:
    trials = 200 if quick else 2000
    coverage = {design.name: simulate(design, trials) for design in DESIGNS}
    coverage[f"{DESIGNS[2].name}, if cities were ignored"] = simulate(
        DESIGNS[2], trials, by_city=False
    )
    for replies, drawn in REAL_WORLDS:
        coverage[f"{drawn} cities drawn from {replies}"] = redraw(replies, drawn, trials)
    return [
        Row(
            f"Coverage of 95% intervals: {name}",
            ", ".join(f"{figure} {share:.1%}" for figure, share in shares.items()),
        )
        for name, shares in coverage.items()
    ]
