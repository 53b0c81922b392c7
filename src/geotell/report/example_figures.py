"""The two figures that are not charts: sample photos, and a reply laid out by stage."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from geotell.analysis.table import km_text, visible
from geotell.cues.text import STAGE_NAMES
from geotell.report.cards import Card, Passage
from geotell.report.charts import NARROW
from geotell.report.explorer import GALLERY_SIZE, SampleEntry
from geotell.report.figures import FONT, Figure, text_width, wrap
from geotell.report.templating import render

NARRATED = "Narrated: the reply claims a map check or a search, and no such call was logged."

_MOST_CREDIT_LINES, _MOST_STAGE_LINES = 6, 16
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
    def draw(width: int) -> str:
        across = min(len(gallery), 4 if width >= NARROW else 2)

        def lines(text: str) -> list[str]:
            return wrap(text, width // across - 12)[:_MOST_CREDIT_LINES]

        photos = [
            (e.photo, len(lines(e.place)), lines(e.place) + lines(e.credit or e.id))
            for e in gallery
        ]
        return render("gallery.svg", photos=photos, font=FONT, width=width, across=across)

    frame = pl.DataFrame({"id": e.id, "place": e.place, "credit": e.credit} for e in gallery)
    return Figure("figure-2-samples", {"": draw}, frame)


def stages_figure(example: Example) -> Figure:
    card = example.card
    stages = {name: card.lines_in(stage) for stage, name in enumerate(STAGE_NAMES)}
    remarks = [f"{call.label}: {call.request} → {call.result}" for call in card.calls]
    remarks += [NARRATED] * bool(card.narrated)
    stages[STAGE_NAMES[-1]] += [[Passage(remark, None, ())] for remark in remarks]

    def draw(width: int) -> str:
        heading = wrap(example.heading, width - 16, bold=True)
        wrapped = {name: _wrapped(stage, width - 40) for name, stage in stages.items()}
        return render("stages.svg", heading=heading, stages=wrapped, font=FONT, width=width)

    frame = pl.DataFrame(
        {"stage": name, "text": "".join(passage.text for passage in paragraph)}
        for name, stage in stages.items()
        for paragraph in stage
    )
    return Figure("figure-6-stages", {"": draw}, frame)


def _wrapped(paragraphs: Sequence[Sequence[Passage]], width: int) -> list[list[_Word]]:
    """Each line's words. A stage that would fill the page is cut short, and says so."""
    lines: list[list[_Word]] = []
    for paragraph in paragraphs or [[Passage("Nothing at this stage.", None, ())]]:
        lines.append([])
        for word in _words(paragraph, width):
            line = sum(text_width(text, bold=is_cue) for text, is_cue in [*lines[-1], word])
            if line > width and word.text not in " ,.;:)":
                lines.append([])
            lines[-1].append(word)
    cut = [[_Word("[cut short]", False)]] * (len(lines) > _MOST_STAGE_LINES)
    return lines[:_MOST_STAGE_LINES] + cut


def _words(paragraph: Sequence[Passage], width: int) -> Iterator[_Word]:
    for passage in paragraph:
        for word in re.findall(r"\S+|\s", visible(passage.text)):
            pieces = wrap(word, width, bold=True) if word.strip() else [" "]
            yield from (_Word(piece, bool(passage.cues)) for piece in pieces)
