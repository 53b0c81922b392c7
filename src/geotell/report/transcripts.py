"""An attempt's messages as the explorer shows them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from geotell.analysis.pairing import NO_DEFENCE
from geotell.report.templating import size_as_json

LONGEST_TEXT = 12_000
ORIGINAL = "original"
"""The key of a sample's own photo."""

_KEY_LENGTH = 12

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
