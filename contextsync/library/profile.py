"""One profile's library and settings, opened afresh for each operation so that any thread may ask."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from contextsync.base.paths import Paths
from contextsync.errors import ContextSyncError
from contextsync.library.fulltext import index
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, is_being_written, library_errors, open_library, transaction
from contextsync.redaction import RULES_VERSION, Redactor

if TYPE_CHECKING:
    from contextsync.base.settings import Settings

_SHARED: ContextVar[tuple["Profile", Library] | None] = ContextVar("shared", default=None)


@dataclass(frozen=True)
class Profile:
    paths: Paths

    @contextmanager
    def library(self) -> Iterator[Library]:
        """Open the library, brought up to this release and to the patterns in the settings."""
        with self._connection() as db:
            was_upgraded = self._upgrade(db)
            if self._follow_settings(db) or was_upgraded:
                from contextsync.library.changes import erasure

                erasure.purge(db)
            yield db

    @contextmanager
    def searching(self) -> Iterator[Library]:
        """Open the library without waiting for a writer, and leave any erasure to the next import or sync."""
        with self._connection() as db:
            self._upgrade(db)
            self._follow_settings(db, may_wait=False)
            yield db

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """Have all that this thread does in the block share one connection."""
        with self.searching() as db:
            token = _SHARED.set((self, db))
            try:
                yield
            finally:
                _SHARED.reset(token)

    @contextmanager
    def _connection(self) -> Iterator[Library]:
        shared = _SHARED.get()
        if shared and shared[0] == self:
            with library_errors(self.paths.library):
                yield shared[1]
        else:
            with open_library(self.paths.library) as db:
                yield db

    def spread_rules(self) -> None:
        """Have every profile's verdicts follow a change to this one's rules or claims."""
        from contextsync.library.changes import judging

        for paths in self.paths.all_profiles():
            with Profile(paths).library() as db:
                judging.follow_rules(db)

    def _upgrade(self, db: Library) -> bool:
        if (state.read(db).rules_version) >= RULES_VERSION and index.is_current(db):
            return False
        from contextsync.library.upgrades.stored_text import upgrade

        upgrade(db, self.paths.library)
        return True

    def _follow_settings(self, db: Library, *, may_wait: bool = True) -> bool:
        """Apply new patterns, and tell whether the settings had changed.

        Faulty settings are reported by whatever next stores or sends text.
        """
        with suppress(OSError, ContextSyncError, sqlite3.OperationalError):
            statuses = (file.stat() for file in (self.paths.settings, self.paths.rules) if file.exists())
            stamp = " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in statuses)
            if (state.read(db).settings_stamp) == stamp or (not may_wait and is_being_written(db)):
                return False
            from contextsync.library.upgrades.stored_text import apply_patterns

            apply_patterns(db, self.patterns())
            with transaction(db):
                state.update(db, settings_stamp=stamp)
            return True
        return False

    def redactor(self) -> Redactor:
        return Redactor(self.patterns())

    def patterns(self) -> tuple[str, ...]:
        """Return the user's own patterns, and the fingerprints of what they have forgotten."""
        from contextsync.library.device import rule_file

        return (*self.settings().redaction.patterns, *rule_file.read(self.paths.folder).forgotten.values())

    def settings(self) -> "Settings":
        from contextsync.base.settings import load_settings

        return load_settings(self.paths.settings)
