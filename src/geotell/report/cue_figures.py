"""Charts of how often each type of cue is cited, and of the errors that go with it."""

from collections import Counter
from dataclasses import replace
from functools import partial
from operator import itemgetter

from geotell.analysis.cues import DECISIVE_KM, Association
from geotell.analysis.options import NEAR_KM
from geotell.analysis.scores import Scores
from geotell.analysis.table import Row, Table
from geotell.report.accuracy_figures import AVERAGES, ERROR_TITLE
from geotell.report.charts import (
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    GREY,
    INK,
    NEAREST_SHOWN_KM,
    ORANGE,
    PALE,
    Spec,
    Style,
    data,
    dots,
    drawer,
    guide,
    in_rows,
    layer,
    logarithmic,
    marks,
    number,
    setup_styles,
    share,
)
from geotell.report.figures import Figure

_VERDICTS = {
    Association.CLOSER.value: Style(BLUE, "triangle-right"),
    Association.FARTHER.value: Style(ORANGE, "triangle-left"),
    Association.NOT_CLEAR.value: Style(INK),
    Association.UNDETERMINED.value: Style(GREY, "cross"),
}
_SETUPS_IN_A_VIEW = 6


def cue_frequency(scores: Scores) -> Figure | None:
    table = scores.table("cues")
    if not table.rows:
        return None
    hits: Counter[str] = Counter()
    for row in table.rows:
        hits[_name(row)] += row["n"]
    replies = {row["setup"]: row["replies"] for row in table.rows}
    total, names = sum(replies.values()), list(replies)
    bars = [
        {"row": cue, "value": n / total, "tip": f"{n:,} of {total:,}"}
        for cue, n in hits.most_common()
    ]
    x = share("value", "Replies that cite the cue")
    every = list(marks(table, "frequency", row=_name, kind=itemgetter("setup")))

    def chart(shown: list[str], width: int) -> Spec:
        rows = [row for row in every if row["kind"] in shown]
        panel = dots(rows, x, setup_styles(scores), width, step=5)
        bar = layer({"type": "bar", "color": PALE, "height": {"band": 0.8}}, x=x)
        panel["layer"].insert(0, {"data": data(bars), **bar})
        return in_rows([cue for cue, _ in hits.most_common()], width, panel)

    views = {
        f"Setups from number {start + 1}": drawer(partial(chart, names[start:][:_SETUPS_IN_A_VIEW]))
        for start in range(0, len(names), _SETUPS_IN_A_VIEW)
    }
    caption = (
        f"Bars are over all {total:,} labelled replies, and marks are each setup's, with 95% "
        f"intervals. Labelled by {scores.cues().classifier}."
    )
    frame = table.select(["n", "frequency"]).to_frame()
    return Figure("figure-4-cue-frequency", "How often each cue is cited", caption, views, frame)


def error_by_cue(scores: Scores) -> Figure | None:
    table, labelled = scores.table("cues"), f": cues labelled by {scores.cues().classifier}"
    views = {
        setup.name: drawer(partial(_panels, replace(table, rows=own)), setup.label + labelled)
        for setup in scores.best_first()
        if (own := [row for row in table.rows if row["setup"] == setup.name and row["km_mean"]])
    }
    caption = (
        f"First: how much more often replies that cite a cue are within {NEAR_KM} km than those "
        "that do not, with a verdict that allows for the number of types. Second: the paper's "
        f"measure, which calls a cue decisive if its mean is under {DECISIVE_KM} km; one far miss "
        "can move that tenfold. Both show association, not cause, with 95% intervals. The number "
        "of replies is in brackets."
    )
    name = "figure-5-error-by-cue"
    return Figure(name, "Error by cue", caption, views, table.to_frame()) if views else None


def _name(row: Row) -> str:
    return str(row["cue"]).replace("_", " ").capitalize()


def _label(row: Row) -> str:
    return f"{_name(row)} ({row['n']:,})"


def _panels(table: Table, width: int) -> Spec:
    def rank(row: Row) -> tuple[bool, float]:
        return row["association"] == Association.UNDETERMINED, -row["gap"].value if row[
            "gap"
        ] else 1

    gaps = list(marks(table, "gap", row=_label, kind=itemgetter("association")))
    title = f"Within {NEAR_KM} km: with the cue less without"
    gap = number(
        "value", title, scale={"domain": [-1, 1]}, axis={"format": "%", "values": [-1, 0, 1]}
    )
    errors = [m for k in AVERAGES for m in marks(table, f"km_{k.lower()}", row=_label, kind=k)]
    km = logarithmic("value", ERROR_TITLE, [0, FARTHEST_SHOWN_KM], NEAREST_SHOWN_KM)
    label = {"type": "text", "text": "“decisive”", "align": "right", "dx": -4, "dy": -6}
    limit = {"datum": DECISIVE_KM}
    decisive = [guide(DASHED, x=limit), guide(label, x=limit, y={"value": 0})]
    return in_rows(
        [_label(row) for row in sorted(table.rows, key=rank)],
        width,
        dots(gaps, gap, _VERDICTS, width // 2, guide({"type": "rule"}, x={"datum": 0})),
        dots(errors, km, AVERAGES, width // 2, *decisive, step=7),
    ) | {"resolve": {"scale": dict.fromkeys(("stroke", "fill", "shape"), "independent")}}
