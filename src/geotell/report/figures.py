"""A figure is SVG, for both the page and the files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from html import unescape
from pathlib import Path
from unicodedata import combining, east_asian_width, normalize

import vl_convert

from geotell.report.tables import one_line
from geotell.support.files import replacing

FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
LABEL_SIZE = 12
LINE_HEIGHT = 14

# In thousandths of the size, for the three fonts alike. Vega lays its charts out by these.
_REGULAR = {222: "'ijl’", 278: " !,./:;I[\\]ft|", 333: '()-`r“”{}"', 390: "*°", 500: "Jcksvxyz^"}
_REGULAR |= {584: "+<=>~−×", 611: "FTZ", 667: "&ABEKPSVXY", 722: "CDHNRUw", 778: "GOQ"}
_REGULAR |= {833: "Mm", 889: "%", 944: "W", 1000: "→…@\ufffd"}
_BOLD = {278: " ',./I\\ijl’|", 333: "!()-:;[]`ft", 390: "*r{}°", 500: '"z“”', 584: "+<=>^~−×"}
_BOLD |= {611: "?FLTZbdghnopqu", 667: "EPSVXY", 722: "&ABCDHKNRU", 778: "GOQw", 833: "M"}
_BOLD |= {889: "%m", 944: "W", 1000: "→…@\ufffd"}
_WIDTHS = {
    bold: {letter: width for width, letters in table.items() for letter in letters}
    for bold, table in ((False, _REGULAR), (True, _BOLD))
}
_USUAL_WIDTH, _FULL_WIDTH = 556, 1000

_PIECES = re.compile(r"[^ :/_-]+[ :/_-]*|[ :/_-]+")
_TEXT = re.compile(r"<text ([^>]*)>(.*?)</text>", re.DOTALL)
_LINE = re.compile(r"<tspan[^>]*>(.*?)</tspan>", re.DOTALL)
_SIZE = re.compile(r'font-size="([\d.]+)')


def text_width(text: str, size: float = LABEL_SIZE, *, bold: bool = False) -> float:
    def width(letter: str) -> int:
        return _FULL_WIDTH if east_asian_width(letter) in "WF" else _USUAL_WIDTH

    letters = (letter for letter in normalize("NFC", text) if not combining(letter))
    known = _WIDTHS[bold]
    return size * sum(known.get(normalize("NFD", c)[0]) or width(c) for c in letters) / 1000


def wrap(text: str, width: float, size: float = LABEL_SIZE, *, bold: bool = False) -> list[str]:
    """Loses nothing. A model's id has no spaces, so a line may also end at `:`, `/`, `_` or `-`."""

    def fits(line: str) -> bool:
        return text_width(line.rstrip(), size, bold=bold) <= width

    lines = [""]
    for piece in _PIECES.findall(one_line(text)):
        for part in [piece] if fits(piece) else piece:
            if lines[-1] and not fits(lines[-1] + part):
                lines.append("")
            lines[-1] += part
    return lines


def fixed_width(width: float) -> str:
    """Attributes with which another font takes no more room than the one that was measured."""
    return f'textLength="{width:.1f}" lengthAdjust="spacingAndGlyphs"'


def with_fixed_widths(svg: str) -> str:
    """For Vega's SVG. Each line becomes a text of its own, as Firefox sizes no `tspan`."""

    def fix(found: re.Match[str]) -> str:
        attributes, content = found.groups()
        size = float((_SIZE.findall(attributes) or [LABEL_SIZE])[0])
        bold = 'font-weight="bold"' in attributes
        return "".join(
            f'<text {attributes} y="{number * LINE_HEIGHT}" '
            f"{fixed_width(text_width(unescape(line).strip(), size, bold=bold))}>{line}</text>"
            for number, line in enumerate(_LINE.findall(content) or [content])
            if line.strip()
        )

    return _TEXT.sub(fix, svg)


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
