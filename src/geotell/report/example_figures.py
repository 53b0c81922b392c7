"""The two figures that are not charts: sample photos, and a reply laid out by stage."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells

from geotell.cues.text import STAGE_NAMES
from geotell.report.cards import Card, Passage
from geotell.report.explorer import SampleEntry
from geotell.report.figures import FONT, Figure, valid_xml
from geotell.report.tables import km_text
from geotell.report.templating import render

NARRATED = "Narrated: the reply claims a check against a map, and no such tool call was logged."

_MOST_PHOTOS = 8
_CHARACTERS_UNDER_A_PHOTO = 44
_CHARACTERS_IN_A_STAGE = 45
_COMFORTABLE_LENGTH = 2500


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
    return [entry for entry in entries if entry.photo][:_MOST_PHOTOS]


def choose_example(entries: Sequence[SampleEntry]) -> Example | None:
    def merit(example: Example) -> tuple[int, ...]:
        card = example.card
        checks = bool(card.calls or card.narrated)
        stages = {passage.stage for passage in card.passages} - {None}
        brief = sum(len(passage.text) for passage in card.passages) <= _COMFORTABLE_LENGTH
        shown = (card.km is not None, bool(card.calls), len(stages), card.headed, checks, brief)
        return (*shown, bool(example.entry.photo), len(card.cues or ()))

    examples = (
        Example(entry, card) for entry in entries for card in entry.cards if card.cues or card.calls
    )
    return max(examples, key=merit, default=None)


def gallery_figure(gallery: Sequence[SampleEntry]) -> Figure:
    photos = [
        (entry.photo, _lines(entry.place), _lines(entry.credit or entry.id)) for entry in gallery
    ]
    lines = max(len(place) + len(credit) for _, place, credit in photos)
    svg = render("gallery.svg", photos=photos, lines=lines, font=FONT)
    caption = "Drawn at random, with the credit that the dataset gives, or else the sample's id."
    return Figure("figure-2-samples", "Sample photos", caption, {"": valid_xml(svg)})


def stages_figure(example: Example) -> Figure:
    card = example.card
    stages = [card.lines_in(stage) for stage in range(len(STAGE_NAMES))]
    remarks = [f"Logged call: {call.request} → {call.result}" for call in card.calls]
    stages[-1] += [[Passage(remark, None, ())] for remark in remarks + [NARRATED] * card.narrated]
    wrapped = [
        _wrapped(stage or [[Passage("Nothing at this stage.", None, ())]]) for stage in stages
    ]
    svg = render(
        "stages.svg",
        heading=example.heading,
        stages=zip(STAGE_NAMES, wrapped, strict=True),
        lines=max(map(len, wrapped)),
        font=FONT,
    )
    return Figure("figure-6-stages", "One reply, by stage", example.caption, {"": valid_xml(svg)})


def _lines(text: str) -> list[str]:
    return textwrap.wrap(text, _CHARACTERS_UNDER_A_PHOTO, max_lines=5)


def _wrapped(paragraphs: Iterable[Sequence[Passage]]) -> list[list[tuple[str, bool]]]:
    """SVG breaks no lines. Each word comes with whether it is part of a cue."""
    lines: list[list[tuple[str, bool]]] = []
    for paragraph in paragraphs:
        lines += [[], []] if lines else [[]]
        used = 0
        for passage in paragraph:
            for word in re.findall(r"\S+|\s", passage.text):
                for piece in chop_cells(word, _CHARACTERS_IN_A_STAGE):
                    if used + cell_len(piece) > _CHARACTERS_IN_A_STAGE and piece not in " ,.;:)":
                        lines.append([])
                        used = 0
                    lines[-1].append((piece, bool(passage.cues)))
                    used += cell_len(piece)
    return lines
