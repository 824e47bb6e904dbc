"""Tell whether a repository is a poor place for a vault: anyone who can read it can guess at the passphrase."""

import os
import re
import tempfile
from pathlib import Path

from contextsync.base.git import WITHOUT_USER_SETTINGS, Git, GitError
from contextsync.base.projects import portable_path, project_of
from contextsync.base.remotes import remote_name
from contextsync.base.urls import without_credentials
from contextsync.errors import UsageError
from contextsync.library.device import verdicts
from contextsync.library.storage.database import Library
from contextsync.privacy.verdict import key

_WELL_KNOWN = re.compile(r"(?:github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)/.+")
_SECONDS = 10


def fault_of(db: Library, url: str) -> str:
    remote = remote_name(url) or portable_path(os.path.normpath(url.removeprefix("file://")))
    known = {mark for place in verdicts.all_places(db).values() for mark in place.reach}
    known |= {key("remote", name) for name in project_of(os.getcwd()).remotes}  # noqa: PTH109
    if key("remote", remote) in known:
        return "is the remote of one of your projects"
    return "can be read by anyone" if _is_public(url) else ""


def _is_public(url: str) -> bool:
    """Ask with no credentials: none in the address, from a helper or from ~/.netrc."""
    if url.lower().startswith(("http://", "https://")):
        address = re.sub(r"(?<=://)[^/]*@", "", without_credentials(url), count=1)
    elif _WELL_KNOWN.fullmatch(name := remote_name(url)):
        address = f"https://{name}.git"
    else:
        return False
    with tempfile.TemporaryDirectory() as empty:
        anonymous = {"HOME": empty, "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", **WITHOUT_USER_SETTINGS}
        try:
            Git(Path(empty), seconds=_SECONDS).having(**anonymous).run("ls-remote", "--", address, "HEAD")
        except GitError:
            return False
    return True


def refusal(fault: str) -> UsageError:
    return UsageError(
        f"This repository {fault}, and whoever can read a vault can guess at its passphrase. Nothing was changed. "
        "Create an empty private repository for it, or pass --allow-public."
    )
