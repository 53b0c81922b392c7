"""The form in which place names are compared."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f'’‘ʻʼ`]")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "&": " and "})
_SHORT_FORMS = {"st": "saint", "ste": "sainte", "ft": "fort", "mt": "mount"}


def fold(name: str) -> str:
    """`St. Pölten` and `saint-polten` both give `saint polten`."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", name)).casefold()
    words = _NOT_A_LETTER.sub(" ", bare.translate(_PLAIN_LETTERS)).split()
    return unicodedata.normalize("NFC", " ".join(_SHORT_FORMS.get(word, word) for word in words))
