"""The parts that the charts are made of, in Vega-Lite."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import dist, log10
from typing import Any

import vl_convert

from geotell.report.figures import (
    FONT,
    LABEL_SIZE,
    LINE_HEIGHT,
    Drawing,
    text_width,
    with_fixed_widths,
    wrap,
)
from geotell.report.tables import visible

INK, MUTED, GRID, PAPER = "#1c2430", "#5a6472", "#e6e9ed", "#ffffff"
BLUE, ORANGE, GREY, PALE = "#0b62a4", "#d55e00", "#9aa3ae", "#d5dae0"
SEA, LAND = "#f7fafc", "#dfe3e8"

# Okabe and Ito's colours, then Tol's: both stay apart for colour-blind readers.
SERIES_COLOURS = (
    *(BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#44aa99", "#333333", GREY),
)
# One more than the colours, so that a pair of the two comes back only after 156 setups.
SERIES_SHAPES = (
    *("circle", "triangle-up", "square", "diamond", "cross", "triangle-down"),
    "M0,-1.3L.35,-.45L1.25,-.4L.55,.2L.8,1.1L0,.6L-.8,1.1L-.55,.2L-1.25,-.4L-.35,-.45Z",
    *("M-1,-1H1L-1,1H1Z", "triangle-right", "M-1.3,-.5H1.3V.5H-1.3Z", "triangle-left"),
    *("M-.5,-1.3H.5V1.3H-.5Z", "M-1,-1V1L1,-1V1Z"),
)

IN_THE_DARK = {
    **{INK: "#e4e8ee", MUTED: "#a3adba", GRID: "#2a323d", PAPER: "#14181f"},
    **{BLUE: "#5b9cf0", ORANGE: "#f58634", GREY: "#7d8794", PALE: "#39424e"},
    **{SEA: "#181e27", LAND: "#343d49", "#009e73": "#1fbf92", "#56b4e9": "#a5e3f7"},
    **{"#332288": "#a595f5", "#882255": "#e0567f", "#333333": "#dddddd", "#e69f00": "#f2cb4b"},
}
"""What the page shows in their place in dark mode. The files stay light, for print."""


Spec = dict[str, Any]

NEAREST_SHOWN_KM, FARTHEST_SHOWN_KM = 0.01, 20_100
DASHED = {"type": "rule", "strokeDash": [4, 3]}
INTERVAL = {"type": "rule", "strokeWidth": 1.5}
SHIFTED = {"xOffset": {"expr": "datum.shift"}}
"""For a mark whose rows have been through `shift_apart`."""

_DOT_WIDTH = 10
_STYLE = {
    "font": FONT,
    "background": PAPER,
    "padding": 8,
    "view": {"stroke": None},
    "axis": {
        "labelColor": INK,
        "labelFontSize": LABEL_SIZE,
        "labelSeparation": 4,
        "titleColor": INK,
        "titleFontSize": LABEL_SIZE,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": GRID,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "legend": {
        "orient": "bottom",
        "title": None,
        "labelColor": INK,
        "labelFontSize": LABEL_SIZE,
        "labelLimit": 0,
        "titleColor": INK,
        "titleFontSize": LABEL_SIZE,
        "titleFontWeight": "normal",
        "symbolOpacity": 1,
        "symbolSize": 80,
        "layout": {"bottom": {"direction": "vertical", "frame": "bounds"}},
    },
    "title": {
        "color": INK,
        "fontSize": LABEL_SIZE,
        "subtitleColor": INK,
        "subtitleFontSize": LABEL_SIZE,
        "anchor": "start",
    },
    "text": {"color": MUTED, "fontSize": 11},
    "point": {"filled": True, "opacity": 1, "size": 60},
}
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")
_SHAPE = re.compile(r' d="[^"]*"')


@dataclass(frozen=True)
class Layout:
    """Widths in pixels. A label is the name of a row, to the left of its plot."""

    plot: int
    label: int
    is_narrow: bool = False

    @property
    def whole(self) -> int:
        return self.plot + 50

    def beside(self, labels: Iterable[str]) -> int:
        """The width of a plot that has these labels."""
        return round(self.whole - min(self.label, max(map(text_width, labels))) - 8)


COLUMN = Layout(plot=460, label=220)
"""For a chart that shares the page with another, or takes one column of a paper."""
PHONE = Layout(plot=270, label=116, is_narrow=True)


def draw(chart: Callable[[Layout], Spec]) -> Drawing:
    return Drawing(as_svg(chart(COLUMN)), as_svg(chart(PHONE)))


def as_svg(spec: Spec) -> str:
    """The data must be inside the chart: nothing is fetched."""
    svg = vl_convert.vegalite_to_svg(_drawable({"config": _STYLE, **spec}), allowed_base_urls=[])
    return with_fixed_widths(_SHAPE.sub(lambda shape: _LONG_DECIMALS.sub(r"\1", shape[0]), svg))


def _drawable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _drawable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_drawable, value))
    return visible(value) if isinstance(value, str) else value


def data(rows: Iterable[Mapping[str, object]]) -> Spec:
    return {"values": list(rows)}


def layer(mark: str | Spec, **encoding: Spec) -> Spec:
    """A row's `tip` becomes its description, which the page shows on hover."""
    return {"mark": mark, "encoding": {**encoding, "description": {"field": "tip"}}}


