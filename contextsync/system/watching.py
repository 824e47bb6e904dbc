"""Notice cheaply that an approved source may have something new."""

import os
import time
from pathlib import Path

from contextsync.importing.stores import watched_stores
from contextsync.library import approvals
from contextsync.profile import Profile

_SHORTEST_PAUSE_SECONDS = 1.0
_SHARE_OF_A_CORE = 0.004
_RELIST_SECONDS = 300


class FileWatch:
    """Spares opening the library every second."""

    def __init__(self, library: Path) -> None:
        self._files = [str(library), f"{library}-wal"]
        self._seen: object = None

    def has_changed(self) -> bool:
        before, self._seen = self._seen, list(map(_stamp, self._files))
        return before != self._seen


class Watcher:
    """Looks at known files and the folders above them. Listing everything again is left for a change."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._library = FileWatch(profile.paths.library)
        self._approvals: object = None
        self._paths: list[str] = []
        self._seen: list[tuple[int, int] | None] = []
        self._listed_at = -float("inf")
        self.pause = _SHORTEST_PAUSE_SECONDS
        """How long to wait between looks. It grows with the number of files."""

    def has_news(self) -> bool:
        started = time.thread_time()
        is_same = not self._approvals_changed() and list(map(_stamp, self._paths)) == self._seen
        self.pause = max(_SHORTEST_PAUSE_SECONDS, (time.thread_time() - started) / _SHARE_OF_A_CORE)
        if is_same and time.monotonic() - self._listed_at < _RELIST_SECONDS:
            return False
        self._paths = self._list()
        self._seen, self._listed_at = list(map(_stamp, self._paths)), time.monotonic()
        return True

    def _approvals_changed(self) -> bool:
        if not self._library.has_changed():
            return False
        with self._profile.library() as db:
            before, self._approvals = self._approvals, (approvals.watched(db), approvals.load(db))
        return before != self._approvals

    def _list(self) -> list[str]:
        with self._profile.library() as db:
            stores, roots = watched_stores(db, [], [])
        paths = {file for store in stores for file in store.agent.files(store.path)} | {*roots}
        folders = {path.parent for path in paths}
        above = {parent for folder in folders for parent in (folder, *folder.parents) if _is_inside(parent, roots)}
        return list(map(str, (paths | above) - {Path.home()}))


def _is_inside(folder: Path, roots: list[Path]) -> bool:
    return any(map(folder.is_relative_to, roots))


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - this runs for every file, every few seconds.
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
