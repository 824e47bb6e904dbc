"""Add meaning to a lexical ranking."""

from heapq import nlargest
from pathlib import Path

from contextsync.errors import ContextSyncError
from contextsync.library import matching, vectors
from contextsync.library.database import Library
from contextsync.library.filters import Filters
from contextsync.library.reads import Passage
from contextsync.search.semantic import models
from contextsync.search.semantic.choice import Choice
from contextsync.search.semantic.embedding import cosines

_NEAREST = 60
_RERANKED = 12


class Meaning:
    def __init__(self, db: Library, cache: Path, choice: Choice, query: str) -> None:
        self._db, self._cache, self._choice, self._query = db, cache, choice, query
        [self._vector] = models.embedder(choice, cache, is_for_search=True).embed([query])

    def closeness(self, filters: Filters, candidates: set[int]) -> dict[int, float]:
        """Score the nearest turns and the candidates between 0, the typical turn, and 1, the nearest."""
        nearest: list[tuple[float, int]] = []
        scores: dict[int, float] = {}
        total = count = 0.0
        for batch in vectors.in_batches(self._db, *matching.row_condition(self._db, filters, "message")):
            rows, packed = zip(*batch, strict=True)
            if len(packed[0]) != len(self._vector):
                raise ContextSyncError("The model no longer matches the vectors. Run `contextsync embed --rebuild`.")
            similar = cosines(packed, self._vector)
            nearest = nlargest(_NEAREST, [*nearest, *zip(similar, rows, strict=True)])
            scores |= {row: score for row, score in zip(rows, similar, strict=True) if row in candidates}
            total, count = total + sum(similar), count + len(similar)
        if not nearest:
            return {}
        typical = total / count if count > 1 else 0
        scores |= {row: score for score, row in nearest if score > typical}
        return {row: max(score - typical, 0) / max(nearest[0][0] - typical, 1e-9) for row, score in scores.items()}

    def judged(self, passages: list[Passage]) -> dict[int, float]:
        """Have the reranker, if there is one, score the first passages between 0 and 1."""
        if not self._choice.reranker or len(passages) < 2:
            return {}
        model = models.local_model(models.folder_of(self._choice.reranker, self._cache))
        scores = model.judge(self._query, [passage.text for passage in passages[:_RERANKED]])
        spread = max(max(scores) - min(scores), 1e-9)
        return {passage.row: (score - min(scores)) / spread for passage, score in zip(passages, scores, strict=False)}