def guide(mark: Spec, **encoding: Spec) -> Spec:
    """A reference line or a label for one, at positions given as `datum`."""
    return {
        "data": data([{}]),
        "mark": {"color": MUTED, "aria": False, **mark},
        "encoding": encoding,
    }


def number(field: str, title: str | Sequence[str] | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **({"title": title} if title else {}), **more}


def share(field: str, title: str, **more: Any) -> Spec:
    return number(field, title, **{"axis": {"format": "%", "tickCount": 5}, **more})


def logarithmic(field: str, title: str, low: float, high: float, prefix: str = "") -> Spec:
    """An axis with a tick at each power of ten from `low` to `high`."""
    ticks = [10.0**power for power in range(-6, 6) if low <= 10.0**power <= high]
    axis = {"values": ticks, "format": f"{prefix},.6~f", "labelOverlap": "greedy"}
    scale = {"type": "log", "domain": [low, high], "nice": False, "clamp": True}
    return number(field, title, scale=scale, axis=axis)


def in_rows(
    names: Sequence[str],
    height: int,
    layout: Layout,
    *layers: Spec,
    guides: Sequence[Spec] = (),
    labelled: bool = True,
) -> Spec:
    """A plot with a row for each name, which its data gives as `row`. No name is cut short."""
    lines = {name: wrap(name, layout.label) for name in names}
    labels = (
        {"row": name, "lines": own, "rise": (len(own) - 1) * LINE_HEIGHT / 2}
        for name, own in lines.items()
    )
    label = {"type": "text", "align": "right", "dx": -8, "dy": {"expr": "-datum.rise"}}
    label |= {"color": INK, "fontSize": LABEL_SIZE, "aria": False}
    written = {
        "data": data(labels),
        "mark": label,
        "encoding": {"x": {"value": 0}, "text": {"field": "lines"}},
    }
    hidden = dict.fromkeys(("labels", "ticks", "domain", "aria"), False)
    axis = {"title": None, "grid": True, "tickBand": "extent", **hidden}
    scale = {"type": "band", "domain": list(names), "padding": 0}
    y = {"field": "row", "type": "nominal", "scale": scale, "axis": axis}
    plotted = {"encoding": {"y": y}, "layer": [*layers, written] if labelled else list(layers)}
    return {
        "width": layout.beside(names),
        "height": len(names) * max(height, 6 + LINE_HEIGHT * max(map(len, lines.values()))),
        "layer": [*guides, plotted],
    }


def kinds(field: str, styles: Mapping[str, tuple[str, str]], layout: Layout) -> dict[str, Spec]:
    """The `color` and `shape` channels, for values that each have both. They share a legend."""
    lines = [wrap(name, layout.whole - 20) for name in styles]
    widest = max(text_width(line) for label in lines for line in label)
    legend = {
        "labelExpr": f"{json.dumps(lines)}[datum.index]",
        "columns": max(1, int(layout.whole // (30 + widest))),
    }
    return {
        channel: {
            "field": field,
            "type": "nominal",
            "scale": {"domain": list(styles), "range": values},
            "legend": legend,
        }
        for channel, *values in zip(("color", "shape"), *styles.values(), strict=True)
    }


def series(shown: Iterable[str], setups: Sequence[str], layout: Layout) -> dict[str, Spec]:
    """A setup's colour and shape come from its place among all, so they agree in every figure."""
    return kinds("setup", {name: style_of(name, setups) for name in shown}, layout)


def style_of(name: str, setups: Sequence[str]) -> tuple[str, str]:
    place = setups.index(name)
    return SERIES_COLOURS[place % len(SERIES_COLOURS)], SERIES_SHAPES[place % len(SERIES_SHAPES)]


def shift_apart(rows: Iterable[Spec], x: Spec, y: Spec, width: int, height: int) -> list[Spec]:
    """Gives each row the least `shift` sideways, in pixels, at which its dot hides no other."""
    placed: list[tuple[float, float]] = []
    shifted = []
    for row in rows:
        across, up = width * _along(x, row), height * _along(y, row)
        shift = next(
            shift
            for distance in count(0, 2)
            for shift in ((distance, -distance) if across < width / 2 else (-distance, distance))
            if 0 <= across + shift <= width or distance > width
            if all(dist((across + shift, up), other) >= _DOT_WIDTH for other in placed)
        )
        placed.append((across + shift, up))
        shifted.append(row | {"shift": shift})
    return shifted


def _along(channel: Spec, row: Spec) -> float:
    """From 0 to 1, on an axis whose scale states its domain."""
    values = [*channel["scale"]["domain"], row[channel["field"]]]
    low, high, value = map(log10 if channel["scale"].get("type") == "log" else float, values)
    return min(max((value - low) / (high - low), 0), 1)
