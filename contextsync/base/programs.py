"""Find other programs."""

import os
import shutil
from pathlib import Path


def find_program(name: str) -> str | None:
    """Look only on PATH. Windows would also look in the current folder, which may be a stranger's checkout."""
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    found = shutil.which(name)
    return found if found and Path(found).is_absolute() else None
