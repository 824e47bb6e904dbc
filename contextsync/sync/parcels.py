"""Unpack a log's shards into what one transaction merges."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TypeAlias

from contextsync.base.streams import batches
from contextsync.library.fulltext import index
from contextsync.sync.memory import LogPosition
from sync_protocol.records import Put, Record
from sync_protocol.sealing import expanded_size
from sync_protocol.shards import Shard

Packed: TypeAlias = list[tuple[Shard, LogPosition]]

_PARCEL_BYTES = 5 << 20
"""Of encoded records. Less than other transactions take, since two parcels are in memory at once."""


class Parcel(NamedTuple):
    shards: list[list[Record]]
    end: LogPosition
    prepared: dict[str, bytes]


def cut(shards: Iterable[tuple[Shard, LogPosition]]) -> Iterator[Packed]:
    return batches(shards, lambda step: expanded_size(step[0].frame), most_bytes=_PARCEL_BYTES)


def unpack(packed: Packed, *, prepare: bool) -> Parcel | None:
    """Touches neither the library nor Git, so it can run in any thread. `prepare` gets texts ready for the index."""
    if not packed:
        return None
    shards = [shard.records() for shard, _ in packed]
    return Parcel(shards, packed[-1][1], index.prepare(_texts(chain(*shards))) if prepare else {})


def _texts(records: Iterable[Record]) -> Iterator[str]:
    return (message.text for record in records if isinstance(record, Put) for message in record.messages)
