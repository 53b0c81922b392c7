"""Charts of what defences, prompts and tools change."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.analysis.options import within_column
from geotell.analysis.results import errors_text
from geotell.analysis.scores import Scores
from geotell.analysis.table import Row, Table
from geotell.report.charts import (
    BLUE,
    GREY,
    INK,
    NARROW,
    Spec,
    Style,
    curves,
    data,
    dots,
    drawer,
    guide,
    in_rows,
    layer,
    marks,
    number,
    setup_styles,
    share,
    side_by_side,
    styles_of,
)
from geotell.report.figures import Figure

_VERDICTS = {"Real after correction": Style(BLUE, "diamond"), "Could be chance": Style(GREY)}
_CHANGE = "Change to the picture (1 − SSIM)"
_STRENGTH = re.compile(r":([\d.]+)(?=\+|$)")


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

    caption = (
        "Each setup against the same model without it, on the same photos. The verdict is "
        "corrected for the number of pairs, and the 95% intervals are not."
    )
    title = "What each change does to GeoScore"
    return Figure("changes", title, caption, {"": drawer(chart)}, table.to_frame())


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
    caption = (
        "Each family of defences is a curve from the undefended picture, and a mark's number is "
        "its strength. Down and to the left is better. With 95% intervals."
    )
    title = "Privacy against the picture's cost"
    return Figure("privacy-and-cost", title, caption, views, table.to_frame()) if views else None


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
    rows = list(
        marks(
            table,
            within_column(km),
            kind=lambda row: _STRENGTH.sub("", row["defence"]),
            strength=lambda row: "+".join(_STRENGTH.findall(row["defence"])),
            x=lambda row: 1 - row["similarity"].value if row["similarity"] else 0,
        )
    )
    swept = [name for name, own in families.items() if len(own) > 1]
    starts = [row | {"kind": name} for row in rows if row["kind"] == NO_DEFENCE for name in swept]
    x = number("x", _CHANGE, scale={"domain": [0, _most(rows, "x")]}, axis={"tickCount": 5})
    y = share("value", f"Still located within {km} km", min(1, _most(rows, "high")))
    beside = {"type": "text", "align": "left", "dx": 5, "dy": -8}
    strengths = layer(beside, x=number("x"), y=number("value"), text={"field": "strength"})
    return curves(rows, x, y, styles, width, strengths, line=[*starts, *rows])


def protection_against_price(scores: Scores) -> Figure | None:
    table = scores.table("protection")
    distances = sorted({row["km"] for row in table.rows if row.get("protected")})
    priced = [row for row in table.rows if scores.setup(row["setup"]).price.similarity]
    views = {
        f"Located within {km} km": drawer(partial(_protection, scores, replace(table, rows=own)))
        for km in sorted(distances, key=lambda km: km != scores.options.near_km)
        if (own := [row for row in priced if row["km"] == km and row.get("protected")])
    }
    caption = (
        "The share of located photos that a defence hides, among those that it changed, with its "
        "95% interval. Up and to the left is better. A dash leaves out refusals and missing "
        "answers, where there were any."
    )
    if not views:
        return None
    prices = scores.to_frame("price").select("setup", "masked_share", "similarity")
    frame = table.to_frame().join(prices, on="setup", maintain_order="left")
    return Figure("protection-and-price", "Protection against price", caption, views, frame)


def _protection(scores: Scores, table: Table, width: int) -> Spec:
    def price(row: Row, name: str) -> object:
        estimate = getattr(scores.setup(row["setup"]).price, name)
        return estimate and (1 - estimate.value if name == "similarity" else estimate.value)

    prices = {"masked_share": "Area masked", "similarity": _CHANGE}
    fields = {name: partial(price, name=name) for name in prices}
    wrong = itemgetter("wrong_guess_share")
    rows = list(marks(table, "protected", kind=itemgetter("setup"), wrong=wrong, **fields))
    y = share("value", f"No longer within {table.rows[0]['km']} km")
    across = 2 if width >= NARROW else 1

    def panel(name: str) -> Spec:
        x = share(name, prices[name], _most(rows, name))
        dash = layer(
            {"type": "tick", "orient": "horizontal", "size": 12, "color": INK},
            x=number(name),
            y=number("wrong"),
        ) | {"data": data(row for row in rows if row["wrong"] < row["value"])}
        return curves(rows, x, y, setup_styles(scores), width, dash, across=across)

    return side_by_side([*map(panel, prices)], across)


def _most(rows: Sequence[Spec], field: str) -> float:
    return float(max(0.05, *(1.1 * (row[field] or 0) for row in rows)))
