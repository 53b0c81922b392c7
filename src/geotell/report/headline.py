"""What the report opens with: a ranking, and two sentences on who leads."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from geotell.analysis.comparisons import Comparison
from geotell.analysis.results import SetupScore
from geotell.analysis.scores import Scores
from geotell.analysis.table import POINTS, POINTS_CHANGE, number_of, p_text

_MOST_NAMED = 3


class Headline(NamedTuple):
    who_leads: str
    is_it_real: str
    ranks: Sequence[tuple[SetupScore, str]]
    """Each setup, with a remark on its lead over the next."""


def headline(scores: Scores) -> Headline:
    if not (ranked := scores.ranking()):
        return Headline("There are no results.", "Every attempt ended in an error.", [])
    (first, *rest), km = ranked, scores.options.near_km
    accuracy = first.accuracy
    result = (
        f"a mean GeoScore of {POINTS(accuracy.geoscore_mean).text} out of 5000, and "
        f"{number_of(accuracy.within_km[km]):.0%} of its attempts within {km} km"
    )
    if accuracy.errors:
        result += f", leaving out {accuracy.errors:,} that ended in an error"
    if not rest:
        return Headline(f"{first.name} has {result}.", _largest_effect(scores), [])
    leads = scores.leads()
    ranks = [
        (setup, _remark(leads.get((setup.name, below.name)), scores) if below else "")
        for setup, below in zip_longest(ranked, rest)
    ]
    some = "" if first.has_all_samples else f", on the {first.samples:,} samples that it tried"
    who = f"{first.name} comes first of {len(ranked)}, with {result}{some}."
    return Headline(who, _verdict(first, rest, scores), ranks)


def _verdict(first: SetupScore, rest: Sequence[SetupScore], scores: Scores) -> str:
    """Say whether the lead is real, which it is only if it is so over every other model."""
    leads = scores.leads()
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
        return f"Its lead over {rivals} could be chance: {_margin(doubtful[0], scores)}."
    return f"Its lead is real: {_margin(own[0], scores)}."


def _largest_effect(scores: Scores) -> str:
    effects = scores.of_kind("effect")
    if not effects:
        return "It is the only model with results, so there is no lead to test."
    largest = max(effects, key=lambda each: (each.geoscore.significant, abs(each.geoscore.value)))
    change = f"{largest.setup}: {_margin(largest, scores)}"
    if largest.geoscore.significant:
        return f"The largest real change is that of {change}."
    return f"No change is clearly real, not even that of {change}."


def _margin(comparison: Comparison, scores: Scores) -> str:
    change, pairs = POINTS_CHANGE(comparison.geoscore), len(scores.of_kind(comparison.kind))
    interval = f"95% interval {change.interval.replace(',', ' to')}"
    p = p_text(comparison.geoscore.p_corrected)
    if pairs > 1:
        interval, p = f"{interval} for this pair alone", f"{p} once corrected for {pairs} pairs"
    return (
        f"{change.text.rstrip('*')} points against {comparison.against}, on the {comparison.n:,} "
        f"sample{'s' * (comparison.n != 1)} that they share ({interval}; {p})"
    )


def _remark(lead: Comparison | None, scores: Scores) -> str:
    if lead is None:
        return "no lead shown over the next"
    shared = f", on {lead.n:,} shared samples" if lead.n < scores.samples else ""
    if lead.geoscore.significant:
        return f"a real lead over the next{shared}"
    return f"too close to the next to say{shared}"


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
