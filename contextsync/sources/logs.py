"""Open a file that another program adds to, and tell whether it has only grown."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from contextsync.base.text import decode, encoding_of
from contextsync.errors import SourceError
from contextsync.sources import compressed
from contextsync.sources.compressed import Landmarks

_BUFFER_BYTES = 1 << 16
_FINGERPRINT_BYTES = 4096


@contextmanager
def open_log(path: Path, landmarks: Landmarks | None = None) -> Iterator[BinaryIO]:
    """Open a file for reading only, as UTF-8. A failure to read it, now or later, is a SourceError that names it."""
    try:
        with path.open("rb", buffering=_BUFFER_BYTES) as file:
            if path.suffix.lower() in compressed.SUFFIXES:
                yield io.BufferedReader(compressed.ExpandedLog(file, {} if landmarks is None else landmarks))
            else:
                yield _as_utf8(file)
    except OSError as error:
        raise unreadable(path, error) from error


def fingerprint(file: BinaryIO, end: int) -> bytes:
    """Stays the same while a file grows beyond `end`, but not if it shrinks or is replaced."""
    size = min(end, _FINGERPRINT_BYTES)
    digest = hashlib.blake2b(digest_size=8)
    for start in (0, end - size):
        file.seek(start)
        digest.update(file.read(size))
    return digest.digest()


def unreadable(path: Path, error: OSError) -> SourceError:
    cause = error.strerror or error
    return SourceError(f"Cannot read {path}: {cause}. Check the path and its permissions, then try again.")


def _as_utf8(file: BinaryIO) -> BinaryIO:
    """No agent writes UTF-16, but a copy made with Windows PowerShell is; it is converted in memory."""
    # A power cut can leave NULs at the start, which only a byte-order mark tells from big-endian UTF-16.
    encoding = encoding_of(file.read(4))
    file.seek(0)
    return io.BytesIO(decode(file.read()).encode()) if encoding in ("utf-16", "utf-16-le", "utf-32") else file
