"""The spellings of one path. The system is an argument, so that every system's are tested on any."""

import os
import re
import sys

_DRIVE_AS_FOLDER = re.compile(r"(?:/mnt|/cygdrive)?/([A-Za-z])(?:/|$)")
_DRIVE = re.compile(r"(?://\?/)?([A-Za-z]):(?:/|$)")


def normal(path: str, system: str = sys.platform) -> str:
    """Spell a path as this system opens it: Git Bash's `/c/` is a drive on Windows, and a drive is `/mnt/c/` in WSL."""
    path = path.replace("\\", "/")
    if drive := _DRIVE.match(path) or (_DRIVE_AS_FOLDER.match(path) if system == "win32" else None):
        is_mounted = system == "linux" and os.path.isdir(f"/mnt/{drive[1].lower()}")
        return (f"/mnt/{drive[1].lower()}/" if is_mounted else f"{drive[1].upper()}:/") + path[drive.end() :]
    return path
