"""Cut a stream into transactions."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_BATCH_BYTES = 8 << 20
"""Bounds memory, the work that a crash undoes, and how long another writer waits."""
_BATCH_SECONDS = 2
"""Where items come slowly, the writer works on while the next are read. Less would leave the index in small pieces."""


def batches(items: Iterable[T], size_of: Callable[[T], int], *, most_bytes: int | None = None) -> Iterator[list[T]]:
    batch: list[T] = []
    size, began = 0, time.monotonic()
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= (most_bytes or _BATCH_BYTES) or time.monotonic() - began > _BATCH_SECONDS:
            yield batch
            batch, size, began = [], 0, time.monotonic()
    if batch:
        yield batch
