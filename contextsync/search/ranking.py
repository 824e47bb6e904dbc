"""Combine what is known of each candidate into one order."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from contextsync.base.kinds import COMMIT
from contextsync.base.times import DAY
from contextsync.library.fulltext import matching
from contextsync.library.fulltext.matching import Facts
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters
from contextsync.library.lookup.queries import NOTE, Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of, first_row
from contextsync.search.lexical import Words
from contextsync.search.periods import Timing
from contextsync.search.query import Query, words_of
from contextsync.search.snippets import Literal, plain
from sync_protocol.records import TURN

Candidate = tuple[float, Passage]

# The best message and the best conversation each score 1. The rest is weighed against that.
_CONVERSATION = 1.0
_WORK = 0.35
_FINDING = 0.35
_NEARBY = 0.1
_REQUEST = 0.3
_OPENING = 0.3
_NARRATION = -0.3
_PERIOD = 1.0
_TITLE = 0.3
_NOTE = 0.3
_SUPERSEDED_NOTE = -0.6
_RECENCY = 0.02
_LATEST = 1.0
_SPEAKER = 0.25
_MEANING = 0.25
_MEANING_IN_CODING = 1.5
"""Coding sessions share most of their words, so meaning tells them apart better than it does other chats."""
_MEANING_WITHOUT_WORDS = 5.0
_VERDICT = 0.15
_LITERAL = 10.0
_SAME_CONVERSATION = 0.1
_REPEATED_TEXT = 100.0

_PLAN_LEAD = "Implement the following plan:"
_ANNOUNCES = re.compile(
    r"(?:.{0,80}[.!] )?(?:Now,? )?(?:[Ll]et me|[Ll]et's|I'll|I will|I need to) .{0,200}\Z|.{0,200}:\Z"
)
_AFTER_HASH = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}[^\w\n]{1,8}\Z")
_SEEN_FOR_REQUESTS = 120
_RERANKED = 20
_NEWEST_CONVERSATIONS = 30
_GRACE = 7 * DAY
"""A chat this long after the period asked about still counts, a little less."""


class Closeness(NamedTuple):
    turns: dict[int, float]
    conversations: dict[int, float]


class Work(NamedTuple):
    passages: dict[int, float]
    evidence: Callable[[dict[int, float]], dict[int, float]]
    """Scores conversations, given their lengths."""


def first_scores(
    db: Library,
    query: Query,
    words: Words,
    messages: dict[int, float],
    closeness: Closeness,
    work: Work,
    nearby: Container[tuple[str, str]],
    wanted: int,
) -> dict[int, float]:
    """Score rows without reading their text. A matching title lifts its conversation's messages."""
    messages = dict.fromkeys(closeness.turns, 0.0) | messages
    facts = matching.facts(db, {conversation_of(row) for row in (*messages, *work.passages)})
    by_words = scaled(words.conversation_scores(facts))
    by_work = scaled(work.evidence(words.lengths(facts)))
    newness = _newness(facts)
    replaced = queries.superseding_notes(db) if any(about.provider == NOTE for about in facts.values()) else {}
    own = scaled(messages)
    best = nlargest(_SEEN_FOR_REQUESTS, own, key=own.__getitem__)
    requests = matching.passing(db, Filters(role="user"), best)
    agentic = matching.with_activity(db, set(map(conversation_of, requests)))
    requests = {row for row in requests if conversation_of(row) in agentic}
    by_request = scaled({conversation_of(row): own[row] for row in sorted(requests, key=own.__getitem__)})
    # A turn that has no vector yet is taken to be as close in meaning as it is in words.
    meaning = {row: closeness.turns.get(row, score) for row, score in own.items()} if closeness.turns else {}
    # The more query words the library lacks, the more weight meaning gets.
    lacking = [term for term in query.terms if term not in words.postings and term not in words.respelt]
    weight = _MEANING + _MEANING_WITHOUT_WORDS * (len(lacking) / max(len(query.terms), 1)) ** 2
    coding = len(matching.with_activity(db, set(facts))) / len(facts) if closeness.turns and facts else 0
    of_conversation = {
        conversation: _CONVERSATION * by_words[conversation]
        + _MEANING_IN_CODING * coding * closeness.conversations.get(conversation, by_words[conversation])
        + _WORK * by_work[conversation]
        + _REQUEST * by_request.get(conversation, 0)
        + (_NEARBY if (about.project, about.project_keys) in nearby else 0)
        + _TITLE * own.get(first_row(conversation), 0)
        + _PERIOD * _closeness(query.timing, about)
        + (_LATEST if query.timing.wants_latest else _RECENCY) * newness[conversation]
        + ((_SUPERSEDED_NOTE if about.provider_id in replaced else _NOTE) if about.provider == NOTE else 0)
        for conversation, about in facts.items()
    }
    scores = {
        row: score + weight * meaning.get(row, 0) + of_conversation[conversation_of(row)]
        for row, score in own.items()
        if conversation_of(row) in facts
    }
    scores |= {row: _FINDING * score + of_conversation[conversation_of(row)] for row, score in work.passages.items()}
    messages |= dict.fromkeys(work.passages, 0.0)
    best_first = sorted(scores, key=scores.__getitem__, reverse=True)
    return {row: scores[row] for row in islice(_thinned(best_first, messages, wanted), max(wanted * 4, 60))}


