"""Whether sync waits for a new passphrase. Every search asks, so this loads nothing of sync."""

from contextsync.library.storage import state
from contextsync.library.storage.database import Library

UNLOCK = "Run `contextsync sync unlock`."
LOCKED_OUT = f"Sync is failing: the passphrase was changed on another device. {UNLOCK}"


def is_locked_out(db: Library) -> bool:
    return UNLOCK in str((state.load(db, "health", dict) or {}).get("error"))
