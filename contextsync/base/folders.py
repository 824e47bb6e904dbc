"""Look for checkouts on this machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_FOLDERS_SEARCHED = 3000
_NEVER_SEARCHED = ("Library", "AppData", "node_modules", "Applications", "Pictures", "Music", "Movies")


def folders_below(top: Path) -> Iterator[Path]:
    """Yield subfolders breadth first, three levels deep, without entering checkouts."""
    return islice(_walk(top), _MOST_FOLDERS_SEARCHED)


def _walk(top: Path) -> Iterator[Path]:
    level = [top]
    for _ in range(3):
        below = []
        for folder in level:
            with suppress(OSError):
                children = (
                    path for path in folder.iterdir() if path.name[0] != "." and path.name not in _NEVER_SEARCHED
                )
                for child in sorted(filter(os.path.isdir, children)):
                    yield child
                    below += [] if (child / ".git").exists() else [child]
        level = below
