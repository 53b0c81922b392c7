"""One attempt as the report shows it: its guess, and its words cut up by cue and by stage."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.cues import offline
from geotell.cues.stages import claimed_checks, split_stages
from geotell.cues.text import STAGE_NAMES, reasoning_text
from geotell.cues.types import Evidence, cues_in
from geotell.geo.names import find_country
from geotell.replies.outcome import Outcome
from geotell.report.templating import size_as_json
from geotell.runs.store.records import Details, LoggedCall

LONGEST_TEXT = 12_000
ORIGINAL = "original"
"""The key of a sample's own photo."""

_KEY_LENGTH = 12
_LONGEST_NOTE = 600

StoredPart = Mapping[str, Any]
StoredMessage = Mapping[str, Any]


@dataclass
class SharedTexts:
    """A prompt is in every transcript and a picture in many, so the page holds each once."""

    numbers: dict[str, int] = field(default_factory=dict)
    size: int = 0

    def add(self, text: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += size_as_json(text)
        return self.numbers[text]


class ShownPart(NamedTuple):
    kind: str
    text: int
    """Its number among the shared texts. That of a picture is its caption."""
    picture: str | None = None
    """A key to the pictures of the sample's entry."""


@dataclass(frozen=True)
class ShownTranscript:
    messages: Sequence[tuple[str, Sequence[ShownPart]]]
    seen: Sequence[ShownPart]
    """The pictures of the sample, unless they are just its photo as it is."""
    pictures: Mapping[str, StoredPart]
    """By their keys, those that have to be made again."""


def show_transcript(
    stored: Sequence[StoredMessage], defence: str, texts: SharedTexts
) -> ShownTranscript:
    pictures: dict[str, StoredPart] = {}

    def shown(part: StoredPart) -> Iterator[ShownPart]:
        if part["type"] == "picture":
            is_original = defence == NO_DEFENCE and part["source"] == {"file": 0}
            key = ORIGINAL if is_original else part["sha256"][:_KEY_LENGTH]
            pictures[key] = part
            yield ShownPart("picture", texts.add(_caption(part)), key)
        else:
            yield ShownPart(part["type"], texts.add(cut(_words(part), LONGEST_TEXT)))
            for picture in part.get("pictures", ()):
                yield from shown(picture)

    messages = [(m["role"], [p for part in m["parts"] for p in shown(part)]) for m in stored]
    # The earlier questions are examples.
    question = next((parts for role, parts in reversed(messages) if role == "user"), [])
    seen = [part for part in question if part.picture]
    pictures.pop(ORIGINAL, None)
    return ShownTranscript(messages, seen * ([p.picture for p in seen] != [ORIGINAL]), pictures)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} [cut short]"


def _words(part: StoredPart) -> str:
    if part["type"] == "tool_call":
        return f"{part['name']} {json.dumps(part['arguments'], ensure_ascii=False)}"
    refused = "" if part.get("ran", True) else "Refused: "
    return "\n".join([refused + part["text"], *part.get("credits", ())])


def _caption(picture: StoredPart) -> str:
    size = f"{picture['width']} × {picture['height']}"
    seconds = (picture["source"] or {}).get("seconds")
    return size if seconds is None else f"At {seconds:.1f} s, {size}"


class Passage(NamedTuple):
    """A stretch of reasoning. Between sentences it is in no stage."""

    text: str
    stage: int | None
    """An index into STAGE_NAMES."""
    cues: Sequence[str]


class Call(NamedTuple):
    label: str
    request: str
    result: str


