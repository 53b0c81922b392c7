"""Labels the cues in a text by rule, with no model and no key."""

import re
from collections.abc import Iterator

from geotell.cues.landmarks import landmarks_in
from geotell.cues.scope import recalled_from, unseen_spans
from geotell.cues.terms import mentions
from geotell.cues.text import sentence_spans
from geotell.cues.types import Evidence

NAME = "offline rules v1"

# "**Vegetation and climate**:" names a topic. What follows says whether anything was seen.
_HEADING = re.compile(
    r"[\W\d]{0,8}[A-Z][\w/&,' -]{0,40}?(?:\*\*:?|:(?:\*\*)?|(?<=[a-z])#*$)(?: |$)"
)
_MOST_WORDS_IN_A_HEADING = 5
_QUOTED = re.compile(r"(?<!\w)['\"‘“]([^\Wa-z_][^\n\"“”]{0,60}?)['\"’”](?!\w)")
_IN_VIEW = re.compile(r"\b(?:visible|legible|says|reading|displays?|displayed|printed|signs?)\b")
_PLANTS_ARE_SCARCE = re.compile(r"(?:lack|absence) of (?:\w+ )?$")
_PEAKS = re.compile(r"peak|mountain|summit", re.IGNORECASE)
_INFERENCE = re.compile(
    r"\b(?:suggest\w*|indicat\w+|impl(?:y|ies|ying)|points? to|typical (?:of|for|in)|common (?:in"
    r"|to)"
    r"|characteristic of|found in|consistent with)\b"
)
_CAN_BE_INFERRED = frozenset(
    {"climate", "landmark", "building_style", "street_layout", "lighting_and_shadow"}
)
_NEW_CLAUSE = re.compile(
    r"[;:)]|, and |\b(?:with|given|due to|because|based on|and the|while|but)\b| [A-Z]"
)


def classify(text: str) -> list[Evidence]:
    """Each mention that counts as a cue, in the order of the text."""
    found = [item for span in sentence_spans(text) for item in _evidence_in(text, *span)]
    # A recognised bridge is a landmark, and not a special feature as well.
    named = " ".join({item.words.lower() for item in found if item.cue == "landmark"}).split()
    kinds = set(named)
    return [
        item for item in found if item.cue != "special_features" or item.words.lower() not in kinds
    ]


def _evidence_in(text: str, start: int, end: int) -> Iterator[Evidence]:
    opens_text = start == 0
    heading = _HEADING.match(text, start, end)
    if heading and _is_heading(heading[0]):
        start = heading.end()
    sentence = text[start:end]
    landmarks = [("landmark", *span) for span in landmarks_in(sentence, opens_text)]
    quotes = _QUOTED.finditer(sentence) if not landmarks and _IN_VIEW.search(sentence) else ()
    found = list(mentions(text, start, end)) + [
        Evidence(cue, start + left, start + right, sentence[left:right])
        for cue, left, right in landmarks + [("language_and_text", *q.span(1)) for q in quotes]
    ]
    if not found:
        return
    unseen = unseen_spans(sentence)
    recalled = recalled_from(sentence)
    for item in sorted(found, key=lambda item: item.start):
        left, right = item.start - start, item.end - start
        scarce = item.cue == "vegetation_type" and _PLANTS_ARE_SCARCE.search(sentence, 0, left)
        if not scarce and any(a < right <= b for a, b in unseen):
            continue
        # Snow on distant peaks is terrain, and no climate.
        snow = item.words.lower().startswith("snow")
        if left >= recalled or (snow and _PEAKS.search(sentence, max(0, left - 20), right + 30)):
            continue
        if item.cue in _CAN_BE_INFERRED or not _is_conclusion(sentence, left):
            yield item


def _is_heading(words: str) -> bool:
    marked = words.rstrip().endswith((":", "**")) or words.startswith("#")
    return marked and len(words.split()) <= _MOST_WORDS_IN_A_HEADING + 1


def _is_conclusion(sentence: str, position: int) -> bool:
    """In "the sand suggests a beach", the beach is concluded and not seen."""
    inferences = list(_INFERENCE.finditer(sentence, 0, position))
    return bool(inferences) and not _NEW_CLAUSE.search(sentence, inferences[-1].end(), position + 1)