def read_candidates(db: Library, query: Query, scores: dict[int, float], unscored: set[int]) -> list[Candidate]:
    """Add what only the text shows. Unscored rows count only if they hold the query literally, as `tar -xzf` can."""
    scores = _without_titles(db, scores)
    literal = Literal(query.literal)
    phrases = [Literal(phrase) for phrase in query.phrases]
    candidates, agentic = [], matching.with_activity(db, set(map(conversation_of, scores)))
    for passage in queries.passages(db, scores).values():
        text = plain(passage.text)
        is_literal = all(wanted.find(text) for wanted in phrases or [literal])
        if is_literal or passage.row not in unscored:
            # A literal match of one or two words means little in a log, but a longer one is a pasted line.
            is_telling = passage.kind == TURN or len(words_of(query.literal)) > 2
            bonus = _LITERAL if is_literal and is_telling and not _is_only_logged(literal, passage, text) else 0
            if passage.role == query.speaker:
                bonus += _SPEAKER
            if conversation_of(passage.row) in agentic:
                bonus += _prior(passage)
            candidates.append((scores[passage.row] + bonus, passage))
    return candidates


def reranked(candidates: list[Candidate], judge: Callable[[list[Passage]], list[float] | None]) -> list[Candidate]:
    """Boost the top results by their reranker score, relative to the lowest among them."""
    first = varied(candidates)[:_RERANKED]
    verdicts = judge(first)
    if verdicts is None:
        return candidates
    worst = min(verdicts)
    gains = {passage.row: _VERDICT * (verdict - worst) for passage, verdict in zip(first, verdicts, strict=True)}
    return [(score + gains.get(passage.row, 0), passage) for score, passage in candidates]


def varied(candidates: list[Candidate]) -> list[Passage]:
    """Reorder for variety: limit each conversation's share, and put duplicate texts last."""
    texts: set[str] = set()
    taken: Counter[int] = Counter()
    ranked = []
    for score, passage in sorted(candidates, key=_order):
        conversation = conversation_of(passage.row)
        penalty = _SAME_CONVERSATION * taken[conversation] + (
            _REPEATED_TEXT if passage.text.removeprefix(_PLAN_LEAD).strip() in texts else 0
        )
        ranked.append((score - penalty, passage))
        texts.add(passage.text.removeprefix(_PLAN_LEAD).strip())
        taken[conversation] += 1
    return [passage for _, passage in sorted(ranked, key=_order)]


def timely_conversations(db: Library, timing: Timing, words: Words, within: Iterable[int] | None) -> tuple[int, ...]:
    """Return the matching conversations that the query's time words favour."""
    if timing == Timing():
        return ()
    matched = words.matching_conversations()
    facts = matching.facts(db, matched if within is None else matched.intersection(within))
    if timing.period:
        return tuple(conversation for conversation, about in facts.items() if _closeness(timing, about))
    return tuple(nlargest(_NEWEST_CONVERSATIONS, facts, key=lambda conversation: facts[conversation].updated_at or 0))


def scaled(scores: dict[int, float]) -> dict[int, float]:
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _is_only_logged(literal: Literal, passage: Passage, text: str) -> bool:
    """Whether the match is in a list of commits, whose subjects mostly describe other sessions' work."""
    leads = [text[max(found.start() - 50, 0) : found.start()] for found in islice(literal.occurrences(text), 5)]
    return passage.kind != COMMIT and bool(leads) and all(map(_AFTER_HASH.search, leads))


def _prior(passage: Passage) -> float:
    """Score a passage by its role and position: an opening request matters most, and "Now let me read…" least."""
    if passage.role == "user":
        return _OPENING if passage.parent is None else 0
    return _NARRATION if passage.kind == TURN and _ANNOUNCES.match(passage.text) is not None else 0


def _closeness(timing: Timing, about: Facts) -> float:
    if timing.period is None or about.updated_at is None:
        return 0
    start, end = timing.period
    began = about.created_at or about.updated_at
    if about.updated_at < start:
        return 0
    if began < end:
        return 1
    return 0.7 if began < end + _GRACE else 0


def _newness(facts: dict[int, Facts]) -> dict[int, float]:
    """Place the candidates between 0, the oldest, and 1."""
    times = sorted({about.updated_at or 0 for about in facts.values()})
    places = {time: place / max(len(times) - 1, 1) for place, time in enumerate(times)}
    return {conversation: places[about.updated_at or 0] for conversation, about in facts.items()}


def _thinned(rows: Iterable[int], bm25: dict[int, float], wanted: int) -> Iterator[int]:
    """Keep at most a page of rows for each BM25 score: equal scores are mostly copies of one text."""
    alike: Counter[float] = Counter()
    for row in rows:
        alike[bm25[row]] += 1
        if alike[bm25[row]] <= max(wanted, 10) or not bm25[row]:
            yield row


def _without_titles(db: Library, scores: dict[int, float]) -> dict[int, float]:
    """Replace each matching title by its conversation's best passage, or else its first."""
    passages = {row: score for row, score in scores.items() if row != first_row(conversation_of(row))}
    for title in scores.keys() - passages.keys():
        conversation = conversation_of(title)
        rows = [row for row in passages if conversation_of(row) == conversation]
        if row := max(rows, key=passages.__getitem__, default=None) or queries.first_turn(db, conversation):
            passages[row] = max(passages.get(row, 0), scores[title])
    return passages


def _order(candidate: Candidate) -> tuple[float, int, int]:
    score, passage = candidate
    return -score, -(passage.time or 0), -passage.row
