"""Say what has not left this device, since when, and what to do. Nothing here uses the network."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from contextsync.base import codex_trust
from contextsync.base.paths import Paths
from contextsync.base.text import first_few
from contextsync.base.times import to_datetime
from contextsync.importing.agent_import import seen_before
from contextsync.importing.scan import watched_stores
from contextsync.library.changes import outbox
from contextsync.library.device import invitation
from contextsync.library.lookup import backlog, glancing
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.results import Behind
from contextsync.snapshots import policy
from contextsync.snapshots.store import Store
from contextsync.sync.reports import SyncStatus

SYNCED = "Synced"
_SYNC = "Run `contextsync sync`."


def everything(db: Library, paths: Paths) -> list[Behind]:
    return [*_unpushed(db), *_unapproved(db), *_unimported(db), *_untrusted(paths), *_unsent_code(db, paths)]


def standing(sync: SyncStatus, behind: Sequence[Behind]) -> str:
    """Sum up sync in a few words. It is SYNCED only when nothing is known to be waiting."""
    if sync.last_error:
        return "Sync is failing"
    if not sync.configured:
        return "Not syncing"
    if not sync.last_success:
        return "Never synced"
    if sync.unpushed:
        return f"{sync.unpushed:,} not pushed"
    return "Behind" if behind else SYNCED


def _unpushed(db: Library) -> Iterator[Behind]:
    if (state.has(db, "vault") or invitation.is_guest(db)) and (count := outbox.count_unpublished(db)):
        cause = backlog.failure(db)
        reason, remedy = backlog.CAUSES[cause] if cause else ("", _SYNC)
        what = f"{count:,} {'change has' if count == 1 else 'changes have'} waited to be pushed"
        yield Behind(
            cause=cause or "push",
            what=f"Because {reason}, {what}" if reason else what,
            since=to_datetime(backlog.unpublished_since(db)),
            remedy=remedy,
        )


def _unapproved(db: Library) -> Iterator[Behind]:
    if waiting := backlog.waiting(db):
        yield Behind(
            cause="approval",
            what=f"Sessions of {first_few(list(waiting))} have been waiting for approval",
            since=to_datetime(min(waiting.values())),
            remedy="Run `contextsync import` to approve or decline.",
        )


def _unimported(db: Library) -> Iterator[Behind]:
    stores, _ = watched_stores(db, [], [])
    seen = seen_before(db, stores)
    changed = [
        store
        for store in stores
        if (before := seen.get(store.name)) is None or (before.stamp != store.stamp and not before.held_back)
    ]
    written = glancing.written_sizes(db) if changed else {}
    if changed := [store for store in changed if not _is_as_written(store.path, written)]:
        products = " and ".join(sorted({store.agent.product for store in changed}))
        yield Behind(
            cause="import",
            what=f"New history of {products} has been waiting to be imported",
            since=min(filter(None, (_modified(store.path) for store in changed)), default=None),
            remedy=_SYNC,
        )


def _untrusted(paths: Paths) -> Iterator[Behind]:
    if since := codex_trust.untrusted_since(str(paths.folder)):
        yield Behind(cause="trust", what=codex_trust.UNTRUSTED, since=to_datetime(since), remedy=codex_trust.REMEDY)


def _unsent_code(db: Library, paths: Paths) -> Iterator[Behind]:
    if not (paths.snapshots.exists() and state.has(db, "vault")):
        return
    ledger = Store(paths).ledger
    if ledger.has_unpublished():
        remedy = ledger.trouble or _SYNC
        yield Behind(cause="snapshot", what="Changes to snapshots have not been pushed", since=None, remedy=remedy)
    for place in ledger.workplaces.values() if policy.are_on(db) else ():
        if place.trouble:
            what = f"No snapshot of {place.project} could be taken"
            yield Behind(cause="snapshot", what=what, since=None, remedy=place.trouble)


def _is_as_written(file: Path, sizes: dict[str, int]) -> bool:
    """Gemini CLI's file names hold only the start of the id."""
    with suppress(OSError):
        return any(session[:8] in file.name and size == file.stat().st_size for session, size in sizes.items())
    return False


def _modified(path: Path) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return None
