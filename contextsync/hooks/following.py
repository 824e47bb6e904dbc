"""Bring a session's checkout up to date with another device's snapshot. This loads at once unless one waits."""

import json
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from zlib import crc32

from contextsync.worker import TOLD_FOLDER

_WORKING, _ABANDONED_SECONDS = "working-", 1800


def note_turn(profile_folder: str, session: str, folder: str, transcript: str) -> None:
    with suppress(OSError):
        os.makedirs(os.path.join(profile_folder, TOLD_FOLDER), mode=0o700, exist_ok=True)
        with open(_marker(profile_folder, session), "w", encoding="ascii") as file:
            json.dump([folder, transcript], file)


def note_end(profile_folder: str, session: str) -> None:
    with suppress(OSError):
        os.unlink(_marker(profile_folder, session))


def follow(profile_folder: str, session: str, folder: str, branches: Collection[str]) -> str:
    """Return what to tell the person and the model. `branches` are those for which a snapshot waits."""
    from pathlib import Path

    from contextsync.base.git import ask_git

    if ask_git(Path(folder), "branch", "--show-current") not in branches:
        return ""
    from contextsync.base import times
    from contextsync.base.paths import locate
    from contextsync.base.text import first_few
    from contextsync.errors import ContextSyncError
    from contextsync.features.snapshots import Snapshots
    from contextsync.hooks.told import cut
    from contextsync.library.profile import Profile
    from contextsync.snapshots.checkout import root_around

    if root_around(Path(folder)) in (root_around(Path(other)) for other in _busy_folders(profile_folder, session)):
        return ""
    profile = Path(profile_folder)
    try:
        outcome = Snapshots(Profile(locate(profile.name, profile.parents[1])), None).follow(folder)
    except ContextSyncError:  # The session is told that code waits, and `snapshot apply` gives the cause.
        return ""
    if not outcome:
        return ""
    snapshot, staying = outcome.snapshot, [file.path for file in outcome.snapshot.left_behind]
    age = f", as of {times.age(snapshot.taken)}" if snapshot.taken else ""
    facts = {
        f"This checkout was brought up to date with {cut(snapshot.device, 30)}{age}.": True,
        f"Left behind there: {cut(first_few(staying), 300)}.": staying,
        f"As was done there, {outcome.dropped_commits} of the branch's commits were replaced.": outcome.dropped_commits,
        f"Changed here: {cut(first_few(outcome.files), 300)}.": outcome.files,
        "`contextsync snapshot undo` takes that back.": True,
    }
    return " ".join(fact for fact, applies in facts.items() if applies)


def _busy_folders(profile_folder: str, session: str) -> Iterator[str]:
    """Yield the folder of each other session that is in a turn. An agent that was killed never ends its turn."""
    told = os.path.join(profile_folder, TOLD_FOLDER)
    os.makedirs(told, mode=0o700, exist_ok=True)
    for name in os.listdir(told):
        if name.startswith(_WORKING) and (marker := os.path.join(told, name)) != _marker(profile_folder, session):
            with suppress(OSError, ValueError), open(marker, "rb") as file:
                folder, transcript = json.load(file)
                last = max(os.path.getmtime(path) for path in (marker, transcript) if os.path.exists(path))
                if time.time() - last < _ABANDONED_SECONDS:
                    yield folder


def _marker(profile_folder: str, session: str) -> str:
    return os.path.join(profile_folder, TOLD_FOLDER, f"{_WORKING}{crc32(session.encode(errors='replace')):08x}")
