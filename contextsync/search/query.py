"""Read a query. Every word ends up quoted, so nothing that is typed can be FTS5 syntax."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from contextsync.library.fulltext.index_text import UNSPACED, fold, signed_names, split_humps
from contextsync.search import english
from contextsync.search.periods import Timing, timing_of

_MOST_TERMS = 48
_LONGEST_QUERY = 4000
_CHUNK = re.compile(r'(?:(?<!\S)(-))?["“„]([^"“”„]*)["”“]|([^\s"“”„]+)')
_EXCLUSION = re.compile(rf"-(?:[^\W_]\S{{2,}}|[{UNSPACED}]+)")
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_EDGE_PUNCTUATION = "?!.,;:¿¡？！。，、"


class Term(NamedTuple):
    """A word, or several that must be adjacent."""

    words: tuple[str, ...]
    is_prefix: bool = False

    @property
    def expression(self) -> str:
        return f'"{" ".join(self.words)}"' + ("*" if self.is_prefix else "")


@dataclass
class Query:
    terms: list[Term] = field(default_factory=list)
    """A passage needs only one of these."""
    helpers: list[Term] = field(default_factory=list)
    """Extra terms that add to the score: adjacent words as pairs, and irregular forms."""
    phrases: list[str] = field(default_factory=list)
    """A passage needs all of these, word for word."""
    exclusions: list[Term] = field(default_factory=list)
    literal: str = ""
    timing: Timing = Timing()  # noqa: RUF009 - immutable
    speaker: str | None = None
    """Whose words a question seems to ask about."""

    @property
    def exact_text(self) -> str:
        """What a snippet centres on, where a passage holds it."""
        return self.phrases[0] if self.phrases else self.literal

    def expression(self, terms: list[Term]) -> str:
        """Match any of the terms, within the phrases and exclusions."""
        required = " AND ".join([f"({any_of(terms)})", *(phrase_of(phrase).expression for phrase in self.phrases)])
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
    if not terms:  # A query of only `-rf` or `-Wall` searches for that word.
        terms, query.exclusions = query.exclusions, []
    if english.is_question(text):
        terms = [term for term in terms if term in phrases or " ".join(term.words) not in english.ASKING_WORDS] or terms
        query.speaker = english.speaker_asked_about(text)
    query.terms = list(dict.fromkeys(terms))[:_MOST_TERMS]
    query.helpers = [term for term in dict.fromkeys(_helpers(timeless, query.terms)) if term not in query.terms]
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
    for chunk in english.CONTRACTION.sub("", unicodedata.normalize("NFKC", text)).split():
        for place, piece in enumerate(_UNSPACED_RUN.split(chunk)):
            terms += _character_terms(piece) if place % 2 else _word_terms(piece)
    return terms


def _character_terms(run: str) -> Iterator[Term]:
    """Make terms for a script without spaces: the whole run, and each pair of characters."""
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


def _helpers(text: str, terms: list[Term]) -> Iterator[Term]:
    words = [term.words[0] for term in terms if len(term.words) == 1 and not term.is_prefix]
    yield from (Term(pair) for pair in pairwise(words_of(text)) if pair[0] in words and pair[1] in words)
    yield from (Term((form,)) for word in words for form in english.FORMS.get(word, ()))


def _telling(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.is_prefix or len(term.words) > 1 or term.words[0] not in english.STOP_WORDS]
