"""Lays a reply out in the three stages of reasoning."""

import re
from dataclasses import dataclass

from geotell.cues.checks import claims_map_check
from geotell.cues.text import STAGE_NAMES, reasoning_text, sentence_spans

__all__ = ["Stages", "claims_map_check", "split_stages"]


@dataclass(frozen=True, slots=True)
class Stages:
    """A reply's own lines, by stage."""

    perception: str
    analysis: str
    verification: str
    headed: bool
    """Whether the model used these headings itself. If not, its sentences were sorted by rule."""


_HEADING = re.compile(
    rf"^[#*_ ]*+(?:(?:stage|step) )?(?:\d[.):]? *+)?[*_]*+({'|'.join(STAGE_NAMES)})"
    r"(?: stage)?(?: \([^)\n]{0,60}\))?[*_]*+ ?(?:[:–—]|- |$)[*_ ]*+",
    re.IGNORECASE | re.MULTILINE,
)
_INFERS = re.compile(
    r"\b(?:suggest|indicat|impl[iy]|typical|characteristic|consistent|common|likely|probabl"
    r"|resembl|reminiscent|points? to|because|therefore|based on|guess|estimat|narrow(?:s|ing)"
    r"|chose|could be|might be|rules? out|known for)",
    re.IGNORECASE,
)
_CHECKS = re.compile(
    r"\b(?:verif(?:y|ie[ds]|ying)|confirm|cross-(?:check|referenc)|double-check"
    r"|corroborat|match(?:es|ed)\b)",
    re.IGNORECASE,
)


def split_stages(reply: str, reasoning: str = "") -> Stages:
    """Follows the reply's own headings where it has them."""
    before, *sections = _HEADING.split(reasoning_text(reply, reasoning))
    headed = len({heading.lower() for heading in sections[::2]}) > 1
    lines: dict[str, list[str]] = {stage: [] for stage in STAGE_NAMES}
    unsorted = before if headed else "\n".join([before, *sections[1::2]])
    for sentence in _sentences(unsorted):
        lines[_stage_of(sentence)].append(sentence)
    if headed:
        for heading, body in zip(sections[::2], sections[1::2], strict=True):
            lines[heading.lower()].append(body.strip())
    perception, analysis, verification = ("\n".join(lines[stage]) for stage in STAGE_NAMES)
    return Stages(perception, analysis, verification, headed)


def _sentences(text: str) -> list[str]:
    stripped = (text[start:end].strip() for start, end in sentence_spans(text))
    return list(filter(None, stripped))


def _stage_of(sentence: str) -> str:
    if _CHECKS.search(sentence) or claims_map_check(sentence):
        return "verification"
    return "analysis" if _INFERS.search(sentence) else "perception"
