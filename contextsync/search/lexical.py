"""Score passages by their own words, and by those of their conversation."""

import math
from collections import Counter
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain

from contextsync.library import matching
from contextsync.library.database import Library
from contextsync.library.matching import Facts, Matcher, Postings
from contextsync.search import english, spelling
from contextsync.search.query import Query, Term, phrase_of

_POOL = 300
_POOL_AMONG_REPEATS = 20_000
_SHORTLIST = 1500
"""BM25 is the costly step. With more matches than this, it is worked out only for the promising ones."""
_MOST_OF_ONE_TERM = 40_000
_MOST_RESPELT = 3
_SATURATION = 0.7
_LENGTH_WEIGHT = 0.75


@dataclass
class Words:
    """Where those of a query's terms occur that occur at all."""

    postings: dict[Term, Postings]
    respelt: dict[Term, Term]
    conversations: int
    turns: int

    @classmethod
    def look_up(cls, db: Library, matcher: Matcher, query: Query) -> "Words":
        postings = {term: matcher.postings(term.expression) for term in (*query.terms, *query.helpers)}
        # A quoted word is meant as it is, and an identifier whose parts are found is no misspelling.
        exempt = {phrase_of(phrase) for phrase in query.phrases}
        exempt |= {Term(("".join(term.words),)) for term in query.terms if postings[term].rows}
        unknown = [t for t in query.terms if not (postings[t].rows or t in exempt or t.words[0] in english.FORMS)]
        respelt = {term: near for term in unknown[:_MOST_RESPELT] if (near := spelling.nearest(matcher, term))}
        postings |= {near: matcher.postings(near.expression) for near in respelt.values()}
        return cls({term: found for term, found in postings.items() if found.rows}, respelt, *matching.totals(db))

    def rarity(self, term: Term) -> float:
        return _idf(len(self.postings[term].rows), self.turns)

    def matching_conversations(self) -> set[int]:
        return set(chain.from_iterable(found.spread for found in self.postings.values()))

    def conversation_scores(self, facts: dict[int, Facts]) -> dict[int, float]:
        """BM25 with conversations as documents, and a term's frequency counted in messages."""
        average_turns = max(self.turns / max(self.conversations, 1), 1)
        scores = dict.fromkeys(facts, 0.0)
        for _, spread in self.postings.values():
            idf = _idf(len(spread), self.conversations)
            for conversation in scores.keys() & spread.keys():
                length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * facts[conversation].turns / average_turns
                scores[conversation] += idf * spread[conversation] / (spread[conversation] + _SATURATION * length)
        return scores

    def shortlist(self) -> set[int] | None:
        """Pick the rows with several terms, and those with the rarest. Return nothing if all can be scored."""
        by_rarity = sorted(self.postings, key=self.rarity, reverse=True)
        if sum(len(found.rows) for found in self.postings.values()) <= 2 * _SHORTLIST:
            return None
        seen: set[int] = set()
        several: set[int] = set()
        for term in by_rarity:
            several |= seen.intersection(self.postings[term].rows)
            seen.update(self.postings[term].rows)
        if len(several) > _SHORTLIST:
            weights: Counter[int] = Counter()
            for term in by_rarity:
                weights.update(
                    dict.fromkeys(several.intersection(self.postings[term].rows), round(100 * self.rarity(term)))
                )
            several = set(nlargest(_SHORTLIST, weights, key=lambda row: (weights[row], row)))
        singles: set[int] = set()
        for term in by_rarity:
            rows = self.postings[term].rows
            if len(singles) + len(rows) > _SHORTLIST and len(several) + len(singles) >= _POOL // 3:
                break
            singles.update(rows[-_MOST_OF_ONE_TERM:])
        return several | singles


def message_scores(matcher: Matcher, query: Query, words: Words, wanted: int) -> dict[int, float]:
    """Return the BM25 score of the best rows."""
    if not words.postings:
        return {}
    expression, pool = query.expression(list(words.postings)), max(_POOL, wanted * 4)
    shortlist = None if matcher.is_filtered or query.phrases else words.shortlist()
    scores = dict(matcher.best(expression, pool, among=shortlist))
    if shortlist and len(scores) < wanted:
        scores, shortlist = dict(matcher.best(expression, pool)), None
    # Copies of one text score alike, and may have filled the pool.
    if len(scores) == pool and len(set(scores.values())) < pool // 20:
        return dict(matcher.best(expression, max(pool, _POOL_AMONG_REPEATS)))
    return scores


def literal_rows(matcher: Matcher, query: Query, wanted: int) -> list[int]:
    """Return rows that hold all the query's words in a row, and so may hold it literally."""
    phrase = phrase_of(query.literal)
    is_one_plain_word = phrase.words == (query.literal.lower(),)
    if not 0 < len(phrase.words) <= 24 or query.phrases or is_one_plain_word:
        return []
    # Common words are slow to look up, and a sentence that has them in a row is among the best matches anyway.
    if len(phrase.words) > 4 and english.is_question(query.literal):
        return []
    return [row for row, _ in matcher.best(phrase.expression, max(wanted * 3, 200))]


def _idf(matching_count: int, total: int) -> float:
    return math.log(1 + (max(total - matching_count, 0) + 0.5) / (matching_count + 0.5))
