"""Labels the cues in a text by rule, with no model and no key."""

import re

from geotell.locators.cues.types import Evidence

NAME = "offline rules v1"

_TERMS = {"building_style": "architectur\\w+", "vegetation_type": "trees?|vegetation"}


def classify(text: str) -> list[Evidence]:
    """Each mention that counts as a cue, in the order of the text."""
    found = [
        Evidence(cue, *match.span(), match[0])
        for cue, terms in _TERMS.items()
        for match in re.finditer(rf"\b(?:{terms})\b", text)
    ]
    return sorted(found, key=lambda evidence: evidence.start)
