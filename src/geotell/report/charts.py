"""The parts that the charts are made of, in Vega-Lite. No mark is moved off its value."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from math import ceil, floor, log10
from typing import Any, NamedTuple

import vl_convert

from geotell.analysis.results import MARKS
from geotell.analysis.table import Row, Table, number_of, visible
from geotell.report.figures import FONT, LABEL_SIZE, LINE_HEIGHT, text_width, wrap

INK, MUTED, GRID, PAPER = "#1c2430", "#5a6472", "#e6e9ed", "#ffffff"
BLUE, ORANGE, GREY, PALE = "#0b62a4", "#d55e00", "#9aa3ae", "#d5dae0"
SEA, LAND = "#f7fafc", "#dfe3e8"

# Okabe and Ito's colours, then Tol's: both stay apart for colour-blind readers.
_SERIES_COLOURS = (
    *(BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#44aa99", "#333333", GREY),
)
# One more than the colours, so that a pair of the two comes back only after 156 setups.
_SERIES_SHAPES = (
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
Rows = Sequence[Spec]

NARROW = 480
"""The width under which panels go below each other."""

AXIS_WIDTH, _PANEL_GAP = 72, 28
_ROW_HEIGHT = 24
_TEXT_STYLE = {"labelColor": INK, "labelFontSize": LABEL_SIZE}
_TEXT_STYLE |= {"titleColor": INK, "titleFontSize": LABEL_SIZE, "titleFontWeight": "normal"}
_STYLE = {
    "font": FONT,
    "background": PAPER,
    "padding": 8,
    "view": {"stroke": None},
    "axis": {
        **_TEXT_STYLE,
        "labelSeparation": 4,
        "titlePadding": 8,
        "gridColor": GRID,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "legend": {
        **_TEXT_STYLE,
        "orient": "bottom",
        "title": None,
        "labelLimit": 0,
        "symbolOpacity": 1,
        "symbolSize": 80,
        "layout": {"bottom": {"direction": "vertical", "frame": "bounds"}},
    },
    "title": {"color": INK, "fontSize": LABEL_SIZE, "subtitleColor": INK, "anchor": "start"}
    | {"subtitleFontSize": LABEL_SIZE},
    "text": {"color": MUTED, "fontSize": LABEL_SIZE},
    "rule": {"strokeWidth": 1.3},
    # Marks are outlines, so that those in one place show through each other.
    "point": {"opacity": 1, "size": 55, "strokeWidth": 1.6},
}
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")
_HIDDEN_LABEL = re.compile(r'<text [^>]* opacity="0">[^<]*</text>')
_SHAPE = re.compile(r' d="[^"]*"')


class Style(NamedTuple):
    colour: str
    shape: str = "circle"
    label: str = ""
    """What the legend says, if not the name of the kind."""


Styles = Mapping[str, Style]


def styles_of(labels: Mapping[str, str]) -> dict[str, Style]:
    """Give each kind a colour and a shape of its own, and its label."""
    styles = map(Style, cycle(_SERIES_COLOURS), cycle(_SERIES_SHAPES), labels.values())
    return dict(zip(labels, styles, strict=True))


def svg_view(chart: Callable[[int], Spec], title: str = "") -> Callable[[int], str]:
    """Return a function that draws a chart as SVG at a width, with notes on any †, ‡ and §."""

    def draw(width: int) -> str:
        spec = chart(width)
        words = title + json.dumps(spec, ensure_ascii=False)
        notes = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in words]
        lines = [line for note in notes for line in wrap(note, width - 20)]
        if title:
            spec["title"] = {"text": wrap(title, width - 20, bold=True), "subtitle": lines or ""}
        elif lines:
            below = {"orient": "bottom", "fontWeight": "normal", "color": MUTED, "offset": 10}
            spec["title"] = {"text": lines, **below}
        spec = _escaped({"config": _STYLE, **spec})
        svg = _HIDDEN_LABEL.sub("", vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))
        return _SHAPE.sub(lambda shape: _LONG_DECIMALS.sub(r"\1", shape[0]), svg)

    return draw


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _escaped(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return visible(value) if isinstance(value, str) else value


def data(rows: Iterable[Mapping[str, object]]) -> Spec:
    return {"values": list(rows)}


def layer(mark: str | Spec, **encoding: Spec) -> Spec:
    """Make a layer. A row's `tip` becomes its description, which the page shows on hover."""
    return {"mark": mark, "encoding": {**encoding, "description": {"field": "tip"}}}


