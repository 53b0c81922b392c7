"""Setups in pairs, on the samples that both saw: which leads are real, and what a defence does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from itertools import combinations

import polars as pl

from geotell.analysis.accuracy import (
    UNCHANGED,
    Rate,
    measure_price,
    rate_of,
    within,
    without_errors,
)
from geotell.analysis.intervals import ALPHA, Clusters, Interval, holm
from geotell.analysis.options import ScoreOptions, within_column
from geotell.geo.point import MAX_GEOSCORE, THRESHOLDS_KM
from geotell.models.prompts import DEFAULT_PROMPT
from geotell.replies.outcome import Outcome

NO_DEFENCE = "none"
PAIRED_COLUMNS = (
    *("sample", "repeat", "cluster", "outcome"),
    *("km", "geoscore", "masked_share", "similarity"),
)

_CONTROL = "random:"
_PROTECTION_KM = (1, 25, 200)
_REPLIED = pl.col("outcome") != Outcome.ERROR.value


class ComparisonKind(StrEnum):
    LEAD = "lead"
    """One model against another."""
    EFFECT = "effect"
    """A defence, prompt, tools, examples or more frames against the same model without them."""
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
    locator: str
    """The model's label, which tells apart one model that is run in two ways."""
    shots: int
    max_frames: int | None

    @property
    def defended(self) -> bool:
        return self.defence != NO_DEFENCE

    @property
    def plain(self) -> "SetupParts":
        """What the setups that differ only in their defence have in common."""
        return replace(self, name="", defence=NO_DEFENCE)

    def differs_only_in(self, part: str, other: "SetupParts") -> bool:
        differing = {f.name for f in fields(self) if vars(self)[f.name] != vars(other)[f.name]}
        return differing - {"name"} == {part}


def plainest(setups: Sequence[SetupParts]) -> list[SetupParts]:
    """For each model, the setup that stands for it among the others."""
    chosen: dict[str, SetupParts] = {}
    for setup in sorted(setups, key=_elaborateness):
        chosen.setdefault(setup.locator, setup)
    return [setup for setup in setups if setup is chosen[setup.locator]]


def _pairs_of(
    setups: Sequence[SetupParts],
) -> Iterator[tuple[ComparisonKind, SetupParts, SetupParts]]:
    plain = {setup.locator: setup for setup in plainest(setups)}
    for first, second in combinations(plain.values(), 2):
        yield ComparisonKind.LEAD, first, second
    for setup in setups:
        by_defence = {o.defence: o for o in setups if setup.differs_only_in("defence", o)}
        by_frames = [o for o in setups if setup.differs_only_in("max_frames", o)]
        fewest_frames = min([setup, *by_frames], key=_elaborateness)
        control = by_defence.get(_CONTROL + setup.defence)
        references = (by_defence.get(NO_DEFENCE), fewest_frames, plain[setup.locator])
        for against in dict.fromkeys(references):
            if against and against is not setup and against is not control:
                yield ComparisonKind.EFFECT, setup, against
        if control:
            yield ComparisonKind.CONTROL, setup, control


def _elaborateness(setup: SetupParts) -> tuple[object, ...]:
    """One frame of a video is a photo, so it is plainer than the default number."""
    frames = (setup.max_frames != 1, setup.max_frames or 0)
    return setup.defended, setup.tools, setup.shots, setup.prompt != DEFAULT_PROMPT, frames


@dataclass(frozen=True)
class Change(Interval):
    """A paired difference. Its interval stands alone; `p_corrected` allows for the other pairs."""

    p: float
    p_corrected: float
    significant: bool


@dataclass(frozen=True)
class ProtectionRate:
    """What became of the photos that were located before the defence, and that it changed."""

    rate: Rate | None
    unchanged: int
    """Those that were located and that it left as they were. They count in nothing else."""
    asking_again: Rate | None
    """The rate with the next undefended repeat in place of the defended attempt."""
    wrong_guess: int
    refused: int
    no_answer: int
    """Truncated replies included."""
    wrong_guess_share: Interval | None
    newly_located: int


@dataclass(frozen=True)
class Comparison:
    """`setup` less `against`, on `n` samples, each the mean of its repeats.

    A sample that only ended in errors on either side is left out.
    """

    kind: ComparisonKind
    setup: str
    against: str
    n: int
    errors_left_out: int
    geoscore: Change
    within_km: Mapping[float, Change]
    protection_km: Mapping[float, ProtectionRate | None] | None = None
    """For a defence against its absence. None where no photo was located to begin with."""
    masked_share: Interval | None = None
    similarity: Interval | None = None


