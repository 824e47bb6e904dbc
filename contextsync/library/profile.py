"""One profile's library and settings, opened afresh for each operation so that any thread may ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from contextsync.base.paths import Paths
from contextsync.library import index_text, state
from contextsync.library.database import Library, open_library
from contextsync.redaction import RULES_VERSION, Redactor

if TYPE_CHECKING:
    from contextsync.base.settings import Settings


@dataclass(frozen=True)
class Profile:
    paths: Paths

    @contextmanager
    def library(self) -> Iterator[Library]:
        with open_library(self.paths.library) as db:
            if (state.load(db, "rules", int) or 0) < RULES_VERSION or state.load(
                db, "index", int
            ) != index_text.VERSION:
                from contextsync.library.upgrade import upgrade

                upgrade(db)
            yield db

    def redactor(self) -> Redactor:
        return Redactor(self.settings().redaction.patterns)

    def settings(self) -> "Settings":
        from contextsync.base.settings import load_settings

        return load_settings(self.paths.settings)
