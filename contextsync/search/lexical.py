"""Score passages by their own words, and by those of their conversation."""

import math
from collections import Counter
from dataclasses import dataclass

from contextsync.library import matching
from contextsync.library.database import Library
from contextsync.library.matching import Facts, Matcher
from contextsync.search import spelling
from contextsync.search.query import Query, Term, any_of, phrase_of

_POOL = 400
_POOL_AMONG_REPEATS = 20_000
_SCORING_BUDGET = 30_000
"""Roughly how many matches BM25 is worked out for. Beyond it, the commonest terms only add to a score."""
_MOST_RESPELT = 3
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


@dataclass
class Words:
    """Where a query's terms occur."""

    spreads: dict[Term, Counter[int]]
    """For each term, the number of matching rows in each conversation."""
    respelt: dict[Term, Term]
    conversations: int
    turns: int

    @classmethod
    def look_up(cls, db: Library, matcher: Matcher, query: Query) -> "Words":
        spreads = {term: matcher.spread(term.expression) for term in query.terms}
        quoted = {phrase_of(phrase) for phrase in query.phrases}
        # The parts of an identifier are found, so its whole is no misspelling.
        joined = {("".join(term.words),) for term in query.terms if len(term.words) > 1 and spreads[term]}
        unknown = [t for t, spread in spreads.items() if not spread and t not in quoted and t.words not in joined]
        respelt = {term: near for term in unknown[:_MOST_RESPELT] if (near := spelling.nearest(matcher, term))}
        spreads |= {near: matcher.spread(near.expression) for near in respelt.values()}
        return cls({term: spread for term, spread in spreads.items() if spread}, respelt, *matching.totals(db))

    def rarity(self, term: Term) -> float:
        """Among turns, for choosing a snippet."""
        return _idf(self.spreads[term].total(), self.turns)

    def conversation_scores(self, facts: dict[int, Facts]) -> dict[int, float]:
        """BM25 with conversations as documents, and a term's frequency counted in messages."""
        average_turns = max(self.turns / max(self.conversations, 1), 1)
        damping = {
            conversation: _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * about.turns / average_turns)
            for conversation, about in facts.items()
        }
        scores = dict.fromkeys(facts, 0.0)
        for spread in self.spreads.values():
            idf = _idf(len(spread), self.conversations)
            for conversation in spread.keys() & scores.keys():
                count = spread[conversation]
                scores[conversation] += idf * count / (count + damping[conversation])
        return scores


def message_scores(matcher: Matcher, query: Query, words: Words, wanted: int) -> dict[int, float]:
    """Return the BM25 score of the best rows."""
    if not words.spreads:
        return {}
    rare, common = _split_by_cost(words)
    pool = max(_POOL, wanted * 4)
    scores = _best(matcher, query.expression(rare), pool)
    if common:
        scores |= _best(matcher, query.constrained(f"({any_of(rare)}) AND ({any_of(common)})"), pool)
        if len(scores) < wanted:
            scores = _best(matcher, query.expression(rare + common), pool)
    return scores


def literal_rows(matcher: Matcher, query: Query, wanted: int) -> list[int]:
    """Return rows that hold all the query's words in a row, and so may hold it literally."""
    phrase = phrase_of(query.literal)
    if not 1 < len(phrase.words) <= 24 or query.phrases:
        return []
    return [row for row, _ in matcher.best(phrase.expression, max(wanted * 3, 60))]


def _split_by_cost(words: Words) -> tuple[list[Term], list[Term]]:
    terms = sorted(words.spreads, key=lambda term: words.spreads[term].total())
    spent = 0
    for place, term in enumerate(terms):
        spent += words.spreads[term].total()
        if place and spent > _SCORING_BUDGET:
            return terms[:place], terms[place:]
    return terms, []


def _best(matcher: Matcher, expression: str, pool: int) -> dict[int, float]:
    scores = dict(matcher.best(expression, pool))
    # Copies of one text score alike, and may have filled the pool.
    if len(scores) == pool and len(set(scores.values())) < pool // 20:
        return dict(matcher.best(expression, max(pool, _POOL_AMONG_REPEATS)))
    return scores


def _idf(matching_count: int, total: int) -> float:
    return math.log(1 + (max(total - matching_count, 0) + 0.5) / (matching_count + 0.5))
