"""Write a long stream of records, a batch to a transaction, on two cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from contextsync.base.streams import batches
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.fulltext.index import prepared_texts
from contextsync.library.storage.database import Library, copy_wal_to_library
from sync_protocol.records import Message

T = TypeVar("T")
R = TypeVar("R")


class Item(NamedTuple, Generic[T]):
    value: T
    size: int
    messages: Sequence[Message] = ()
    """Those that writing it is likely to index."""


def write_in_batches(db: Library, items: Iterable[Item[T]], write: Callable[[Writer, list[T]], R]) -> Iterator[R]:
    """Yield what `write` returns for each batch, once that is committed. `items` runs in a thread, without `db`.

    SQLite releases the GIL while it indexes and commits a batch, so the next is made ready then. Any earlier, the
    thread would only take turns with `write`.
    """
    ready = map(_made_ready, batches(items, attrgetter("size")))
    with ThreadPoolExecutor(1) as helper, ThreadPoolExecutor(1) as checkpointer:
        batch = next(ready, None)
        while batch:
            with writing(db) as writer:
                values, writer.index.prepared = batch
                result = write(writer, values)
                values.clear()  # So that memory holds one batch at a time.
                following = helper.submit(next, ready, None)
            yield result
            if batch := following.result():
                checkpointer.submit(copy_wal_to_library, db.path)


def _made_ready(batch: list[Item[T]]) -> tuple[list[T], dict[str, str]]:
    ready = [item.value for item in batch], prepared_texts(message for item in batch for message in item.messages)
    batch.clear()
    return ready
