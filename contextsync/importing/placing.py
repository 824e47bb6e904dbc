"""Describe where a conversation took place, before redaction can hide any of it."""

import os
import posixpath
import re
from contextlib import suppress
from pathlib import Path

from contextsync.base.kinds import PATH
from contextsync.library.device.local_only import is_path, portable_path
from contextsync.library.device.places import Place, key, name_keys
from contextsync.redaction import Redactor
from contextsync.sources.model import Conversation
from contextsync.sources.projects import Project, is_home, worktrees_of

_USUAL_BRANCHES = ("", "HEAD", "main", "master", "trunk", "develop")


def place_of(folder: str, project: Project, redactor: Redactor, *, branch: str = "") -> Place:
    root = portable_path(project.folder) if folder else ""
    own_name = root.rpartition("/")[2]
    names = [*name_keys("name", project.name), *name_keys("name", own_name)]
    names += [key("under", above) for above in ancestors(folder, project.folder)]
    parts = [part for above in ancestors(folder) if above != "~/" and (part := above.rpartition("/")[2])]
    hints = [key("name", part) for part in parts]
    hints += [mark for above in ancestors(folder) if (mark := _identity(above))]
    reach = []
    if folder and not is_home(project.folder) and root != "/":
        hints += [key("remote", project.remote)] if project.remote else []
        reach += [key("under", portable_path(tree)) for tree in (root, *worktrees_of(project.folder))]
        reach += [*filter(None, [_identity(root)]), *name_keys("called", project.name), key("called", own_name)]
        reach += [key("remote", project.remote)] if project.remote else []
        if is_gone(folder):
            hints += _worktree_hints(root, branch)
        reach += [key("worktree", own_name), key("beside", root.rpartition("/")[0])]
    labels = (redactor.redact(label) for label in (project.name, folder and portable_path(folder)))
    return Place(tuple(labels), *(tuple(sorted(set(keys))) for keys in (names, hints, reach)))


def visited_place(folder: str, project: Project, redactor: Redactor) -> Place:
    """A folder that a session reached from elsewhere. It can keep the session here, but never let it out."""
    hints = {*name_keys("name", project.name), *(key("under", above) for above in ancestors(folder, project.folder))}
    hints |= {key("name", portable_path(project.folder).rpartition("/")[2]), *filter(None, [_identity(project.folder)])}
    hints |= {key("remote", project.remote)} if project.remote else set()
    return Place((redactor.redact(project.name), redactor.redact(portable_path(folder))), hints=tuple(sorted(hints)))


def visited_folders(conversation: Conversation) -> set[str]:
    """The other folders that it stood in, or read or changed a file in."""
    home = conversation.folder.replace("\\", "/")
    paths = {step.text.replace("\\", "/") for step in conversation.messages if step.kind == PATH}
    folders = {path.rpartition("/")[0] for path in paths} - {""}
    found = {folder if is_path(f"{folder}/") else posixpath.normpath(f"{home}/{folder}") for folder in folders}
    return {*found, *conversation.later_folders} - {conversation.folder, home, ""} if home else set()


def ancestors(*folders: str) -> list[str]:
    """List the folders and all above them, as named and with links followed."""
    found: dict[str, None] = {}
    for folder in filter(None, folders):
        for path in {folder, os.path.realpath(folder) if Path(folder).is_absolute() else folder}:
            parts = path.replace("\\", "/").rstrip("/").split("/")
            found |= dict.fromkeys(portable_path("/".join(parts[:end]) or "/") for end in range(1, len(parts) + 1))
    return list(found)


def is_gone(folder: str) -> bool:
    return bool(folder) and not os.path.isdir(folder)  # noqa: PTH112 - Path.is_dir raises when permission is denied.


def _worktree_hints(root: str, branch: str) -> list[str]:
    """A deleted worktree leaves only its name, such as payroll-fix, and a branch beside its repository."""
    parent, _, name = root.rpartition("/")
    cuts = [sign.start() for sign in re.finditer(r"[-_. ]", name)]
    stems = [stem for cut in cuts for stem in (name[:cut], name[cut + 1 :])]
    hints = [key(kind, stem) for stem in stems for kind in ("name", "worktree")]
    return hints if branch in _USUAL_BRANCHES else [*hints, key("beside", parent)]


def _identity(folder: str) -> str | None:
    """Stays the same when a folder is renamed. A file in .git tells it from a later one that got the same number."""
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(folder).expanduser()
        status, stamp = path.stat(), path / ".git" / "description"
        if status.st_ino and path.is_absolute():
            return key("inode", f"{status.st_dev}:{status.st_ino}:{stamp.stat().st_mtime_ns if stamp.is_file() else 0}")
    return None
