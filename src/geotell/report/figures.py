"""A figure is SVG, for both the page and the files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import vl_convert

from geotell.report.svg_text import FONT
from geotell.support.files import replacing

_STEMS = re.compile(
    r"figure-(2-samples|3-mean-and-median|6-stages)|accuracy-by-distance|error-histogram|changes"
    r"|cost-and-accuracy|calibration|(figure-(1-dataset|4-cue-frequency|5-error-by-cue)|guesses"
    r"|protection-and-price)(-\d+-[a-z0-9-]*)?"
)


@dataclass(frozen=True)
class Drawing:
    """Vega and our templates have escaped all the text inside."""

    svg: str
    for_phones: str | None = None
    """The same chart, laid out again so that its text need not shrink."""


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    views: Mapping[str, Drawing]
    """One for each setup, by its name; or a single one, under an empty name."""

    @property
    def paper_number(self) -> str | None:
        """Which of the paper's figures this one redraws."""
        return self.name.split("-")[1] if self.name.startswith("figure-") else None

    def by_stem(self) -> Iterator[tuple[str, str]]:
        for number, (setup, drawing) in enumerate(self.views.items(), start=1):
            slug = "-".join(re.findall("[a-z0-9]+", setup.lower()))[:80]
            yield f"{self.name}-{number}-{slug}" if len(self.views) > 1 else self.name, drawing.svg


def save_figures(figures: Iterable[Figure], folder: Path) -> None:
    """As SVG and PDF. Those of an earlier report go, and any other file stays."""
    drawn = dict(pair for figure in figures for pair in figure.by_stem())
    for stem, svg in drawn.items():
        with replacing(folder / f"{stem}.svg") as scratch:
            scratch.write_text(svg, encoding="utf-8")
        with replacing(folder / f"{stem}.pdf") as scratch:
            scratch.write_bytes(vl_convert.svg_to_pdf(svg))
    for path in list(folder.iterdir()):
        if path.stem not in drawn and _is_a_reports(path):
            path.unlink()


def _is_a_reports(path: Path) -> bool:
    """By its content too, since a user may have a `changes.pdf` of their own."""
    if not (path.suffix in (".svg", ".pdf") and _STEMS.fullmatch(path.stem) and path.is_file()):
        return False
    content = path.read_bytes()
    if path.suffix == ".pdf":
        return b"/Producer (svg2pdf)" in content
    return content.lstrip().startswith(b"<svg xmlns=") and FONT.encode() in content
