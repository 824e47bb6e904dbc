"""Notice that an approved source may have something new."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import watchfiles

from contextsync.importing.scan import watched_stores
from contextsync.library.device import approvals
from contextsync.library.profile import Profile

_RELIST_SECONDS = 300
"""A network drive sends no events, and an agent may be installed later."""


class LibraryWatch:
    """Detects library changes by size and time of modification, without opening it."""

    def __init__(self, library: Path) -> None:
        self._files = [library, library.with_name(f"{library.name}-wal")]
        self._seen: object = None

    def has_changed(self) -> bool:
        before, self._seen = self._seen, list(map(_stamp, self._files))
        return before != self._seen


class Watcher:
    """Watches the folders that hold stores, and those between them and their roots."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._library = LibraryWatch(profile.paths.library)
        self._approvals: object = None
        self._files: set[str] = set()
        self._folders: set[Path] = set()
        self._changes: Iterator[set[tuple[watchfiles.Change, str]]] = iter(())
        self._listed_at = -float("inf")

    def has_news(self) -> bool:
        is_due = time.monotonic() - self._listed_at >= _RELIST_SECONDS
        if not any([next(self._changes, None), self._approvals_changed(), is_due]):
            return False
        self._listed_at = time.monotonic()
        self._watch()
        return True

    def _approvals_changed(self) -> bool:
        if not self._library.has_changed():
            return False
        with self._profile.library() as db:
            before, self._approvals = self._approvals, (approvals.watched(db), approvals.load(db))
        return before != self._approvals

    def _watch(self) -> None:
        with self._profile.library() as db:
            stores, roots = watched_stores(db, [], [])
        files = {file for store in stores for file in store.agent.files(store.path)}
        self._files = set(map(os.path.realpath, files))
        # An agent makes a project's folder before its first transcript, so the empty ones count too.
        above = {folder for parent in {file.parent for file in files} for folder in parent.parents}
        inside = {folder for folder in above if any(map(folder.is_relative_to, roots))} | {*roots}
        folders = inside | {child for folder in inside for child in folder.glob("*/")}
        if folders and folders != self._folders:
            self._folders = folders
            self._changes = watchfiles.watch(
                *map(os.path.realpath, folders),
                watch_filter=lambda change, path: change != watchfiles.Change.modified or path in self._files,
                recursive=False,
                ignore_permission_denied=True,
                yield_on_timeout=True,
                rust_timeout=1,
                step=1,
                debounce=50,
            )
            try:
                next(self._changes)  # Watching must have begun before the stores are read.
            except (OSError, RuntimeError) as error:
                logging.getLogger("contextsync").warning("Sources are checked only every few minutes: %s", error)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
