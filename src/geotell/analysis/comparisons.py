"""Setups in pairs, on the samples that both saw: which leads are real, and what a defence does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations

import polars as pl

from geotell.analysis.accuracy import Rate, rate_of, within
from geotell.analysis.intervals import ALPHA, Clusters, Interval, holm
from geotell.geo.point import MAX_GEOSCORE, THRESHOLDS_KM
from geotell.models.prompts import DEFAULT_PROMPT
from geotell.replies.outcome import Outcome

PROTECTION_KM = (1, 25, 200)
PAIRED_COLUMNS = ("sample", "cluster", "outcome", "km", "geoscore", "masked_share", "similarity")

_NO_DEFENCE = "none"
_CONTROL = "random:"
_ROUNDING_OF_PIXELS = 0.005


class ComparisonKind(StrEnum):
    LEAD = "lead"
    """One model against another."""
    EFFECT = "effect"
    """A defence, prompt or set of tools against the same model without it."""
    CONTROL = "control"
    """A defence against random masks of the same area."""


@dataclass(frozen=True)
class SetupParts:
    """What a setup is made of."""

    name: str
    model: str
    prompt: str
    defence: str
    tools: str

    @property
    def defended(self) -> bool:
        return self.defence != _NO_DEFENCE

    @property
    def locator(self) -> str:
        """The model's name in the table, which tells apart one model that is run in two ways."""
        bare = self.name.removesuffix(f" {{{self.tools}}}").removesuffix(f" [{self.prompt}]")
        return bare.removesuffix(f" +{self.defence}")


@dataclass(frozen=True)
class Change:
    """A paired difference. Its interval stands alone; `p_corrected` allows for the other pairs."""

    value: float
    low: float
    high: float
    p: float
    p_corrected: float
    significant: bool


@dataclass(frozen=True)
class ProtectionRate:
    """What became of the photos that were located before the defence."""

    rate: Rate
    wrong_guess: int
    refused: int
    no_answer: int
    """Truncated replies included."""
    wrong_guess_share: Interval
    newly_located: int


@dataclass(frozen=True)
class Comparison:
    """`setup` less `against`. A sample that ended in an error on either side is left out."""

    kind: ComparisonKind
    setup: str
    against: str
    n: int
    errors_left_out: int
    geoscore: Change
    within_km: Mapping[int, Change]
    protection_km: Mapping[int, ProtectionRate | None] | None = None
    """For a defence against its absence. None where no photo was located to begin with."""
    masked_share: Interval | None = None
    similarity: Interval | None = None


def compare_setups(
    recipes: Sequence[SetupParts], attempts: Mapping[str, pl.DataFrame], seed: int
) -> list[Comparison]:
    """`attempts` holds each setup's PAIRED_COLUMNS, by its name."""
    found = (_compare(*pair, attempts, seed) for pair in _pairs(recipes))
    comparisons = [comparison for comparison in found if comparison]
    return [
        corrected
        for kind in ComparisonKind
        for corrected in _corrected([each for each in comparisons if each.kind is kind])
    ]


def _pairs(
    recipes: Sequence[SetupParts],
) -> Iterator[tuple[ComparisonKind, SetupParts, SetupParts]]:
    plainest: dict[str, SetupParts] = {}
    for recipe in sorted(recipes, key=lambda r: (r.defended, r.tools, r.prompt != DEFAULT_PROMPT)):
        plainest.setdefault(recipe.locator, recipe)
    for first, second in combinations([r for r in recipes if r is plainest[r.locator]], 2):
        yield ComparisonKind.LEAD, first, second
    for recipe in recipes:
        twins = {
            other.defence: other
            for other in recipes
            if (other.locator, other.prompt, other.tools)
            == (recipe.locator, recipe.prompt, recipe.tools)
        }
        plain = plainest[recipe.locator]
        control = twins.get(_CONTROL + recipe.defence)
        for against in dict.fromkeys([twins.get(_NO_DEFENCE, plain), plain]):
            if against is not recipe and against is not control:
                yield ComparisonKind.EFFECT, recipe, against
        if control:
            yield ComparisonKind.CONTROL, recipe, control


