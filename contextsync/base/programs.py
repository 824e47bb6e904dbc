"""Find other programs."""

import os
import shutil
import sys
from pathlib import Path


def find_program(name: str) -> str | None:
    """Look only on PATH. Windows would also look in the current folder, which may be a stranger's checkout."""
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    found = shutil.which(name)
    return found if found and Path(found).is_absolute() else None


NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
"""CREATE_NO_WINDOW. With DETACHED_PROCESS, a virtual environment's launcher would open a blank console."""
