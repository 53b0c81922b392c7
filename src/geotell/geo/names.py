"""Names of countries and states, and the form in which place names are compared."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

DATA = Path(__file__).with_name("data")

_ACCENTS = re.compile("[\u0300-\u036f'’‘ʻʼ`]")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "&": " and "})
_SHORT_FORMS = {"st": "saint", "ste": "sainte", "ft": "fort", "mt": "mount"}


def fold(name: str) -> str:
    """Normalise a name: `St. Pölten` and `saint-polten` both give `saint polten`."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", name)).casefold()
    words = _NOT_A_LETTER.sub(" ", bare.translate(_PLAIN_LETTERS)).split()
    return unicodedata.normalize("NFC", " ".join(_SHORT_FORMS.get(word, word) for word in words))


@dataclass(frozen=True, slots=True)
class Country:
    """A country or territory, as GeoNames lists them."""

    code: str
    """ISO 3166-1 alpha-2."""
    name: str
    continent: str
    """In words, such as `North America`."""
    iso3: str
    other_names: tuple[str, ...]


@cache
def countries() -> tuple[Country, ...]:
    """List every country, in the order of their codes."""
    rows = json.loads((DATA / "countries.json").read_bytes())
    return tuple(Country(**row | {"other_names": tuple(row["other_names"])}) for row in rows)


@cache
def regions() -> dict[str, list[str]]:
    """Map a code such as `US.TX` to that state's or province's names, the usual one first."""
    return dict(json.loads((DATA / "regions.json").read_bytes()))


@lru_cache(maxsize=4096)
def find_country(text: str) -> Country | None:
    """Find a country by an ISO code, or a usual, official or native name: `UK`, `Deutschland`."""
    found = (_by_name().get(_key(spelling)) for spelling in (text, *re.split(r"[()]", text)))
    return next(filter(None, found), None)


def country_name(code: str) -> str:
    """Return the usual name of the country with this ISO code, or else the code."""
    return country.name if (country := find_country(code)) else code


@cache
def _by_name() -> dict[str, Country]:
    known = {_key(name): country for country in countries() for name in country.other_names}
    for country in countries():
        known |= {_key(name): country for name in (country.name, country.code, country.iso3)}
    return known


def _key(name: str) -> str:
    """Fold a name and drop its word order, because lists write `Korea, South` and `Gambia, The`."""
    return " ".join(sorted(set(fold(name.replace(".", "")).split()) - {"the", "of"}))
