"""Find this machine's checkout of a conversation's project."""

import os
from itertools import chain
from pathlib import Path

from contextsync.base.checkout import root_of
from contextsync.base.folders import folders_below
from contextsync.base.projects import project_of
from contextsync.library.device import verdicts
from contextsync.library.storage.database import Library


def is_same_project(one: str, other: str) -> bool:
    """A checkout without a remote is known only by its folder's name."""
    by_folder = "/" not in one or "/" not in other
    return (one.rpartition("/")[2] == other.rpartition("/")[2]) if by_folder else one.lower() == other.lower()


def checkout_of(db: Library, project: str) -> Path | None:
    """Try where the person stands, where agents have worked on this machine, and then under the home folder."""
    fallback = None
    for folder in chain([Path.cwd()], known_folders(db), folders_below(Path.home())):
        found = project_of(str(folder)) if os.path.isdir(folder) else None  # noqa: PTH112
        if found and is_same_project(found.name, project):
            if found.name == project or folder == Path.cwd():
                return folder if folder == Path.cwd() else root_of(folder)
            fallback = fallback or folder
    return fallback


def known_folders(db: Library) -> list[Path]:
    labels = sorted({place.labels[1] for place in verdicts.all_places(db).values() if len(place.labels) > 1}, key=len)
    return [Path(os.path.expanduser(label)) for label in labels if label]  # noqa: PTH111 - Path's raises.
