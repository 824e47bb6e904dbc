"""How another program starts this installation, on this profile. Desktop programs lack the shell's variables."""

import os
import shutil
import sys
from pathlib import Path

from contextsync.base.paths import DEFAULT_PROFILE, Paths


def program() -> list[str]:
    script = shutil.which("contextsync", path=Path(sys.executable).parent)
    return [script] if script else [sys.executable, "-P", "-m", "contextsync"]


def command(paths: Paths, *arguments: str) -> list[str]:
    return [*program(), *arguments, *([] if paths.profile == DEFAULT_PROFILE else ["--profile", paths.profile])]


def variables(paths: Paths) -> dict[str, str]:
    is_moved = "CONTEXTSYNC_HOME" in os.environ or "XDG_DATA_HOME" in os.environ
    return {"CONTEXTSYNC_HOME": str(paths.home)} if is_moved else {}


def public_name(paths: Paths) -> str:
    """Return the server's name for clients. It has no underscore, which Gemini CLI misreads."""
    return "contextsync" if paths.profile == DEFAULT_PROFILE else f"contextsync-{paths.profile.replace('_', '-')}"
