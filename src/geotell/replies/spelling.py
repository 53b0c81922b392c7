"""Rewrites a reply in plain text, with the words for coordinates in English.

Every repeat is bounded or possessive, so time is linear.
"""

import re
from collections.abc import Callable
from html import unescape

_PLAIN_SIGNS = (
    dict.fromkeys("−–—‐‑‒－﹣", "-")
    | dict.fromkeys("“”„″", '"')
    | dict.fromkeys("‘’′", "'")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", "")
    | dict.fromkeys("，、،", ", ")
    | {"：": ":", "；": "; ", "（": "(", "）": ")", "．": ".", "٫": "."}
    # The one letter that grows in lower case, which would shift every offset.
    | {"İ": "I"}
)
# Half a surrogate pair cannot be stored in a name.
_TYPOGRAPHY = re.compile(f"[{''.join(_PLAIN_SIGNS)}\ud800-\udfff]")

Rule = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

# Under the character without which none of its rules can match.
_MARKUP: dict[str, tuple[Rule, ...]] = {
    "\\": (
        (
            re.compile(r"\\u(00b0|00ba|2212|201[0-4]|203[23])"),
            lambda m: _plain_signs(chr(int(m[1], 16))),
        ),
        (re.compile(r"\\\\(?=[a-z,])"), r"\\"),
        (re.compile(r"\^? ?(\{ ?)?\\(?:circ|(?:text)?degree|deg)\b(?(1) ?\})"), "°"),
        (re.compile(r"\^?(\{)?\\prime(?: ?\\prime)?(?(1)\})"), lambda m: "'" * m[0].count("p")),
        (re.compile(r"\\(?:text[a-z]{0,2}|math[a-z]{2}|mbox|emph) ?\{([^{}]{0,200})\}"), r"\1"),
        (re.compile(r"\\(?:[,;: ]|q?quad\b)|\\(?:left|right)\b"), " "),
        (re.compile(r"\\approx\b"), "≈"),
        (re.compile(r"\\[!()\[\]]|\\(?=[-\"_{}*])"), ""),
        (re.compile(r"\\\\"), "\n"),
    ),
    "{": (
        (re.compile(r"\{(?<=\^\{)[o°]\}"), "°"),
        (re.compile(r"\{([,°-]?)\}(?=[\d NSEW])"), r"\1"),
    ),
    "^": ((re.compile(r"\^(?<=\d\^)[o°]"), "°"),),
    # A price's dollar sign has a digit after it, and the one that ends a formula has none.
    "$": ((re.compile(r"\$(-)\$|\$\$?([^$]{1,200})\$\$?(?!\d)"), r"\1\2"),),
    "<": (
        (re.compile(r"<sup>[o°]</sup>"), "°"),
        (re.compile(r"</?(?:b|i|u|em|strong|code|span)(?: [^<>]{0,80})?>"), ""),
    ),
    "&": (
        (re.compile(r"&(?:deg|minus|nbsp|[pP]rime|#176);"), lambda m: _plain_signs(unescape(m[0]))),
    ),
    "*": ((re.compile(r"\*"), ""),),
    "`": ((re.compile(r"`(?<!``)(?!`)"), ""),),
    "_": ((re.compile(r"_(?<!\w_)_?([^_\n]{1,60})__?(?!\w)"), r"\1"),),
}

_LABELS = {
    "latitude": "latitudine|latitud|breitengrad|breite|breedtegraad|широта|lintang|enlem"
    "|szerokość(?: geograficzna)?|vĩ độ|纬度|緯度|위도|(?:خط|دائرة) العرض|अक्षांश|ละติจูด",
    "longitude": "longitudine|longitud|längengrad|länge|lengtegraad|долгота|довгота|bujur|boylam"
    "|długość(?: geograficzna)?|kinh độ|经度|經度|経度|경도|خط الطول|देशांतर|ลองจิจูด",
}
_SIDES = {
    "N": "north(?:ern)?|norte|nord|nördliche?r?|noord(?:erbreedte)?|северной|север|пн"
    "|utara|kuzey|północnej|bắc|شمالا?ً?|उत्तरी?|เหนือ",
    "S": "south(?:ern)?|sur|sul|sud|süd(?:liche?r?)?|zuid(?:erbreedte)?|syd|sør|южной|юг|пд"
    "|selatan|güney|południowej|nam|جنوبا?ً?|दक्षिणी?|ใต้",
    "E": "east(?:ern)?|este?|leste|ost|östliche?r?|oost(?:erlengte)?|[öø]st|восточной|восток|сх"
    "|timur|doğu|wschodniej|đông|شرقا?ً?|पूर्वी?|ตะวันออก",
    "W": "west(?:ern)?|oeste|ouest|ovest|westliche?r?|westerlengte|v[eä]st|западной|запад|зх"
    "|barat|batı|zachodniej|tây|غربا?ً?|पश्चिमी?|ตะวันตก",
}
# In lower case these are ordinary words. With a full stop, "ш." or "Br." follows.
_INITIALS = {
    "N": r"LU|NB|С|[сСn]\.\s?(?:[шШ]|Br)",
    "S": r"LS|ZB|Ю|[юЮs]\.\s?(?:[шШ]|Br)",
    "E": r"BT|OL|[LÖØВ]|[вВö]\.\s?[дДL]",
    "W": r"BB|WL|З|[зЗw]\.\s?[дДL]",
}
# These stand before the number as a rule.
_EAST_ASIAN = {
    "N": "北[纬緯]|북위",
    "S": "南[纬緯]|남위",
    "E": "[东東][经經経]|동경",
    "W": "西[经經経]|서경",
}
_EAST_ASIAN_SHORT = {"N": "北", "S": "南", "E": "[东東]", "W": "西"}
_EAST_ASIAN_UNITS = str.maketrans("度도分분秒초", "°°''\"\"")


