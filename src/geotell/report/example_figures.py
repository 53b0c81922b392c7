"""The two figures that are not charts: sample photos, and a reply laid out by stage."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from geotell.cues.text import STAGE_NAMES
from geotell.report.cards import Card, Passage
from geotell.report.explorer import SampleEntry
from geotell.report.figures import FONT, LABEL_SIZE, Drawing, Figure, fixed_width, text_width, wrap
from geotell.report.tables import km_text, visible
from geotell.report.templating import render

GALLERY_SIZE = 8
NARRATED = "Narrated: the reply claims a map check or a search, and no such call was logged."

_PHOTO_WIDTH, _CREDIT_SIZE, _MOST_CREDIT_LINES = 240, 10, 6
_STAGE_WIDTH, _HEADING_WIDTH = 272, 910
_COMFORTABLE_LENGTH = 2500


class _Word(NamedTuple):
    text: str
    is_cue: bool


@dataclass(frozen=True)
class Example:
    """The attempt that is laid out by stage."""

    entry: SampleEntry
    card: Card

    @property
    def heading(self) -> str:
        km = self.card.km
        result = self.card.outcome if km is None else f"{km_text(km)} km from the truth"
        return f"{self.card.setup} on {self.entry.id}: {result}"

    @property
    def caption(self) -> str:
        order = (
            "The reply set out these stages itself."
            if self.card.headed
            else "The reply had no such headings, so its sentences were sorted by rule."
        )
        return f"Chosen for showing the most stages and cues, not for being typical. {order}"


def choose_gallery(entries: Sequence[SampleEntry]) -> list[SampleEntry]:
    return [entry for entry in entries if entry.photo and entry.drawn][:GALLERY_SIZE]


def choose_example(entries: Sequence[SampleEntry]) -> Example | None:
    def merit(example: Example) -> tuple[int, ...]:
        card = example.card
        stages = {passage.stage for passage in card.passages} - {None}
        brief = sum(len(passage.text) for passage in card.passages) <= _COMFORTABLE_LENGTH
        # The flag is set by rule and can be wrong, so a figure for a paper avoids it.
        sound = (card.km is not None, not card.narrated)
        shown = (*sound, bool(card.calls), len(stages), card.headed, brief)
        return (*shown, bool(example.entry.photo), len(card.cues or ()))

    examples = (
        Example(entry, card)
        for entry in entries
        if entry.drawn
        for card in entry.cards
        if card.cues or card.calls
    )
    return max(examples, key=merit, default=None)


def gallery_figure(gallery: Sequence[SampleEntry]) -> Figure:
    photos = [
        (entry.photo, _lines(entry.place), _lines(entry.credit or entry.id)) for entry in gallery
    ]
    lines = max(len(place) + len(credit) for _, place, credit in photos)
    svg = render("gallery.svg", photos=photos, lines=lines, font=FONT)
    caption = "Drawn at random, with the credit that the dataset gives, or else the sample's id."
    return Figure("figure-2-samples", "Sample photos", caption, {"": Drawing(svg)})


def stages_figure(example: Example) -> Figure:
    card = example.card
    stages = [card.lines_in(stage) for stage in range(len(STAGE_NAMES))]
    remarks = [f"{call.label}: {call.request} → {call.result}" for call in card.calls]
    stages[-1] += [
        [Passage(remark, None, ())] for remark in remarks + [NARRATED] * bool(card.narrated)
    ]
    wrapped = [
        _wrapped(stage or [[Passage("Nothing at this stage.", None, ())]]) for stage in stages
    ]
    svg = render(
        "stages.svg",
        heading=[
            _sized(line, bold=True) for line in wrap(example.heading, _HEADING_WIDTH, bold=True)
        ],
        stages=zip(STAGE_NAMES, wrapped, strict=True),
        lines=max(map(len, wrapped)),
        font=FONT,
    )
    return Figure("figure-6-stages", "One reply, by stage", example.caption, {"": Drawing(svg)})


def _sized(line: str, size: int = LABEL_SIZE, *, bold: bool = False) -> tuple[str, str]:
    return line, fixed_width(text_width(line.strip(), size, bold=bold))


def _lines(text: str) -> list[tuple[str, str]]:
    lines = wrap(text, _PHOTO_WIDTH, _CREDIT_SIZE)[:_MOST_CREDIT_LINES]
    return [_sized(line, _CREDIT_SIZE) for line in lines]


def _wrapped(paragraphs: Iterable[Sequence[Passage]]) -> list[tuple[list[_Word], str]]:
    """Each line's words, and the attributes that fix its width."""
    lines: list[list[_Word]] = []
    for paragraph in paragraphs:
        lines += [[], []] if lines else [[]]
        for word in _words(paragraph):
            if _width([*lines[-1], word]) > _STAGE_WIDTH and word.text not in " ,.;:)":
                lines.append([])
            lines[-1].append(word)
    return [(line, fixed_width(_width(line))) for line in lines]


def _words(paragraph: Sequence[Passage]) -> Iterator[_Word]:
    for passage in paragraph:
        for word in re.findall(r"\S+|\s", visible(passage.text)):
            pieces = wrap(word, _STAGE_WIDTH, bold=True) if word.strip() else [" "]
            yield from (_Word(piece, bool(passage.cues)) for piece in pieces)


def _width(words: Iterable[_Word]) -> float:
    return sum(text_width(word.text, bold=word.is_cue) for word in words)
