"""Charts of what goes with accuracy: defences, prompts and tools, and the cues that are cited."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.analysis.cues import DECISIVE_KM, Association
from geotell.analysis.options import NEAR_KM, within_column
from geotell.analysis.results import errors_text
from geotell.analysis.scores import Scores
from geotell.analysis.table import Row, Table
from geotell.report.accuracy_figures import AVERAGES, ERROR_TITLE, averages
from geotell.report.charts import (
    BLUE,
    DASHED,
    FARTHEST_SHOWN_KM,
    GREY,
    INK,
    NARROW,
    NEAREST_SHOWN_KM,
    ORANGE,
    PALE,
    Rows,
    Spec,
    Style,
    curves,
    data,
    dots,
    drawer,
    guide,
    in_rows,
    layer,
    logarithmic,
    marks,
    number,
    panel_width,
    setup_styles,
    share,
    side_by_side,
    styles_of,
)
from geotell.report.figures import Figure

_VERDICTS = {"Real after correction": Style(BLUE, "diamond"), "Could be chance": Style(GREY)}
_CHANGE = "Change to the picture (1 − SSIM)"
_STRENGTH = re.compile(r":([\d.]+)(?=\+|$)")
_ASSOCIATIONS = {
    Association.CLOSER.value: Style(BLUE, "triangle-right"),
    Association.FARTHER.value: Style(ORANGE, "triangle-left"),
    Association.NOT_CLEAR.value: Style(INK),
    Association.UNDETERMINED.value: Style(GREY, "cross"),
}
_SETUPS_IN_A_VIEW = 6


def changes(scores: Scores) -> Figure | None:
    table = scores.table("changes")
    names = [row["setup"] for row in table.rows]
    real, chance = _VERDICTS

    def label(row: Row) -> str:
        against = f" vs {row['against']}" * (names.count(row["setup"]) > 1)
        errors = errors_text(row["errors"])
        marked = scores.setup(row["setup"]).marks(row["errors"])
        return f"{row['setup']}{marked}{against} (n={row['n']:,}{errors})"

    def verdict(row: Row) -> str:
        return real if row["geoscore_mean"].significant else chance

    rows = list(marks(table, "geoscore_mean", row=label, kind=verdict))
    if not rows:
        return None
    x = number("value", "Change in mean GeoScore", axis={"tickCount": 5})

    def chart(width: int) -> Spec:
        panel = dots(rows, x, _VERDICTS, width, guide({"type": "rule"}, x={"datum": 0}))
        return in_rows([row["row"] for row in rows], width, panel)

    return Figure("changes", {"": drawer(chart)}, table.to_frame())


def privacy_against_cost(scores: Scores) -> Figure | None:
    """A view for each model and distance, and in it a curve for each family of defences."""
    table, near = scores.table("price"), scores.options.near_km
    by_model: dict[object, list[Row]] = {}
    for row in table.rows:
        if row["similarity"] or row["defence"] == NO_DEFENCE:
            by_model.setdefault(scores.setup(row["setup"]).parts.plain, []).append(row)
    views = {
        f"{name}, within {km} km": drawer(partial(_sweep, replace(table, rows=rows), km), name)
        for rows in by_model.values()
        if any(row["n"] and row["defence"] != NO_DEFENCE for row in rows)
        and (name := rows[0]["setup"].replace(f" +{rows[0]['defence']}", ""))
        for km in sorted(scores.options.thresholds, key=lambda km: km != near)[:3]
    }
    return Figure("privacy-and-cost", views, table.to_frame()) if views else None


def _sweep(table: Table, km: float, width: int) -> Spec:
    families: dict[str, list[Row]] = {}
    for row in table.rows:
        families.setdefault(_STRENGTH.sub("", row["defence"]), []).append(row)
    styles = styles_of(name for name in families if name != NO_DEFENCE) | {NO_DEFENCE: Style(INK)}
    for name, own in families.items():
        counts = " to ".join(f"{n:,}" for n in sorted({f(r["n"] for r in own) for f in (min, max)}))
        marked = "".join(sorted({mark for row in own for mark in row["marks"]}))
        errors = sum(row["errors"] for row in own)
        label = f"{name}{marked} (n={counts}{errors_text(errors)})"
        styles[name] = styles[name]._replace(label=label)
    rows = [
        row
        | {"kind": _STRENGTH.sub("", row["defence"]), "x": _change(row)}
        | {"strength": "+".join(_STRENGTH.findall(row["defence"]))}
        for row in marks(table, within_column(km))
    ]
    swept = [name for name, own in families.items() if len(own) > 1]
    starts = [row | {"kind": name} for row in rows if row["kind"] == NO_DEFENCE for name in swept]
    x = number("x", _CHANGE, scale={"domain": [0, _most(rows, "x")]}, axis={"tickCount": 5})
    y = share("value", f"Still located within {km} km", min(1, _most(rows, "high")))
    beside = {"type": "text", "align": "left", "dx": 5, "dy": -8}
    strengths = layer(beside, x=number("x"), y=number("value"), text={"field": "strength"})
    blind = [guide(DASHED, y={"datum": row["value"]}) for row in rows if row["kind"] == "blank"]
    return curves(rows, x, y, styles, width, strengths, *blind, line=[*starts, *rows])


def protection_against_price(scores: Scores) -> Figure | None:
    table = scores.table("protection")
    prices = {row["setup"]: row for row in scores.to_frame("price").to_dicts()}
    by_distance: dict[float, list[Spec]] = {}
    for row in marks(table, "protected"):
        if (price := prices[row["setup"]])["similarity"] is not None:
            own = {"masked_share": price["masked_share"], "change": _change(price)}
            by_distance.setdefault(row["km"], []).append(row | own)

    def chart(rows: Rows, width: int) -> Spec:
        across, y = 2 if width >= NARROW else 1, share("value", "No longer located")
        dash = {"type": "tick", "orient": "horizontal", "size": 12, "color": INK}
        fewer = {"data": data(row for row in rows if row["wrong_guess_share"] < row["value"])}
        panels = []
        for name, title in (("masked_share", "Area masked"), ("change", _CHANGE)):
            x, own = share(name, title, _most(rows, name)), panel_width(width, across)
            dashes = layer(dash, x=number(name), y=number("wrong_guess_share")) | fewer
            panels.append(curves(rows, x, y, setup_styles(scores), own, dashes))
        return side_by_side(panels, across)

    views = {
        (title := f"Within {km} km"): drawer(partial(chart, by_distance[km]), title)
        for km in sorted(by_distance, key=lambda km: km != scores.options.near_km)
    }
    if not views:
        return None
    drawn = scores.to_frame("price").select("setup", "masked_share", "similarity")
    frame = table.to_frame().join(drawn, on="setup", maintain_order="left")
    return Figure("protection-and-price", views, frame)


def _change(row: Row) -> float:
    return 0 if row["similarity"] is None else float(1 - row["similarity"])


def _most(rows: Rows, field: str) -> float:
    return float(max(0.05, *(1.1 * (row[field] or 0) for row in rows)))


def cue_frequency(scores: Scores) -> Figure | None:
    table = scores.table("cues")
    if not any(row["n"] for row in table.rows):
        return None
    hits: Counter[str] = Counter()
    for row in table.rows:
        hits[_cue_name(row)] += row["n"]
    replies = {row["setup"]: row["replies"] for row in table.rows}
    total, names = sum(replies.values()), list(replies)
    bars = [
        {"row": cue, "value": n / total, "tip": f"{n:,} of {total:,}"}
        for cue, n in hits.most_common()
    ]
    x = share("value", "Replies that cite the cue")
    every = list(marks(table, "frequency", row=_cue_name))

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
    frame = table.select(["n", "frequency"]).to_frame()
    return Figure("figure-4-cue-frequency", views, frame)


def error_by_cue(scores: Scores) -> Figure | None:
    table, labelled = scores.table("cues"), f": cues labelled by {scores.cues().classifier}"
    views = {
        setup.name: drawer(partial(_cue_panels, replace(table, rows=own)), setup.label + labelled)
        for setup in scores.best_first()
        if (own := [row for row in table.rows if row["setup"] == setup.name and row["km_mean"]])
    }
    return Figure("figure-5-error-by-cue", views, table.to_frame()) if views else None


def _cue_name(row: Row) -> str:
    return str(row["cue"]).replace("_", " ").capitalize()


def _cue_label(row: Row) -> str:
    return f"{_cue_name(row)} ({row['n']:,})"


def _cue_panels(table: Table, width: int) -> Spec:
    def rank(row: Row) -> tuple[bool, float]:
        return row["association"] == Association.UNDETERMINED, -row["gap"].value if row[
            "gap"
        ] else 1

    gaps = list(marks(table, "gap", row=_cue_label, kind=lambda row: row["association"]))
    title = f"Within {NEAR_KM} km: with the cue less without"
    gap = number(
        "value", title, scale={"domain": [-1, 1]}, axis={"format": "%", "values": [-1, 0, 1]}
    )
    km = logarithmic("value", ERROR_TITLE, [0, FARTHEST_SHOWN_KM], NEAREST_SHOWN_KM)
    label = {"type": "text", "text": "“decisive”", "align": "right", "dx": -4, "dy": -6}
    limit = {"datum": DECISIVE_KM}
    decisive = [guide(DASHED, x=limit), guide(label, x=limit, y={"value": 0})]
    return in_rows(
        [_cue_label(row) for row in sorted(table.rows, key=rank)],
        width,
        dots(gaps, gap, _ASSOCIATIONS, width // 2, guide({"type": "rule"}, x={"datum": 0})),
        dots(averages(table, _cue_label), km, AVERAGES, width // 2, *decisive, step=7),
    ) | {"resolve": {"scale": dict.fromkeys(("stroke", "shape"), "independent")}}
