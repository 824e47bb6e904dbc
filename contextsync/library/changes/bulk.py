"""Write a long stream of records, a batch to a transaction, on two cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from contextsync.base.streams import batches
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.fulltext.index import prepared_texts
from contextsync.library.storage.database import Library
from sync_protocol.records import Message

T = TypeVar("T")


class Item(NamedTuple, Generic[T]):
    value: T
    size: int
    messages: Sequence[Message] = ()
    """Those that writing it is likely to index."""


def write_in_batches(db: Library, items: Iterable[Item[T]], write: Callable[[Writer, list[T]], None]) -> Iterator[T]:
    """Yield the last value of each batch once it is committed. `items` runs in a thread, and must not use `db`.

    SQLite releases the GIL while it indexes and commits a batch, so the next is made ready then. Any earlier, the
    thread would only take turns with `write`.
    """
    ready = map(_made_ready, batches(items, attrgetter("size")))
    with ThreadPoolExecutor(1) as helper:
        batch = next(ready, None)
        while batch:
            values, prepared = batch
            with writing(db) as writer:
                writer.index.prepared = prepared
                write(writer, values)
                following = helper.submit(next, ready, None)
            yield values[-1]
            batch = following.result()


def _made_ready(batch: list[Item[T]]) -> tuple[list[T], dict[str, str]]:
    return [item.value for item in batch], prepared_texts(message for item in batch for message in item.messages)
