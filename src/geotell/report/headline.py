"""What the report opens with: a ranking, and two sentences on who leads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from geotell.analysis.comparisons import Comparison, ComparisonKind
from geotell.analysis.cues import NEAR_KM
from geotell.analysis.ranking import leads_of, ranking
from geotell.analysis.scores import Scores, SetupScore
from geotell.report.tables import change_in_points, p_text, points

_MOST_NAMED = 3


@dataclass(frozen=True)
class Rank:
    setup: SetupScore
    remark: str


@dataclass(frozen=True)
class Headline:
    who_leads: str
    is_it_real: str
    ranks: Sequence[Rank]


def headline(scores: Scores) -> Headline:
    ranked = ranking(scores)
    first, *rest = ranked
    km = min(scores.thresholds, key=lambda km: abs(km - NEAR_KM))
    result = (
        f"a mean GeoScore of {points(first.accuracy.geoscore_mean).text} out of 5000, and "
        f"{first.accuracy.within_km[km].value:.0%} of its attempts within {km} km"
    )
    if not rest:
        return Headline(f"{first.name} has {result}.", _largest_effect(scores), [])
    leads = leads_of(scores)
    ranks = [
        Rank(setup, _remark(leads.get((setup.name, below.name)), scores) if below else "")
        for setup, below in zip_longest(ranked, rest)
    ]
    some = "" if first.has_all_samples else f", on the {first.samples:,} samples that it tried"
    who = f"{first.name} comes first of {len(ranked)}, with {result}{some}."
    return Headline(who, _verdict(first, rest, scores), ranks)


def _verdict(first: SetupScore, rest: Sequence[SetupScore], scores: Scores) -> str:
    """The lead is real only if it is so over every other model."""
    leads = leads_of(scores)
    if above := [other.name for other in rest if (other.name, first.name) in leads]:
        if all(leads[name, first.name].geoscore.value == 0 for name in above):
            return f"It has no lead: it is level with {_listed(above)}."
        return f"It has no clear lead: on the samples that they share, it trails {_listed(above)}."
    if apart := [other.name for other in rest if (first.name, other.name) not in leads]:
        return f"Its lead cannot be tested, as it has no replies in common with {_listed(apart)}."
    own = [leads[first.name, other.name] for other in rest]
    if level := [lead.against for lead in own if lead.geoscore.value == 0]:
        return f"It has no lead: it is level with {_listed(level)}."
    if doubtful := [lead for lead in own if not lead.geoscore.significant]:
        rivals = _listed([lead.against for lead in doubtful])
        return f"Its lead over {rivals} could be chance: {_margin(doubtful[0])}."
    return f"Its lead is real: {_margin(own[0])}."


def _largest_effect(scores: Scores) -> str:
    effects = [each for each in scores.comparisons if each.kind is ComparisonKind.EFFECT]
    if not effects:
        return "It is the only model here, so there is no lead to test."
    largest = max(effects, key=lambda each: (each.geoscore.significant, abs(each.geoscore.value)))
    if largest.geoscore.significant:
        return f"The largest real change is that of {largest.setup}: {_margin(largest)}."
    return f"No change is clearly real, not even that of {largest.setup}: {_margin(largest)}."


def _margin(comparison: Comparison) -> str:
    change = change_in_points(comparison.geoscore)
    return (
        f"{change.text.rstrip('*')} points against {comparison.against}, on the {comparison.n:,} "
        f"sample{'s' * (comparison.n != 1)} that both tried (95% interval "
        f"{change.interval.replace(',', ' to')}, {p_text(comparison.geoscore.p_corrected)})"
    )


def _remark(lead: Comparison | None, scores: Scores) -> str:
    if lead is None:
        return "no lead shown over the next"
    shared = f", on {lead.n:,} shared samples" if lead.n < scores.samples else ""
    real = (
        "a real lead over the next" if lead.geoscore.significant else "too close to the next to say"
    )
    return real + shared


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
