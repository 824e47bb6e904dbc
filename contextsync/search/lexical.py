"""Score passages by their own words, and by those of their conversation."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, compress
from operator import eq, itemgetter

from contextsync.library.fulltext import matching
from contextsync.library.fulltext.matching import Facts, Matcher, Postings
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.search import english, spelling
from contextsync.search.query import Query, Term, any_of, phrase_of

_POOL = 120
_POOL_AMONG_REPEATS = 20_000
_SHORTLIST = 250
"""BM25 is the costly step. With more matches than this, it is worked out only for the promising ones."""
_COMMON = 4000
"""A term with this many matches says little, and counts only beside a rarer one."""
_MOST_OF_ONE_TERM = 10_000
"""Of a term with more matches, only those stored last are listed."""
_MOST_RESPELT = 3
_SATURATION = 0.7
_LENGTH_WEIGHT = 0.75


@dataclass
class Words:
    """The rows in which each of a query's terms occurs. Terms with no match are left out."""

    postings: dict[Term, Postings]
    common: dict[Term, int]
    """The terms that are too slow for BM25, with their number of matches. Their postings are only those
    beside a rarer one."""
    respelt: dict[Term, Term]
    conversations: int
    turns: int

    @classmethod
    def look_up(cls, db: Library, matcher: Matcher, query: Query, elsewhere: Container[Term] = ()) -> "Words":
        """Find each term's matches, correcting misspellings. A term found `elsewhere` is never corrected."""
        conversations, turns = matching.totals(db)
        postings = {term: matcher.postings(term.expression, _COMMON) for term in query.terms}
        counts = {term: _estimate(found) for term, found in postings.items()}
        respelt = _respelt(matcher, query, {term: counts[term] or term in elsewhere for term in counts})
        postings |= {near: matcher.postings(near.expression, _COMMON) for near in respelt.values()}
        counts |= {near: _estimate(postings[near]) for near in respelt.values()}
        by_count = sorted(filter(counts.__getitem__, counts), key=counts.__getitem__)
        common = {term: counts[term] for term in by_count[1:] if counts[term] >= _COMMON}
        rare = [term for term in by_count if term not in common]
        # A pair with a common word is as slow to score as that word.
        slow = {pair: word for pair in query.helpers for word in reversed(common) if word.words[0] in pair.words}
        unlisted = [
            term for term in (*rare, *query.helpers) if counts.get(term, _COMMON) >= _COMMON and term not in slow
        ]
        postings |= {term: matcher.postings(term.expression, _MOST_OF_ONE_TERM) for term in unlisted}
        first = min((postings[term].rows[0] for term in rare), default=0)
        for term in (*common, *slow):
            has_rare_word = term in slow and any(Term((word,)) in rare for word in term.words)
            beside = "" if has_rare_word else f" AND ({any_of(rare)})"
            postings[term] = matcher.postings_from(first, term.expression + beside)
        for pair, word in slow.items():
            # Estimate the pair's total matches from its share of the word's sampled matches.
            if share := len(postings[pair].rows) / max(len(postings[word].rows), 1):
                common[pair] = math.ceil(share * common[word])
        found = {term: own for term, own in postings.items() if own.rows or term in common}
        return cls(found, common, respelt, conversations, turns)

    @property
    def rare(self) -> list[Term]:
        return [term for term in self.postings if term not in self.common]

    def rarity(self, term: Term) -> float:
        return idf(self.common.get(term) or len(self.postings[term].rows), self.turns)

    def rarities(self) -> dict[Term, float]:
        return {term: self.rarity(term) for term in self.postings}

    def weights(self, rows: Iterable[int], terms: Iterable[Term]) -> dict[int, float]:
        """For each row, add up the rarities of the terms that it holds."""
        totals = dict.fromkeys(rows, 0.0)
        for term in terms:
            rarity = self.rarity(term)
            for row in self.postings[term].among(totals):
                totals[row] += rarity
        return totals

    def matching_conversations(self) -> set[int]:
        return set(chain.from_iterable(found.spread for found in self.postings.values()))

    def lengths(self, facts: dict[int, Facts]) -> dict[int, float]:
        """BM25's length factor, which is 1 for a conversation of the usual length."""
        average = max(self.turns / max(self.conversations, 1), 1)
        return {row: 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * about.turns / average for row, about in facts.items()}

    def conversation_scores(self, facts: dict[int, Facts]) -> dict[int, float]:
        """BM25 with conversations as documents, and a term's frequency counted in messages."""
        scores, lengths = dict.fromkeys(facts, 0.0), self.lengths(facts)
        for spread in (self.postings[term].spread for term in self.rare):
            rarity = idf(len(spread), self.conversations)
            for conversation in scores.keys() & spread.keys():
                scores[conversation] += (
                    rarity * spread[conversation] / (spread[conversation] + _SATURATION * lengths[conversation])
                )
        return scores

    def shortlist(self) -> list[int] | None:
        """Pick the rows with several terms, and those with the rarest. Return nothing if all can be scored."""
        # Sorted lists, not sets: row ids differ mostly in their high bits, so their hashes collide.
        merged = sorted(chain.from_iterable(found.rows for found in self.postings.values()))
        if len(merged) <= 2 * _SHORTLIST:
            return None
        several = _repeated(merged)
        while len(more := _repeated(several)) > _SHORTLIST:
            several = more
        weights = self.weights(several, self.postings)
        several = sorted(weights, key=weights.__getitem__)[-_SHORTLIST:]
        singles: list[int] = []
        for term in sorted(self.postings, key=self.rarity, reverse=True):
            rows = self.postings[term].rows
            if len(singles) + len(rows) > _SHORTLIST and len(several) + len(singles) >= _POOL // 3:
                break
            singles += rows
        return several + singles


