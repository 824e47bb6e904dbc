"""Watch one turn's transcript, since no hook fires when Claude Code is interrupted or Codex meets an API error.

The hook that ends the turn normally, or the next prompt, changes the marker and so ends this process.
"""

import os
import re
import sys
import time

from contextsync.hooks.told import read_number
from contextsync.hooks.workers import size_of, start_worker

_POLL_SECONDS, _QUIET_SECONDS, _IDLE_SECONDS = 1, 30, 1800
_TAIL_BYTES = 1 << 16
_ENDING = re.compile(rb'"text": ?"\[Request interrupted by user|"type": ?"(?:task_complete|turn_aborted|error)"')


def follow(profile_folder: str, transcript: str, synced: int, marker: str, turn: int) -> None:
    """Also sync a turn that has gone quiet: it may be waiting for an answer from someone who has left."""
    size, changed = synced, time.monotonic()
    while time.monotonic() - changed < _IDLE_SECONDS:
        time.sleep(_POLL_SECONDS)
        if read_number(marker) != turn:
            return
        if size != (size := size_of(transcript)):
            changed = time.monotonic()
        elif size != synced and (time.monotonic() - changed > _QUIET_SECONDS or _has_ended(transcript, synced, size)):
            start_worker(profile_folder)
            synced = size


def _has_ended(transcript: str, start: int, size: int) -> bool:
    with open(transcript, "rb") as file:
        file.seek(max(start, size - _TAIL_BYTES))
        return bool(_ENDING.search(file.read(_TAIL_BYTES)))


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # Leave the agent's folder, or it could not be deleted or unmounted.
    follow(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4], int(sys.argv[5]))
