"""Find this machine's checkout of a conversation's project."""

import os
from itertools import chain
from pathlib import Path

from contextsync.base.folders import folders_below
from contextsync.base.git import root_of
from contextsync.base.projects import is_same_project, project_of
from contextsync.library.device import verdicts
from contextsync.library.storage.database import Library
from contextsync.privacy.placing import folder_of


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
    folders = {folder for place in verdicts.all_places(db).values() if (folder := folder_of(place))}
    return sorted(folders, key=lambda folder: (len(str(folder)), folder))
