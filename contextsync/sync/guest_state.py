"""What this device remembers of each invitation's uploads."""

import msgspec

from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction


class Visits(msgspec.Struct, omit_defaults=True):
    taken: dict[str, str] = {}
    """Merged, and to be deleted after the next push. Each has the mark of its content."""
    refused: dict[str, str] = {}
    stranded: int = 0
    was_left: bool = False
    """Whether an earlier release has moved the vault away from it."""
    is_unreachable: bool = False
    overdue_since: int = 0
    is_closed: bool = False


def load_visits(db: Library) -> dict[str, Visits]:
    return state.load(db, "guests", dict[str, Visits]) or {}


def save_visits(db: Library, visits: dict[str, Visits]) -> None:
    if visits != load_visits(db):
        with transaction(db):
            state.save(db, "guests", visits)
