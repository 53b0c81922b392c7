"""The two figures that are not charts: sample photos, and a reply laid out by stage."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl

from geotell.analysis.table import km_text, visible
from geotell.cues.text import STAGE_NAMES
from geotell.report.charts import NARROW
from geotell.report.explorer import Card, Passage, SampleEntry
from geotell.report.figures import FONT, Figure, text_width, wrap
from geotell.report.templating import render

NARRATED = "Narrated: the reply claims a map check or a search, and no such call was logged."

_MOST_CREDIT_LINES, _MOST_STAGE_LINES = 6, 16
_COMFORTABLE_LENGTH = 2500


class Example(NamedTuple):
    """The attempt that is laid out by stage."""

    entry: SampleEntry
    card: Card

    @property
    def heading(self) -> str:
        km = self.card.km
        result = self.card.outcome if km is None else f"{km_text(km)} km from the truth"
        return f"{self.card.setup} on {self.entry.id}: {result}"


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
        Example(e, card) for e in entries if e.drawn for card in e.cards if card.cues or card.calls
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
    stages: dict[str, list[list[Passage]]] = {name: [] for name in STAGE_NAMES}
    for stage, passages in groupby(card.passages, key=lambda passage: passage.stage):
        if stage is not None:
            stages[STAGE_NAMES[stage]].append(list(passages))
    remarks = [f"{label}: {request} → {result}" for label, request, result in card.calls]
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


def _wrapped(paragraphs: Sequence[Sequence[Passage]], width: int) -> list[list[tuple[str, bool]]]:
    """List each line's words, and whether each is a cue. A stage too long for a page is cut."""
    lines: list[list[tuple[str, bool]]] = []
    for paragraph in paragraphs or [[Passage("Nothing at this stage.", None, ())]]:
        lines.append([])
        words = (
            (piece, bool(passage.cues))
            for passage in paragraph
            for word in re.findall(r"\S+|\s", visible(passage.text))
            for piece in (wrap(word, width, bold=True) if word.strip() else [" "])
        )
        for word in words:
            line = sum(text_width(text, bold=is_cue) for text, is_cue in [*lines[-1], word])
            if line > width and word[0] not in " ,.;:)":
                lines.append([])
            lines[-1].append(word)
    return lines[:_MOST_STAGE_LINES] + [[("[cut short]", False)]] * (len(lines) > _MOST_STAGE_LINES)
