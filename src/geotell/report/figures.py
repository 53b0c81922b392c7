"""A figure is drawn once, as SVG, for both the page and the files. Charts are Vega-Lite."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import vl_convert
from markupsafe import Markup

from geotell.support.files import replacing

Spec = dict[str, Any]

INK, MUTED, GRID = "#1c2430", "#5a6472", "#e6e9ed"
BLUE, ORANGE, GREY = "#0b62a4", "#d55e00", "#9aa3ae"
FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
WIDTH = 460
"""Of a plot that shares the page with another, or takes one column of a paper."""
ROW_HEIGHT = 22
NEAREST_SHOWN_KM, FARTHEST_SHOWN_KM = 0.01, 20_100
DASHED = {"type": "rule", "strokeDash": [4, 3]}

# Okabe and Ito's colours, then Tol's: both stay apart for colour-blind readers.
_PALETTE = (
    *(BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#44aa99", "#333333", GREY),
)
_SYMBOLS = ("circle", "triangle-up", "square", "diamond")
_LONGEST_LABEL = 420
_STYLE = {
    "font": FONT,
    "background": "#ffffff",
    "padding": 8,
    "view": {"stroke": None},
    "axis": {
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": _LONGEST_LABEL,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": GRID,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "axisYDiscrete": {"title": None, "domain": False, "ticks": False, "labelPadding": 8},
    "legend": {
        "orient": "bottom",
        "title": None,
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": WIDTH,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "symbolOpacity": 1,
    },
    "title": {"color": INK, "fontSize": 12, "anchor": "start", "frame": "group"},
    "text": {"color": MUTED, "fontSize": 11},
    "point": {"filled": True, "opacity": 1, "size": 60},
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")
_SHAPE = re.compile(r' d="[^"]*"')


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    views: Mapping[str, str]
    """One SVG for each setup, by its name; or a single one, under an empty name."""

    @property
    def paper_number(self) -> str | None:
        """Which of the paper's figures this one redraws."""
        return self.name.split("-")[1] if self.name.startswith("figure-") else None

    def inline(self) -> list[tuple[str, Markup]]:
        """For a page. Vega and our templates have escaped all the text inside."""
        return [(setup, Markup(svg)) for setup, svg in self.views.items()]

    def save(self, folder: Path) -> None:
        for number, (setup, svg) in enumerate(self.views.items(), start=1):
            slug = "-".join(re.findall("[a-z0-9]+", setup.lower()))[:80]
            stem = f"{self.name}-{number}-{slug}" if len(self.views) > 1 else self.name
            with replacing(folder / f"{stem}.svg") as scratch:
                scratch.write_text(svg, encoding="utf-8")
            with replacing(folder / f"{stem}.pdf") as scratch:
                scratch.write_bytes(vl_convert.svg_to_pdf(svg))


def draw(spec: Spec) -> str:
    """A chart as SVG. The data must be inside it: nothing is fetched."""
    svg = vl_convert.vegalite_to_svg({"config": _STYLE, **spec}, allowed_base_urls=[])
    return valid_xml(_SHAPE.sub(lambda shape: _LONG_DECIMALS.sub(r"\1", shape[0]), svg))


def valid_xml(svg: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", svg)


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


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **({"title": title} if title else {}), **more}


def share(field: str, title: str, **more: Any) -> Spec:
    return number(field, title, **{"axis": {"format": "%", "tickCount": 5}, **more})


def logarithmic(field: str, title: str, low: float, high: float, prefix: str = "") -> Spec:
    """An axis with a tick at each power of ten from `low` to `high`."""
    ticks = [10.0**power for power in range(-6, 6) if low <= 10.0**power <= high]
    axis = {"values": ticks, "format": f"{prefix},.6~f", "labelOverlap": True}
    scale = {"type": "log", "domain": [low, high], "nice": False, "clamp": True}
    return number(field, title, scale=scale, axis=axis)


def rows_of(field: str, order: Sequence[str], **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "scale": {"domain": list(order)}, **more}


def symbols(field: str, names: Sequence[str]) -> Spec:
    """Shapes that tell names apart once the colours have run out."""
    shapes = [_SYMBOLS[index // len(_PALETTE) % len(_SYMBOLS)] for index in range(len(names))]
    return {"field": field, "type": "nominal", "scale": {"domain": list(names), "range": shapes}}


def colours(field: str, names: Sequence[str], among: Sequence[str] = (), **more: Any) -> Spec:
    """A name has the colour of its place `among` all the setups, the same in every figure."""
    order = among if 0 < len(among) <= len(_PALETTE) else names
    palette = dict(zip(order, islice(cycle(_PALETTE), len(order)), strict=True))
    per_line = max(1, WIDTH // (20 + 6 * max(map(len, names))))
    return {
        "field": field,
        "type": "nominal",
        "scale": {"domain": list(names), "range": [palette[name] for name in names]},
        "legend": {"columns": per_line},
        **more,
    }
