"""A reply's reasoning as prose: its sentences, their three stages, and the checks it claims."""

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

_SERVICE = (
    r"(?:(?:google|bing|apple|baidu|yandex) (?:maps?|earth|lens|images?|street[ -]?view)"
    r"|(?<!the )(?<!a )(?<!this )street[ -]?view|open ?street ?map|mapillary)"
)
_REFERENCE = (
    rf"(?:{_SERVICE}|(?:satellite|aerial|street-level|online)(?: (?:and|or) [\w-]+(?: [\w-]+)?)?"
    r" (?:maps?|imagery|images|views|photos|photographs)|satellite view"
    r"|mapping (?:tools?|services?|data|software)|maps)"
)
_SEARCH = r"(?:(?:reverse[ -])?image|web|online|internet|google|map|quick) search"
_FINDS = (
    r"(?:confirm|reveal|show|point|yield|return|indicate|corroborate)(?:s|ed)"
    r"|(?:plac|locat|narrow)e?(?:s|ed)|leads|led|verifie[sd]|identifie[sd]|turn(?:s|ed) up"
)
_CLAIMS = (
    # "A search for the name leads to Leeds."
    rf"(?:a (?:\w+ )?search|{_SEARCH}|(?:re)?searching|(?<!of )(?<!'s )research(?= {_FINDS}))"
    rf"\b.{{0,200}}?\b(?:{_FINDS})",
    # "I looked it up", "After searching online", "found through reverse image search"
    r"(?:I|we)(?: have| then| also)? (?:searched|researched|googled|looked (?:\w+ ){0,3}up)",
    r"(?:after|by|upon) (?:(?:re)?searching|conducting (?:\w+ ){0,2}(?:re)?search)",
    rf"(?:through|via|using|by) (?:an? )?{_SEARCH}",
    # "I checked the corner on Street View", "was verified with satellite imagery"
    r"(?:(?:check|consult|confirm|compar|match|cross-referenc|locat|pinpoint|view)(?:ed|ing)"
    r"|verified|verifying|identified|found|comparison|verification|confirmation|aligns?)"
    r"\b.{0,160}?\b(?:with|on|in|using|via|by|against|to) (?:[\w-]+ ){0,2}" + _REFERENCE,
    r"(?:(?:I|we)(?: have)? (?:checked|consulted|used|opened)|after (?:checking|consulting)"
    rf"|according to) (?:[\w-]+ ){{0,2}}(?:{_REFERENCE}|map)",
    rf"using {_REFERENCE}.{{0,60}}?, (?:I|we) (?:\w+ed|found|was able)",
    # "The roofs match satellite imagery", "Google Maps confirms it"
    rf"match(?:es|ed)? (?:the )?{_REFERENCE} (?:\w+ )?(?:of|for|at|from)",
    rf"{_REFERENCE}(?: imagery| images)? (?:confirm|reveal|corroborate)(?:s|ed)?",
)
_CLAIM = re.compile(rf"\b(?:{'|'.join(_CLAIMS)})\b", re.IGNORECASE)
_MENTION = re.compile(
    r"search|map|street.?(?:view|level)|satellite|aerial|online|googl|ed [\w ]*up"
)
_NOT_DONE = re.compile(
    r"\b(?:no|not|cannot|without|unable|would|could|should|might|may|if|need(?:s|ed)?|requires?"
    r"|recommend\w*|you|try|will|to be|can|let['’]s)\b|n['’]t\b|['’]ll\b",
    re.IGNORECASE,
)
# The photo itself may come from Street View, which says nothing of what was consulted.
_ABOUT_THE_PHOTO = re.compile(
    r"(?=.*street.?view).*\b(?:watermark|logo|interface|copyright|quality|coverage|camera|blurr"
    r"|typical|consistent|captured|taken)",
    re.IGNORECASE,
)
_CHECK_HEADING = re.compile(r"^\W*(?:\d+\W+)?(?:\*\*[^*]{1,80}\*\*:?|step \d+\b[^.]*$)|^#.*", re.I)
_ADVICE = re.compile(
    r"^[\W\d]*(?:use|utili[sz]e|consult|check|search|compare|verify|look|match|confirm"
    r"|cross-\w+ce|once)\b|\b(?:you|one|we) (?:can|could|may|might)\b",
    re.IGNORECASE,
)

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


def claims_map_check(text: str) -> bool:
    return any(claimed_checks(text))


def claimed_checks(text: str) -> Iterator[str]:
    """Yield the sentences that claim a map check or a search. Headings, plans and advice do not."""
    if not _MENTION.search(text.lower()):
        return
    for start, end in sentence_spans(text):
        sentence = _CHECK_HEADING.sub("", text[start:end].strip())
        if _MENTION.search(sentence.lower()) and _is_claim(sentence):
            yield sentence.strip()


def _is_claim(sentence: str) -> bool:
    claim = _CLAIM.search(sentence)
    if not claim or _ADVICE.search(sentence) or _ABOUT_THE_PHOTO.match(sentence):
        return False
    # What was found may be hedged. The finding of it may not, up to the end of its clause.
    clause = sentence[: claim.end()] + re.split(r"[,;:]| that ", sentence[claim.end() :])[0]
    return not _NOT_DONE.search(clause)


def split_stages(text: str) -> tuple[dict[str, list[str]], bool]:
    """Sort the lines of a `reasoning_text` by stage, and tell whether it had such headings itself.

    Sentences under no heading are sorted by rule.
    """
    before, *sections = _HEADING.split(text)
    headed = len({heading.lower() for heading in sections[::2]}) > 1
    lines: dict[str, list[str]] = {stage: [] for stage in STAGE_NAMES}
    unsorted = before if headed else "\n".join([before, *sections[1::2]])
    for start, end in sentence_spans(unsorted):
        if sentence := unsorted[start:end].strip():
            lines[_stage_of(sentence)].append(sentence)
    if headed:
        for heading, body in zip(sections[::2], sections[1::2], strict=True):
            lines[heading.lower()] += body.strip().splitlines()
    return lines, headed


def _stage_of(sentence: str) -> str:
    if _CHECKS.search(sentence) or claims_map_check(sentence):
        return "verification"
    return "analysis" if _INFERS.search(sentence) else "perception"
