"""Cut a stream into batches, and send values through a pipe or a temporary file."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TypeVar

import msgspec

T = TypeVar("T")
_LENGTH_BYTES = 8
_BATCH_BYTES = 8 << 20
"""Bounds memory, the work that a crash undoes, and how long another writer waits."""
_BATCH_SECONDS = 2
"""Ends a batch when items arrive slowly. Shorter batches would fragment the full-text index."""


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


def frame(value: object) -> bytes:
    """Encode a value, with its length in front."""
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(_LENGTH_BYTES) + data


def unframe(stream: IO[bytes], decoder: msgspec.msgpack.Decoder[T]) -> Iterator[T]:
    """Stop at the end, or at a frame that its writer did not finish."""
    while len(prefix := stream.read(_LENGTH_BYTES)) == _LENGTH_BYTES:
        data = stream.read(length := int.from_bytes(prefix))
        if len(data) < length:
            return
        yield decoder.decode(data)
