"""Find this machine's checkout of a conversation's project."""

import os
from itertools import chain
from pathlib import Path

from contextsync.base.folders import folders_below
from contextsync.base.git import root_of
from contextsync.library.device import verdicts
from contextsync.library.lookup.projects import Projects
from contextsync.library.storage.database import Library
from contextsync.privacy.placing import folder_of


def checkout_of(db: Library, conversation: str) -> Path | None:
    """Try where the person stands, where agents have worked on this machine, and then under the home folder.

    A folder that matches only by its name is the last resort.
    """
    projects, by_name = Projects(db), None
    project = projects.of_conversation(conversation)
    for folder in chain([Path.cwd()], known_folders(db), folders_below(Path.home())):
        if os.path.isdir(folder) and project.matches(found := projects.around(str(folder))):  # noqa: PTH112
            if folder == Path.cwd():
                return folder
            if project.links & found.links or not project.repository:
                return root_of(folder)
            by_name = by_name or folder
    return by_name


def known_folders(db: Library) -> list[Path]:
    folders = {folder for place in verdicts.all_places(db).values() if (folder := folder_of(place))}
    return sorted(folders, key=lambda folder: (len(str(folder)), folder))
