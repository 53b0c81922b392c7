"""The labels behind the report's figures of cues, and what the page says of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from geotell.analysis.cues import CueRow, summarise_cues
from geotell.analysis.scores import Scores
from geotell.cues import offline
from geotell.report.explorer import SampleEntry
from geotell.runs.store.reader import Run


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
