"""A job's loss or rewards, step by step, as a table and a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl
import vl_convert

from geotell.support.files import replacing

Curves = Mapping[str, Sequence[float]]
"""A value for each step. The first curve is the one that the job is judged by."""

_MOST_POINTS = 2000


def curves_in(history: Sequence[Mapping[str, Any]]) -> Curves:
    """From a trainer's log. GRPO's loss hovers about 0 whatever is learned, so it is left out."""
    steps = [entry for entry in history if "loss" in entry]
    if not steps or "reward" not in steps[0]:
        return {"loss": [float(entry["loss"]) for entry in steps]}
    parts = [key for key in steps[0] if key.startswith("rewards/") and key.endswith("/mean")]
    names = {"reward": "reward", **{key.split("/")[1]: key for key in parts}}
    return {name: [float(entry[key]) for entry in steps] for name, key in names.items()}


def start_and_end(values: Sequence[float]) -> tuple[float, float]:
    """The means of the first and the last quarter, since one step is mostly noise."""
    quarter = max(1, len(values) // 4)
    return fmean(values[:quarter]), fmean(values[-quarter:])


def write_curves(folder: Path, curves: Curves) -> None:
    table = pl.DataFrame(dict(curves)).with_row_index("step", offset=1)
    with replacing(folder / "curves.csv") as scratch:
        table.write_csv(scratch)
    mean = pl.col("value").rolling_mean(max(1, table.height // 10), min_samples=1, center=True)
    points = table.unpivot(index="step").with_columns(mean=mean.over("variable"))
    points = points.filter(pl.col("step") % (1 + table.height // _MOST_POINTS) == 0)
    x = {"field": "step", "type": "quantitative", "axis": {"tickMinStep": 1, "format": "d"}}

    def panel(name: str) -> dict[str, Any]:
        y = {"type": "quantitative", "title": name, "scale": {"zero": False}}
        return {
            "width": 520,
            "height": 170,
            "data": {"values": points.filter(variable=name).to_dicts()},
            "layer": [
                {"mark": mark, "encoding": {"x": x, "y": y | {"field": field}}}
                for field, mark in (
                    ("value", {"type": "circle", "opacity": 0.35}),
                    ("mean", {"type": "line"}),
                )
            ],
        }

    chart = {"title": "Each step, and a moving mean", "vconcat": list(map(panel, curves))}
    with replacing(folder / "curves.png") as scratch:
        scratch.write_bytes(vl_convert.vegalite_to_png(chart, scale=1.5, allowed_base_urls=[]))
