"""Find other programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from contextsync.errors import ContextSyncError

NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
"""CREATE_NO_WINDOW. With DETACHED_PROCESS, a virtual environment's launcher would open a blank console."""
_STARTING_SECONDS = 60


def find_program(name: str) -> str | None:
    """Look only on PATH. Windows would also look in the current folder, which may be a stranger's checkout."""
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    found = shutil.which(name)
    return found if found and Path(found).is_absolute() else None


def has_terminal() -> bool:
    """Whether someone can answer on standard input."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    if sys.platform == "win32":  # There, NUL passes for a terminal too.
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def require_git() -> str:
    """Return Git's path, once it is known to start."""
    if not (program := find_program("git")):
        raise ContextSyncError("Sync needs Git, which was not found. Install it, or add it to PATH.")
    if "git" not in sys.modules:
        # Importing GitPython runs `git version` with no time limit, so it is tried here first.
        try:
            subprocess.run(
                [program, "version"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                timeout=_STARTING_SECONDS,
                creationflags=NO_WINDOW,
            )
        except (OSError, subprocess.SubprocessError):
            raise ContextSyncError(
                "Git does not start. Your library is safe. Check that `git version` answers."
            ) from None
    return program