def guide(mark: Spec, **where: Spec) -> Spec:
    """Make a reference line or a label for one, at positions given as `datum`."""
    return {"data": data([{}]), "mark": {"color": MUTED, "aria": False, **mark}, "encoding": where}


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **({"title": title} if title else {}), **more}


def share(field: str, title: str, most: float = 1) -> Spec:
    return number(field, title, axis={"format": "%", "tickCount": 5}, scale={"domain": [0, most]})


def logarithmic(field: str, title: str, values: Sequence[float], least: float = 0.001) -> Spec:
    """Make a log axis that spans the values. Any under `least` sit at its end, labelled ≤."""
    low = 10.0 ** floor(log10(max(min(values), least)))
    high = max(1.5 * max(values), 10 * low)
    ticks = [10.0**power for power in range(round(log10(low)), ceil(log10(high)))]
    under = "(datum.index ? '' : '≤') + " * (min(values) < low)
    axis = {"values": ticks, "format": ",.6~f", "labelExpr": f"{under}datum.label"}
    scale = {"type": "log", "domain": [low, high], "nice": False, "clamp": True}
    return number(field, title, scale=scale, axis=axis | {"labelOverlap": "greedy"})


def marks(table: Table, column: str, **fields: Callable[[Row], object]) -> list[Spec]:
    """Make a mark for each estimate in a column, with its row's values and more `fields`."""

    def mark(row: Row) -> Spec:
        text, interval, _ = written(row[column])
        name = " ".join(part.format_map(row) for part in (table.section, table.label)).strip()
        words = {"kind": row["setup"], "text": text, "tip": f"{name}: {text} {interval}"}
        own = vars(row[column]) | {key: make(row) for key, make in fields.items()}
        return {key: number_of(value) for key, value in row.items()} | words | own

    written = next(each.format for each in table.columns if each.name == column)
    return [mark(row) for row in table.rows if row.get(column)]


