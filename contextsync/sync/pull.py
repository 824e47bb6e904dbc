"""Merge what other devices have pushed, believing only what follows from what this device has seen."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from contextsync.errors import RemoteError
from contextsync.importing.cleaning import up_to_date
from contextsync.importing.storing import batches
from contextsync.library import outbox
from contextsync.library.rows import Marks
from contextsync.library.writer import Writer, writing
from contextsync.sync.link import Link
from contextsync.sync.logs import Generation
from contextsync.sync.memory import Cursor, remember
from sync_protocol.errors import DamageError, RollbackError
from sync_protocol.manifest import Log, Manifest, check_succession
from sync_protocol.records import Put
from sync_protocol.shards import Shard, shard_path

_EXPANSION = 4
"""Roughly how much larger a shard's records are than the shard."""


def pull(link: Link, *, read_everything: bool = False) -> str:
    """Return the head, once the library holds all of it and it lacks nothing that this device has seen."""
    refuse_if_moved(link.memory.manifest)
    commit = link.remote.fetch()
    if commit is None:
        raise RollbackError(f"the remote no longer has the branch {link.memory.branch}")
    manifest, vault_bytes = link.authenticate(commit)
    check_succession(link.memory.manifest, manifest)
    link.keep(link.memory.following(manifest).with_key(link.key, vault_bytes))
    refuse_if_moved(manifest)

    generation = Generation(link.remote, commit, link.key, manifest.generation)
    faults = []
    intact = {}
    for device, log in manifest.devices.items():
        try:
            intact[device] = _read_log(link, generation, device, log, read_everything=read_everything)
        except DamageError as fault:
            faults.append(str(fault))
    link.keep(replace(link.memory, cursors=link.memory.cursors | intact))
    if faults:
        raise DamageError("; ".join(faults))
    _audit(link)
    link.erase_old_generations(commit)
    return commit


def refuse_if_moved(manifest: Manifest) -> None:
    if manifest.moved_to:
        raise RemoteError(
            "The vault has moved. Your library is safe, with all that it has not pushed. "
            f"Run `contextsync sync init --repo {manifest.moved_to}`."
        )


def salvage(link: Link, shards: Iterable[Shard]) -> None:
    """Merge authentic shards that may never have been published, so that what is new counts as unpushed."""
    for shard in shards:
        with suppress(DamageError), writing(link.db) as writer:
            _merge(link, writer, shard, writer.unpublished)


def _has_changed(link: Link, device: str, cursor: Cursor, commit: str) -> bool:
    """Whether a shard that was read before is no longer the same."""
    if cursor.commit == commit:
        return False
    return link.remote.has_changed(cursor.commit, commit, [shard_path(device, n) for n in range(cursor.shards)])


def _read_log(link: Link, generation: Generation, device: str, log: Log, *, read_everything: bool) -> Cursor:
    cursor = link.memory.cursors.get(device, Cursor())
    try:
        # Only the whole chain shows that a shard is the published one, and not one from a push that lost a race.
        generation.check(device, cursor, log)
    except DamageError:
        with suppress(DamageError):
            salvage(link, (shard for shard, _ in generation.follow(device, cursor, log)))
        raise
    if cursor.shards and (read_everything or _has_changed(link, device, cursor, generation.commit)):
        generation.check(device, Cursor(), log)

    marks = Marks(None, link.memory.generation)
    for batch in batches(generation.follow(device, cursor, log), lambda step: len(step[0].frame) * _EXPANSION):
        memory = link.memory.with_cursor(device, batch[-1][1])
        with writing(link.db) as writer:
            for shard, _ in batch:
                _merge(link, writer, shard, marks)
            remember(link.db, memory)
        link.memory = memory
    return Cursor(log.shards, log.last_hash, generation.commit)


def _merge(link: Link, writer: Writer, shard: Shard, marks: Marks) -> None:
    for record in shard.records():
        link.received += writer.merge(up_to_date(record) if isinstance(record, Put) else record, marks)


def _audit(link: Link) -> None:
    """Absence never deletes: a rewrite that lacks something is refused until someone repairs it."""
    if link.memory.needs_audit:
        if missing := outbox.count_missing(link.db, link.memory.generation):
            raise RollbackError(f"the remote was rewritten without {missing} of the records that this device has")
        link.keep(replace(link.memory, needs_audit=False))