def message_scores(matcher: Matcher, query: Query, words: Words, wanted: int) -> dict[int, float]:
    """Return the BM25 score of the best rows."""
    if not words.postings:
        return {}
    expression, pool = query.expression(words.rare), max(_POOL, wanted * 4)
    shortlist = None if matcher.is_filtered or query.phrases else words.shortlist()
    if words.common:
        pool = max(pool, _SHORTLIST)  # A larger pool, since the common terms are scored afterwards.
    scores = dict(matcher.best(expression, pool, among=shortlist))
    if (shortlist or words.common) and len(scores) < wanted:
        return dict(matcher.best(query.expression(list(words.postings)), pool))
    # Duplicates of one text have equal scores, and may have filled the pool.
    if len(scores) == pool and len(set(scores.values())) < _POOL // 20:
        scores = dict(matcher.best(expression, max(pool, _POOL_AMONG_REPEATS)))
    if not words.common:
        return scores
    # A common term counts as it would if it stood once in a message of the usual length.
    extras = words.weights(scores, words.common)
    scores = {row: score + extras[row] for row, score in scores.items()}
    return dict(nlargest(max(_POOL, wanted * 4), scores.items(), key=itemgetter(1)))


def literal_rows(matcher: Matcher, query: Query, words: Words, wanted: int) -> list[int]:
    """Return rows that hold all the query's words in a row, and so may hold it literally."""
    phrase = phrase_of(query.literal)
    scored = words.rare if matcher.is_filtered else words.postings
    is_scored_already = phrase in scored and " ".join(phrase.words) == query.literal.lower()
    if not 0 < len(phrase.words) <= 24 or query.phrases or is_scored_already:
        return []
    # Common words are slow to look up, and a sentence that has them in a row is among the best matches anyway.
    if len(phrase.words) > 4 and english.is_question(query.literal):
        return []
    return [row for row, _ in matcher.best(phrase.expression, max(wanted * 3, 200))]


def _respelt(matcher: Matcher, query: Query, counts: dict[Term, int]) -> dict[Term, Term]:
    """A quoted word is meant as it is, and an identifier whose parts are found is no misspelling."""
    exempt = {phrase_of(phrase) for phrase in query.phrases}
    exempt |= {Term(("".join(term.words),)) for term in query.terms if counts[term]}
    unknown = [term for term in query.terms if not (counts[term] or term in exempt or term.words[0] in english.FORMS)]
    return {term: near for term in unknown[:_MOST_RESPELT] if (near := spelling.nearest(matcher, term))}


def _estimate(found: Postings) -> int:
    """Estimate a common term's match count from the span of its latest matches, since counting is slow."""
    if len(found.rows) < _COMMON:
        return len(found.rows)
    first, last = conversation_of(found.rows[0]), conversation_of(found.rows[-1])
    return _COMMON * last // (last - first + 1)


def _repeated(rows: list[int]) -> list[int]:
    """Return the sorted rows with one occurrence of each removed."""
    return list(compress(rows, map(eq, rows, rows[1:])))


def idf(matching_count: int, total: int) -> float:
    return math.log(1 + (max(total - matching_count, 0) + 0.5) / (matching_count + 0.5))