def _named(words: dict[str, str], prefix: str = "") -> str:
    return "|".join(f"(?P<{prefix}{name}>{spellings})" for name, spellings in words.items())


_SIDE = f"(?i:{_named(_SIDES)})"
_LETTER = r"[^\W\d_]"
_DEGREES = (
    r"(?i:[°º˚]|deg(?:rees?|rés?)?|gra(?:dos|us|den|di|d)|градус\w{0,2}|derajat|derece|độ|درجة)"
)
_NUMBER = r"\d(?<![\d.]\d)\d{0,2}+"
_FRACTION = r"(?:[.,]\d++)"
_LABEL = r"(?i:l(?:atitude|ongitude|at|ong?|ng)|hemisphere|широты|долготы|[шд]\.|lintang|bujur)"
_OF = r"(?i:of|from|del?|d[aoiu]|des|l[ae]|les|une?|v[oa]n|der)"
_REFERENCE_LINE = (
    r"(?i:(?:the |l')?(?:[eé][cq]uat?d?[oe]u?r|äquator|greenwich|prime|merid|l[ao]\w{1,4}itud))"
)

_FOREIGN_LABEL = re.compile(rf"(?i:{_named(_LABELS)})(?![a-zа-я])")
_EAST_ASIAN_ANGLE = re.compile(
    rf"""(?:(?:{_named(_EAST_ASIAN, "before_")})[ :(约約为是]{{0,4}})?
    (?P<angle>-?{_NUMBER}{_FRACTION}?+
        (?:\ ?[°度도](?:\ ?[\d.]{{1,8}}['分분](?:\ ?[\d.]{{1,8}}["秒초])?)?)?)
    (?(before_N)|(?(before_S)|(?(before_E)|(?(before_W)|
        (?:\ ?\(?(?:{_named(_EAST_ASIAN, "after_")}
            | (?:{_named(_EAST_ASIAN_SHORT, "short_")})(?!\w))\)?)?
    ))))""",
    re.VERBOSE,
)
_SIDE_AFTER = re.compile(
    rf"""(?P<number>{_NUMBER}(?P<fraction>{_FRACTION})?+)
    (?P<degrees>[ ~]{{0,3}}{_DEGREES}(?!(?<=[a-z])[a-z]))?+
    (?P<minutes>\ ?\d{{1,2}}{_FRACTION}?+\ ?'(?:\ ?\d{{1,2}}{_FRACTION}?+\ ?(?:"|''))?)?+
    [ ~]{{0,4}}+(?P<bracket>[(\[])?(?:(?:de\ |di\ )?{_LABEL}\ (?=\D{{3}}))?
    (?: {_SIDE} | {_named(_INITIALS, "initial_")} | (?P<letter>[NSEWO]) )
    (?!{_LETTER}|[-/]{_LETTER}{{4}})
    (?:\.?\ ?(?:{_LABEL}|Breite|Länge)(?![a-z])(?=\ ?[^\s\d:=(-]|\s*$)|(?<=[шШдДrL])\.)?
    (?(bracket)[)\]])""",
    re.VERBOSE,
)
# "48.9 south of Paris" and "37.5 South Korea" name no hemisphere, nor does "48.9 est bon".
_OTHER_USE = re.compile(
    rf" (?:{_OF} (?!{_REFERENCE_LINE})|(?!{_LABEL})[A-Z][a-z]{{2}}|(?<=\d (?:est|sur) )[a-z]{{3}})"
)
_ANY_SIDE = "|".join(_SIDES.values())
_LABEL_AND_SIDE = re.compile(
    rf"""[lL](?<![a-zA-Z].)(?i:(?P<lat>atitude|at)|ongitude|ong?|ng)(?![a-zA-Z])
    (?i:[ _:(\[°]{{1,4}}(?:deg(?:rees)?\.?\ )?(?P<side>{_ANY_SIDE}|[nsew])(?![a-z])[)\]]?)?
    (?=(?:["':=| ]|\b(?:is|es|de)\ ){{0,6}}\d)""",
    re.VERBOSE,
)
_SOUTH_OR_WEST = re.compile(rf"(?i:(?P<S>{_SIDES['S']}|s)|(?P<W>{_SIDES['W']}|w))")
_WORD_BEFORE = re.compile(r"(?<!\w)(\w{2,12})[ _]\Z")
_AND = re.compile(r" (?<=[\d°NSEWO] )(?:y|e|et|und|en|dan|ve|и) (?=(?:[a-z]{1,3} )?(?i:lon)|-?\d)")
_DECIMAL_COMMAS = re.compile(
    r"(\d(?<![\d.,]\d)\d?),(\d{2,}+)(°?(?:[,;/]? {1,2}|[;/])-?\d{1,3}),(\d{2,}+)(?![.,]\d)"
)
_MAY_BE_AN_ANGLE = re.compile(
    r"[0-9](?<![0-9]{2})(?:[0-9]*+(?:[.,][0-9]++|(?= ?(?:deg|[gG]ra|[^\0-\x7f])))|(?<=[^\"]: .))"
)
_IN_PLAIN_JSON = re.compile(r'"(?:lat|latitude|long?|lng|longitude)": ?"?-?[\d.]++[",\n}]\Z')
_REACH = 48
_MINUS_IN_WORDS = re.compile(r"(?:minus|negative|menos|moins) (?=\d)")


