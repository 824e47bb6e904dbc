"""Cut the part of a message that best shows why it was found."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from contextsync.library.fulltext.index_text import UNSPACED, fold
from contextsync.library.fulltext.matching import stems
from contextsync.search.query import Term

SNIPPET_CHARACTERS = 240
_MOST_MATCHES_OF_A_TERM = 2000
_LONGEST_WORD = 24
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SIGNED = re.compile(r"(\w)(plusplus|sharp)")


class Snippet(NamedTuple):
    text: str
    highlights: tuple[tuple[int, int], ...]
    offset: int


class _Match(NamedTuple):
    start: int
    end: int
    term: Term


class _Plain(dict[int, str]):
    """A translation table that removes case and accents one character for one, so that offsets do not change."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if not _UNSPACED.match(character):
            character = unicodedata.normalize("NFD", fold(character) or character)[0].lower()[0]
        self[code] = character
        return character


_PLAIN = _Plain()


def plain(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_PLAIN)


class Literal:
    """A text to find in plain text, with any spacing and not as part of a longer word."""

    def __init__(self, text: str) -> None:
        self._words = plain(unicodedata.normalize("NFC", text)).split()

    def occurrences(self, plain_text: str) -> Iterator[re.Match[str]]:
        """Yield every occurrence, even one that begins inside a word."""
        # Most texts lack one of the words, and compiling the pattern takes longer than seeing that.
        if all(word in plain_text for word in self._words):
            ending = r"(?![a-z0-9])" if "".join(self._words)[-1:].isalnum() else ""
            yield from re.finditer(r"\s+".join(map(re.escape, self._words)) + ending, plain_text)

    def find(self, plain_text: str) -> re.Match[str] | None:
        # Checked here because a pattern that opens with a look-behind is searched many times slower.
        for match in self.occurrences(plain_text):
            edge = plain_text[max(match.start() - 1, 0) : match.start() + 1] if match.start() else ""
            if not (edge.isascii() and edge.isalnum()):
                return match
        return None


def cut(texts: Sequence[str], weights: dict[Term, float], literal: str) -> list[Snippet]:
    whole = Literal(literal)
    plain_texts = [plain(text) for text in texts]
    matches = _matches(texts, plain_texts, list(weights))
    snippets = []
    for text, plain_text, found in zip(texts, plain_texts, matches, strict=True):
        exact = whole.find(plain_text) if literal else None
        snippets.append(_around(text, exact.span() if exact else _densest(found, weights), found))
    return snippets


def _matches(texts: Sequence[str], plain_texts: list[str], terms: list[Term]) -> list[list[_Match]]:
    """Take every word that begins like a term, and keep those to which the index gives the same stem."""
    stem_of = stems([term.words[0] for term in terms])
    patterns = {term: _pattern(term, stem_of) for term in terms}
    candidates = [
        [
            _Match(*match.span(), term)
            for term, pattern in patterns.items()
            for match in islice(pattern.finditer(plain_text), _MOST_MATCHES_OF_A_TERM)
            if _starts_word(text, match.start())
        ]
        for text, plain_text in zip(texts, plain_texts, strict=True)
    ]
    trimmed = [[_up_to_hump(text, match) for match in found] for text, found in zip(texts, candidates, strict=True)]
    words = {fold(text[start:end]) for text, found in zip(texts, trimmed, strict=True) for start, end, _ in found}
    stem_of |= stems(list(words))

    def is_true(match: _Match, text: str) -> bool:
        word = fold(text[match.start : match.end])
        return not _is_stemmed(match.term) or stem_of.get(word) == stem_of.get(match.term.words[0])

    return [
        sorted((match for match in found if is_true(match, text)), key=lambda match: (match.start, -match.end))
        for text, found in zip(texts, trimmed, strict=True)
    ]


def _is_stemmed(term: Term) -> bool:
    word = term.words[0]
    return len(term.words) == 1 and not term.is_prefix and word.isascii() and not _SIGNED.fullmatch(word)


def _pattern(term: Term, stem_of: dict[str, str]) -> re.Pattern[str]:
    word = term.words[0]
    if signed := _SIGNED.fullmatch(word):
        return re.compile(signed[1] + (r"\+\+" if signed[2] == "plusplus" else "#"))
    if _is_stemmed(term):
        stem = stem_of.get(word, word)
        return re.compile(re.escape(stem[: max(len(stem) - 1, 2)]).replace("ss", "ss?") + "[a-z0-9]*")
    return re.compile(
        r"[\W_]{0,3}".join(re.escape(plain(word)) for word in term.words) + (r"\w*" if term.is_prefix else "")
    )


def _starts_word(text: str, start: int) -> bool:
    before, first = text[max(start - 1, 0) : start], text[start]
    is_hump = first.isupper() and (before.islower() or text[start + 1 : start + 2].islower())
    return not before.isalnum() or is_hump or bool(_UNSPACED.search(before + first))


def _up_to_hump(text: str, match: _Match) -> _Match:
    """Shorten a match to its camelCase part: in `retryPolicy`, the match for `retry` ends at the P."""
    if not _is_stemmed(match.term) or text[match.start : match.end].lower() == match.term.words[0]:
        return match
    humps = (at for at in range(match.start + 1, match.end) if text[at].isupper() and text[at - 1].islower())
    return match._replace(end=next(humps, match.end))


def _densest(matches: list[_Match], weights: dict[Term, float]) -> tuple[int, int]:
    """Return the stretch, short enough for a snippet, whose distinct terms weigh most."""
    best, best_weight = (0, 0), 0.0
    inside: Counter[Term] = Counter()
    first = 0
    for last in matches:
        inside[last.term] += 1
        while matches[first] is not last and last.end - matches[first].start > SNIPPET_CHARACTERS * 3 // 4:
            inside[matches[first].term] -= 1
            first += 1
        weight = sum(weights[term] for term, count in inside.items() if count)
        if weight > best_weight:
            best, best_weight = (matches[first].start, last.end), weight
    return best


def _around(text: str, centre: tuple[int, int], matches: list[_Match]) -> Snippet:
    margin = max(SNIPPET_CHARACTERS - (centre[1] - centre[0]), 0) // 2
    start = max(min(centre[0] - margin, len(text) - SNIPPET_CHARACTERS), 0)
    end = min(start + SNIPPET_CHARACTERS, len(text))
    if start:
        start = max(text.find(" ", start, min(start + _LONGEST_WORD, centre[0])) + 1, start)
    if end < len(text) and (space := text.rfind(" ", max(end - _LONGEST_WORD, centre[1]), end)) > 0:
        end = space

    snippet, highlights, position = "…" if start > 0 else "", [], start
    for match in matches:
        if position <= match.start and match.end <= end:
            snippet += _one_line(text[position : match.start])
            word = _one_line(text[match.start : match.end])
            highlights.append((len(snippet), len(snippet) + len(word)))
            snippet, position = snippet + word, match.end
    return Snippet(snippet + _one_line(text[position:end]) + ("…" if end < len(text) else ""), tuple(highlights), start)


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)
