"""Typed JSON, and the hash that ties files together."""

import hashlib
from typing import Annotated, TypeVar

import msgspec

from sync_protocol.errors import DamageError, NewerFormatError

T = TypeVar("T")

RandomId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


def file_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def decode_authentic(data: bytes, decoder: msgspec.json.Decoder[T], *, path: str) -> T:
    """Decode what a key holder sealed. Sound JSON of an unknown shape can only be a later release's."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        raise NewerFormatError(f"{path} holds a record or field that this release does not know") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamageError(f"{path} does not hold JSON") from error
