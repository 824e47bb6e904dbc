"""Prepare text for FTS5's tokeniser, which knows neither code nor scripts without spaces.

The index keeps no text, and can delete a row only when given exactly what it was built from. So any change to
what these functions return must raise VERSION, which rebuilds the index.
"""

import re
import unicodedata
from functools import cache, lru_cache

VERSION = 2

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # Japanese, Chinese
    "\uac00-\ud7a3"  # Korean has spaces, but attaches particles to words
)
"""Scripts that are indexed one character at a time, and searched as phrases."""

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SIGNED_NAME = re.compile(r"(\+\+|#)(?![\w+#])")
_SIGNS = {"++": "plusplus", "#": "sharp"}
_LONGEST_IDENTIFIER = 80

# Each begins with the rare character and looks behind, which is many times quicker than the other way round.
_AT_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|[A-Z][a-z0-9]{2})[A-Za-z0-9]*")
_AT_SIGN = re.compile(r"[#+](?<=[^\W\d_].)")
_ALPHANUMERIC = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def indexed_text(text: str) -> str:
    """Return the text, followed by the parts of its camelCase words and spellings of names like C++."""
    text = fold(text)
    extras = [split_humps(word) for hump in _AT_HUMP.finditer(text) if (word := _word_at(hump))]
    if ("#" in text or "+" in text) and _AT_SIGN.search(text):
        extras += signed_names(text)
    return "\n".join([text, *extras]) if extras else text


def fold(text: str) -> str:
    """Spell alike what people type alike. FTS5 itself folds case and most Latin accents."""
    if text.isascii():
        return text
    table = _folding()
    return _NOT_ASCII.sub(lambda run: run[0].translate(table), unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=4096)
def split_humps(word: str) -> str:
    return _HUMP.sub(" ", word)


def signed_names(text: str) -> list[str]:
    """Spell C++ as `cplusplus` and F# as `fsharp`."""
    names = []
    for sign in _SIGNED_NAME.finditer(text):
        before = text[max(sign.start() - 2, 0) : sign.start()]
        if before[-1:].isalpha() and not before[:-1].isalnum():
            names.append(before[-1].lower() + _SIGNS[sign[1]])
    return names


def _word_at(hump: re.Match[str]) -> str | None:
    before = hump.string[max(hump.start() - _LONGEST_IDENTIFIER, 0) : hump.start()]
    word = before[len(before.rstrip(_ALPHANUMERIC)) :] + hump[0]
    return word if len(word) <= _LONGEST_IDENTIFIER else None


class _Folding(dict[int, str]):
    """Works out each character's spelling when it is first met."""

    # Accents that compose with nothing, Hebrew and Arabic vowel signs, and emoji variation selectors.
    _IGNORED = "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u064b-\u065f\u20e3\ufe00-\ufe0f]"

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if re.match(f"[{UNSPACED}]", character):
            character = f" {character} "
        elif re.match(self._IGNORED, character):
            character = ""
        elif 0x370 <= code < 0x400:  # Greek loses its accents in capitals.
            character = unicodedata.normalize("NFD", character)[0]
        elif unicodedata.category(character)[0] in "SC":  # FTS5 takes recent emoji for letters.
            character = " "
        self[code] = character
        return character


@cache
def _folding() -> _Folding:
    plain = dict(zip("łŁøØđĐħĦıёЁ", "lLoOdDhHiеЕ", strict=True))
    plain |= {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
    return _Folding({ord(letter): spelling for letter, spelling in plain.items()})
