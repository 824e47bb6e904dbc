"""The daemon: a process that keeps the worker running, watching the sources and syncing."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contextsync.base.files import file_errors, make_private_folder
from contextsync.base.locks import is_locked, locked
from contextsync.base.paths import Paths
from contextsync.base.programs import NO_WINDOW
from contextsync.errors import ContextSyncError
from contextsync.worker import leases

_START_SECONDS = 20
_STOP_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class DaemonStatus:
    running: bool
    pid: int | None
    log: Path


@dataclass(frozen=True)
class _Files:
    daemon_lock: Path
    pid: Path
    stop: Path
    log: Path

    @classmethod
    def of(cls, paths: Paths) -> "_Files":
        make_private_folder(paths.folder)
        names = ("daemon.lock", "daemon.pid", "daemon.stop", leases.LOG)
        return cls(*(paths.folder / name for name in names))


def run(paths: Paths) -> None:
    """Work in the foreground until stopped."""
    files, stopping = _Files.of(paths), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    busy = "The daemon is already running for this profile. `contextsync daemon stop` ends it."
    with locked(files.daemon_lock, wait=1, busy=busy), file_errors(files.pid):
        files.stop.unlink(missing_ok=True)
        files.pid.write_text(str(os.getpid()))
        try:
            leases.hold(paths.folder, leases.DAEMON, lambda seconds: stopping.wait(seconds) or files.stop.exists())
        finally:
            files.pid.unlink(missing_ok=True)


def start(paths: Paths) -> DaemonStatus:
    if (before := status(paths)).running:
        return before
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "contextsync", "daemon", "run"],
        env=os.environ | {"CONTEXTSYNC_HOME": str(paths.home), "CONTEXTSYNC_PROFILE": paths.profile},
        cwd=paths.folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=NO_WINDOW,
    )
    deadline = time.monotonic() + _START_SECONDS
    while not (now := status(paths)).pid:
        if process.poll() is not None or time.monotonic() > deadline:
            raise ContextSyncError("The daemon did not start. Run `contextsync daemon run` to see why.")
        time.sleep(0.05)
    return now


def stop(paths: Paths) -> bool:
    """End the daemon and the worker, and return whether either ran. It goes by files, since process ids are reused."""
    files = _Files.of(paths)
    if was_running := is_locked(files.daemon_lock):
        with file_errors(files.stop):
            files.stop.touch()
    busy = "The daemon has not stopped yet. `contextsync daemon status` tells when it has."
    with locked(files.daemon_lock, wait=_STOP_SECONDS, busy=busy):
        return leases.stop(paths.folder) or was_running


def status(paths: Paths) -> DaemonStatus:
    files, pid = _Files.of(paths), None
    running = is_locked(files.daemon_lock)
    with suppress(OSError, ValueError):
        pid = int(files.pid.read_text()) if running else None
    return DaemonStatus(running=running, pid=pid, log=files.log)
