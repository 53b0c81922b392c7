"""A figure as SVG: how its text is measured and wrapped, and how it is saved for a paper."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import unescape
from pathlib import Path
from unicodedata import combining, east_asian_width, normalize

import polars as pl

from geotell.analysis.table import one_line
from geotell.support.errors import InputError
from geotell.support.files import replacing
from geotell.tables.formats import as_csv

FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
LABEL_SIZE = 12
LINE_HEIGHT = 14

# Letter widths in thousandths of the size, alike in the three fonts. Vega uses the same.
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

_PIECES = re.compile(r"-?[^ :/_-]+[:/_-]* *|[ :/_-]")
_TEXT = re.compile(r"<text ([^>]*)>(.*?)</text>", re.DOTALL)
_LINE = re.compile(r"<tspan[^>]*>(.*?)</tspan>", re.DOTALL)
_FRAME = re.compile(r'width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"')

_PRINTED_POINTS = 8.25
"""The size of a saved figure's text. It stays over 7 pt in a figure that is shrunk by a seventh."""
# Models write these, and a line that holds one would be set in another font.
_PLAIN_SIGNS = str.maketrans("\u2010\u2011\u2012\u2009\u202f", "---  ")
_RECORD = ".geotell-figures.json"


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its file."""
    views: Mapping[str, Callable[[int], str]]
    """The function that draws each view at a width in pixels, by name. The file holds the first."""
    data: pl.DataFrame
    note: str = ""
    """What its caption must add for this run."""


def text_width(text: str, *, bold: bool = False) -> float:
    def width(letter: str) -> int:
        return _FULL_WIDTH if east_asian_width(letter) in "WF" else _USUAL_WIDTH

    letters = (letter for letter in normalize("NFC", text) if not combining(letter))
    known = _WIDTHS[bold]
    return LABEL_SIZE * sum(known.get(normalize("NFD", c)[0]) or width(c) for c in letters) / 1000


def wrap(text: str, width: float, *, bold: bool = False) -> list[str]:
    """Cut a text into lines, losing nothing. A line may also end at `:`, `/`, `_` or `-`."""

    def fits(line: str) -> bool:
        return text_width(line.rstrip(), bold=bold) <= width

    lines = [""]
    for piece in _PIECES.findall(one_line(text)):
        for part in [piece] if fits(piece) else piece:
            if lines[-1] and not fits(lines[-1] + part):
                lines.append("")
            lines[-1] += part
    return lines


def with_fixed_widths(svg: str) -> str:
    """Fix the width of each line of text, so that a browser's own font cannot overflow it."""

    def fix(found: re.Match[str]) -> str:
        attributes, content = found.groups()
        bold = 'font-weight="bold"' in attributes
        # Each line becomes a text of its own, as Firefox sizes no `tspan`.
        return "".join(
            f'<text {attributes} y="{number * LINE_HEIGHT}" lengthAdjust="spacingAndGlyphs" '
            f'textLength="{text_width(unescape(line).strip(), bold=bold):.1f}">{line}</text>'
            for number, line in enumerate(_LINE.findall(content) or [content])
            if line.strip()
        )

    return _TEXT.sub(fix, svg)


def check_folder(folder: Path, run: str) -> list[str]:
    """Refuse a folder that holds another run's figures. Return the files that are this run's."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        owner, files = record["run"], [name for name in record["files"] if (folder / name).exists()]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    if files and owner != run:
        raise InputError(f"{folder} holds another run's figures. Give --figures another folder.")
    return files


def save_figures(
    figures: Sequence[Figure], folder: Path, run: str, points: float, suffix: str
) -> None:
    """Write each figure, `points` wide, and its data. Only files of `run` are replaced."""
    earlier = check_folder(folder, run)
    files = {f"{each.name}.{suffix}": _for_print(each, points, suffix) for each in figures}
    files |= {f"data/{each.name}.csv": as_csv(each.data) for each in figures}
    if taken := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise InputError(
            f"{folder / taken[0]} would be replaced, and is not known to be this run's. "
            "Remove it, or give --figures another folder."
        )
    stems = {figure.name for figure in figures}
    kept = [name for name in earlier if Path(name).stem in stems]
    record = json.dumps({"run": run, "files": sorted({*kept, *files})}, indent=2)
    for name, content in {_RECORD: record.encode(), **files}.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    for path in [*folder.iterdir(), *(folder / "data").iterdir()]:
        if path.relative_to(folder).as_posix() in set(earlier) - set(kept):
            path.unlink()


def _for_print(figure: Figure, points: float, suffix: str) -> bytes:
    """Draw a figure exactly `points` wide: centre a narrower drawing, and shrink a wider one."""
    import vl_convert

    pixels = round(points * LABEL_SIZE / _PRINTED_POINTS)

    def framed(found: re.Match[str]) -> str:
        drawn, height = float(found[1]), float(found[2])
        width, unit = max(drawn, pixels), "pt" * (suffix == "svg")
        size = f'width="{points:.2f}{unit}" height="{height * points / width:.2f}{unit}"'
        return f'{size} viewBox="{(drawn - width) / 2} 0 {width} {height}"'

    # Labels and legends can make a drawing wider than was asked, and its text too small.
    for share in (1, 0.9, 0.8, 0.7):
        svg = next(iter(figure.views.values()))(round(share * pixels))
        if float(_FRAME.findall(svg)[0][0]) <= 1.03 * pixels:
            break
    svg = _FRAME.sub(framed, svg, count=1).translate(_PLAIN_SIGNS)
    if suffix == "svg":
        return svg.encode()
    return vl_convert.svg_to_pdf(re.sub(r"[^\0-~]", lambda found: _embeddable(found[0]), svg))


@cache
def _embeddable(letter: str) -> str:
    """Replace a letter with a box if its installed font cannot go in a PDF, like colour emoji."""
    import vl_convert

    texts = "".join(f'<text y="9" font-weight="{w}">{letter}</text>' for w in ("normal", "bold"))
    frame = f'xmlns="http://www.w3.org/2000/svg" width="9" height="9" font-family="{FONT}"'
    try:
        vl_convert.svg_to_pdf(f"<svg {frame}>{texts}</svg>")
    except RuntimeError:
        return "□"
    return letter
