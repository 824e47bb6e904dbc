"""Add meaning to a lexical ranking."""

from heapq import nlargest
from pathlib import Path

from contextsync.errors import ContextSyncError
from contextsync.library.fulltext import matching
from contextsync.library.lookup.filters import Filters
from contextsync.library.storage import vectors
from contextsync.library.storage.database import Library
from contextsync.search.semantic import models
from contextsync.search.semantic.choice import Choice
from contextsync.search.semantic.embedding import cosines

_NEAREST = 60


def closeness(
    db: Library, cache: Path, choice: Choice, query: str, filters: Filters, candidates: set[int]
) -> dict[int, float]:
    """Score the nearest turns and the candidates between 0, the typical turn, and 1, the nearest."""
    [vector] = models.embedder(choice, cache, is_for_search=True).embed([query])
    nearest: list[tuple[float, int]] = []
    scores: dict[int, float] = {}
    total = count = 0.0
    for batch in vectors.in_batches(db, *matching.row_condition(db, filters, "message")):
        rows, packed = zip(*batch, strict=True)
        if len(packed[0]) % len(vector):
            raise ContextSyncError("The model no longer matches the vectors. Run `contextsync embed --rebuild`.")
        similar = cosines(packed, vector)
        nearest = nlargest(_NEAREST, [*nearest, *zip(similar, rows, strict=True)])
        scores |= {row: score for row, score in zip(rows, similar, strict=True) if row in candidates}
        total, count = total + sum(similar), count + len(similar)
    if not nearest:
        return {}
    typical = total / count if count > 1 else 0
    scores |= {row: score for score, row in nearest if score > typical}
    return {row: max(score - typical, 0) / max(nearest[0][0] - typical, 1e-9) for row, score in scores.items()}
