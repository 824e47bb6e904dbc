"""Start the processes that outlive a hook."""

from __future__ import annotations

import os
import sys
import time

from contextsync.hooks.told import Told

FOLLOWING = "following"


def start_worker(profile_folder: str, *arguments: str) -> None:
    _start("background", profile_folder, *arguments)


def wait_for_worker(profile_folder: str, seconds: float) -> None:
    """After that long it is left to finish by itself."""
    import subprocess
    from contextlib import suppress

    command, nowhere = command_of("background", profile_folder, "now"), subprocess.DEVNULL
    worker = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    with suppress(subprocess.TimeoutExpired):
        if worker.wait(seconds) == 0:
            return
    print("contextsync: this session has not been pushed. `contextsync sync` says why.", file=sys.stderr)


def follow_turn(profile_folder: str, told: Told, transcript: str) -> None:
    """A new number in the marker ends the follower of the session's previous turn."""
    told.record(FOLLOWING, turn := time.time_ns())
    arguments = os.path.abspath(transcript), str(size_of(transcript)), told.file_of(FOLLOWING), str(turn)
    _start("following", profile_folder, *arguments)


def size_of(transcript: str) -> int:
    try:
        return os.path.getsize(transcript)
    except OSError:
        return 0


def command_of(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"contextsync.hooks.{module}", *arguments]


def _start(module: str, *arguments: str) -> None:
    command = command_of(module, *arguments)
    if sys.platform == "win32":
        import subprocess

        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, creationflags=flags
        )
    elif os.fork() == 0:  # Importing subprocess would take longer than all the rest.
        try:
            os.setsid()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            os.closerange(3, 256)
            os.execv(command[0], command)
        finally:
            os._exit(0)
