"""How the latest sync went. Every search asks, so this module loads nothing else of sync."""

import msgspec

from contextsync.base import times
from contextsync.library.lookup import backlog
from contextsync.library.storage import state
from contextsync.library.storage.database import Library

UNLOCK = "Run `contextsync sync unlock`."
LOCKED_OUT = f"Sync is failing: the passphrase was changed on another device. {UNLOCK}"


class Health(msgspec.Struct, frozen=True):
    succeeded_at: int | None = None
    attempted_at: int | None = None
    error: str | None = None
    locked_out: bool = False
    """Whether sync waits for a passphrase that was set on another device."""
    cause: str | None = None
    """A key of `backlog.CAUSES`."""


def load(db: Library) -> Health:
    return state.load(db, "health", Health) or Health()


def record_success(db: Library) -> None:
    state.save(db, "health", Health(times.now(), times.now()))


def record_failure(db: Library, error: str, cause: str) -> None:
    state.save(db, "health", Health(load(db).succeeded_at, times.now(), error, cause == backlog.ROTATED, cause))


def clear_failure(db: Library) -> None:
    last = load(db)
    state.save(db, "health", Health(last.succeeded_at, last.attempted_at))
