"""Read a query. Every word ends up quoted, so nothing that is typed can be FTS5 syntax."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from contextsync.library.tokens import UNSPACED, fold, signed_names, split_humps
from contextsync.search.periods import Timing, timing_of

_MOST_TERMS = 48
_LONGEST_QUERY = 4000
_CHUNK = re.compile(r'(?:(?<!\S)(-))?["“„]([^"“”„]*)["”“]|([^\s"“”„]+)')
_EXCLUSION = re.compile(rf"-(?:[^\W_]\S{{2,}}|[{UNSPACED}]+)")
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_CONTRACTION = re.compile(r"(?<=\w)['’](?:s|d|m|ll|re|ve)\b|(?<=\w{2})n['’]t\b", re.IGNORECASE)
_EDGE_PUNCTUATION = "?!.,;:¿¡？！。，、"

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being below between
    both but by can could did do does doing during each few for from further had has have having he her here
    hers herself him himself his how i if in into is it its itself just me might more most must my myself no
    nor not of off on once only or other our ours ourselves out over own same shall she should so some such than
    that the their theirs them themselves then there these they this those through to too under until up us
    very was we were what when where which while who whom whose why will with would you your yours
    yourself""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Term:
    """Words that must stand together."""

    words: tuple[str, ...]
    is_prefix: bool = False

    @property
    def expression(self) -> str:
        return f'"{" ".join(self.words)}"' + "*" * self.is_prefix


@dataclass
class Query:
    terms: list[Term] = field(default_factory=list)
    """A passage needs only one of these."""
    phrases: list[str] = field(default_factory=list)
    """A passage needs all of these, word for word."""
    exclusions: list[Term] = field(default_factory=list)
    literal: str = ""
    timing: Timing = Timing()  # noqa: RUF009 - immutable

    def expression(self, terms: list[Term]) -> str:
        """Match any of the terms, within the phrases and exclusions."""
        return self.constrained(any_of(terms))

    def constrained(self, expression: str) -> str:
        required = " AND ".join([f"({expression})", *(phrase_of(phrase).expression for phrase in self.phrases)])
        return f"({required}) NOT ({any_of(self.exclusions)})" if self.exclusions else required


def parse(text: str, now: int) -> Query:
    text = text[:_LONGEST_QUERY]
    query = Query(literal=text.strip().rstrip(_EDGE_PUNCTUATION))
    loose = []
    for minus, phrase, chunk in _CHUNK.findall(text):
        if words_of(phrase) and minus:
            query.exclusions.append(phrase_of(phrase))
        elif words_of(phrase):
            query.phrases.append(phrase)
        elif _EXCLUSION.fullmatch(chunk) and words_of(chunk):
            query.exclusions.append(Term(words_of(chunk), chunk.endswith("*")))
        else:
            loose.append(chunk)
    query.timing, timeless = timing_of(" ".join(loose), now)

    phrases = [phrase_of(phrase) for phrase in query.phrases]
    terms = [*phrases, *_telling(_terms(timeless))] or _telling(_terms(" ".join(loose))) or _terms(" ".join(loose))
    if not terms:  # Nothing is left to exclude from, so `-rf` or `-Wall` is what is wanted.
        terms, query.exclusions = query.exclusions, []
    query.terms = list(dict.fromkeys(terms))[:_MOST_TERMS]
    del query.phrases[_MOST_TERMS:], query.exclusions[_MOST_TERMS:]
    return query


def any_of(terms: list[Term]) -> str:
    return " OR ".join(term.expression for term in terms)


def phrase_of(text: str) -> Term:
    return Term(words_of(text))


def words_of(text: str) -> tuple[str, ...]:
    """Split as the index does."""
    letters = (letter if unicodedata.category(letter)[0] in "LNM" else " " for letter in fold(text))
    return tuple("".join(letters).lower().split())


def _terms(text: str) -> list[Term]:
    terms: list[Term] = []
    for chunk in _CONTRACTION.sub("", unicodedata.normalize("NFKC", text)).split():
        for place, piece in enumerate(_UNSPACED_RUN.split(chunk)):
            terms += _character_terms(piece) if place % 2 else _word_terms(piece)
    return terms


def _character_terms(run: str) -> Iterator[Term]:
    """Nothing marks where words end, so try the whole run and each pair of characters."""
    characters = words_of(run)
    if characters:
        yield Term(characters)
    if len(characters) > 2:
        yield from map(Term, pairwise(characters))


def _word_terms(piece: str) -> Iterator[Term]:
    """An identifier, a path or an address counts both whole and in parts."""
    if names := signed_names(piece):
        yield from (Term((name,)) for name in names)
        piece = re.sub(r"[A-Za-z](?:\+\+|#)", " ", piece)
    words, parts = words_of(piece), words_of(split_humps(piece))
    if not words:
        return
    is_prefix = piece.rstrip(_EDGE_PUNCTUATION).endswith("*")
    yield Term(words, is_prefix)
    if is_prefix:
        return
    if len(parts) > 1:
        yield Term(parts)
        yield from (Term((word,)) for word in (*words, *parts) if len(word) > 1 and not word.isdigit())


def _telling(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.is_prefix or len(term.words) > 1 or term.words[0] not in STOP_WORDS]
