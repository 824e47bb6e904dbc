"""Import and sync after a hook. Importing, pushing and retrying each have their own lock, so none waits for another."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from contextsync.base.locks import locked
from contextsync.base.paths import locate
from contextsync.errors import ContextSyncError
from contextsync.features import pickers
from contextsync.hooks.told import TOLD_FOLDER
from contextsync.library.device import invitation
from contextsync.library.lookup import backlog
from contextsync.library.profile import Profile
from contextsync.sync import keystore, memory

_FIRST_LOOK_SECONDS, _SECOND_LOOK_SECONDS = 0.1, 1.5
"""An agent may call its hook before it has written the turn."""
_FIRST_GAP_SECONDS, _GAP_SECONDS = 2, 10
"""Git hosts ask for no more than about six pushes a minute."""
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2, 60
_PATIENCE_SECONDS = 3600
_EMBEDDING_SECONDS = 1
_TOLD_SECONDS = 30 * 86_400


class Worker:
    def __init__(self, folder: Path) -> None:
        self._folder, self._profile = folder, Profile(locate(folder.name, folder.parents[1]))
        self._senders: list[threading.Thread] = []

    def after_turn(self) -> None:
        (self._folder / TOLD_FOLDER).mkdir(mode=0o700, exist_ok=True)
        if self._in_turn("hook", self._import):
            for sender in self._senders:
                sender.join()
            self._in_turn("tidy", self._tidy)
            with suppress(ContextSyncError), locked(self._folder / "retry.lock", wait=1, busy=""):
                self._retry()

    def push_now(self) -> bool:
        """For a hook that waits. Look again after the push, since the agent may write its last turn late."""
        from contextsync.sync.service import Sync

        self._refresh(at=time.monotonic() + _FIRST_LOOK_SECONDS)
        try:
            while self._has_unpublished():
                Sync(self._profile, None).push_talk()
                self._refresh()
        except ContextSyncError:
            return False
        return True

    def pull(self) -> None:
        """Print a line as soon as the pull has ended, for a caller that waits. It is empty if the pull failed."""
        from contextsync.sync.service import Sync

        line = b"\n"
        with suppress(ContextSyncError):
            Sync(self._profile, None).pull()
            line = b"pulled\n"
        with suppress(OSError):
            os.write(sys.stdout.fileno(), line)
        pickers.update(self._profile)

    def pull_unasked(self) -> None:
        if self._syncs():
            self._in_turn("pull", self.pull)

    def _in_turn(self, name: str, job: Callable[[], object]) -> bool:
        """One process does the job and at most one more waits. That one covers any that find it waiting."""
        with suppress(ContextSyncError), ExitStack() as working:
            with locked(self._folder / f"{name}-waiting.lock", wait=0, busy=""):
                working.enter_context(locked(self._folder / f"{name}.lock", wait=float("inf"), busy=""))
            job()
            return True
        return False

    def _import(self) -> None:
        began = time.monotonic()
        for due in (_FIRST_LOOK_SECONDS, _SECOND_LOOK_SECONDS):
            if self._refresh(at=began + due) or not self._senders:
                self._senders.append(threading.Thread(target=self._send))
                self._senders[-1].start()

    def _refresh(self, at: float = 0) -> bool:
        """Return whether there is something new to push."""
        # Imported here so that the time overlaps the wait, and a process that exits early never pays it.
        from contextsync.importing.service import Imports
        from contextsync.library.changes.outbox import latest_change

        time.sleep(max(at - time.monotonic(), 0))
        with suppress(ContextSyncError), self._profile.library() as db:
            before = latest_change(db)
            Imports(self._profile).refresh()
            return latest_change(db) != before
        return False

    def _send(self) -> bool:
        """Snapshots have a lock of their own, so that the next turn's talk does not wait for them."""
        rest: list[Callable[[], object]] = []
        if is_pushed := self._in_turn("push", lambda: self._push(rest.append)):
            for share_snapshots in rest:
                self._in_turn("snapshot", share_snapshots)
        return is_pushed

    def _push(self, defer: Callable[[Callable[[], object]], None]) -> None:
        from contextsync.sync.service import Sync

        if not self._syncs():
            return
        recent = self._recent_pushes()
        if recent and self._has_unpublished():
            time.sleep(max(recent[-1] + (_GAP_SECONDS if recent[1:] else _FIRST_GAP_SECONDS) - time.time(), 0))
        started = time.time()
        report, share_snapshots = Sync(self._profile, None).push_talk()
        defer(share_snapshots)
        if report.committed:
            (self._folder / "hook-pushes").write_text(" ".join(map(str, [*recent, started])))
        if report.pulled:
            self._refresh()  # A project that waited here may have turned out to be synced. The retry pushes it.

    def _retry(self) -> None:
        """A link or a keychain comes back by itself. Other faults may pass too, but more often need the person."""
        began = hopeful = time.monotonic()
        while cause := self._why_behind():
            now = time.monotonic()
            hopeful = hopeful if cause in (backlog.REFUSED, backlog.FAULT) else now
            if now - hopeful > _PATIENCE_SECONDS:
                return
            time.sleep(min(max((now - began) / 4, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS))
            if self._why_behind() and self._send():
                pickers.update(self._profile)

    def _why_behind(self) -> str | None:
        """Return nothing if all is pushed, or if no retry could help."""
        from contextsync.snapshots import policy
        from contextsync.snapshots.store import Store

        if not ((self._folder / TOLD_FOLDER).exists() and self._syncs()):  # `uninstall` deletes that folder.
            return None
        with self._profile.searching() as db:
            cause, vault = backlog.failure(db), memory.recall(db)
            has_keychain = vault and vault.key_store == keystore.KEYCHAIN
            if cause in (backlog.ROTATED, backlog.ENDED) or (cause == backlog.KEY and not has_keychain):
                return None
            if backlog.has_unpublished(db):
                return cause or "not tried"
            # Code may have changed without any talk, and is not looked at until the vault can be reached.
            if cause and policy.are_on(db):
                return cause
        return backlog.FAULT if Store(self._profile.paths).ledger.has_unpublished() else None

    def _syncs(self) -> bool:
        if not self._profile.paths.library.exists():
            return False
        with self._profile.searching() as db:
            return (
                memory.recall(db) is not None or invitation.is_guest(db)
            ) and self._profile.settings().background.sync

    def _has_unpublished(self) -> bool:
        with self._profile.searching() as db:
            return backlog.has_unpublished(db)

    def _recent_pushes(self) -> list[float]:
        with suppress(OSError, ValueError):
            times = map(float, (self._folder / "hook-pushes").read_text().split())
            return [at for at in times if 0 <= time.time() - at < 60]
        return []

    def _tidy(self) -> None:
        from contextsync.search.semantic.choice import catch_up

        pickers.update(self._profile)
        catch_up(self._profile, _EMBEDDING_SECONDS)
        for mark in (self._folder / TOLD_FOLDER).glob("*"):
            with suppress(OSError):
                if time.time() - mark.stat().st_mtime > _TOLD_SECONDS:
                    mark.unlink()


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # Leave the agent's folder, or it could not be deleted or unmounted.
    worker = Worker(Path(sys.argv[1]))
    match sys.argv[2:]:
        case ["pull"]:
            worker.pull_unasked()
        case ["pull-now"]:
            worker.pull()
        case ["now"]:
            sys.exit(not worker.push_now())
        case _:
            worker.after_turn()
