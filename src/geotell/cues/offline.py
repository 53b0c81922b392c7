"""Labels the cues in a text by rule, with no model and no key.

A cue is a word of `vocabulary.toml`, a landmark's name or a quoted sign. It does not count where
the text calls it absent, unreadable or no help, only suggests looking for it, or merely recalls it
of the place that it has guessed.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files

from geotell.cues.text import sentence_spans
from geotell.cues.types import Evidence

NAME = "offline rules v1"

Span = tuple[int, int]
Stems = tuple[str, ...]
Entries = Sequence[tuple[Stems, str]]
"""Words of the vocabulary, each group with its type of cue."""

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
    r"|obscured|blurred|indistinct|unclear)"
    r"|too \w+(?: \w+){0,2} to (?:read|be read|make out|discern)"
    r"|none (?:are |is )?(?:visible|seen|present))|: *(?:none|n/a)\b",
    re.IGNORECASE,
)
_NO_HELP = re.compile(
    r"(?:\bnot|n['’]t)(?: \w+ly| by itself)? (?:help|helpful|useful|informative|narrow|tell|aid"
    r"|(?:provide|give|offer|reveal|add)(?: \w+){0,6} (?:clues?|information|help|hints?|context"
    r"|indicat\w+|insights?|evidence))\b"
    r"|\b(?:provides?|gives?|offers?|of|is) (?:no|little|few)(?: \w+){0,2} (?:clues?|information"
    r"|help|hints?|use|value)\b|\b(?:unhelpful|uninformative)\b",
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
    r"|necessary|required)"
    r"|(?:provide|give|offer)(?: \w+){0,3} (?:clues?|hints?|information|context))\b"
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

_WORD = re.compile(r"[^\W\d_]+")
_WORDS_BEFORE = 4
_WORDS_AFTER = 5
_LINKS_A_QUALITY = frozenset({"is", "are", "with", "has", "have", "appear", "of", "look", "seem"})
_LEADS_TO_A_NAME = frozenset({"the", "of", "in", "at", "near", "to", "as", "chose", "like"})
_IGNORED = ""
# Stripping the s from these would make another word.
_NOT_PLURAL = frozenset({"reads", "says", "woods", "goods", "leaves", "rapids", "has", "this"})
# These are capitalised in their own right, so a capital does not make them part of a name.
_STYLE_OR_SCRIPT = re.compile(
    r"Gothic|Baroque|Neoclassical|Romanesque|Victorian|Georgian|Edwardian|Tudor|Art |Beaux"
    r"|Brutalist|Modernist|Haussmann|Cyrillic|Christmas|Halloween|SUV"
)

_KIND = re.compile(
    r"\b(?:Abbey|Amphitheat\w+|Aquarium|Aqueduct|Arc|Arch|Arena|Auditorium|Basilica|Bridge|Building"
    r"|Canyon|Capitol|Casa|Castle|Cathedral|Caves?|(?<!City )Cent(?:er|re)|Chapel|Ch[âa]teau|Chiesa"
    r"|Church|Citadel|Cliffs|Crater|Crossing|Dam|Dome|Eye|Falls|Field|Fort|Fortress|Forum|Fountain"
    r"|Gallery|Gardens?|Gate|Geyser|Glacier|Hall|Hill|Hotel|House|Lagoon|Library|Lighthouse"
    r"|Mausoleum|Memorial|Minster|Monastery|Monument|Mosque|Mount|Monte|Mt|Museum|Needle"
    r"|Observatory|Opera|Pagoda|Palace|Palais|Palazzo|Parliament|Pavilion|Peak|Piazza|Pier|Plaza"
    r"|Ponte?|Pyramids?|Rock|Skytree|Shrine|Square|Stadium|Station|Statue|Studios|Temple|Terminal"
    r"|Theat(?:er|re)|Torre|Towers?|Wall|Wat|Wheel)\b"
)
# Names that give no hint of what they are.
_FAMOUS = re.compile(
    r"\b(?:Acropolis|Alhambra|Angkor Wat|Big Ben|Borobudur|Burj|Chich[eé]n Itz|Christ the Redeemer"
    r"|Colosseum|Duomo|El Capitan|Forbidden City|Hagia Sophia|Kilimanjaro|Kremlin|Louvre"
    r"|Machu Picchu|Matterhorn|Notre.Dame|Old Faithful|Pantheon|Parthenon|Petra|Reichstag"
    r"|Sacr[eé].C|Sagrada|Sphinx|Stonehenge|Taj Mahal|Uluru)"
)
_NAME_WORD = r"(?:St\.|Mt\.|[A-ZÀ-Þ][\w'’-]*+)"
_NAME = re.compile(
    r"(?<![\w'’-])(?!(?:I|The|This|An?|In|Exact|Location|Large|Small|Modern|Prominent|Iconic)\b)"
    rf"{_NAME_WORD}(?: (?:(?:of the|of|de|del|della|di|du|la|des|the) )?{_NAME_WORD}){{0,7}}"
)
_THING = (
    r"(?:building|structure|landmark|monument|tower|bridge|statue|sculpture|mountain|temple|church"
    r"|cathedral|palace|castle|stadium|site|formation|ruins)"
)
_NAMED_ON_SIGHT = re.compile(
    r"\b(?:(?:recogni[sz](?:able|ed)|identifiable|(?<!location was )(?<!location is )identified"
    rf"|(?:recogni[sz]e|identify) (?:this|it|the {_THING})) as|unmistakabl[ey](?= the)|iconic"
    rf"|distinctive"
    r"|(?:image|photo|photograph|picture) (?:\w+ly )?(?:shows|depicts|displays|features|is of)"
    rf"|(?:{_THING}(?: \w+){{0,4}}|this) (?:is|are|appears to be)|photographs of(?: the \w+ of)?)"
    r"(?: \w+ly)?(?: the)?(?: (?:iconic|famous|distinctive|historic))? ['\"‘“]?$",
    re.IGNORECASE,
)
_RECOGNISES = re.compile(
    r"\b(?:recogni[sz]\w+|identif\w+|unmistakabl\w+|distinctive|signature|hallmark|match\w*"
    r"|resembl\w+|reminiscent|characteristic|shows|depicts|visible|seen|shown|looks? like"
    r"|appears to be|fits? with|iconic(?! landmark)|unique to|identical to|similar to those)\b",
    re.IGNORECASE,
)
_SEES_A_FAMOUS_THING = re.compile(
    rf"\b(?:image|photo|picture)\b.*\b(?:this|its|the) (?:famous|iconic|well-known|specific)"
    rf"(?: [\w-]+){{0,2}} {_THING}|\bthe {_THING} (?:\w+ )?in the (?:image|photo|picture)"
)
_AS_AN_AREA = re.compile(r" as the (?:country|city|neighbou?rhood|region)")
_SAID_TO_BE_SEEN = re.compile(
    rf"(?: is)? prominently visible| as the (?:\w+ )?(?:{_THING}|peak) in the|['’”] building"
)
_READ = re.compile(r"\b(?:signs?|signage|text|reads?|reading|says|logo|lettering|letters|banner)\b")
_NOT_IN_VIEW = re.compile(
    r"\b(?:near|close to|vicinity of|around|such as|towards?|from|(?<!those )at|famous for"
    r"|known for)(?: the)? $"
)
_ONLY_A_GUESS = re.compile(
    r"\b(?:not|n['’]t)(?: \w+ly)? (?:show|visible|seen|match)|\b(?:guess|symbolic)\b"
)
_ENDS_A_NAME = re.compile(r"(?! [a-z])| (?:in|at|on|of|and|with|which|located|is|by|building)\b")

# "**Vegetation and climate**:" names a topic. What follows says whether anything was seen.
_HEADING = re.compile(
    r"[\W\d]{0,8}[A-Z][\w/&,' -]{0,40}?(?:\*\*:?|:(?:\*\*)?|(?<=[a-z])#*$)(?: |$)"
)
_MOST_WORDS_IN_A_HEADING = 6  # With its number or mark.
_QUOTED = re.compile(r"(?<!\w)['\"‘“]([^\Wa-z_][^\n\"“”]{0,60}?)['\"’”](?!\w)")
_IN_VIEW = re.compile(r"\b(?:visible|legible|says|reading|displays?|displayed|printed|signs?)\b")
_PLANTS_ARE_SCARCE = re.compile(r"(?:lack|absence) of (?:\w+ )?$")
_PEAKS = re.compile(r"peak|mountain|summit", re.IGNORECASE)
_INFERENCE = re.compile(
    r"\b(?:suggest\w*|indicat\w+|impl(?:y|ies|ying)|points? to|typical (?:of|for|in)"
    r"|common (?:in|to)|characteristic of|found in|consistent with)\b"
)
_CAN_BE_INFERRED = frozenset(
    {"climate", "landmark", "building_style", "street_layout", "lighting_and_shadow"}
)
_NEW_CLAUSE = re.compile(
    r"[;:)]|, and |\b(?:with|given|due to|because|based on|and the|while|but)\b| [A-Z]"
)


def classify(text: str) -> list[Evidence]:
    """List each mention that counts as a cue, in the order of the text."""
    found = [item for span in sentence_spans(text) for item in _evidence_in(text, *span)]
    # A recognised bridge is a landmark, and not a special feature as well.
    kinds = {word for one in found if one.cue == "landmark" for word in one.words.lower().split()}
    return [one for one in found if one.cue != "special_features" or one.words.lower() not in kinds]


def _evidence_in(text: str, start: int, end: int) -> Iterator[Evidence]:
    opens_text = start == 0
    if heading := _HEADING.match(text, start, end):
        marked = heading[0].rstrip().endswith((":", "**")) or heading[0].startswith("#")
        if marked and len(heading[0].split()) <= _MOST_WORDS_IN_A_HEADING:
            start = heading.end()
    sentence = text[start:end]
    named = [("landmark", *span) for span in _landmarks_in(sentence, opens_text)]
    if not named and _IN_VIEW.search(sentence):
        named = [("language_and_text", *quote.span(1)) for quote in _QUOTED.finditer(sentence)]
    if not (found := [*_mentions(sentence), *named]):
        return
    unseen, recalled = list(_unseen(sentence)), _recalled_from(sentence)
    for cue, left, right in sorted(found, key=lambda mention: mention[1]):
        scarce = cue == "vegetation_type" and _PLANTS_ARE_SCARCE.search(sentence, 0, left)
        if left >= recalled or (not scarce and any(a < right <= b for a, b in unseen)):
            continue
        # Snow on distant peaks is terrain, and no climate.
        words = sentence[left:right]
        if words.lower().startswith("snow") and _PEAKS.search(
            sentence, max(0, left - 20), right + 30
        ):
            continue
        if cue in _CAN_BE_INFERRED or not _is_conclusion(sentence, left):
            yield Evidence(cue, start + left, start + right, words)


def _is_conclusion(sentence: str, position: int) -> bool:
    """Tell whether a word is concluded and not seen, as in "the sand suggests a beach"."""
    inferences = list(_INFERENCE.finditer(sentence, 0, position))
    return bool(inferences) and not _NEW_CLAUSE.search(sentence, inferences[-1].end(), position + 1)


def _recalled_from(sentence: str) -> int:
    """Find where a sentence turns to what is known of a place, and not tied to the picture."""
    known = _KNOWLEDGE.search(sentence)
    if not known or any(ties.search(sentence, known.end()) for ties in (_SIGHTING, _LIKENESS)):
        return len(sentence)
    # "The church, with its red roof" is still the picture.
    is_seen = known[0].endswith(" its") and not sentence.startswith("I ")
    return len(sentence) if is_seen else known.start()


def _unseen(sentence: str) -> Iterator[Span]:
    """Yield the spans that are negated, said to be out of sight or no help, or only supposed."""
    for negation in _NEGATION.finditer(sentence):
        stop = _END_OF_NEGATION.search(sentence, negation.end())
        end = stop.start() if stop else len(sentence)
        comma = sentence.find(",", negation.end(), end)
        is_cut = comma >= 0 and not _EXAMPLES.search(sentence, negation.end(), comma + 10)
        is_cut = is_cut and not _LIST_GOES_ON.match(sentence, comma, end)
        yield negation.start(), comma if is_cut else end
    for verdict in (*_UNSEEN.finditer(sentence), *_NO_HELP.finditer(sentence)):
        if not _USED_ANYWAY.match(sentence, verdict.end()):
            breaks = [0, *(b.end() for b in _CLAUSE_BREAK.finditer(sentence, 0, verdict.start()))]
            subject = sentence[breaks[-1] : verdict.start()].strip()
            # In "there is a sign, but it is not legible", the subject is in the clause before.
            refers_back = len(breaks) > 1 and _REFERS_BACK.match(subject)
            yield breaks[-2 if refers_back else -1], verdict.end()
    if wish := _WISHED_FOR.search(sentence):
        stop = _CLAUSE_BREAK.search(sentence, wish.end())
        yield wish.start(), stop.start() if stop else len(sentence)
    if (use := _MIGHT_HELP.search(sentence)) and not _SIGHTING.search(sentence, 0, use.start()):
        yield 0, len(sentence)


def _mentions(sentence: str) -> Iterator[tuple[str, int, int]]:
    """Yield the type and span of each cue word, but for those inside a name such as Bear Lake."""
    phrases, pairs = _vocabulary()
    words = list(_WORD.finditer(sentence))
    stems = tuple(_stem(word[0]) for word in words)
    resume = 0
    for index, stem in enumerate(stems):
        if index < resume or not (stem in phrases or stem in pairs):
            continue
        for phrase, cue in phrases.get(stem, ()):
            if stems[index : index + len(phrase)] == phrase:
                resume = index + len(phrase)
                spans = [(cue, index, resume - 1)] if cue != _IGNORED else []
                break
        else:
            spans = list(_pairs_at(stems, index, pairs.get(stem, ())))
        if spans and not _in_a_name(words, index, max(index, resume - 1)):
            yield from (
                (cue, words[first].start(), words[last].end()) for cue, first, last in spans
            )


def _pairs_at(stems: Stems, index: int, pairs: Entries) -> Iterator[tuple[str, int, int]]:
    """Yield each type whose qualities go with the thing at `index`, and the two words' indices."""
    before = range(index - 1, max(-1, index - 1 - _WORDS_BEFORE), -1)
    after = range(index + 1, min(len(stems), index + 1 + _WORDS_AFTER))
    linked = after if after and stems[after[0]] in _LINKS_A_QUALITY else after[:1]
    for qualities, cue in pairs:
        if (
            other := next((n for n in (*before, *linked) if stems[n] in qualities), None)
        ) is not None:
            yield cue, min(index, other), max(index, other)


