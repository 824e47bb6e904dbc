"""The one process of a profile that imports and syncs in the background. Everything else only wakes it.

A request is a file in the profile's folder `requests`. It is deleted only when it is done, so a worker that is killed
leaves its work to the next. Hooks call this module, so it imports only what loads at once.
"""

import json
import os
import sys
import time
from contextlib import suppress
from zlib import crc32

import contextsync

TURN, PROMPT, WATCH = "turn", "prompt", "watch"
"""A session began or a turn ended; a turn began; the daemon or an MCP server wants a worker."""
PULL, PUSH = "pull", "push"
"""Someone waits for these, so neither is paced or turned off by the settings."""

FOLDER, LOCK = "requests", "worker.lock"
TOLD_FOLDER = "told"
"""Where hooks note what each session has been told. The worker deletes the old notes."""
NEW, TAKEN, FAILED = ".new", ".taken", ".failed"


def wake(profile_folder: str, reason: str, session: str = "", transcript: str = "") -> str:
    """Leave a request, and start a process that becomes the worker unless one takes the request. Return its path."""
    path = leave_request(profile_folder, reason, session, transcript)
    command = [sys.executable, "-P", "-m", __name__, profile_folder, path]
    if sys.platform == "win32":
        import subprocess

        flags, nowhere = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP, subprocess.DEVNULL
        subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, creationflags=flags)
    else:  # Importing subprocess would take longer than all the rest of a hook.
        streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        # The shell ends at once, so that a long-lived caller is left with no child to reap.
        shell = ["sh", "-c", '"$@" &', "sh", *command]
        os.waitpid(os.posix_spawn("/bin/sh", shell, os.environ, file_actions=streams, setpgroup=0), 0)
    return path


def leave_request(profile_folder: str, reason: str, session: str = "", transcript: str = "") -> str:
    transcript = transcript and os.path.abspath(transcript)
    environment = crc32(ascii(sorted(os.environ.items())).encode())
    os.makedirs(folder := os.path.join(profile_folder, FOLDER), mode=0o700, exist_ok=True)
    path = os.path.join(folder, f"{time.time_ns()}-{os.getpid()}")
    with open(path, "w", encoding="ascii") as file:
        json.dump([reason, release(), environment, session, transcript, size_of(transcript)], file)
    os.replace(path, path + NEW)
    return path


def wait_for(request: str, seconds: float) -> bool:
    """Return whether a request succeeded in time. If it is late, the worker still finishes it."""
    deadline = time.monotonic() + seconds
    while os.path.exists(request + NEW) or os.path.exists(request + TAKEN):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    with suppress(FileNotFoundError):
        os.unlink(request + FAILED)
        return False
    return True


def release() -> str:
    """Differs between installations, and changes when one is upgraded."""
    with suppress(OSError):
        return f"{contextsync.__file__} {os.stat(contextsync.__file__).st_mtime_ns}"
    return ""


def size_of(transcript: str) -> int:
    with suppress(OSError, ValueError):
        return os.path.getsize(transcript)
    return 0
