"""Keep the worker running, and stop it. The daemon and each MCP server hold a lease: a file that they keep fresh."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from contextsync import worker
from contextsync.base.files import make_private_folder
from contextsync.base.locks import is_locked, locked
from contextsync.errors import ContextSyncError

DAEMON, WITH_SYNC, WITHOUT_SYNC = "daemon", "sync", "no-sync"
LOG = "background.log"

_RENEWAL_SECONDS, _LEASE_SECONDS, _RESTART_SECONDS, _STOP_SECONDS = 1, 10, 10, 60


def hold(profile_folder: Path, kind: str, wait: Callable[[float], bool]) -> None:
    """Hold a lease until `wait`, which pauses for some seconds, returns True, or the worker is stopped."""
    lease, woken_at = profile_folder / worker.FOLDER / f"{os.getpid()}.{kind}.lease", None
    with suppress(OSError, ContextSyncError):
        make_private_folder(lease.parent)
        lease.touch()
        try:
            while True:
                os.utime(lease)
                is_due = woken_at is None or time.monotonic() - woken_at > _RESTART_SECONDS
                if woken_at is None or (is_due and not is_locked(profile_folder / worker.LOCK)):
                    worker.wake(str(profile_folder), worker.WATCH)
                    woken_at = time.monotonic()
                if wait(_RENEWAL_SECONDS):
                    return
        finally:
            lease.unlink()


def held(requests: Path) -> set[str]:
    kinds = set()
    for lease in requests.glob("*.lease"):
        with suppress(OSError):
            if abs(time.time() - lease.stat().st_mtime) < _LEASE_SECONDS:
                kinds.add(lease.name.split(".")[1])
    return kinds


def stop(profile_folder: Path) -> bool:
    """End the worker and every lease, and return whether it ran. Nothing is lost: the next one does all that is due."""
    was_running = is_locked(profile_folder / worker.LOCK)
    shutil.rmtree(profile_folder / worker.FOLDER, ignore_errors=True)
    busy = "The background worker is finishing a long job, and will stop after it. Try again in a few minutes."
    with locked(profile_folder / worker.LOCK, wait=_STOP_SECONDS, busy=busy):
        return was_running
