"""Opening the library, and its transactions."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from contextsync.base.files import file_errors, make_private_folder
from contextsync.base.locks import locked
from contextsync.base.urls import sqlite_uri
from contextsync.errors import ContextSyncError
from contextsync.library.storage.schema import MIGRATIONS

OLDEST_SQLITE = (3, 37)
_WRITER_PATIENCE_SECONDS = 1800
# Ctrl-C cannot interrupt SQLite's own wait, so that is kept short and repeated.
_BUSY_SECONDS = 2


class Library(sqlite3.Connection):
    """A connection that knows its file, beside which the other profiles lie."""

    def __init__(self, path: Path, parameters: str = "", **options: Any) -> None:
        super().__init__(f"{sqlite_uri(path)}?{parameters}" if parameters else path, uri=bool(parameters), **options)
        self.path = path


@contextmanager
def open_library(path: Path) -> Iterator[Library]:
    """Connect for one operation in one thread, creating or upgrading the library if needed."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise ContextSyncError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and contextsync needs 3.37 or later. "
            "Install it under a newer Python, such as one from python.org."
        )
    with library_errors(path):
        _create_privately(path)
        with closing(_connect(path)) as db:
            db.execute("PRAGMA secure_delete = ON")
            if patiently(db, "PRAGMA user_version").fetchone()[0] != len(MIGRATIONS):
                _migrate(db, path)
            # Sync records what it pushed in a commit, so commits must survive a power cut.
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA cache_size = -16000")
            db.execute("PRAGMA wal_autocheckpoint = 6000")
            # Larger than the WAL at a checkpoint, since overwriting it is quicker than growing it again.
            db.execute("PRAGMA journal_size_limit = 64000000")
            yield db


@contextmanager
def library_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise ContextSyncError(f"Cannot use the library {path}: {error}. {_remedy(error)}") from error


@contextmanager
def open_read_only(path: Path) -> Iterator[Library]:
    """Connect to another profile's library. Only its schema is brought up to date."""
    with open_library(path) as db:
        db.execute("PRAGMA query_only = ON")
        yield db


@contextmanager
def transaction(db: Library) -> Iterator[None]:
    """Write all or nothing. A second writer waits its turn."""
    patiently(db, "BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    finally:
        db.rollback()


@contextmanager
def snapshot(db: Library) -> Iterator[None]:
    """Read one consistent state, whatever is written meanwhile."""
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()


@contextmanager
def setting(db: Library, pragma: str, value: str) -> Iterator[None]:
    [before] = db.execute(f"PRAGMA {pragma}").fetchone()
    db.execute(f"PRAGMA {pragma} = {value}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA {pragma} = {before}")


def patiently(db: Library, statement: str) -> sqlite3.Cursor:
    deadline = time.monotonic() + _WRITER_PATIENCE_SECONDS
    while True:
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def is_being_written(db: Library) -> bool:
    """Whether a transaction would have to wait for another writer."""
    db.execute("PRAGMA busy_timeout = 0")
    try:
        db.executescript("BEGIN IMMEDIATE; ROLLBACK")
    except sqlite3.OperationalError as error:
        return _code(error) == sqlite3.SQLITE_BUSY
    finally:
        db.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
    return False


def copy_wal_to_library(path: Path) -> None:
    """Do part of a checkpoint's work beside a writer. If that fails, the writer's own checkpoint does it all."""
    with suppress(sqlite3.Error), closing(Library(path, "mode=rw")) as db:
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def upgrade_lock(path: Path) -> AbstractContextManager[None]:
    return locked(path.with_suffix(".lock"), wait=600, busy="The library is being upgraded. Try again later.")


def recreate_without_indexes(db: Library, path: Path) -> None:
    """Copy the ordinary tables into a new library, and restore that over this one. Hold the upgrade lock."""
    with closing(sqlite3.connect("", isolation_level=None)) as fresh:  # A temporary file that SQLite deletes.
        fresh.execute(f"PRAGMA page_size = {db.execute('PRAGMA page_size').fetchone()[0]}")
        fresh.executescript(f"{';'.join(MIGRATIONS)}; PRAGMA user_version = {len(MIGRATIONS)}")
        tables = (
            "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%'"
        )
        names = fresh.execute(tables).fetchall()
        fresh.execute("ATTACH CAST(? AS TEXT) AS old", (os.fsencode(path),))
        for (name,) in names:
            fresh.execute(f"DELETE FROM main.{name}")
            fresh.execute(f"INSERT INTO main.{name} SELECT * FROM old.{name}")
        fresh.execute("DETACH old")
        fresh.backup(db)


def is_out_of_space(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def _connect(path: Path) -> Library:
    """Connect, read-only if SQLite cannot create its WAL files, so that search works on a full or read-only disk."""
    db = Library(path, timeout=_BUSY_SECONDS, isolation_level=None)
    try:
        patiently(db, "PRAGMA user_version")
        return db
    except sqlite3.DatabaseError as error:
        db.close()
        if not is_out_of_space(error) and _code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            raise
    log = path.with_name(f"{path.name}-wal")
    # Without locks, SQLite reads the WAL into memory. With no WAL, the file alone is the library.
    manner = (
        "vfs=" + ("win32-none" if os.name == "nt" else "unix-none")
        if log.exists() and log.stat().st_size
        else "immutable=1"
    )
    db = Library(path, f"mode=ro&{manner}", isolation_level=None)
    db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY")
    return db


def _create_privately(path: Path) -> None:
    """SQLite gives the WAL the mode of the database, so both are private from their first byte."""
    with file_errors(path):
        if path.exists():
            return
        make_private_folder(path.parent)
        # Closing the new file would free any SQLite lock that another thread holds on it, so create it alone.
        with locked(path.with_suffix(".lock"), wait=60, busy="The library is being created. Try again."):
            if not path.exists():
                path.touch(mode=0o600)


def _migrate(db: Library, path: Path) -> None:
    with upgrade_lock(path):
        version = patiently(db, "PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise ContextSyncError(f"{path} was written by a later release. Upgrade contextsync to open it.")
        if version == 0:
            db.execute("PRAGMA page_size = 8192")
            patiently(db, "PRAGMA journal_mode = WAL")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _remedy(error: sqlite3.Error) -> str:
    if "fts5" in str(error) and "no such module" in str(error):
        return "This Python's SQLite lacks FTS5. Install contextsync under a Python from python.org."
    match _code(error):
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return "Nothing stored was lost. Free some disk space, then run the command again."
        case sqlite3.SQLITE_BUSY:
            return "Another contextsync process is writing to it. Try again when that has finished."
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return "Restore it from a backup, or move it aside and then import and pull again."
        case sqlite3.SQLITE_ERROR:
            return f"That is a fault of contextsync, with SQLite {sqlite3.sqlite_version}. Upgrading it may help."
    return "Check its permissions, and those of its folder."
