"""Run the background work in one process per profile: the daemon, or else an MCP server's companion."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from logging.handlers import RotatingFileHandler
from pathlib import Path

from contextsync.base.files import file_errors, make_private_folder
from contextsync.base.locks import is_locked, locked
from contextsync.base.paths import Paths, locate
from contextsync.base.programs import NO_WINDOW
from contextsync.errors import ContextSyncError
from contextsync.library.profile import Profile

_START_SECONDS = 20
_STOP_SECONDS = 60
_COMPANION_RETRY_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class DaemonStatus:
    running: bool
    pid: int | None
    log: Path


@dataclass(frozen=True)
class _Files:
    daemon_lock: Path
    worker_lock: Path
    """Held by whichever process does the work."""
    pid: Path
    stop: Path
    log: Path

    @classmethod
    def of(cls, paths: Paths) -> "_Files":
        make_private_folder(paths.folder)
        names = ("daemon.lock", "background.lock", "daemon.pid", "daemon.stop", "background.log")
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
            # An MCP server's companion sees the daemon's lock, and stops after its current job.
            with locked(files.worker_lock, wait=float("inf"), busy=busy):
                _work(paths, lambda seconds: stopping.wait(seconds) or files.stop.exists(), syncs=True, is_daemon=True)
        finally:
            files.pid.unlink(missing_ok=True)


def start(paths: Paths) -> DaemonStatus:
    if (before := status(paths)).running:
        return before
    process = start_detached(paths, "daemon", "run")
    deadline = time.monotonic() + _START_SECONDS
    while not (now := status(paths)).pid:
        if process.poll() is not None or time.monotonic() > deadline:
            raise ContextSyncError("The daemon did not start. Run `contextsync daemon run` to see why.")
        time.sleep(0.05)
    return now


def start_detached(paths: Paths, *arguments: str) -> "subprocess.Popen[bytes]":
    """Run a command that outlives this one, and asks nothing."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "contextsync", *arguments],
        env=_environment(paths),
        cwd=paths.folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=NO_WINDOW,
    )


def stop(paths: Paths) -> bool:
    """Return whether the daemon was running. The request goes through a file, since process ids are reused."""
    files = _Files.of(paths)
    if not is_locked(files.daemon_lock):
        return False
    with file_errors(files.stop):
        files.stop.touch()
    busy = "The daemon is finishing a long job, and will stop after it. `contextsync daemon status` tells when."
    with locked(files.daemon_lock, wait=_STOP_SECONDS, busy=busy):
        return True


def status(paths: Paths) -> DaemonStatus:
    files, pid = _Files.of(paths), None
    running = is_locked(files.daemon_lock)
    with suppress(OSError, ValueError):
        pid = int(files.pid.read_text()) if running else None
    return DaemonStatus(running=running, pid=pid, log=files.log)


@contextmanager
def companion(paths: Paths, *, sync: bool) -> Iterator[None]:
    """Run the background jobs during the block, in a separate process so that they never delay a search."""
    done = threading.Event()

    def keep_one_running() -> None:
        process = None
        with ExitStack() as pipes:
            while not done.is_set():
                with suppress(ContextSyncError, OSError):
                    if (process is None or process.poll() is not None) and not is_locked(_Files.of(paths).worker_lock):
                        pipes.close()
                        process = _start_companion(paths, sync=sync)
                        assert process.stdin
                        pipes.enter_context(process.stdin)
                done.wait(_COMPANION_RETRY_SECONDS)

    threading.Thread(target=keep_one_running, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _start_companion(paths: Paths, *, sync: bool) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import accompany; accompany(syncs={sync})"],
        env=_environment(paths),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def accompany(*, syncs: bool) -> None:
    """Work until the parent ends, which closes standard input, or until the daemon takes over."""

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)  # Every job is safe to interrupt, and the next run takes it up.

    def wait(seconds: float) -> bool:
        time.sleep(seconds)
        return is_locked(files.daemon_lock)

    threading.Thread(target=end_with_parent, daemon=True).start()
    time.sleep(0.1)  # If the parent has already ended, exit before creating any file.
    paths = locate(None, None)
    files = _Files.of(paths)
    with suppress(ContextSyncError), locked(files.worker_lock, wait=1, busy=""):
        _work(paths, wait, syncs=syncs, is_daemon=False)
    # Sync failed, perhaps because the client withheld a variable. Let another client's companion try.
    time.sleep(3 * _COMPANION_RETRY_SECONDS)


def _work(paths: Paths, wait: Callable[[float], bool], *, syncs: bool, is_daemon: bool) -> None:
    from contextsync.daemon.jobs import Background, log

    if hasattr(os, "nice"):
        os.nice(5)
    handler = RotatingFileHandler(_Files.of(paths).log, maxBytes=1 << 20, backupCount=1, encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    Background(Profile(paths), syncs, is_daemon).run(wait)


def _environment(paths: Paths) -> dict[str, str]:
    return os.environ | {"CONTEXTSYNC_HOME": str(paths.home), "CONTEXTSYNC_PROFILE": paths.profile}