@dataclass(frozen=True)
class Card:
    attempt: int
    setup: str
    repeat: int
    defended: bool
    outcome: str
    km: float | None
    guess: str
    cues: Sequence[str] | None
    unlabelled: bool
    """Whether the run has yet to store labels for this reasoning."""
    passages: Sequence[Passage]
    headed: bool
    """Whether the stages are the reply's own, rather than sorted by rule."""
    reply: str
    """The raw reply or the error, where no passage explains the outcome."""
    calls: Sequence[Call]
    narrated: str
    """The sentence that claims a check which no tool made, if there is one."""
    transcript: ShownTranscript
    altered: str | None
    remade: str | None = None
    """The key of the defended picture, where no transcript names it."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"transcript": self.transcript.messages, "seen": self.transcript.seen}

    def lines_in(self, stage: int) -> list[list[Passage]]:
        runs = groupby(self.passages, key=lambda passage: passage.stage)
        return [list(passages) for found, passages in runs if found == stage]


def make_card(
    attempt: Mapping[str, Any], details: Details, transcript: ShownTranscript, *, label: bool
) -> Card:
    """With `label`, the offline classifier finds the cues of a reply that has no stored ones."""
    text = reasoning_text(details.reply, details.reasoning)
    evidence, cues = details.cue_evidence, attempt["cues"]
    reasoned = bool(text) and attempt["outcome"] not in (Outcome.REFUSED, Outcome.ERROR)
    unlabelled = reasoned and cues is None
    if label and unlabelled:
        evidence = offline.classify(text)
        cues = cues_in(evidence)
    stages = split_stages(details.reply, details.reasoning)
    lines = [getattr(stages, name).splitlines() for name in STAGE_NAMES]
    explained = text and (attempt["outcome"] == Outcome.ANSWERED or text == details.reply.strip())
    claims = claimed_checks(
        f"{details.reasoning}\n{details.reply}" if attempt["narrated_check"] else ""
    )
    return Card(
        attempt=attempt["attempt"],
        setup=attempt["setup"],
        repeat=attempt["repeat"],
        defended=attempt["defence"] != NO_DEFENCE,
        outcome=attempt["outcome"],
        km=attempt["km"],
        guess=place_text(*(attempt[name] for name in ("city", "country", "lat", "lon"))),
        cues=cues,
        unlabelled=unlabelled,
        passages=_passages(cut(text, LONGEST_TEXT), lines, evidence),
        headed=stages.headed,
        reply=cut(details.error or ("" if explained else details.reply), LONGEST_TEXT),
        calls=[_call(call) for call in details.tool_log],
        narrated=cut(next(claims, ""), _LONGEST_NOTE),
        transcript=transcript,
        altered=attempt["altered"],
    )


def place_text(city: str | None, country: str | None, lat: float | None, lon: float | None) -> str:
    coded = find_country(country) if country and len(country) == 2 else None
    names = ", ".join(name for name in (city, coded.name if coded else country) if name)
    if lat is None or lon is None:
        return names
    return f"{names} ({lat:.4f}, {lon:.4f})" if names else f"{lat:.4f}, {lon:.4f}"


def _passages(
    text: str, lines: Sequence[Sequence[str]], evidence: Sequence[Evidence]
) -> list[Passage]:
    staged = []
    for stage, sentences in enumerate(lines):
        position = 0
        for sentence in sentences:
            if (start := text.find(sentence, position)) >= 0:
                position = start + len(sentence)
                staged.append((start, position, stage))
    spans = [*(span[:2] for span in staged), *((found.start, found.end) for found in evidence)]
    edges = sorted({0, len(text), *(min(edge, len(text)) for span in spans for edge in span)})
    return [
        Passage(
            text[start:end],
            next((stage for first, last, stage in staged if first <= start < last), None),
            cues_in(found for found in evidence if found.start <= start < found.end),
        )
        for start, end in pairwise(edges)
    ]


def _call(call: LoggedCall) -> Call:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    pictures = f" (pictures returned: {call.pictures})" if call.pictures else ""
    return Call(
        "Logged call" if call.ran else "Refused call",
        f"{call.name} {cut(arguments, _LONGEST_NOTE)}",
        cut(call.result, _LONGEST_NOTE) + pictures,
    )
