"""Finds the parts of a sentence that report nothing seen and used.

These are what it calls absent, unreadable or no help, what one might look for, and what it merely
knows about the place that it has guessed.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_NEGATION = re.compile(
    r"\b(?:no(?![ -](?:parking|entry|doubt|stopping)|\. ?\d)|without(?! (?:a )?doubt)|neither|nor"
    r"|none of|lack(?:s|ing|ed)?|absence of|absent|devoid of|free of|nothing|rather than"
    r"|instead of|unlike|(?:not|cannot|unable to|\w+n['’]t)(?! only| just| uncommon| unusual)"
    r"|(?:difficult|hard|impossible) to (?:read|see|discern|make out)"
    r"|illegible|unreadable|indecipherable|indistinct)\b",
    re.IGNORECASE,
)
_END_OF_NEGATION = re.compile(
    r"[;:–—]| - |\b(?:but|however|although|though|yet|so|except|only|just|apart from|aside from"
    r"|other than|besides|beyond|while|whereas|because|since|given|despite|along with|combined with"
    r"|suggest\w*|indicat(?:es|ing)|impl(?:y|ies|ying)|points? to|and the presence|with)\b"
    r"|,(?: and)? (?:the|an?|this|these|it|I|we|there|which|making)\b|\band (?:the|an?) "
    # Lists of phrases often run together, with only a capital to show where the next begins.
    r"|(?<=[a-z] )(?<!\bno )(?<!\bNo )(?<!\bor )(?<!\bof )(?<!\bin )(?<!the )(?<!any )[A-Z]"
)
_EXAMPLES = re.compile(r"\(|\b(?:such as|like|including|e\.g\.)")
_LIST_GOES_ON = re.compile(r"[^;:.]{0,120}?\b(?:or|nor|and|etc)\b")

_CLAUSE_BREAK = re.compile(r"[;–—]| - |,? \b(?:but|however|although|though|while|yet)\b,? ?", re.I)
_UNSEEN = re.compile(
    r"\b(?:(?:not|n['’]t)(?: be)?(?: \w+ly| very)? (?:visible|legible|readable|discern[ia]ble|seen"
    r"|present|read|identifiable|shown|apparent|clear|recogni[sz]able|made out|available)\b"
    r"|(?:is|are|remains?|appears?)(?: \w+ly)? (?:illegible|unreadable|absent|missing|lacking"
    r"|obscured|blurred|indistinct|unclear)|too \w+(?: \w+){0,2} to (?:read|be read|make out"
    r"|discern)"
    r"|none (?:are |is )?(?:visible|seen|present))|: *(?:none|n/a)\b",
    re.IGNORECASE,
)
_NO_HELP = re.compile(
    r"(?:\bnot|n['’]t)(?: \w+ly| by itself)? (?:help|helpful|useful|informative|narrow|tell|aid"
    r"|(?:provide|give|offer|reveal|add)(?: \w+){0,6} (?:clues?|information|help|hints?|context"
    r"|indicat\w+|insights?|evidence))\b"
    r"|\b(?:provides?|gives?|offers?|of|is) (?:no|little|few)(?: \w+){0,2} (?:clues?|information"
    r"|help"
    r"|hints?|use|value)\b|\b(?:unhelpful|uninformative)\b",
    re.IGNORECASE,
)
_USED_ANYWAY = re.compile(r"[\w ]{0,20},? but (?:the|their|its) (?:style|shape|format|colou?rs?)\b")
_REFERS_BACK = re.compile(
    r"(?:(?:this|that|it|they|these)(?: \w+)? )?(?:\w+ )?(?:do|does|is|are)?$"
)

_WISHED_FOR = re.compile(
    r"\b(?:look(?:ing)? for|check(?:ing)? for|search(?:ing)? for|pay attention to|would need"
    r"|if (?:there (?:were|was|are|is)|I could|we could|you (?:can|could|have)|any)"
    r"|if (?:it|they) (?:were|was)"
    r"|(?:additional|further|more) (?:\w+ )?(?:information|context|details),? (?:like|such as)"
    r"|presence of any)\b",
    re.IGNORECASE,
)
_MIGHT_HELP = re.compile(
    r"\b(?:would|could|can|might|may)(?: \w+ly| also)? (?:help|be (?:helpful|useful|needed"
    r"|necessary"
    r"|required)|(?:provide|give|offer)(?: \w+){0,3} (?:clues?|hints?|information|context))\b"
)
_SIGHTING = re.compile(
    r"\b(?:image|photo|photograph|picture|scene|foreground|background|visible|seen|shown|shows"
    r"|depicted|depicts|pictured|observed|here|presence of|appears?|there (?:is|are) an?)\b",
    re.IGNORECASE,
)
_LIKENESS = re.compile(
    r"\b(?:match\w*|align\w*|fits?|fitting|consistent|similar|resembl\w+|like this|such|these|those"
    r"|this (?:type|kind|style|sort))\b"
)
_KNOWLEDGE = re.compile(
    r"\b(?:(?:known|famous|renowned|famed|noted|popular|celebrated) for|home to|gateway to|hub for"
    r"|(?:because|as|since) it(?:['’]s| is| has| offers| features| contains| includes| lies| hosts)"
    r"|(?:is|are|it['’]s) (?:located|situated) (?:in|on|near|at|along|within)|proximity to"
    r"|coordinates|(?:because of|due to|with) its|which (?:is|are) (?:suitable|native))\b"
)


def unseen_spans(sentence: str) -> list[Span]:
    """Where a cue word in this sentence would not count."""
    return [*_negated(sentence), *_dismissed(sentence), *_supposed(sentence)]


def recalled_from(sentence: str) -> int:
    """Where the sentence turns to what is known of a place, unless it ties that to the picture."""
    known = _KNOWLEDGE.search(sentence)
    if not known or _SIGHTING.search(sentence, known.end()):
        return len(sentence)
    if known[0].endswith(" its") and not sentence.startswith("I "):
        return len(sentence)  # "The church, with its red roof" is still the picture.
    return len(sentence) if _LIKENESS.search(sentence, known.end()) else known.start()


def _negated(sentence: str) -> Iterator[Span]:
    for negation in _NEGATION.finditer(sentence):
        stop = _END_OF_NEGATION.search(sentence, negation.end())
        end = stop.start() if stop else len(sentence)
        comma = sentence.find(",", negation.end(), end)
        examples = comma >= 0 and _EXAMPLES.search(sentence, negation.end(), comma + 10)
        if comma >= 0 and not examples and not _LIST_GOES_ON.match(sentence, comma, end):
            end = comma
        yield negation.start(), end


def _dismissed(sentence: str) -> Iterator[Span]:
    """Subjects that are then said to be out of sight, or of no help."""
    for pattern in (_UNSEEN, _NO_HELP):
        for verdict in pattern.finditer(sentence):
            if _USED_ANYWAY.match(sentence, verdict.end()):
                continue
            breaks = [0, *(b.end() for b in _CLAUSE_BREAK.finditer(sentence, 0, verdict.start()))]
            subject = sentence[breaks[-1] : verdict.start()].strip()
            # In "there is a sign, but it is not legible", the subject is in the clause before.
            refers_back = len(breaks) > 1 and _REFERS_BACK.match(subject)
            yield breaks[-2 if refers_back else -1], verdict.end()


def _supposed(sentence: str) -> Iterator[Span]:
    if wish := _WISHED_FOR.search(sentence):
        stop = _CLAUSE_BREAK.search(sentence, wish.end())
        yield wish.start(), stop.start() if stop else len(sentence)
    if (use := _MIGHT_HELP.search(sentence)) and not _SIGHTING.search(sentence, 0, use.start()):
        yield 0, len(sentence)
