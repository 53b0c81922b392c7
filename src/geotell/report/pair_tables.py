"""The tables that set one setup against another."""

from collections.abc import Sequence
from itertools import pairwise

from geotell.analysis.comparisons import Comparison, ComparisonKind, ProtectionRate
from geotell.analysis.ranking import ranking
from geotell.analysis.scores import Scores
from geotell.report.tables import (
    NOTHING,
    Cell,
    TextColumn,
    TextRow,
    TextTable,
    change_in_percent,
    change_in_points,
    columns,
    count,
    fraction,
    p_value,
    percent,
)

_MOST_LEADS_LISTED = 10


def leads_table(scores: Scores) -> TextTable:
    """With many models, lists only those next in rank and the leads that are not real."""
    leads = _of_kind(scores, ComparisonKind.LEAD)
    ranked = [setup.name for setup in ranking(scores)]
    leads.sort(key=lambda lead: (ranked.index(lead.setup), ranked.index(lead.against)))
    notes = _notes(leads, "lead")
    if len(leads) > _MOST_LEADS_LISTED:
        neighbours = [set(pair) for pair in pairwise(ranked)]
        listed = [
            lead
            for lead in leads
            if {lead.setup, lead.against} in neighbours
            or not lead.geoscore.significant
            or ranked.index(lead.setup) > ranked.index(lead.against)
        ]
        if len(listed) < len(leads):
            notes.append(
                f"In the {len(leads) - len(listed)} pairs not listed, the model with the higher "
                "GeoScore has a real lead. --json has every pair."
            )
        leads = listed
    rows = [TextRow(f"over {lead.against}", _cells(lead), section=lead.setup) for lead in leads]
    return TextTable("Which leads are real", "Lead of", _columns(scores), rows, notes)


def effects_table(scores: Scores) -> TextTable:
    effects = _of_kind(scores, ComparisonKind.EFFECT)
    rows = _effect_rows([each for each in effects if not _is_of_frames(each, scores)])
    title = "What each defence, prompt or tool changes"
    return TextTable(title, "Setup", _columns(scores), rows, _notes(effects, "change"))


def frames_table(scores: Scores) -> TextTable:
    effects = _of_kind(scores, ComparisonKind.EFFECT)
    rows = _effect_rows([each for each in effects if _is_of_frames(each, scores)])
    notes = ["Above 0, more frames of a video give more away.", *_notes(effects, "change")]
    return TextTable("What more frames give away", "Setup", _columns(scores), rows, notes)


def masked_cues_table(scores: Scores) -> TextTable:
    """The changes that test whether a cue is a cause."""
    masking = {setup.name for setup in scores.setups if setup.recipe.defence.startswith("cue:")}
    effects = _of_kind(scores, ComparisonKind.EFFECT)
    rows = [TextRow(e.setup, _cells(e)) for e in effects if e.setup in masking and e.protection_km]
    notes = ["This shows cause: the same photos, with and without the cue."]
    return TextTable(
        "What masking a cue changes",
        "Setup",
        _columns(scores),
        rows,
        notes + _notes(effects, "change"),
    )


def controls_table(scores: Scores) -> TextTable:
    controls = _of_kind(scores, ComparisonKind.CONTROL)
    rows = [TextRow(each.setup, _cells(each)) for each in controls]
    notes = ["Below 0, the defence hides more than random masks.", *_notes(controls, "difference")]
    return TextTable(
        "Each defence against random masks of its area", "Setup", _columns(scores), rows, notes
    )


def protection_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(f"within {km} km", _protection_cells(protection), section=each.setup)
        for each in scores.comparisons
        for km, protection in (each.protection_km or {}).items()
    ]
    layout = [
        *columns("", "located"),
        *columns("Protected", "%", "wrong guess", "refused", "no answer"),
        *columns("", "newly located"),
    ]
    note = (
        "Protected: located without the defence and not with it. Only a wrong guess shows that the "
        "place was hidden; another model may not refuse. Failed requests are left out."
    )
    if any(setup.repeats for setup in scores.setups):
        note += " Counts are of attempts: each repeat is paired with the same one undefended."
    return TextTable("Protection", "Setup", layout, rows, [note])


def price_table(scores: Scores) -> TextTable:
    rows = [
        TextRow(each.setup, [count(each.n), percent(each.masked_share), fraction(each.similarity)])
        for each in scores.comparisons
        if each.protection_km
    ]
    layout = columns("", "n", "% masked", "similarity")
    note = "Means over the photos. Similarity is SSIM to the original, where 1 is unchanged."
    return TextTable("The price of each defence", "Setup", layout, rows, [note])


def _of_kind(scores: Scores, kind: ComparisonKind) -> list[Comparison]:
    return [each for each in scores.comparisons if each.kind is kind]


def _columns(scores: Scores) -> list[TextColumn]:
    return [
        *columns("", "pairs"),
        *columns("GeoScore", "change", "p"),
        *columns("Change in % within km", *scores.thresholds),
    ]


def _is_of_frames(effect: Comparison, scores: Scores) -> bool:
    parts = {setup.name: setup.recipe for setup in scores.setups}
    return parts[effect.setup].differs_only_in("max_frames", parts[effect.against])


def _effect_rows(effects: Sequence[Comparison]) -> list[TextRow]:
    order = [each.against for each in effects]
    return [
        TextRow(e.setup.removeprefix(f"{e.against} "), _cells(e), section=f"against {e.against}")
        for e in sorted(effects, key=lambda each: order.index(each.against))
    ]


def _cells(comparison: Comparison) -> list[Cell]:
    return [
        count(comparison.n),
        change_in_points(comparison.geoscore),
        p_value(comparison.geoscore.p_corrected),
        *map(change_in_percent, comparison.within_km.values()),
    ]


def _protection_cells(protection: ProtectionRate | None) -> list[Cell]:
    if protection is None:
        return [count(0), *[Cell(NOTHING)] * 5]
    causes = (protection.wrong_guess, protection.refused, protection.no_answer)
    return [
        count(protection.rate.n),
        percent(protection.rate.share),
        *map(count, (*causes, protection.newly_located)),
    ]


def _notes(family: Sequence[Comparison], noun: str) -> list[str]:
    corrected = f" after Holm's correction for {len(family)} pairs" if len(family) > 1 else ""
    alone = " The intervals are not corrected." if corrected else ""
    return [f"On the samples that both tried. * marks a real {noun}: p < 0.05{corrected}.{alone}"]
