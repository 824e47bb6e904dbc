"""Notice a copied state folder, since the original and the copy would both act as the same device."""

from contextsync.base.paths import Paths
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction

NOTICE = (
    "This state folder was copied or restored. If the original is still in use, make this a device of its own: run "
    "`contextsync sync init` again with a new --device-id. If not, run it again with the same."
)


def was_copied(db: Library, paths: Paths) -> bool:
    """Compare the folder's inode number, which survives a move but not a copy."""
    return state.load(db, "folder", str) not in (None, _number(paths))


def adopt(db: Library, paths: Paths) -> None:
    if state.load(db, "folder", str) != _number(paths):
        with transaction(db):
            state.save(db, "folder", _number(paths))


def _number(paths: Paths) -> str:
    return str(paths.folder.stat().st_ino)
