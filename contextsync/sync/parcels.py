"""Unpack a log's shards into what one transaction merges."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from contextsync.base.batching import batches
from contextsync.library import index
from contextsync.sync.memory import LogPosition
from sync_protocol.records import Put, Record
from sync_protocol.shards import Shard

_PARCEL_BYTES = 5 << 20
"""Of text. Less than other transactions take, since two parcels are in memory at once."""


class Parcel(NamedTuple):
    shards: list[list[Record]]
    end: LogPosition
    prepared: dict[str, bytes]


class Parcels:
    """Never touches the library, so another thread can take the next while this one writes."""

    def __init__(self, shards: Iterable[tuple[Shard, LogPosition]]) -> None:
        unpacked = ((shard.records(), end) for shard, end in shards)
        self._batches = batches(unpacked, lambda step: sum(map(len, _texts(step[0]))), most_bytes=_PARCEL_BYTES)

    def take(self, *, prepare: bool) -> Parcel | None:
        """With `prepare`, also get its texts ready for the index."""
        batch = next(self._batches, None)
        if batch is None:
            return None
        shards = [records for records, _ in batch]
        return Parcel(shards, batch[-1][1], index.prepare(_texts(chain(*shards))) if prepare else {})


def _texts(records: Iterable[Record]) -> Iterator[str]:
    return (message.text for record in records if isinstance(record, Put) for message in record.messages)
