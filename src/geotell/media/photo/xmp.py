"""Lists the properties in an XMP packet.

This is no XML parser, because a packet that is cut short or malformed leaks just as much.
"""

import re
from collections.abc import Iterator
from html import unescape

_ELEMENT = re.compile(r"""<([\w:.-]++)((?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+)>([^<]*+)""")
_ATTRIBUTE = re.compile(r"""\s([\w:.-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[|\]\]>")
_SYNTAX_PREFIXES = ("rdf:", "xmlns", "xml:", "x:")


def read_properties(packet: bytes) -> Iterator[tuple[str, str]]:
    """Names such as `exif:GPSLatitude` with their values. A list gives a pair for each item."""
    holder = ""
    text = _CHARACTER_DATA.sub("", packet.decode(errors="replace"))
    for name, attributes, content in _ELEMENT.findall(text):
        if not name.startswith(_SYNTAX_PREFIXES):
            holder = name
        for key, double_quoted, single_quoted in _ATTRIBUTE.findall(attributes):
            value = (double_quoted or single_quoted).strip()
            if value and not key.startswith(_SYNTAX_PREFIXES):
                yield key, unescape(value)
        if holder and content.strip():
            yield holder, unescape(content.strip())