def _compare(
    kind: ComparisonKind,
    setup: SetupParts,
    against: SetupParts,
    attempts: Mapping[str, pl.DataFrame],
    seed: int,
) -> Comparison | None:
    both = attempts[setup.name].join(
        attempts[against.name], on="sample", suffix="_before", maintain_order="left"
    )
    pairs = both.filter(
        pl.col("outcome") != Outcome.ERROR.value, pl.col("outcome_before") != Outcome.ERROR.value
    )
    if pairs.is_empty():
        return None
    gain = pairs["geoscore"] - pairs["geoscore_before"]
    if kind is ComparisonKind.LEAD and gain.sum() < 0:
        return _compare(kind, against, setup, attempts, seed)
    clusters = Clusters(pairs["cluster"])
    comparison = Comparison(
        kind=kind,
        setup=setup.name,
        against=against.name,
        n=pairs.height,
        errors_left_out=both.height - pairs.height,
        geoscore=_change(clusters, gain, MAX_GEOSCORE),
        within_km={km: _change(clusters, _hits_gained(pairs, km), 1) for km in THRESHOLDS_KM},
    )
    only_defence_differs = replace(setup, name=against.name, defence=_NO_DEFENCE) == against
    if kind is not ComparisonKind.EFFECT or not only_defence_differs:
        return comparison
    return replace(
        comparison,
        protection_km={km: _protection(pairs, km) for km in PROTECTION_KM},
        masked_share=_price(pairs, "masked_share", seed),
        similarity=_price(pairs, "similarity", seed),
    )


def _hits_gained(pairs: pl.DataFrame, km: int) -> pl.Series:
    gained = within(km).cast(pl.Int8) - within(km, "km_before").cast(pl.Int8)
    return pairs.select(gained).to_series()


def _change(clusters: Clusters, differences: pl.Series, most: float) -> Change:
    estimate, p = clusters.difference(differences, most)
    return Change(estimate.value, estimate.low, estimate.high, p, p, p < ALPHA)


def _corrected(family: Sequence[Comparison]) -> Iterator[Comparison]:
    """Holm's correction, for each measure over all the pairs."""

    def correct(changes: Sequence[Change]) -> list[Change]:
        return [
            replace(change, p_corrected=p, significant=p < ALPHA)
            for change, p in zip(changes, holm([change.p for change in changes]), strict=True)
        ]

    geoscores = correct([each.geoscore for each in family])
    shares = {km: correct([each.within_km[km] for each in family]) for km in THRESHOLDS_KM}
    for index, each in enumerate(family):
        within_km = {km: changes[index] for km, changes in shares.items()}
        yield replace(each, geoscore=geoscores[index], within_km=within_km)


def _protection(pairs: pl.DataFrame, km: int) -> ProtectionRate | None:
    located = pairs.filter(within(km, "km_before"))
    rate = rate_of(located, ~within(km))
    wrong = rate_of(located, (pl.col("km") > km).fill_null(False))
    if rate is None or wrong is None:
        return None
    refused = int((located["outcome"] == Outcome.REFUSED.value).sum())
    return ProtectionRate(
        rate=rate,
        wrong_guess=wrong.hits,
        refused=refused,
        no_answer=rate.hits - wrong.hits - refused,
        wrong_guess_share=wrong.share,
        newly_located=pairs.filter(within(km), ~within(km, "km_before")).height,
    )


def _price(pairs: pl.DataFrame, column: str, seed: int) -> Interval | None:
    known = pairs.select("cluster", pl.col(column).clip(0, 1)).drop_nulls()
    if known.is_empty():
        return None
    prices = known[column].to_numpy()
    if len(prices) > 1 and prices.max() - prices.min() < _ROUNDING_OF_PIXELS:
        # A defence that takes the same from every photo has an exact price.
        return Interval(float(prices.mean()), float(prices.min()), float(prices.max()))
    return Clusters(known["cluster"]).mean(prices, 1, seed)
