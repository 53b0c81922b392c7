"""The cue analysis in a report: its labels, its tables and its remarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from geotell.analysis.accuracy import Rate
from geotell.analysis.cues import (
    DECISIVE_KM,
    FEWEST_ATTEMPTS,
    FEWEST_PLACES,
    NEAR_KM,
    CueRow,
    summarise_cues,
)
from geotell.analysis.intervals import Interval
from geotell.analysis.scores import Scores
from geotell.cues import offline
from geotell.report.explorer import SampleEntry
from geotell.report.tables import (
    NOTHING,
    Cell,
    TextRow,
    TextTable,
    columns,
    count,
    km_text,
    percent,
)
from geotell.runs.store.reader import Run

_COLUMNS = (
    *columns("Cited", "n", "%"),
    *columns(f"% within {NEAR_KM} km", "with", "without", "gap", "verdict"),
    *columns("km", "mean", "median"),
    *columns("Paper's", "decisive"),
)
_NOTE = (
    f"With and without compare the attempts that cite a cue with those that do not; no answer is "
    f"a miss. Ranges are 95% intervals. The verdict allows for the number of types, and is "
    f"undetermined with under {FEWEST_ATTEMPTS} attempts or {FEWEST_PLACES} places on a side. It "
    f"shows association: to measure cause, run with --defence cue:TYPE. The paper calls a cue "
    f"decisive if its mean error is under {DECISIVE_KM} km, which one far miss can undo."
)


def cue_tables(rows: Sequence[CueRow], classifier: str) -> list[TextTable]:
    """The commonest type comes first, and the last table carries the note."""
    setups = [list(group) for _, group in groupby(rows, lambda row: row.setup)]
    return [
        TextTable(
            f"{own[0].setup}: cues in {own[0].frequency.n:,} replies, labelled by {classifier}",
            "Cue",
            _COLUMNS,
            [_row(row) for row in sorted(own, key=lambda row: -row.frequency.hits)],
            [_NOTE] if own is setups[-1] else [],
        )
        for own in setups
    ]


def _percent(rate: Rate | None) -> Cell:
    return Cell(percent(rate.share).text if rate else NOTHING)


def _gap(gap: Interval | None) -> Cell:
    """With its interval on the same line, to keep 16 types on one screen."""
    if gap is None:
        return Cell(NOTHING)
    value, low, high = (round(100 * share) for share in (gap.value, gap.low, gap.high))
    return Cell(f"{value:+} ({low:+}, {high:+})".replace("+0", "0").replace("-", "−"))


def _row(row: CueRow) -> TextRow:
    if not row.frequency.hits:
        return TextRow(row.cue, [count(0), Cell("0.0"), *[Cell(NOTHING)] * (len(_COLUMNS) - 2)])
    return TextRow(
        row.cue,
        [
            count(row.frequency.hits),
            _percent(row.frequency),
            _percent(row.near_with),
            _percent(row.near_without),
            _gap(row.gap),
            Cell(row.association.value),
            *(Cell(km_text(km.value) if km else NOTHING) for km in (row.km_mean, row.km_median)),
            Cell({True: "yes", False: "no", None: NOTHING}[row.decisive]),
        ],
    )


@dataclass(frozen=True)
class CueSection:
    rows: Sequence[CueRow]
    classifier: str
    source: str
    warning: str


def cue_section(
    run: Run,
    attempts: pl.DataFrame,
    samples: pl.DataFrame,
    entries: Sequence[SampleEntry],
    scores: Scores,
) -> CueSection:
    """Replies that were never labelled make do with the labels of the explorer's random draw."""
    classifier = run.cue_classifier or offline.NAME
    drawn = [entry for entry in entries if entry.drawn]
    labelled = attempts.select("id", "setup", "km", "cues").drop_nulls("cues")
    late = [(e.id, c.setup, c.km, c.cues) for e in drawn for c in e.cards if c.unlabelled]
    order = pl.Enum([setup.name for setup in scores.setups])
    labelled = pl.concat([labelled, pl.DataFrame(late, labelled.schema, orient="row")])
    labelled = labelled.drop_nulls("cues").sort(pl.col("setup").cast(order))
    rows = summarise_cues(labelled, samples, scores.seed, scores.unit)

    warning = ""
    if classifier != offline.NAME and (missing := sum(run.unlabelled().values())):
        warning = (
            f"The {classifier} has not labelled {missing:,} of the replies that give reasons, so "
            "their cues are unknown and count nowhere. “geotell cues --judge” does the rest."
        )
    elif late and len(drawn) < scores.samples:
        warning = (
            f"Replies outside the {len(drawn):,} samples that the explorer drew at random count "
            "only once “geotell cues” has labelled them."
        )
    if any(row.frequency.hits for row in rows):
        source = f"The cues that the replies cite, as labelled by {classifier}."
    elif rows:
        source = f"{classifier} found no cue in the {labelled.height:,} replies that it labelled."
    elif warning:
        source = "No reply has been labelled yet, so there are no figures of cues."
    else:
        source = "No reply here gives its reasoning, so there are no figures of cues."
    cited = rows if any(row.frequency.hits for row in rows) else []
    return CueSection(cited, classifier, source, warning)