def compare_setups(
    setups: Sequence[SetupParts], attempts: Mapping[str, pl.DataFrame], options: ScoreOptions
) -> list[Comparison]:
    """`attempts` holds each setup's PAIRED_COLUMNS, by its name."""
    means = {name: _sample_means(own, options.thresholds) for name, own in attempts.items()}
    comparisons = []
    for kind, setup, against in _pairs_of(setups):
        found = _compare(kind, setup.name, against.name, means, options.thresholds)
        if found and setup.differs_only_in("defence", against) and not against.defended:
            found = _with_protection(found, attempts, options)
        comparisons += [found] if found else []
    return [
        corrected
        for kind in ComparisonKind
        for corrected in _corrected([each for each in comparisons if each.kind is kind])
    ]


def _sample_means(attempts: pl.DataFrame, thresholds: Sequence[float]) -> pl.DataFrame:
    """One row a sample, so that repeats are never counted as more photos. Null for errors."""
    measures = {"geoscore": pl.col("geoscore")} | {within_column(k): within(k) for k in thresholds}
    replied = {
        name: pl.when(_REPLIED).then(value.cast(pl.Float64 if name == "geoscore" else pl.Int8))
        for name, value in measures.items()
    }
    rows = attempts.select("sample", "cluster", **replied)
    if rows["sample"].n_unique() == rows.height:
        return rows
    return rows.group_by("sample", "cluster", maintain_order=True).mean()


def _compare(
    kind: ComparisonKind,
    setup: str,
    against: str,
    means: Mapping[str, pl.DataFrame],
    thresholds: Sequence[float],
) -> Comparison | None:
    both = means[setup].join(means[against], on="sample", suffix="_before", maintain_order="left")
    pairs = both.drop_nulls()
    if pairs.is_empty():
        return None

    def gain(column: str) -> pl.Series:
        return pairs[column] - pairs[f"{column}_before"]

    if kind is ComparisonKind.LEAD and gain("geoscore").sum() < 0:
        return _compare(kind, against, setup, means, thresholds)
    clusters = Clusters(pairs["cluster"])
    return Comparison(
        kind=kind,
        setup=setup,
        against=against,
        n=pairs.height,
        errors_left_out=both.height - pairs.height,
        geoscore=_change(clusters, gain("geoscore"), MAX_GEOSCORE),
        within_km={km: _change(clusters, gain(within_column(km)), 1) for km in thresholds},
    )


def _with_protection(
    comparison: Comparison, attempts: Mapping[str, pl.DataFrame], options: ScoreOptions
) -> Comparison:
    """Each repeat with the defence is paired with the same repeat without it."""
    after, before = (without_errors(attempts[n]) for n in (comparison.setup, comparison.against))
    # The repeat that follows a sample's last one is its first.
    turn = pl.int_range(pl.len())
    again = pl.col("km").gather((turn + 1) % pl.len()).over("sample")
    before = before.with_columns(km_again=again, repeated=pl.len().over("sample") > 1)
    pairs = after.join(before, on=["sample", "repeat"], suffix="_before", maintain_order="left")
    distances = _PROTECTION_KM if options.thresholds == THRESHOLDS_KM else options.thresholds
    price = measure_price(pairs, options.seed)
    return replace(
        comparison,
        protection_km={km: _protection(pairs, km) for km in distances},
        masked_share=price.masked_share,
        similarity=price.similarity,
    )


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
    distances = family[0].within_km if family else {}
    shares = {km: correct([each.within_km[km] for each in family]) for km in distances}
    for index, each in enumerate(family):
        within_km = {km: changes[index] for km, changes in shares.items()}
        yield replace(each, geoscore=geoscores[index], within_km=within_km)


def _protection(pairs: pl.DataFrame, km: float) -> ProtectionRate | None:
    every = pairs.filter(within(km, "km_before"))
    if every.is_empty():
        return None
    located = every.filter(~UNCHANGED)
    missed = located.filter(~within(km))
    wrong = rate_of(located, (pl.col("km") > km).fill_null(False))
    refused = int((missed["outcome"] == Outcome.REFUSED.value).sum())
    return ProtectionRate(
        rate=rate_of(located, ~within(km)),
        unchanged=every.height - located.height,
        asking_again=rate_of(located.filter("repeated"), ~within(km, "km_again")),
        wrong_guess=missed["km"].count(),
        refused=refused,
        no_answer=missed["km"].null_count() - refused,
        wrong_guess_share=wrong.share if wrong else None,
        newly_located=pairs.filter(within(km), ~within(km, "km_before"), ~UNCHANGED).height,
    )
