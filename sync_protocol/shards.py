"""Shards: immutable batches of records, each naming the hash of the one before it in its device's log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec

from sync_protocol.encoding import decode_authentic
from sync_protocol.records import Message, Put, Record
from sync_protocol.sealing import VaultKey, expand

TARGET_SHARD_BYTES = 3 << 19
MAX_MESSAGE_BYTES = 64 << 20
"""A message or header, encoded. A larger one could not be pushed, so it must not be imported."""
MAX_SHARD_BYTES = 96 << 20
"""Before compression and after sealing. Below the 100 MB that Git hosts allow for a file."""

_HASH_BYTES = 32
_SHARDS_PER_FOLDER = 100
_MESSAGE_OVERHEAD_BYTES = 200
_DECODER: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


@dataclass(frozen=True)
class Shard:
    """An authenticated shard. Its records stay compressed until asked for."""

    path: str
    previous_hash: str
    frame: bytes

    def records(self) -> list[Record]:
        lines = expand(self.frame, max_bytes=MAX_SHARD_BYTES).removesuffix(b"\n").split(b"\n")
        return [decode_authentic(line, _DECODER, path=self.path) for line in lines]


def shard_path(device: str, number: int) -> str:
    return f"shards/{device}/{number // _SHARDS_PER_FOLDER}/{number}.shard"


def seal_shard(frame: bytes, key: VaultKey, *, generation: str, path: str, previous_hash: str) -> bytes:
    return key.seal(bytes.fromhex(previous_hash) + frame, generation=generation, path=path)


def open_shard(sealed: bytes, key: VaultKey, *, generation: str, path: str) -> Shard:
    payload = key.open(sealed, generation=generation, path=path)
    return Shard(path, payload[:_HASH_BYTES].hex(), payload[_HASH_BYTES:])


def cut_into_shards(records: Iterable[Record]) -> Iterator[bytes]:
    """Encode records as JSON Lines, in batches near the target size."""
    lines, size = list[bytes](), 0
    for record in records:
        for line in map(msgspec.json.encode, _split(record)):
            if lines and size + len(line) >= TARGET_SHARD_BYTES:
                yield b"\n".join([*lines, b""])
                lines, size = [], 0
            lines.append(line)
            size += len(line) + 1
    if lines:
        yield b"\n".join([*lines, b""])


def _split(record: Record) -> Iterator[Record]:
    """Turn a long put into several that each repeat its header."""
    if not isinstance(record, Put):
        yield record
        return
    part: list[Message] = []
    size = 0
    for message in record.messages:
        message_size = len(message.text) + _MESSAGE_OVERHEAD_BYTES
        if part and size + message_size > TARGET_SHARD_BYTES // 4:
            yield msgspec.structs.replace(record, messages=tuple(part))
            part, size = [], 0
        part.append(message)
        size += message_size
    yield msgspec.structs.replace(record, messages=tuple(part))
