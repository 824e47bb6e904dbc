"""Whether this profile keeps the work of the agents that it imports, or only the talk."""

from contextsync.errors import UsageError
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction

TALK, WORK = "talk", "work"
_OFFER = (
    "This library keeps only the talk. `contextsync import --keep work` also keeps errors, edits, plans, commits "
    "and agents' memory, redacted, for `blame`, `fix` and `resume`."
)


def kept(db: Library) -> str:
    return state.read(db).keep or WORK


def choose(db: Library, what: str) -> None:
    if what not in (TALK, WORK):
        raise UsageError(f"{what!r} is not something to keep. Choose {TALK} or {WORK}.")
    with transaction(db):
        if (kept(db), what) == (TALK, WORK):
            db.execute("DELETE FROM cursors WHERE provider != 'chatgpt-live'")
            state.update(db, memory_unasked=False)
        state.update(db, keep=what)
        state.update(db, told_of_work=True)


def offer(db: Library) -> str | None:
    """Return, only the first time, what the owner of an upgraded library should know."""
    if kept(db) == WORK or state.read(db).told_of_work:
        return None
    with transaction(db):
        state.update(db, told_of_work=True)
    return _OFFER
