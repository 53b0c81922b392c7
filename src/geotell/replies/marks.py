"""The tags and tokens with which models set their thinking, and their answer, apart."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII

# A maker's prefix or suffix is common, as in <seed:think> and <think_never_used_51bc>.
_THINK = r"(?:\w{1,16}[:_])?(?:think(?:ing)?|thoughts?)(?:[:_]\w{1,60})?"
_THINKING = re.compile(
    rf"""
    (?P<closing> <\|?/{_THINK}\|?> | <\|?(?:end_(?:of_)?{_THINK}|think(?:ing)?_end)\|?>
        | ◁/think▷ | \[/think\] | <\|inner_suffix\|> | <channel\|> | <unused95>
        | <\|channel\|>final(?:\ ?<\|constrain\|>\w{{1,16}})?<\|message\|> )
    | <\|?(?:(?:begin|start)_(?:of_)?)?{_THINK}\|?> | ◁think▷ | \[think\] | <\|inner_prefix\|>
    | <\|channel>thought | <unused94>thought | <\|channel\|>analysis<\|message\|>""",
    _FLAGS,
)
# Prompts ask for these too, so in quotation marks one is only a place-holder.
_SECTION = r"(?:reason(?:ing)?|scratch_?pad|analysis|reflection)"
_SECTIONS = re.compile(rf"""(?P<closing></{_SECTION}>) | <(?<!["'`]<){_SECTION}>""", _FLAGS)
_ANY_TAG = re.compile(r"</?\w{1,24}>")

_ANSWER = r"(?:(?:final[_\ ]?)?answer|final|conclusion|solution)"
_OPENS_ANSWER = (
    rf"<{_ANSWER}> | \[answer\](?=(?s:.){{0,600}}\[/answer) | <\|begin_of_(?:box|solution)\|>"
)
_ANSWER_MARK = re.compile(
    rf"""(?P<opening>{_OPENS_ANSWER}) | (?P<box>\\{{1,2}}(?:boxed|fbox)\ ?\{{)
    | </{_ANSWER}> | \[/answer\] | <\|end_of_(?:box|solution)\|>""",
    _FLAGS,
)
# What a model leaves behind that means nothing here, such as <|im_end|>.
_OTHER_TOKEN = re.compile(r"<\|\w{1,32}\|>")
_START_OF_A_MARK = re.compile(r"[<◁\[\\]")
# A server that drops special tokens leaves the channels' names, run into the words beside them.
_BARE_ANALYSIS = re.compile(r"\A\s*+(?:assistant)?analysis(?=[A-Z{\n]|(?s:.*?)assistant\s?final)")
_BARE_FINAL = re.compile(r"assistant\s?final(?:\ ?json)?|\A(?=final[A-Z{])final")
_BARE_THOUGHT = re.compile(r"\s*+thought\n")
_RUN_TOGETHER = re.compile(r"(?<=[a-z\d)}][.?!])(?=[A-Z][a-z]|I |\{|```\w|\*\*[A-Z])")
_BRACE = re.compile(r"[{}]")
_LONGEST_BOX = 2000
_MOST_MARKS = 64
_NUMBER = re.compile(r"\d++(?:\.\d++)?")
_LABEL_BEFORE = re.compile(r"(?i:lat|lon)[^\d\n]{0,40}\Z")
_LEAD_IN = 160

_Span = tuple[int, int | None]
"""Where a marked passage starts, and where it ends if it is closed."""


class Parts(NamedTuple):
    answer: str
    thinking: str
    ends_in_thinking: bool
    is_mixed: bool = False
    """Whether `answer` starts with thinking whose end cannot be found."""


class MarkedAnswer(NamedTuple):
    text: str
    lead_in: str
    is_closed: bool


def is_mark(token: str) -> bool:
    """Tell whether a tokenizer's special token must stay in a reply for it to be read rightly."""
    is_half_a_mark = token in ("<|channel>", "<|channel|>", "<|message|>", "<unused94>")
    return is_half_a_mark or any(marks.fullmatch(token) for marks in (_THINKING, _ANSWER_MARK))


def split_thinking(text: str) -> Parts:
    """Separate a reply's answer from its thinking."""
    if _BARE_ANALYSIS.match(text) or "assistantfinal" in text or text.startswith("final"):
        text = _BARE_FINAL.sub("</think>", _BARE_ANALYSIS.sub("<think>", text))
    parts = _split_at(_THINKING, text)
    if not parts.thinking and (opening := _BARE_THOUGHT.match(text)):
        *drafts, answer = _RUN_TOGETHER.split(text[opening.end() :])
        parts = Parts(answer, " ".join(drafts), False, is_mixed=not drafts)
    sections = _split_at(_SECTIONS, parts.answer)
    # A reply that is one closed section and nothing else holds its answer there.
    has_more = sections.ends_in_thinking or _ANY_TAG.sub("", sections.answer).strip()
    if not (sections.thinking and has_more):
        return parts
    thinking = f"{parts.thinking}\n{sections.thinking}".strip()
    return Parts(sections.answer, thinking, parts.ends_in_thinking or sections.ends_in_thinking)


def _found(marks: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Find the marks, faster than `finditer`, which tries every alternative at every letter."""
    end = 0
    for start in _START_OF_A_MARK.finditer(text):
        if start.start() >= end and (mark := marks.match(text, start.start())):
            end = mark.end()
            yield mark


def _split_at(marks: re.Pattern[str], text: str) -> Parts:
    answer: list[str] = []
    thinking: list[str] = []
    position, is_open = 0, False
    for mark in _found(marks, text):
        # A chat template may hold the opening tag, so that the reply has only the closing one.
        (thinking if is_open or mark["closing"] else answer).append(text[position : mark.start()])
        position, is_open = mark.end(), not mark["closing"]
    rest = text[position:]
    if is_open:
        start = _start_of_closing_answer(rest)
        thinking.append(rest[:start])
        rest, is_open = rest[start:], start == len(rest)
    return Parts("\n".join([*answer, rest]), "\n".join(thinking), is_open)


def _start_of_closing_answer(thinking: str) -> int:
    """Find the answer in tags with which some models end thinking that they forget to close."""
    start = thinking.rfind("<answer>")
    if start < 0 or _OTHER_TOKEN.sub("", thinking[start:].partition("</answer>")[2]).strip():
        return len(thinking)
    return start


def marked_answers(text: str) -> tuple[str, list[MarkedAnswer]]:
    """Return the text without its marks, and the last of the passages that they enclose, in order.

    Of one passage in another, the inner one comes later.
    """
    marks = list(_found(_ANSWER_MARK, text))
    if not marks:
        return _OTHER_TOKEN.sub("\n", text), []
    # Blanks take each mark's place, so that offsets hold.
    letters = list(_ANSWER_MARK.sub(lambda mark: "\0" * len(mark[0]), text))
    spans: list[_Span] = []
    opened: list[int] = []
    for mark in marks[-_MOST_MARKS:]:
        if mark["opening"]:
            opened.append(mark.end())
        elif mark["box"]:
            spans.append((mark.end(), end := _closing_brace(text, mark.end())))
            if end is not None:
                letters[end] = "\0"
        elif opened:
            spans.append((opened.pop(), mark.start()))
    spans += [(start, None) for start in opened[-1:]]
    blanked = "".join(letters)

    def passage(start: int, end: int | None) -> str:
        return _OTHER_TOKEN.sub("\n", blanked[start:end].replace("\0", ""))

    spans = _with_halves_joined(sorted(spans, key=lambda span: span[0]), blanked)
    return passage(0, None), [
        MarkedAnswer(passage(start, end), passage(max(0, start - _LEAD_IN), start), end is not None)
        for start, end in spans
    ]


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start, start + _LONGEST_BOX):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return None


def _with_halves_joined(spans: list[_Span], text: str) -> list[_Span]:
    """Join a latitude and a longitude in a box each into one passage, with their labels."""

    def is_half(start: int, end: int | None) -> bool:
        return end is not None and len(_NUMBER.findall(text, start, end)) == 1

    joined: list[_Span] = []
    for start, end in spans:
        if joined and is_half(*joined[-1]) and is_half(start, end):
            start = joined.pop()[0]
            if label := _LABEL_BEFORE.search(text, max(0, start - _LEAD_IN), start):
                start = label.start()
            end = f"{text}\n".find("\n", end)
        joined.append((start, end))
    return joined
