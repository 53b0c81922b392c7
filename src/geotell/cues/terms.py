"""Finds the vocabulary's words in a sentence, whatever the sentence says of them."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from geotell.cues.types import Evidence

_WORD = re.compile(r"[^\W\d_]+")
_LONGEST_PHRASE = 3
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
    r"|Brutalist"
    r"|Modernist|Haussmann|Cyrillic|Christmas|Halloween|SUV"
)


@dataclass(frozen=True, slots=True)
class _Vocabulary:
    cue_of_phrase: dict[tuple[str, ...], str]
    first_words: frozenset[str]
    pairs_of_thing: dict[str, list[tuple[str, frozenset[str]]]]


def mentions(text: str, start: int, end: int) -> Iterator[Evidence]:
    """The cue words in `text[start:end]`, but for those inside a name such as Bear Lake."""
    vocabulary = _vocabulary()
    words = list(_WORD.finditer(text, start, end))
    stems = [_stem(word[0]) for word in words]
    resume = 0
    for index, stem in enumerate(stems):
        if index < resume:
            continue
        spans = []
        if stem in vocabulary.first_words and (phrase := _phrase_at(stems, index)):
            cue, resume = phrase
            spans = [(cue, index, resume - 1)] if cue != _IGNORED else []
        elif stem in vocabulary.pairs_of_thing:
            spans = list(_pairs_at(stems, index))
        for cue, first, last in spans:
            if not _in_a_name(words, index, max(index, resume - 1)):
                left, right = words[first].start(), words[last].end()
                yield Evidence(cue, left, right, text[left:right])


def _phrase_at(stems: list[str], index: int) -> tuple[str, int] | None:
    """The type of the longest phrase that starts here, and the index after it."""
    for end in range(min(len(stems), index + _LONGEST_PHRASE), index, -1):
        cue = _vocabulary().cue_of_phrase.get(tuple(stems[index:end]))
        if cue is not None:
            return cue, end
    return None


def _pairs_at(stems: list[str], index: int) -> Iterator[tuple[str, int, int]]:
    before = range(index - 1, max(-1, index - 1 - _WORDS_BEFORE), -1)
    after = range(index + 1, min(len(stems), index + 1 + _WORDS_AFTER))
    linked = after if after and stems[after[0]] in _LINKS_A_QUALITY else after[:1]
    for cue, qualities in _vocabulary().pairs_of_thing[stems[index]]:
        other = next((n for n in (*before, *linked) if stems[n] in qualities), None)
        if other is not None:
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
def _vocabulary() -> _Vocabulary:
    table = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
    table[_IGNORED] = {"terms": table.pop("ignore")}
    phrases = {
        tuple(map(_stem, term.split("_"))): cue
        for cue, entry in table.items()
        for term in entry["terms"].split()
    }
    pairs: dict[str, list[tuple[str, frozenset[str]]]] = {}
    for cue, entry in table.items():
        for pair in entry.get("pairs", ()):
            qualities = frozenset(map(_stem, pair["qualities"].split()))
            for thing in pair["things"].split():
                pairs.setdefault(_stem(thing), []).append((cue, qualities))
    return _Vocabulary(phrases, frozenset(phrase[0] for phrase in phrases), pairs)
