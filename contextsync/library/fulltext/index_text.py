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

# camelCase is found in a text's shape, in which every capital is "A" and every other letter or digit is "a".
# `re` skips to one known character many times more quickly than to any of a set, so each pattern begins with one.
_SHAPE = bytes(
    ord("A" if byte.isupper() else "a" if byte.isalnum() else " ") for byte in (bytes([n]) for n in range(256))
)
_FROM_HUMP = re.compile(rb"A(?:(?<=a.)|Aaa)[Aa]*")
_SHARP = re.compile(r"#(?<=[^\W\d_].)")


def indexed_text(text: str) -> str:
    """Return the text, followed by the parts of its camelCase words and spellings of names like C++."""
    text = fold(text)
    data = text.encode(errors="replace")
    shape = data.translate(_SHAPE)
    parts = [text]
    for hump in _FROM_HUMP.finditer(shape):
        word = data[shape.rfind(b" ", 0, hump.start()) + 1 : hump.end()]
        if len(word) <= _LONGEST_IDENTIFIER:
            parts.append(split_humps(word.decode()))
    if ("+" in text and "++" in text) or ("#" in text and _SHARP.search(text)):
        parts += signed_names(text)
    return "\n".join(parts)


def fold(text: str) -> str:
    """Normalise characters that people type interchangeably. FTS5 itself folds case and most Latin accents."""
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


class _Folding(dict[int, str]):
    """A translation table that computes each character's folded form on first use."""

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
