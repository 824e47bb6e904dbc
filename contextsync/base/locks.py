"""Locks between processes and threads. The system frees them however a process ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from contextsync.base.files import file_errors
from contextsync.errors import ContextSyncError


class BusyError(ContextSyncError):
    pass


@contextmanager
def locked(path: Path, *, wait: float, busy: str) -> Iterator[None]:
    import filelock  # Slow to import, and a search takes no lock.

    lock = filelock.FileLock(path, mode=0o600)
    with file_errors(path):
        try:
            lock.acquire(timeout=wait)
        except filelock.Timeout:
            raise BusyError(busy) from None
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    with suppress(BusyError), locked(path, wait=0, busy=""):
        return False
    return True
