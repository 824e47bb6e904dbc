"""What the worker watches: the transcript of a turn under way, the approved sources, checkouts, and the inbox."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from contextsync.base.files import make_private_folder
from contextsync.base.git import Git, GitError
from contextsync.errors import ContextSyncError
from contextsync.library.device import approvals
from contextsync.library.profile import Profile
from contextsync.library.storage.database import Library
from contextsync.snapshots.status import fingerprint, refs_of, status_of
from contextsync.snapshots.store import Store
from contextsync.worker import size_of

if TYPE_CHECKING:
    from contextsync.importing.service import Imports

_RELIST_SECONDS = 300
"""A network drive sends no events, and an agent may be installed later."""


_QUIET_SECONDS, _ABANDONED_SECONDS = 30, 1800
_WATCHED_SECONDS, _SHARE_OF_A_CORE, _LONGEST_GAP_SECONDS = 4 * 3600, 0.0025, 300
_TAIL_BYTES = 1 << 16
_ENDING = re.compile(rb'"text": ?"\[Request interrupted by user|"type": ?"(?:task_complete|turn_aborted|error)"')
_UNFINISHED_DOWNLOADS = (".crdownload", ".part", ".download", ".tmp")
_SLOW_COPY_SECONDS = 30

log = logging.getLogger("contextsync")


class Transcript:
    """No hook fires when Claude Code is interrupted, or when Codex meets an API error."""

    def __init__(self, path: str, size: int, now: float) -> None:
        self._path, self._size, self._imported, self._changed_at = path, size, size, now

    def needs_import(self, now: float) -> bool:
        """Also when the turn has gone quiet: it may be waiting for an answer from someone who has left."""
        if self._size != (size := size_of(self._path)):
            self._size, self._changed_at = size, now
        elif size != self._imported and (now - self._changed_at > _QUIET_SECONDS or self._has_ended()):
            self._imported = size
            return True
        return False

    def is_abandoned(self, now: float) -> bool:
        return now - self._changed_at > _ABANDONED_SECONDS

    def _has_ended(self) -> bool:
        with suppress(OSError), Path(self._path).open("rb") as file:
            file.seek(max(self._imported, self._size - _TAIL_BYTES))
            return bool(_ENDING.search(file.read(_TAIL_BYTES)))
        return False


class Sources:
    """Watches the folders that hold stores, and those between them and their roots."""

    def __init__(self) -> None:
        self._approvals: object = None
        self._files: set[str] = set()
        self._folders: set[Path] = set()
        self._changes: Iterator[object] = iter(())
        self._listed_at = -float("inf")

    def have_news(self, db: Library) -> bool:
        before, self._approvals = self._approvals, (approvals.watched(db), approvals.load(db))
        is_due = time.monotonic() - self._listed_at >= _RELIST_SECONDS
        if not any([next(self._changes, None), before != self._approvals, is_due]):
            return False
        self._listed_at = time.monotonic()
        self._watch(db)
        return True

    def _watch(self, db: Library) -> None:
        import watchfiles

        from contextsync.importing.scan import watched_stores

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
                log.warning("Sources are checked only every few minutes: %s", error)


class Checkouts:
    """Notices edits by hand. It asks Git, since watching every folder of a large checkout would cost more."""

    SHORTEST_GAP_SECONDS = 8

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._seen: dict[str, str] = {}

    def look(self, now: float) -> tuple[bool, float]:
        """Return whether one has changed, and the seconds until the next look, which are 0 when none is due."""
        include, began, seen = self._profile.settings().snapshots.include, time.monotonic(), {}
        places = Store(self._profile.paths).ledger.workplaces
        for folder, place in places.items():
            if abs(now - place.active_at / 1000) < _WATCHED_SECONDS:
                seen[folder], git = "", Git(Path(folder))
                with suppress(GitError):
                    seen[folder] = fingerprint(status_of(git, include), refs_of(git))
        has_changed = any(new not in ("", places[name].fingerprint, self._seen.get(name)) for name, new in seen.items())
        self._seen, gap = seen, (time.monotonic() - began) / _SHARE_OF_A_CORE
        return has_changed, min(max(gap, self.SHORTEST_GAP_SECONDS), _LONGEST_GAP_SECONDS) if seen else 0


class Inbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[Path, tuple[int, int]] = {}

    def empty(self, imports: "Imports") -> None:
        """Import each file once it has stopped growing, and then move it aside, never deleting it."""
        make_private_folder(self._folder)
        before, self._sizes = self._sizes, {}
        for path in sorted(self._folder.iterdir()):
            if path.name.startswith(".") or path.name in ("imported", "failed") or path.suffix in _UNFINISHED_DOWNLOADS:
                continue
            try:
                statuses = [file.stat() for file in (path, *path.rglob("*")) if file == path or file.exists()]
                self._sizes[path] = sum(s.st_size for s in statuses), max(s.st_mtime_ns for s in statuses)
                if before.get(path) == self._sizes[path]:
                    report = imports.path(path)
                    _move_aside(path, "imported")
                    log.info("Imported an export from the inbox: %d added, %d updated.", report.added, report.updated)
            except (ContextSyncError, OSError) as error:
                # A slow copy looks like a cut-off file, so a recent one gets more time.
                with suppress(OSError):
                    if time.time() - path.lstat().st_ctime > _SLOW_COPY_SECONDS:
                        moved = _move_aside(path, "failed")
                        moved.with_name(f"{moved.name}.error.txt").write_text(f"{error}\n", encoding="utf-8")
                        log.warning("%s", error)


def _move_aside(path: Path, folder: str) -> Path:
    target = path.parent / folder / path.name
    target.parent.mkdir(exist_ok=True)
    if os.path.lexists(target):
        target = target.with_name(f"{time.time_ns()}-{path.name}")
    return path.rename(target)