def _kinds(styles: Styles, rows: Rows, width: int) -> dict[str, Spec]:
    """Make the channels that tell the rows' `kind` apart, with one legend."""
    present = {row["kind"] for row in rows}
    shown = {kind: style for kind, style in styles.items() if kind in present}
    lines = [wrap(style.label or kind, width - 45) for kind, style in shown.items()]
    widest = max((text_width(line) for label in lines for line in label), default=0)
    legend = {
        "labelExpr": f"{json.dumps(lines, ensure_ascii=False)}[datum.index]",
        "columns": max(1, int((width - 16) // (32 + widest))),
    }

    def channel(values: list[str]) -> Spec:
        scale = {"domain": list(shown), "range": values}
        return {"field": "kind", "scale": scale, "legend": legend if shown else None}

    colour = channel([style.colour for style in shown.values()])
    return {"stroke": colour, "shape": channel([style.shape for style in shown.values()])}


def dots(rows: Rows, x: Spec, styles: Styles, width: int, *guides: Spec, step: int = 9) -> Spec:
    """Make a panel for `in_rows`, of marks with intervals. Those of one row are stacked."""
    style = _kinds(styles, rows, width)
    order = style["shape"]["scale"]["domain"]
    step *= len({row["row"] for row in rows}) < len(rows)
    drops = {kind: step * (place - (len(order) - 1) / 2) for place, kind in enumerate(order)}
    rows = [row | {"drop": drops[row["kind"]]} for row in rows]
    rule, point = ({"type": t, "yOffset": {"expr": "datum.drop"}} for t in ("rule", "point"))
    ends = {"x": x | {"field": "low"}, "x2": {"field": "high"}, "stroke": style["stroke"]}
    layers = [layer(rule, **ends), layer(point, x=x, **style)]
    return {"data": data(rows), "layer": layers, "guides": guides, "step": step * len(order) + 8}


def in_rows(labels: Sequence[str], width: int, *panels: Spec) -> Spec:
    """Lay out panels of `dots` that share labelled rows. A mark's `row` field names its label."""
    beside = len(panels) if width >= NARROW else 1
    lines = {label: wrap(label, min(230, width * (0.3 if beside > 1 else 0.4))) for label in labels}
    margin = 38 + max(text_width(line.strip()) for own in lines.values() for line in own)
    plot = panel_width(round(width - margin), beside)
    tallest = 6 + LINE_HEIGHT * max(map(len, lines.values()))
    step = max(_ROW_HEIGHT, tallest, *(panel["step"] for panel in panels))
    label = {"type": "text", "align": "right", "dx": -8, "dy": {"expr": "-datum.rise"}}
    written = {
        "data": data(
            {"row": name, "lines": own, "rise": (len(own) - 1) * LINE_HEIGHT / 2}
            for name, own in lines.items()
        ),
        "mark": label | {"color": INK, "aria": False},
        "encoding": {"x": {"value": 0}, "text": {"field": "lines"}},
    }
    hidden = dict.fromkeys(("labels", "ticks", "domain", "aria"), False)
    axis = {"title": None, "grid": True, "tickBand": "extent", **hidden}
    scale = {"type": "band", "domain": list(labels), "padding": 0}
    y = {"field": "row", "type": "nominal", "scale": scale, "axis": axis}

    def plotted(place: int, panel: Spec) -> Spec:
        for encoding in (each["encoding"] for each in panel["layer"]):
            encoding["x"] = _wrapped(encoding["x"], plot)
        layers = [*panel["layer"], *[written] * (place % beside == 0)]
        inner = {"data": panel["data"], "encoding": {"y": y}, "layer": layers}
        return {"width": plot, "height": step * len(labels), "layer": [*panel["guides"], inner]}

    plots = [plotted(*each) for each in enumerate(panels)]
    return side_by_side(plots, beside) if len(plots) > 1 else plots[0]


def _wrapped(axis: Spec, width: int) -> Spec:
    return axis | {"title": wrap(axis["title"], width)}


def side_by_side(panels: Sequence[Spec], across: int) -> Spec:
    return {"concat": list(panels), "columns": across, "spacing": _PANEL_GAP, "align": "each"}


def curves(
    styles: Styles, rows: Rows, x: Spec, y: Spec, *more: Spec, width: int, line: Rows = ()
) -> Spec:
    """Draw points with error bars, and a line for each `kind` through them or through `line`."""
    style, plot = _kinds(styles, rows, width), width - AXIS_WIDTH
    x, y = _wrapped(x, plot), _wrapped(y, plot)
    path = {"type": "line", "strokeWidth": 1.5, "aria": False}
    ends = {"y": y | {"field": "low"}, "y2": {"field": "high"}, "stroke": style["stroke"]}
    joined = {"mark": path, "encoding": {"x": x, "y": y, "stroke": style["stroke"]}}
    layers = [
        {"data": data(line or rows), **joined},
        layer({"type": "rule", "opacity": 0.55}, x=x, **ends),
        layer("point", x=x, y=y, **style),
    ]
    size = {"width": plot, "height": round(min(290, max(190, plot * 0.62)))}
    return {"data": data(rows), **size, "layer": [*layers, *more]}


def panel_width(width: int, across: int) -> int:
    return (width - _PANEL_GAP * (across - 1)) // across
