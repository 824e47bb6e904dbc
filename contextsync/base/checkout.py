"""Ask Git about a user's checkout, without changing it or running anything that its settings name."""

import os
from pathlib import Path

from contextsync.base.programs import require_git
from contextsync.errors import ContextSyncError

_SECONDS = 60
_SETTINGS = ["core.fsmonitor=false", "core.quotePath=false", "log.showSignature=false", "color.ui=false"]


def ask_git(folder: Path, command: str, *arguments: str, literal_paths: bool = True) -> str | None:
    """Return Git's output, or None if Git is missing, the folder is not a checkout, or the command fails."""
    try:
        program = require_git()
    except ContextSyncError:
        return None
    from contextsync.base.git import Git, GitError

    # Given a folder that it cannot enter, GitPython would run in the current one.
    if not os.access(folder, os.X_OK):
        return None
    git = Git(program, folder, _SECONDS)
    git.set_persistent_git_options(c=_SETTINGS, no_optional_locks=True, literal_pathspecs=literal_paths)
    git.update_environment(GIT_NO_LAZY_FETCH="1")
    try:
        output: bytes = getattr(git, command)(*arguments)
    except GitError:
        return None
    return output.decode(errors="replace").rstrip("\r\n")


def root_of(folder: Path) -> Path:
    return Path(ask_git(folder, "rev-parse", "--show-toplevel") or folder)