def _in_a_name(words: list[re.Match[str]], first: int, last: int) -> bool:
    word = words[first]
    if not word[0][0].isupper() or _STYLE_OR_SCRIPT.match(word.string, word.start()):
        return False
    joined = [
        other[0]
        for other in words[max(1, first - 1) : first] + words[last + 1 : last + 2]
        if other.end() + 1 == word.start() or words[last].end() + 1 == other.start()
    ]
    mid_phrase = first > 0 and words[first - 1][0] in _LEADS_TO_A_NAME
    return mid_phrase or any(other[0].isupper() for other in joined)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    word = word.lower()
    if word in _NOT_PLURAL or len(word) < 4 or word.endswith(("ss", "us")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes", "buses", "oes")) and word != "canoes":
        return word[:-2]
    return word.removesuffix("s")


@cache
def _vocabulary() -> tuple[dict[str, Entries], dict[str, Entries]]:
    """Index the phrases by their first word, the longest first, and qualities by their thing."""
    table = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
    table[_IGNORED] = {"terms": table.pop("ignore")}
    terms = {
        tuple(map(_stem, term.split("_"))): cue
        for cue, entry in table.items()
        for term in entry["terms"].split()
    }
    phrases, pairs = defaultdict(list), defaultdict(list)
    for phrase in sorted(terms, key=len, reverse=True):
        phrases[phrase[0]].append((phrase, terms[phrase]))
    for cue, entry in table.items():
        for pair in entry.get("pairs", ()):
            for thing in pair["things"].split():
                pairs[_stem(thing)].append((tuple(map(_stem, pair["qualities"].split())), cue))
    return dict(phrases), dict(pairs)


def _landmarks_in(sentence: str, opens_text: bool) -> Iterator[Span]:
    """Yield the span of each landmark that the sentence recognises.

    A text that opens with one is naming what it sees.
    """
    recognises = _RECOGNISES.search(sentence) or (opens_text and not _READ.search(sentence))
    recognises = recognises and not _ONLY_A_GUESS.search(sentence)
    for name in _NAME.finditer(sentence):
        # Any word may begin a sentence with a capital.
        lone_first_word = name.start() == 0 and name[0].isalpha() and not _FAMOUS.match(name[0])
        if name[0].isupper() or lone_first_word:
            continue
        lead_in = sentence[max(0, name.start() - 70) : name.start()]
        if _NOT_IN_VIEW.search(lead_in[-24:]) or _READ.search(lead_in):
            continue
        whole = " " in name[0] or lead_in.endswith(("the ", "'", '"', "‘", "“"))
        if _FAMOUS.search(name[0]) or (whole and _KIND.search(name[0])):
            found: object = recognises or _NAMED_ON_SIGHT.search(lead_in)
        elif lead_in.endswith(("chose ", "chose the ")):
            is_area = _AS_AN_AREA.match(sentence, name.end())
            found = not is_area and _SEES_A_FAMOUS_THING.search(sentence)
        elif whole and _SAID_TO_BE_SEEN.match(sentence, name.end()):
            found = not _READ.search(sentence)
        else:
            is_whole_name = whole and _ENDS_A_NAME.match(sentence, name.end())
            found = is_whole_name and _NAMED_ON_SIGHT.search(lead_in)
        if found:
            yield name.span()
