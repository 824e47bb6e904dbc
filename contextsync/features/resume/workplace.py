"""Find this machine's checkout of a conversation's project, and say how it differs from where that was left."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from contextsync.base.checkout import ask_git, root_of
from contextsync.base.folders import folders_below
from contextsync.base.kinds import EDIT
from contextsync.base.projects import project_of
from contextsync.base.text import decode_any
from contextsync.library.device import verdicts
from contextsync.library.storage.database import Library
from contextsync.results import Transcript
from sync_protocol.merge import REDACTION_MARKER

_FILES_NAMED = 5


def is_same_project(one: str, other: str) -> bool:
    """A checkout without a remote is known only by its folder's name."""
    by_folder = "/" not in one or "/" not in other
    return (one.rpartition("/")[2] == other.rpartition("/")[2]) if by_folder else one.lower() == other.lower()


def checkout_of(db: Library, project: str) -> Path | None:
    """Try where the person stands, where agents have worked on this machine, and then under the home folder."""
    labels = sorted({place.labels[1] for place in verdicts.all_places(db).values() if len(place.labels) > 1}, key=len)
    known = (Path(os.path.expanduser(label)) for label in labels if label)  # noqa: PTH111 - Path's raises.
    fallback = None
    for folder in chain([Path.cwd()], known, folders_below(Path.home())):
        found = project_of(str(folder)) if os.path.isdir(folder) else None  # noqa: PTH112
        if found and is_same_project(found.name, project):
            if found.name == project or folder == Path.cwd():
                return folder if folder == Path.cwd() else root_of(folder)
            fallback = fallback or folder
    return fallback


def differences(thread: Sequence[Transcript], folder: Path) -> Iterator[str]:
    last, root = thread[-1], root_of(folder)
    branch = next((page.branch for page in reversed(thread) if page.branch not in ("", "HEAD")), None)
    if branch and (here := ask_git(folder, "branch", "--show-current")) not in (None, branch):
        yield f"The session was on the branch {branch}, and this checkout is on {here or 'none'}."
    if last.project and not is_same_project(project_of(str(folder)).name, last.project):
        yield f"{folder} is not the session's project, {last.project}. Choose its checkout with --folder."
    latest = {
        step.path: (step.text, page.devices)
        for page in thread
        for step in page.work
        if step.kind == EDIT and step.path and step.text
    }
    missing = {
        path: devices
        for path, (added, devices) in latest.items()
        if not re.match(r"[/\\~]|[A-Za-z]:|\.\.", path)
        and not any(_holds(base / path, added) for base in (folder, root))
    }
    if missing:
        names = ", ".join(list(missing)[:_FILES_NAMED]) + (
            f" and {len(missing) - _FILES_NAMED} more" if len(missing) > _FILES_NAMED else ""
        )
        devices = ", ".join(sorted(set(chain.from_iterable(missing.values()))))
        yield f"The session's edits to {names} are missing here. They were made on {devices}: push them from there."


def _holds(file: Path, added: str) -> bool:
    """Whether the file has most of an edit's lines. A formatter or a later change may have altered some."""
    lines = [spelt for line in added.split("\n") if REDACTION_MARKER not in line and (spelt := _letters_of(line))]
    with suppress(OSError, ValueError):
        text = _letters_of(decode_any(file.read_bytes())) if file.is_file() else ""
        return 2 * sum(len(line) for line in lines if line in text) >= sum(map(len, lines))
    return not lines


def _letters_of(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
