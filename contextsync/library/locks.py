"""Locks between processes and threads. SQLite has them on every system, and frees them however a process ends."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from contextsync.errors import ContextSyncError


class BusyError(ContextSyncError):
    pass


@contextmanager
def locked(path: Path, *, wait: float, busy: str) -> Iterator[None]:
    with closing(_acquire(path, time.monotonic() + wait, busy)):
        yield


def is_locked(path: Path) -> bool:
    try:
        _acquire(path, 0, "").close()
    except BusyError:
        return True
    return False


def _acquire(path: Path, deadline: float, busy: str) -> sqlite3.Connection:
    while True:
        holder = None
        try:
            holder = sqlite3.connect(path, timeout=0, isolation_level=None)
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if holder:
                holder.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise ContextSyncError(f"Cannot lock {path}: {error}. Check its folder's permissions.") from error
            if time.monotonic() >= deadline:
                raise BusyError(busy) from None
            time.sleep(0.03)
        else:
            return holder
