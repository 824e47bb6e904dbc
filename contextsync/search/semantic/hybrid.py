"""Add meaning to a lexical ranking."""

from heapq import nlargest
from pathlib import Path
from statistics import fmean

from contextsync.errors import ContextSyncError
from contextsync.library.fulltext import matching
from contextsync.library.lookup.filters import Filters
from contextsync.library.storage import vectors
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.search.ranking import Closeness, scaled
from contextsync.search.semantic import models
from contextsync.search.semantic.choice import Choice
from contextsync.search.semantic.embedding import cosines

_NEAREST = 60


def closeness(
    db: Library, cache: Path, choice: Choice, query: str, filters: Filters, candidates: set[int]
) -> Closeness:
    """Score the nearest turns and the candidates, and each conversation by its nearest turn."""
    [vector] = models.embedder(choice, cache, is_for_search=True).embed([query])
    nearest: list[tuple[float, int]] = []
    turns: dict[int, float] = {}
    conversations: dict[int, float] = {}
    total = count = 0.0
    for batch in vectors.in_batches(db, *matching.row_condition(db, filters, "message")):
        rows, packed = zip(*batch, strict=True)
        if len(packed[0]) % len(vector):
            raise ContextSyncError("The model no longer matches the vectors. Run `contextsync embed --rebuild`.")
        similar = cosines(packed, vector)
        nearest = nlargest(_NEAREST, [*nearest, *zip(similar, rows, strict=True)])
        for row, score in zip(rows, similar, strict=True):
            if row in candidates:
                turns[row] = score
            if score > conversations.get(conversation_of(row), -1):
                conversations[conversation_of(row)] = score
        total, count = total + sum(similar), count + len(similar)
    if not conversations:
        return Closeness({}, {})
    typical = total / count if count > 1 else 0
    turns |= {row: score for score, row in nearest if score > typical}
    return Closeness(_above(typical, turns), _above(fmean(conversations.values()), conversations))


def _above(typical: float, scores: dict[int, float]) -> dict[int, float]:
    """Scale from 0, the typical, to 1, the nearest."""
    return scaled({key: max(score - typical, 0) for key, score in scores.items()})
