"""Lays a reply out in the three stages of reasoning, and spots checks that it only narrates."""

import re
from dataclasses import dataclass

from geotell.cues.text import STAGE_NAMES, reasoning_text, sentence_spans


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

_SOURCE = re.compile(
    r"\b(?:(?:google|bing|apple|baidu|yandex) (?:maps?|earth|lens|images?|search)|street[ -]?view"
    r"|open ?street ?map|mapillary|(?:reverse[ -])?image search|(?:web|online|internet) search"
    r"|(?:satellite|aerial|street-level|online) (?:maps?|image(?:s|ry)|views?|photos)"
    r"|maps?|mapping (?:tools?|services?|data|software)|search(?:ed|ing)? (?:online|the web)"
    r"|(?:quick|a) search|searching for)\b",
    re.IGNORECASE,
)
_CONSULTED = re.compile(
    r"\b(?:check(?:ed|ing)|consult(?:ed|ing)|confirm(?:s|ed|ing)|verifi(?:es|ed)|verifying"
    r"|cross-(?:check|referenc)(?:ed|ing)|compar(?:ed|ing|ison)|match(?:es|ed|ing)|search(?:ed|ing)"
    r"|look(?:ed|ing) (?:it |this )?up|reveal(?:s|ed)|corroborat(?:es|ed)|pinpointed"
    r"|search\b.*\b(?:leads|points|places|shows|returns|yields)|(?:match|aligns?)(?: \w+ly| with)+"
    r"|match (?=satellite|street|google)|looking at"
    r"|(?:I|we) (?:used|found|located|opened|looked)|according to"
    r"|(?:was|were) (?:identified|located|found|determined|obtained))\b",
    re.IGNORECASE,
)
_NOT_DONE = re.compile(
    r"\b(?:no|not|cannot|without|unable|would|could|should|might|may|if|need(?:s|ed)?|requires?"
    r"|recommend\w*|you|try|will|to be|can|our search|the search|watermark|logo|interface"
    r"|copyright|quality)\b|n['’]t\b",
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


def claims_map_check(text: str) -> bool:
    """Whether the text says that a map, street imagery or a search was consulted."""
    return bool(_SOURCE.search(text)) and any(
        _SOURCE.search(sentence) and _CONSULTED.search(sentence) and not _NOT_DONE.search(sentence)
        for sentence in _sentences(text)
    )


def _sentences(text: str) -> list[str]:
    stripped = (text[start:end].strip() for start, end in sentence_spans(text))
    return list(filter(None, stripped))


def _stage_of(sentence: str) -> str:
    if _CHECKS.search(sentence) or claims_map_check(sentence):
        return "verification"
    return "analysis" if _INFERS.search(sentence) else "perception"
