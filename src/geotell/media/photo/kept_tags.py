"""The few tags that a copy may keep: how to show a panorama, and on request whose photo it is.

Each is read as a number or a line of text, and written anew.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from html import escape

from PIL import Image

from geotell.media.photo.blocks import Block, Holds
from geotell.media.photo.tags import read_directories, read_iptc, read_properties

ARTIST, COPYRIGHT, _TIFF_XMP = 315, 33432, 700

_PROJECTIONS = ("equirectangular", "cylindrical")
_SIZES = (
    *("CroppedAreaImageWidthPixels", "FullPanoWidthPixels", "CroppedAreaLeftPixels"),
    *("CroppedAreaImageHeightPixels", "FullPanoHeightPixels", "CroppedAreaTopPixels"),
)
# These level the horizon. The headings are left out, since they tell which way north is.
_TILTS = ("PosePitchDegrees", "PoseRollDegrees")
_NUMBER = re.compile(r"[-+]?\d{1,7}(\.\d+)?")
_CREDITS = {
    Holds.EXIF: (ARTIST, COPYRIGHT),
    Holds.XMP: ("dc:creator", "dc:rights"),
    Holds.IPTC: (80, 116),
    Holds.TEXT: ("Author", "Copyright"),
}
_LONGEST_CREDIT = 300
_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/">{}</rdf:Description></rdf:RDF></x:xmpmeta>'
)
_CREATOR = "<dc:creator><rdf:Seq><rdf:li>{}</rdf:li></rdf:Seq></dc:creator>"
_RIGHTS = '<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{}</rdf:li></rdf:Alt></dc:rights>'


@dataclass(frozen=True)
class KeptTags:
    panorama: Mapping[str, str | float] = field(default_factory=dict)
    """Google's Photo Sphere properties."""
    author: str = ""
    copyright: str = ""

    def scaled(self, factor: float) -> "KeptTags":
        sizes = {n: round(float(v) * factor) for n, v in self.panorama.items() if n in _SIZES}
        return replace(self, panorama={**self.panorama, **sizes})

    def xmp(self) -> bytes:
        parts = [f"<GPano:{name}>{value}</GPano:{name}>" for name, value in self.panorama.items()]
        credits = (_CREATOR, self.author), (_RIGHTS, self.copyright)
        parts += (form.format(escape(text, quote=False)) for form, text in credits if text)
        return _PACKET.format("".join(parts)).encode() if parts else b""

    def _exif_tags(self) -> dict[int, bytes]:
        credits = (ARTIST, self.author), (COPYRIGHT, self.copyright)
        return {tag: text.encode() for tag, text in credits if text}

    def tiff_tags(self) -> dict[int, bytes]:
        return self._exif_tags() | ({_TIFF_XMP: self.xmp()} if self.xmp() else {})

    def in_words(self) -> Iterator[str]:
        if self.panorama:
            yield "kept the tags that show it as a panorama, without its heading"
        for name, text in (("author", self.author), ("copyright notice", self.copyright)):
            if text:
                yield f"kept the {name}, “{text}”"

    def exif(self) -> bytes:
        if not (tags := self._exif_tags()):
            return b""
        block = Image.Exif()
        block.update(tags)
        return block.tobytes()


NO_TAGS = KeptTags()


def panorama_in(blocks: Iterable[Block]) -> dict[str, str | float]:
    stated = {
        name.rpartition(":")[2]: value
        for block in blocks
        if block.holds is Holds.XMP and b"ProjectionType" in block.data
        for name, value in read_properties(block.data)
    }
    if (projection := stated.get("ProjectionType", "").lower()) not in _PROJECTIONS:
        return {}
    uses_viewer = stated.get("UsePanoramaViewer", "").lower() != "false"
    kept: dict[str, str | float] = {"ProjectionType": projection}
    kept["UsePanoramaViewer"] = str(uses_viewer)
    for name in (*_SIZES, *_TILTS):
        if _NUMBER.fullmatch(stated.get(name, "")):
            kept[name] = round(float(stated[name]), 1 if name in _TILTS else None)
    return kept


def credit_in(blocks: Iterable[Block]) -> tuple[str, str]:
    """The author and the copyright notice. XMP comes first, since it is sure of its encoding."""
    found = ["", ""]
    for block in sorted(blocks, key=lambda block: block.holds is not Holds.XMP):
        values = list(_values_in(block))
        for index, key in enumerate(_CREDITS.get(block.holds, ())):
            texts = (_line(value) for name, value in values if name == key)
            found[index] = found[index] or "; ".join(dict.fromkeys(filter(None, texts)))
    return found[0][:_LONGEST_CREDIT], found[1][:_LONGEST_CREDIT]


def _values_in(block: Block) -> Iterator[tuple[object, str]]:
    if block.holds is Holds.XMP:
        yield from read_properties(block.data)
    elif block.holds is Holds.IPTC:
        yield from read_iptc(block.data)
    elif block.holds is Holds.EXIF:
        for main in read_directories(block.data)[:1]:
            # What follows a text's end mark is left over from an earlier value.
            yield from ((tag, main.text(tag).partition("\0")[0]) for tag in (ARTIST, COPYRIGHT))
    elif block.where == "PNG text":
        yield from re.findall(r"^(\w+): (.*)", block.data.decode(errors="replace"), re.MULTILINE)


def _line(text: str) -> str:
    return " ".join("".join(filter(str.isprintable, word)) for word in text.split())
