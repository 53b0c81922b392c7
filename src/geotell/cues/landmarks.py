"""Finds named buildings and sites that a sentence recognises by their look."""

import re
from collections.abc import Iterator

_KIND = re.compile(
    r"\b(?:Abbey|Amphitheat\w+|Aquarium|Aqueduct|Arc|Arch|Arena|Auditorium|Basilica|Bridge|Building"
    r"|Canyon|Capitol|Casa|Castle|Cathedral|Caves?|(?<!City )Cent(?:er|re)|Chapel|Ch[âa]teau|Chiesa"
    r"|Church|Citadel|Cliffs|Crater|Crossing|Dam|Dome|Eye|Falls|Field|Fort|Fortress|Forum|Fountain"
    r"|Gallery|Gardens?|Gate|Geyser|Glacier|Hall|Hill|Hotel|House|Lagoon|Library|Lighthouse"
    r"|Mausoleum|Memorial|Minster|Monastery|Monument|Mosque|Mount|Monte|Mt|Museum|Needle"
    r"|Observatory"
    r"|Opera"
    r"|Pagoda|Palace|Palais|Palazzo|Parliament|Pavilion|Peak|Piazza|Pier|Plaza|Ponte?|Pyramids?"
    r"|Rock|Skytree"
    r"|Shrine|Square|Stadium|Station|Statue|Studios|Temple|Terminal|Theat(?:er|re)|Torre|Towers?"
    r"|Wall|Wat|Wheel)\b"
)
# Names that give no hint of what they are.
_FAMOUS = re.compile(
    r"\b(?:Acropolis|Alhambra|Angkor Wat|Big Ben|Borobudur|Burj|Chich[eé]n Itz|Christ the Redeemer"
    r"|Colosseum|Duomo|El Capitan|Forbidden City|Hagia Sophia|Kilimanjaro|Kremlin|Louvre"
    r"|Machu Picchu"
    r"|Matterhorn|Notre.Dame|Old Faithful|Pantheon|Parthenon|Petra|Reichstag|Sacr[eé].C|Sagrada"
    r"|Sphinx|Stonehenge|Taj Mahal|Uluru)"
)
_WORD = r"(?:St\.|Mt\.|[A-ZÀ-Þ][\w'’-]*+)"
_NAME = re.compile(
    r"(?<![\w'’-])(?!(?:I|The|This|An?|In|Exact|Location|Large|Small|Modern|Prominent|Iconic)\b)"
    rf"{_WORD}(?: (?:(?:of the|of|de|del|della|di|du|la|des|the) )?{_WORD}){{0,7}}"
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
    r"|known for)"
    r"(?: the)? $"
)
_ONLY_A_GUESS = re.compile(
    r"\b(?:not|n['’]t)(?: \w+ly)? (?:show|visible|seen|match)|\b(?:guess|symbolic)\b"
)
_ENDS_A_NAME = re.compile(r"(?! [a-z])| (?:in|at|on|of|and|with|which|located|is|by|building)\b")


def landmarks_in(sentence: str, opens_text: bool) -> Iterator[tuple[int, int]]:
    """The span of each such name. A text that opens with one is naming what it sees."""
    recognises = _recognises(sentence, opens_text)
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
            found = not _AS_AN_AREA.match(sentence, name.end()) and _SEES_A_FAMOUS_THING.search(
                sentence
            )
        elif whole and _SAID_TO_BE_SEEN.match(sentence, name.end()):
            found = not _READ.search(sentence)
        else:
            found = (
                whole
                and _ENDS_A_NAME.match(sentence, name.end())
                and _NAMED_ON_SIGHT.search(lead_in)
            )
        if found:
            yield name.span()


def _recognises(sentence: str, opens_text: bool) -> bool:
    if _ONLY_A_GUESS.search(sentence):
        return False
    return bool(_RECOGNISES.search(sentence)) or (opens_text and not _READ.search(sentence))
