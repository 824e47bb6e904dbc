"""Hold all that an import has read until it is stored, so that a secret which it finds late never enters the library.

The spool may hold such a secret. So it is encrypted, under a key that is never saved, in a file that has no name.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Generic, TypeVar, cast

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from contextsync.base.files import file_errors
from contextsync.base.streams import frame, unframe
from contextsync.importing.redacting import Redacted, bare_secrets_of, with_repeats_found
from contextsync.library.changes import seen_secrets
from contextsync.library.changes.bulk import Item, write_in_batches
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.storage.database import Library
from contextsync.redaction.repeats import KnownValues

T = TypeVar("T")
R = TypeVar("R")
_IN_MEMORY_BYTES = 8 << 20
_NONCE_BYTES = 12
_SEALED = msgspec.msgpack.Decoder(bytes)


class Spool(Generic[T]):
    def __init__(self, file: IO[bytes], folder: Path, decoder: msgspec.msgpack.Decoder[T]) -> None:
        self._file, self._folder, self._decoder = file, folder, decoder
        self._cipher, self._count = AESGCM(AESGCM.generate_key(256)), 0
        self.secrets = KnownValues()
        """The library-wide secrets that were found. Every conversation that comes out is searched for them."""

    def add(self, value: T) -> None:
        self.add_encoded(msgspec.msgpack.encode(value), bare_secrets_of(value))

    def add_encoded(self, data: bytes, bare_secrets: frozenset[str]) -> None:
        with file_errors(self._folder):
            self._file.write(frame(self._cipher.encrypt(self._count.to_bytes(_NONCE_BYTES), data, None)))
            self._file.flush()
        self._count += 1
        self.secrets.add(bare_secrets)

    def stored(self, db: Library, write: Callable[[Writer, list[T]], R]) -> Iterator[R]:
        """Yield what `write` returns for each batch, once that is committed."""
        if self.secrets.values:
            with writing(db) as writer:
                seen_secrets.remember_everywhere(writer, self.secrets.values)
        yield from write_in_batches(db, self._items(), write)

    def _items(self) -> Iterator[Item[T]]:
        self._file.seek(0)
        for number, sealed in enumerate(unframe(self._file, _SEALED)):
            value = self._decoder.decode(self._cipher.decrypt(number.to_bytes(_NONCE_BYTES), sealed, None))
            if isinstance(value, Redacted):
                safe = with_repeats_found(value, self.secrets)
                yield Item(cast("T", safe), len(sealed), safe.messages)
            else:
                yield Item(value, len(sealed))


@contextmanager
def spooling(folder: Path, decoder: msgspec.msgpack.Decoder[T]) -> Iterator[Spool[T]]:
    """The folder is the library's, since the system's temporary one may be in memory."""
    file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115
    try:
        yield Spool(file, folder, decoder)
    finally:
        with suppress(OSError):  # Closing repeats a write that has failed, and been reported.
            file.close()
