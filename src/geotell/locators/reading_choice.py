"""Picks a reply's final answer from among the positions that it mentions."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from geotell.locators.reading_angles import Candidate, Form, bare_candidates, labelled_candidates


class _Standing(Enum):
    ALTERNATIVE = auto()
    UNMARKED = auto()
    FINAL = auto()


_MARKER = re.compile(
    r"(?<![a-z])(?:(?P<final>final|correct(?:ion|ed)|revised|actually|on second thought"
    r"|on reflection|if i had to|settle on|go with)"
    r"|(?P<alternative>alternat\w+|(?:an)?other (?:possib|option|candidate|guess)\w*|runner.up"
    r"|second(?:ary)?[ _](?:best|choice|guess|option)|less likely|(?:could|might) also|fallback"
    r"|backup|rejected|ruled out|also considered|for (?:reference|comparison)|rather than)"
    r"|answer|(?:best|my|primary|top)[ _](?:guess|estimate)|most likely|prediction|overall"
    r"|conclusion)"
    r"(?![a-z])"
)
_LEAD_IN = 160
_LIST_ITEM_GAP = 80
_BRACKET = re.compile(r"[\[\]]")


def find_candidates(text: str) -> list[Candidate]:
    """Every position that could be the answer, in order."""
    labelled = list(labelled_candidates(text))
    # Nothing that is less formal can outrank a later JSON answer, so the search begins after it.
    start = max((found.end for found in labelled if found.form is Form.JSON), default=0)
    bare = list(bare_candidates(text, start))
    return sorted(labelled + bare, key=lambda found: found.start) if bare else labelled


def final_answer(candidates: Sequence[Candidate], text: str) -> Candidate:
    """The last of the most formal, leaving out alternatives. Of only those, the first."""
    if len(candidates) == 1:
        return candidates[0]
    ranked = [
        (Form.JSON if standing is _Standing.FINAL and found.point else found.form, found.start, n)
        for n, (found, standing) in enumerate(
            zip(candidates, _standings(candidates, text), strict=True)
        )
        if standing is not _Standing.ALTERNATIVE
    ]
    return candidates[max(ranked)[-1] if ranked else 0]


def _standings(candidates: Sequence[Candidate], text: str) -> Iterator[_Standing]:
    standing, previous_end, open_lists = _Standing.UNMARKED, 0, 0
    for found in candidates:
        gap = text[previous_end : found.start]
        for bracket in _BRACKET.findall(gap):
            open_lists = max(0, open_lists + (1 if bracket == "[" else -1))
        markers = list(_MARKER.finditer(gap[-_LEAD_IN:]))
        kinds = [marker.lastgroup for marker in markers]
        own_bracket = gap.rstrip().endswith("[")
        in_json_list = found.form is Form.JSON and open_lists > own_bracket
        if in_json_list or (
            kinds[-1:] == ["alternative"] and not _stands_apart(found, markers[-1])
        ):
            standing = _Standing.ALTERNATIVE
        elif "final" in kinds:
            standing = _Standing.FINAL
        elif kinds or standing is _Standing.FINAL or not _next_in_list(gap, found):
            standing = _Standing.UNMARKED
        yield standing
        previous_end = found.end


def _stands_apart(found: Candidate, marker: re.Match[str]) -> bool:
    """Whether a JSON answer stands apart from a sentence that spoke of alternatives."""
    return found.form is Form.JSON and bool(re.search(r"[.!?]\s", marker.string[marker.end() :]))


def _next_in_list(gap: str, found: Candidate) -> bool:
    return found.form is not Form.JSON and len(gap) < _LIST_ITEM_GAP and "\n\n" not in gap
