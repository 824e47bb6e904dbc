"""The work that goes on by itself: importing, the inbox, vectors and sync."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from contextsync.base.files import make_private_folder
from contextsync.daemon.watching import LibraryWatch, Watcher
from contextsync.errors import ContextSyncError
from contextsync.features import pickers
from contextsync.importing.service import Imports
from contextsync.library.profile import Profile
from contextsync.search.semantic.choice import catch_up
from contextsync.sync.passphrases import CURRENT_VARIABLE
from contextsync.sync.service import Sync

log = logging.getLogger("contextsync")

_PAUSE_SECONDS = 1
_COMPANION_FAILURES = 2
_QUIET_SECONDS = 5
_LONGEST_DEBOUNCE_SECONDS = 60
_LONGEST_BACK_OFF_SECONDS = 1800
_SHORTEST_LIVE_MINUTES = 15
_EMBEDDING_SECONDS = 10
_UNFINISHED_DOWNLOADS = (".crdownload", ".part", ".download", ".tmp")


@dataclass
class SyncSchedule:
    """Sync at most once an interval, after a burst of changes has ended, and less often while it fails."""

    attempted: float
    failures: int = 0
    changed: float = -float("inf")

    def is_due(self, now: float, interval: float) -> bool:
        wait = max(min(interval * 2 ** min(self.failures, 10), _LONGEST_BACK_OFF_SECONDS), interval)
        overdue = now - self.attempted - wait
        is_quiet = now - self.changed >= _QUIET_SECONDS
        return now < self.attempted or (overdue >= 0 and (is_quiet or overdue >= _LONGEST_DEBOUNCE_SECONDS))

    def record(self, now: float, *, succeeded: bool) -> None:
        self.attempted, self.failures = now, 0 if succeeded else self.failures + 1


@dataclass
class Background:
    profile: Profile
    syncs: bool
    is_daemon: bool
    _read_live_at: float = 0
    _syncing: threading.Thread | None = None
    _inbox_sizes: dict[Path, tuple[int, int]] = field(default_factory=dict)
    _complaints: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._imports = Imports(self.profile)
        self._vault = Sync(self.profile, None, partial(pickers.update, self.profile))
        self._watcher, self._library = Watcher(self.profile), LibraryWatch(self.profile.paths.library)
        # Kept on disk, so that restarts do not add up to more than once a minute.
        self._last_sync = self.profile.paths.folder / "background-sync"
        self._schedule = SyncSchedule(self._last_sync.stat().st_mtime if self._last_sync.exists() else 0)

    def run(self, wait: Callable[[float], bool]) -> None:
        """`wait` pauses for some seconds, and returns whether to stop."""
        make_private_folder(self.profile.paths.inbox)
        while True:
            for job in (self._refresh, self._empty_inbox, self._read_live, self._start_sync, self._embed):
                self._attempt(job)
            if wait(_PAUSE_SECONDS) or (not self.is_daemon and self._schedule.failures >= _COMPANION_FAILURES):
                break
        if self._syncing:
            self._syncing.join()

    def _attempt(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:  # noqa: BLE001 - one failing job must not end the daemon.
            complaint = str(error) if isinstance(error, ContextSyncError | OSError) else type(error).__name__
            if self._complaints.get(job.__name__) != complaint:
                log.warning("%s", complaint)
            self._complaints[job.__name__] = complaint

    def _refresh(self) -> None:
        if self._watcher.has_news():
            report = self._imports.refresh()
            if report.added or report.updated:
                self._schedule.changed = time.time()

    def _empty_inbox(self) -> None:
        """Import a file once it has stopped growing, and then move it aside, never deleting it."""
        inbox = self.profile.paths.inbox
        before, self._inbox_sizes = self._inbox_sizes, {}
        for path in inbox.iterdir():
            if path.name.startswith(".") or path.name in ("imported", "failed") or path.suffix in _UNFINISHED_DOWNLOADS:
                continue
            statuses = [file.stat() for file in (path, *path.rglob("*"))]
            self._inbox_sizes[path] = sum(s.st_size for s in statuses), max(s.st_mtime_ns for s in statuses)
            if before.get(path) == self._inbox_sizes[path]:
                self._import_dropped(path)

    def _import_dropped(self, path: Path) -> None:
        try:
            report = self._imports.path(path)
        except ContextSyncError as error:
            # A slow copy looks like a cut-off file, so a recent one gets more time.
            if time.time() - path.stat().st_ctime > 30:
                moved = _move_aside(path, "failed")
                moved.with_name(f"{moved.name}.error.txt").write_text(f"{error}\n", encoding="utf-8")
                log.warning("%s", error)
            return
        _move_aside(path, "imported")
        self._schedule.changed = time.time()
        log.info("Imported an export from the inbox: %d added, %d updated.", report.added, report.updated)

    def _read_live(self) -> None:
        minutes = self.profile.settings().chatgpt_live.daemon_minutes
        if self.is_daemon and minutes and time.time() - self._read_live_at >= max(minutes, _SHORTEST_LIVE_MINUTES) * 60:
            self._read_live_at = time.time()
            self._imports.chatgpt_live()

    def _embed(self) -> None:
        """Embed for a few seconds at a time, so that imports and sync are not held up."""
        if self._library.has_changed():
            catch_up(self.profile, _EMBEDDING_SECONDS)

    def _start_sync(self) -> None:
        """Sync in a thread, so that importing never waits for the network."""
        settings = self.profile.settings().background
        is_due = self.syncs and settings.sync and self._schedule.is_due(time.time(), settings.sync_interval)
        if is_due and not (self._syncing and self._syncing.is_alive()):
            self._syncing = threading.Thread(target=self._attempt, args=(self._sync,))
            self._syncing.start()

    def _sync(self) -> None:
        status = self._vault.status()
        if not status.configured or (status.key_store == "none" and CURRENT_VARIABLE not in os.environ):
            self._schedule.record(time.time(), succeeded=True)
            return
        self._last_sync.touch()
        succeeded = False
        try:
            if self._vault.push().pulled:
                self._imports.refresh()  # A project that waited here may have turned out to be synced.
            succeeded = True
        finally:
            self._schedule.record(time.time(), succeeded=succeeded)


def _move_aside(path: Path, folder: str) -> Path:
    target = path.parent / folder / path.name
    with suppress(FileExistsError):
        target.parent.mkdir()
    if target.exists():
        target = target.with_name(f"{time.time_ns()}-{path.name}")
    return path.rename(target)
