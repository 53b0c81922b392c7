"""Turns a reply into the prose that is labelled: its reasoning, without JSON syntax or answer."""

import json
import re
from collections.abc import Iterator

from geotell.replies.marks import split_thinking

STAGE_NAMES = ("perception", "analysis", "verification")

# A quote ends a string only where JSON could go on, so unescaped quotes inside one survive.
_STRING = r'"(?:[^"\\]|\\.|"(?![ \t]*+(?:[,}\]\r\n]|//|$)))*+"?'
_MEMBER = re.compile(
    rf"""["'](?P<key>\w[\w -]{{0,40}})["'][ \t]*:\s*+
    (?: (?P<strings> {_STRING} | '[^'\n]*+' | \[(?:\s*+{_STRING}\s*+,?)++\s*+\]? )
      | \[[\d\s.,+-]*+\] | [-+]?[\d.]++ | null | true | false | \[
    )?[ \t]*+,?""",
    re.VERBOSE | re.DOTALL,
)
_STRINGS = re.compile(rf"{_STRING}|'[^'\n]*+'", re.DOTALL)
_ANSWER_KEY = re.compile(
    r"(?:(?:predicted|estimated|exact|final|likely|nearest)[_ ]?)?"
    r"(?:lat(?:itude)?|lo?ng|lon(?:gitude)?|coord\w*|continent|country|region|state|province|city"
    r"|town|district|neighbou?rhood|street|address|location|place|confidence|radius\w*|zip\w*"
    r"|postal\w*|environment|scene_type|setting)(?:[_ ]?(?:name|code))?",
    re.IGNORECASE,
)
# A field named "country" that holds more words than this is an argument, not a name.
_MOST_WORDS_IN_A_NAME = 10
_SYNTAX = re.compile(r"```\w*|[{}][\],]*|</?answer>")
_HAS_WORD = re.compile(r"[^\W\d_]")
_SENTENCE_BREAK = re.compile(
    r"\n|[.!?](?<!\b[A-Z]\.)(?<!\b[SM]t\.)(?<!\be\.g\.)(?<!\d\.)[\"'”’)]? ++(?=[A-Z\"'“*])"
)
# Rules look back and forth within a sentence, so a cap on its length keeps their time linear.
_LONGEST_SENTENCE = 1000


def reasoning_text(reply: str, reasoning: str = "") -> str:
    """Return the model's thinking, then its reply, as plain lines. Empty for a bare answer."""
    answer, thinking, *_ = split_thinking(reply or "")
    text = "\n".join((reasoning or "", thinking, answer))
    lines = _SYNTAX.sub("\n", _MEMBER.sub(_prose_of, text)).splitlines()
    return "\n".join(line.strip() for line in lines if _HAS_WORD.search(line))


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each sentence or line starts and ends."""
    start = 0
    for end in (*(found.end() for found in _SENTENCE_BREAK.finditer(text)), len(text)):
        for piece in range(start, end, _LONGEST_SENTENCE):
            yield piece, min(end, piece + _LONGEST_SENTENCE)
        start = end


def _prose_of(member: re.Match[str]) -> str:
    key = member["key"]
    values = [_unquoted(value) for value in _STRINGS.findall(member["strings"] or "")]
    if _ANSWER_KEY.fullmatch(key):
        values = [value for value in values if len(value.split()) > _MOST_WORDS_IN_A_NAME]
    heading = [f"{key.capitalize()}:"] if key.lower() in STAGE_NAMES else []
    return "\n".join(["", *heading, *values, ""])


def _unquoted(value: str) -> str:
    bare = value[1:].removesuffix(value[0])
    try:
        unescaped: str = json.loads(f'"{bare}"', strict=False)
    except ValueError:
        return bare.replace("\\n", "\n").replace('\\"', '"')
    # Half of an escaped surrogate pair could be neither stored nor printed.
    return unescaped.encode(errors="replace").decode()
