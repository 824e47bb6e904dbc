"""Import and sync after a hook. However many fire, one process works and at most one more waits."""

import os
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from contextsync.base.locks import locked
from contextsync.errors import ContextSyncError
from contextsync.hooks.briefing import TOLD_FOLDER

_SETTLING_SECONDS = 0.5
"""An agent may call its hook before it has written the turn."""
_GAP_SECONDS, _LONGEST_GAP_SECONDS = 5, 10
"""Git hosts ask for no more than about six pushes a minute."""
_EMBEDDING_SECONDS = 1
_TOLD_SECONDS = 30 * 86_400


def work(folder: Path) -> None:
    with suppress(ContextSyncError), ExitStack() as working:
        with locked(folder / "hook-waiting.lock", wait=0, busy=""):
            working.enter_context(locked(folder / "hook.lock", wait=float("inf"), busy=""))
            recent = _recent_pushes(folder)
            gap = min(_GAP_SECONDS * len(recent), _LONGEST_GAP_SECONDS)
            due = max(max(recent, default=0) + gap, time.time() + _SETTLING_SECONDS)
            # Imported here so that the time overlaps the wait, and a process that exits early never pays it.
            from contextsync.base.settings import load_settings
            from contextsync.history import History
            from contextsync.library.profile import Profile
            from contextsync.search.semantic.choice import catch_up

            history = History(folder.name, home=folder.parents[1])
            imports, sync = history.imports, history.sync
            time.sleep(max(due - time.time(), 0))
        with suppress(ContextSyncError):
            imports.refresh()
        started = time.time()
        if sync.status().configured and load_settings(history.paths.settings).background.sync and sync.push().committed:
            (folder / "hook-pushes").write_text(" ".join(map(str, [*recent, started])))
        catch_up(Profile(history.paths), _EMBEDDING_SECONDS)
        for mark in (folder / TOLD_FOLDER).glob("*"):
            if started - mark.stat().st_mtime > _TOLD_SECONDS:
                mark.unlink()


def _recent_pushes(folder: Path) -> list[float]:
    with suppress(OSError, ValueError):
        return [at for at in map(float, (folder / "hook-pushes").read_text().split()) if 0 <= time.time() - at < 60]
    return []


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # Leave the agent's folder, or it could not be deleted or unmounted.
    work(Path(sys.argv[1]))