def plain(text: str) -> str:
    """Strip markup and translate coordinates. Lower case changes no offset in the result."""
    if not text.isascii():
        text = _plain_signs(text)
    for needed, rules in _MARKUP.items():
        for pattern, replacement in rules if needed in text else ():
            text = pattern.sub(replacement, text)
    pieces, position = [], 0
    for start, end in _near_numbers(text):
        pieces += [text[position:start], _in_english(text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])


def _near_numbers(text: str) -> list[tuple[int, int]]:
    """Find the stretches that may hold a coordinate. Skipping the rest saves much time."""
    stretches: list[tuple[int, int]] = []
    for number in _MAY_BE_AN_ANGLE.finditer(text):
        start, end = max(0, number.start() - _REACH), number.end() + _REACH
        if _IN_PLAIN_JSON.search(text, max(0, number.start() - 16), number.end() + 1):
            continue
        if stretches and start <= stretches[-1][1]:
            start = stretches.pop()[0]
        stretches.append((start, end))
    return stretches


def _plain_signs(text: str) -> str:
    return _TYPOGRAPHY.sub(lambda sign: _PLAIN_SIGNS.get(sign[0], "\ufffd"), text)


def _in_english(text: str) -> str:
    if not text.isascii():
        text = _EAST_ASIAN_ANGLE.sub(_east_asian_angle, text)
    text = _FOREIGN_LABEL.sub(lambda m: f"{'' if m[0].isascii() else ' '}{m.lastgroup}", text)
    text = _LABEL_AND_SIDE.sub(_label_then_letter, _SIDE_AFTER.sub(_angle_with_letter, text))
    text = _DECIMAL_COMMAS.sub(_with_decimal_points, _AND.sub(" and ", text))
    return _MINUS_IN_WORDS.sub("-", text)


def _side_in(match: re.Match[str]) -> str:
    """Return the hemisphere that matched, which is the last letter of its group's name."""
    found = (name for name, text in match.groupdict().items() if text and name[-1] in "NSEW")
    return next(found, " ")[-1].strip()


def _east_asian_angle(match: re.Match[str]) -> str:
    angle, side = match["angle"].translate(_EAST_ASIAN_UNITS), _side_in(match)
    if not side:
        return angle if "." in angle else match[0]
    return f" {angle}{'' if '°' in angle else '°'} {side} "


def _angle_with_letter(match: re.Match[str]) -> str:
    is_angle = match["degrees"] or match["minutes"] or len(match["fraction"] or "") > 2
    is_word = not match["letter"] and not match["bracket"]
    if not is_angle or (is_word and _OTHER_USE.match(match.string, match.end())):
        return match[0]
    angle = f"{match['number']}°{match['minutes'] or ''}".replace(",", ".")
    return f"{angle} {match['letter'] or _side_in(match)}"


def _label_then_letter(match: re.Match[str]) -> str:
    """`Latitude sur` becomes `latitude (S)`, and so does the label in `south latitude`."""
    before = _WORD_BEFORE.search(match.string, max(0, match.start() - 14), match.start())
    side = _SOUTH_OR_WEST.fullmatch(match["side"] or (before[1] if before else ""))
    label = "latitude" if match["lat"] else "longitude"
    return f"{label} ({side.lastgroup})" if side else label if match["side"] else match[0]


def _with_decimal_points(match: re.Match[str]) -> str:
    are_thousands = len(match[2]) == len(match[4]) == 3
    return match[0] if are_thousands else f"{match[1]}.{match[2]}{match[3]}.{match[4]}"
