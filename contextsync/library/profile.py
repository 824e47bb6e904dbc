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
from contextsync.library.storage.database import Library, open_library, transaction
from contextsync.redaction import RULES_VERSION, Redactor

if TYPE_CHECKING:
    from contextsync.base.settings import Settings

_SHARED: ContextVar[tuple["Profile", Library] | None] = ContextVar("shared", default=None)


@dataclass(frozen=True)
class Profile:
    paths: Paths

    @contextmanager
    def library(self) -> Iterator[Library]:
        if (shared := _SHARED.get()) and shared[0] == self:
            yield shared[1]
            return
        with open_library(self.paths.library) as db:
            is_outdated = (state.load(db, "rules", int) or 0) < RULES_VERSION
            if is_outdated or not index.is_current(db):
                from contextsync.library.upgrade import upgrade

                upgrade(db)
            self._follow_settings(db)
            yield db

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """For several short operations in a row, each of which would take longer to connect than to ask."""
        with self.library() as db:
            token = _SHARED.set((self, db))
            try:
                yield
            finally:
                _SHARED.reset(token)

    def _follow_settings(self, db: Library) -> None:
        """Apply new patterns. Faulty settings are reported by whatever next stores or sends text."""
        with suppress(OSError, ContextSyncError, sqlite3.OperationalError):
            status = self.paths.settings.stat()
            if state.load(db, "settings", str) != (stamp := f"{status.st_size}:{status.st_mtime_ns}"):
                if patterns := self.settings().redaction.patterns:
                    from contextsync.library.upgrade import apply_patterns

                    apply_patterns(db, patterns)
                with transaction(db):
                    state.save(db, "settings", stamp)

    def redactor(self) -> Redactor:
        return Redactor(self.settings().redaction.patterns)

    def settings(self) -> "Settings":
        from contextsync.base.settings import load_settings

        return load_settings(self.paths.settings)
