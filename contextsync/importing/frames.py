"""Length-prefixed values, for a pipe or a temporary file."""

from collections.abc import Iterator
from typing import IO, TypeVar

import msgspec

T = TypeVar("T")

_LENGTH_BYTES = 8


def frame(value: object) -> bytes:
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(_LENGTH_BYTES) + data


def unframe(stream: IO[bytes], decoder: msgspec.msgpack.Decoder[T]) -> Iterator[T]:
    """Stop at the end, or at a frame that its writer did not finish."""
    while len(prefix := stream.read(_LENGTH_BYTES)) == _LENGTH_BYTES:
        data = stream.read(length := int.from_bytes(prefix))
        if len(data) < length:
            return
        yield decoder.decode(data)
