"""Search the agents' work: its own passages, and how much it supports each conversation."""

from dataclasses import dataclass

from contextsync.base.kinds import EDIT, ERROR
from contextsync.library.fulltext.matching import Matcher, Postings
from contextsync.library.lookup.filters import Filters
from contextsync.library.storage.database import Library
from contextsync.search.lexical import Words, idf
from contextsync.search.query import Query, Term, phrase_of

_MOST_OF_ONE_TERM = 3000
_POOL = 30
_SATURATION = 6.0


@dataclass
class Findings:
    """Where a query's terms occur in errors, plans, reports and commits."""

    matcher: Matcher
    postings: dict[Term, Postings]

    @classmethod
    def look_up(cls, db: Library, filters: Filters, query: Query) -> "Findings":
        matcher = Matcher(db, filters, among=ERROR)
        found = {term: matcher.postings(term.expression, _MOST_OF_ONE_TERM) for term in query.terms}
        return cls(matcher, {term: own for term, own in found.items() if own.rows})

    def scores(self, query: Query, words: Words, best_turn: int | None) -> dict[int, float]:
        """Score passages so that 1 matches as much of the query as the best turn. BM25 differs between indexes."""
        if not self.postings:
            return {}
        found = dict(self.matcher.best(query.expression(list(self.postings)), _POOL))
        held, top = dict.fromkeys(found, 0.0), max(found.values(), default=0) or 1
        for term, own in self.postings.items():
            rarity = words.rarity(term) if term in words.postings else idf(1, words.turns)
            for row in own.among(held):
                held[row] += rarity
        [talk] = words.weights([best_turn or 0], (term for term in query.terms if term in words.postings)).values()
        return {row: min(held[row] / (talk or 1e-9), 4) * score / top for row, score in found.items()}

    def literal_rows(self, query: Query) -> list[int]:
        phrase = phrase_of(query.literal)
        is_possible = self.postings and 2 < len(phrase.words) <= 48 and not query.phrases
        return [row for row, _ in self.matcher.best(phrase.expression, 10)] if is_possible else []


def evidence(
    db: Library, query: Query, words: Words, findings: Findings, lengths: dict[int, float]
) -> dict[int, float]:
    """Score conversations by the terms in their work: its findings, and the code, paths and commands."""
    matcher, scores = Matcher(db, Filters(), among=EDIT), dict.fromkeys(lengths, 0.0)
    for term in query.terms:
        spread = matcher.postings(term.expression, _MOST_OF_ONE_TERM).spread
        if term in findings.postings:
            spread = spread + findings.postings[term].spread
        rarity = idf(len(spread), words.conversations)
        for conversation in lengths.keys() & spread.keys():
            count = spread[conversation]
            scores[conversation] += rarity * count / (count + _SATURATION * lengths[conversation])
    return scores
