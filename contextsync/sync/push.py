"""Publish what this device has that the vault does not."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.base import times
from contextsync.library import outbox, state
from contextsync.library.database import snapshot, transaction
from contextsync.sync.logs import Appender, Generation
from contextsync.sync.memory import LogPosition, remember
from contextsync.sync.pull import pull
from contextsync.sync.session import Session, attempts
from sync_protocol.manifest import MANIFEST_PATH, Log, Manifest


class Pushed(NamedTuple):
    conversations: int
    committed: bool


def push(session: Session, amend: Callable[[Manifest], Manifest] | None = None) -> Pushed:
    """Commit only for new records, an amended manifest, or to show that a removal was applied."""
    with transaction(session.db):
        device = state.this_device(session.db)
    for _ in attempts():
        head = pull(session)
        known = session.memory.manifest
        base = amend(known) if amend else known
        log = base.devices.get(device)
        is_behind = log is None or log.pushed_version < known.last_removal
        if base == known and not is_behind and not outbox.has_unpublished(session.db):
            return Pushed(0, committed=False)
        if pushed := _try_push(session, head, base, device):
            return pushed
    raise AssertionError("attempts() ends by raising")


def own_log(session: Session, manifest: Manifest, device: str, version: int) -> Log:
    """Return this device's entry as of a push at that version. Pushing ends a retirement."""
    log = manifest.devices.get(device) or Log(state.device_names(session.db)[device])
    return replace(log, pushed_version=version, pushed_at=max(times.now(), 0), retired=False)


def _try_push(session: Session, head: str, base: Manifest, device: str) -> Pushed | None:
    db, version = session.db, base.version + 1
    log = own_log(session, base, device, version)
    appender = Appender(session.key, base.generation, device, log)

    def files() -> Iterator[tuple[str, bytes]]:
        yield from appender.files(outbox.unpublished_records(db))
        last_removal = version if outbox.removes_something(db, only_unpublished=True) else base.last_removal
        devices = base.devices | {device: appender.log}
        yield (
            MANIFEST_PATH,
            replace(base, version=version, devices=devices, last_removal=last_removal).seal(session.key),
        )

    with snapshot(db):
        up_to, count = outbox.latest_change(db), outbox.count_unpublished(db)
        commit = session.remote.commit(head, files())
    manifest, _ = session.authenticate(commit)
    written = Generation(session.remote, commit, session.key, manifest.generation)
    written.check(device, LogPosition(log.shards, log.last_hash), manifest.devices[device])
    if not session.remote.publish(commit, head):
        return None

    # If this is never reached, the next pull finds the records in this device's log and clears their marks.
    cursors = {name: LogPosition(entry.shards, entry.last_hash, commit) for name, entry in manifest.devices.items()}
    session.memory = replace(session.memory, manifest=manifest, cursors=cursors)
    with transaction(db):
        outbox.mark_published(db, up_to=up_to, generation=session.memory.generation)
        remember(db, session.memory)
    return Pushed(count, committed=True)
