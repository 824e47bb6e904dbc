"""Give every turn a vector. Each batch commits alone, so the work can stop anywhere and go on later."""

import logging
import time
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from contextsync.errors import UsageError
from contextsync.library.changes import judging
from contextsync.library.device import verdicts
from contextsync.library.lookup import queries
from contextsync.library.storage import vectors
from contextsync.library.storage.database import Library, transaction
from contextsync.library.storage.schema import conversation_of
from contextsync.results import Embedded, Progress
from contextsync.search.semantic import choice, models
from contextsync.search.semantic.choice import Choice
from contextsync.search.semantic.models import Matrix

_BATCH = 32


def choose(db: Library, cache: Path, model: str | None, endpoint: str | None) -> Choice:
    """Change only what is given. Vectors of another model are dropped once the new one has proved to work."""
    old = choice.recall(db)
    if endpoint and not model:
        raise UsageError("Name the endpoint's model too, such as --model nomic-embed-text.")
    new = Choice(
        model=(model if endpoint else _named(model)) if model else old.model if old else choice.default_model(),
        endpoint=(endpoint or "") if model or not old else old.endpoint,
    )
    if not new.endpoint:
        models.download(new.model, cache)
    if new != old:
        models.embedder(new, cache, is_for_search=False).embed(["probe"])
        with transaction(db):
            if old and (old.model, old.endpoint) != (new.model, new.endpoint):
                vectors.clear(db)
            choice.remember(db, new)
    return new


def choose_reranking(db: Library, cache: Path, *, wanted: bool) -> None:
    if wanted:
        from contextsync.search.semantic import cross_encoder

        cross_encoder.download(cache)
    with transaction(db):
        choice.set_reranking(db, wanted=wanted)


def fill(db: Library, cache: Path, chosen: Choice, progress: Progress | None, seconds: float | None) -> Embedded:
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
    rows, done = vectors.lacking(db), 0
    if chosen.endpoint:
        judging.follow_rules(db)
        held, count = verdicts.held(db), len(rows)
        rows = [row for row in rows if conversation_of(row) not in held]
        if len(rows) < count and seconds is None:
            logging.getLogger("contextsync").warning(
                "Turns that may not leave this device were not sent to the endpoint, and are found by their words "
                "alone: %d.",
                count - len(rows),
            )
    while done < len(rows) and (not done or time.monotonic() < deadline):
        passages = list(queries.passages(db, rows[done : done + _BATCH]).values())
        embedder = models.embedder(chosen, cache, is_for_search=False)
        parts = [embedder.passages(passage.text) for passage in passages]
        vectors_of_parts = iter(pack(embedder.embed(list(chain(*parts)))) if parts else ())
        packed = [b"".join(islice(vectors_of_parts, len(own))) for own in parts]
        with transaction(db):
            if choice.recall(db) != chosen:
                break
            vectors.save(db, ((p.row, p.text, vector) for p, vector in zip(passages, packed, strict=True)))
        done = min(done + _BATCH, len(rows))
        if progress:
            progress(done, len(rows))
    return Embedded(model=chosen.model, added=done, remaining=len(rows) - done)


def pack(matrix: Matrix) -> list[bytes]:
    """One byte to a dimension keeps the direction, which is all that cosine needs."""
    matrix = np.nan_to_num(matrix)
    scaled = matrix * 127 / np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-9)
    return [row.tobytes() for row in scaled.round().astype(np.int8)]


def cosines(packed: Sequence[bytes], query: Matrix) -> list[float]:
    """A turn may have several vectors, of which the nearest counts."""
    matrix = np.frombuffer(b"".join(packed), np.int8).reshape(-1, len(query)).astype(np.float32)
    starts = np.cumsum([0, *map(len, packed[:-1])]) // len(query)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) * np.linalg.norm(query)
    similarities: list[float] = np.maximum.reduceat(matrix @ query / np.maximum(lengths, 1e-9), starts).tolist()
    return similarities


def _named(model: str) -> str:
    folder = Path(model).expanduser()
    return str(folder.absolute()) if folder.is_dir() else model
