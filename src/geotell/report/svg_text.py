"""Text in SVG, which breaks no lines and leaves the font to the reader's machine."""

import re
from html import unescape
from unicodedata import combining, east_asian_width, normalize

from geotell.report.tables import one_line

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
