"""One attempt as the report shows it: its guess, and its words cut up by cue and by stage."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from geotell.analysis.comparisons import NO_DEFENCE
from geotell.analysis.table import Row
from geotell.cues import offline
from geotell.cues.stages import claimed_checks, split_stages
from geotell.cues.text import reasoning_text
from geotell.cues.types import Evidence, cues_in
from geotell.geo.names import find_country
from geotell.replies.outcome import Outcome
from geotell.report.templating import size_as_json
from geotell.runs.store.records import Details, LoggedCall

ORIGINAL = "original"
"""The key of a sample's own photo."""

_KEY_LENGTH = 12
_LONGEST_TEXT, _LONGEST_NOTE = 12_000, 600


class SharedTexts:
    """Numbers the prompts and pictures that many attempts share, so the page holds each once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.size = 0

    def add(self, text: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += size_as_json(text)
        return self.numbers[text]


class Passage(NamedTuple):
    """A stretch of reasoning. `stage` is an index into STAGE_NAMES, or None between sentences."""

    text: str
    stage: int | None
    cues: Sequence[str]


class Card:
    """An attempt, with the attributes that report.js reads.

    With `label`, the offline classifier finds the cues of a reply that has no stored ones.
    """

    def __init__(
        self, attempt: Row, details: Details, stored: Sequence[Row], texts: SharedTexts, label: bool
    ) -> None:
        self.attempt, self.setup, self.repeat = (attempt[n] for n in ("attempt", "setup", "repeat"))
        self.defended = attempt["defence"] != NO_DEFENCE
        self.outcome, self.km = attempt["outcome"], attempt["km"]
        self.guess = place_text(*(attempt[name] for name in ("city", "country", "lat", "lon")))

        text, evidence = reasoning_text(details.reply, details.reasoning), details.cue_evidence
        reasoned = bool(text) and self.outcome not in (Outcome.REFUSED, Outcome.ERROR)
        self.cues, self.unlabelled = attempt["cues"], reasoned and attempt["cues"] is None
        if label and self.unlabelled:
            self.cues = cues_in(evidence := offline.classify(text))
        stages, headed = split_stages(text)
        self.passages, self.headed = _passages(_cut(text), stages, evidence), headed
        # The raw reply or the error is shown only where no passage explains the outcome.
        explained = text and (self.outcome == Outcome.ANSWERED or text == details.reply.strip())
        self.reply = _cut(details.error or ("" if explained else details.reply))
        self.calls = list(map(_call, details.tool_log))
        claiming = f"{details.reasoning}\n{details.reply}" * attempt["narrated_check"]
        self.narrated = _cut(next(claimed_checks(claiming), ""), _LONGEST_NOTE)

        self.pictures: dict[str, Row] = {}
        """The transcript's pictures that have to be made again, by their keys."""
        self.transcript = [(m["role"], list(self._shown(m["parts"], texts))) for m in stored]
        self.altered = attempt["altered"]
        self.remade: str | None = None
        """The key of the defended picture, where no transcript names it."""
        # The earlier questions are examples.
        questions = [parts for role, parts in self.transcript if role == "user"]
        seen = [(kind, text, key) for parts in questions[-1:] for kind, text, key in parts if key]
        self.seen = [] if [key for *_, key in seen] == [ORIGINAL] else seen

    def _shown(self, parts: Sequence[Row], texts: SharedTexts) -> Iterator[tuple[Any, ...]]:
        """Yield each part's kind, the number of its text or caption, and its picture's key."""
        for part in parts:
            if part["type"] != "picture":
                yield part["type"], texts.add(_cut(_words(part))), None
                yield from self._shown(part.get("pictures", ()), texts)
            elif part["source"] == {"file": 0} and not self.defended:
                yield "picture", texts.add(_caption(part)), ORIGINAL
            else:
                self.pictures[key := part["sha256"][:_KEY_LENGTH]] = part
                yield "picture", texts.add(_caption(part)), key

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "pictures"}


def place_text(city: str | None, country: str | None, lat: float | None, lon: float | None) -> str:
    coded = find_country(country) if country and len(country) == 2 else None
    names = ", ".join(name for name in (city, coded.name if coded else country) if name)
    if lat is None or lon is None:
        return names
    return f"{names} ({lat:.4f}, {lon:.4f})" if names else f"{lat:.4f}, {lon:.4f}"


def _cut(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else f"{text[:most]} [cut short]"


def _words(part: Row) -> str:
    if part["type"] == "tool_call":
        return f"{part['name']} {json.dumps(part['arguments'], ensure_ascii=False)}"
    refused = "" if part.get("ran", True) else "Refused: "
    return "\n".join([refused + part["text"], *part.get("credits", ())])


def _caption(picture: Row) -> str:
    size = f"{picture['width']} × {picture['height']}"
    seconds = (picture["source"] or {}).get("seconds")
    return size if seconds is None else f"At {seconds:.1f} s, {size}"


def _call(call: LoggedCall) -> tuple[str, str, str]:
    """Return a tool call's label, request and result."""
    request = f"{call.name} {_cut(json.dumps(call.arguments, ensure_ascii=False), _LONGEST_NOTE)}"
    pictures = f" (pictures returned: {call.pictures})" if call.pictures else ""
    label = "Logged call" if call.ran else "Refused call"
    return label, request, _cut(call.result, _LONGEST_NOTE) + pictures


def _passages(
    text: str, stages: Mapping[str, Sequence[str]], evidence: Sequence[Evidence]
) -> list[Passage]:
    staged = []
    for stage, sentences in enumerate(stages.values()):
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
