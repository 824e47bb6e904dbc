"""Find the library's nearest word to one that it does not hold."""

from collections.abc import Iterator
from difflib import get_close_matches
from string import ascii_lowercase

from contextsync.library.fulltext.matching import Matcher, stems
from contextsync.search.english import STOP_WORDS
from contextsync.search.query import Term, any_of

_SHORTEST = 4
_LONGEST = 30
_LONG_ENOUGH_FOR_TWO_SLIPS = 10
_ENOUGH_TO_BE_COMMON = 500
_CYRILLIC = "абвгдежзийклмнопрстуфхцчшщъыьэюя"


def nearest(matcher: Matcher, term: Term) -> Term | None:
    """Words with digits are not respelt: a similar id or version is a different thing."""
    word = term.words[0]
    if term.is_prefix or len(term.words) > 1 or not word.isalpha() or not _SHORTEST <= len(word) <= _LONGEST:
        return None
    known = _known(matcher, [Term((spelling,)) for spelling in sorted(set(_one_slip_from(word)) - STOP_WORDS)])
    if not known and len(word) >= _LONG_ENOUGH_FOR_TWO_SLIPS:
        stem = stems([word]).get(word, word)
        close = get_close_matches(stem, matcher.stems_starting(stem[:3]), cutoff=0.85)
        known = _known(matcher, [Term((spelling,), is_prefix=True) for spelling in close[:1]])
    return max(known, key=lambda near: matcher.count(near.expression, _ENOUGH_TO_BE_COMMON), default=None)


def _known(matcher: Matcher, terms: list[Term]) -> list[Term]:
    """Yield the candidates that the index has. They are queried in batches, since most are not words."""
    groups = (terms[start : start + 24] for start in range(0, len(terms), 24))
    promising = (term for group in groups if matcher.count(any_of(group), 1) for term in group)
    return [term for term in promising if matcher.count(term.expression, 1)]


def _one_slip_from(word: str) -> Iterator[str]:
    alphabet = {*(_CYRILLIC if word[0] in _CYRILLIC else ascii_lowercase), *word}
    for place in range(len(word) + 1):
        head, tail = word[:place], word[place:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in alphabet:
            yield head + letter + tail
            # Skip substitutions in short words, where they mostly give a different real word.
            if place and len(word) > _SHORTEST:
                yield head + letter + tail[1:]
