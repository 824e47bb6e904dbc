"""Ask Git about a user's checkout, without changing it or running anything that its settings name."""

import os
import subprocess
from pathlib import Path

from contextsync.base.programs import find_program

_SECONDS = 60


def git(folder: Path, *arguments: str) -> str | None:
    """Return nothing if Git is missing, this is no checkout, or the command fails."""
    if not (program := find_program("git")):
        return None
    settings = ("core.fsmonitor=false", "core.quotePath=false", "log.showSignature=false", "color.ui=false")
    try:
        done = subprocess.run(
            [
                program,
                "--no-optional-locks",
                "--literal-pathspecs",
                *(f for s in settings for f in ("-c", s)),
                *arguments,
            ],
            cwd=folder,
            env=os.environ | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").rstrip("\r\n") if done.returncode == 0 else None


def root_of(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel") or folder)
