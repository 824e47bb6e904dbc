"""Merge what other devices have pushed, after checking that it extends what this device has already seen."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import starmap

from msgspec.structs import replace

from contextsync.errors import RemoteError
from contextsync.library.changes import outbox, removal_records
from contextsync.library.changes.bulk import Item, write_in_batches
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import applied_patterns
from contextsync.library.lookup.filters import Filters
from contextsync.library.storage.database import setting
from contextsync.library.storage.rows import Marks
from contextsync.redaction.fields import redacted_again, up_to_date
from contextsync.sync import shared_rules
from contextsync.sync.session import Session
from contextsync.sync.shard_chains import Generation
from contextsync.sync.vault_state import LogPosition, VaultState, remember
from sync_protocol.errors import DamageError, RollbackError
from sync_protocol.manifest import Log, Manifest, check_succession
from sync_protocol.records import Put, Record
from sync_protocol.sealing import expanded_size
from sync_protocol.shards import Shard, shard_path


def pull(session: Session, *, read_everything: bool = False) -> str:
    """Merge everything new and return the head. Raises if the vault lacks something that this device has seen."""
    refuse_if_moved(session.known.manifest)
    commit = session.remote.fetch()
    if commit is None:
        raise RollbackError(f"the remote no longer has the branch {session.known.branch}")
    manifest, vault_bytes = session.authenticate(commit)
    check_succession(session.known.manifest, manifest)
    session.keep(session.known.following(manifest).with_key(session.key, vault_bytes, manifest))
    refuse_if_moved(manifest)
    shared_rules.follow(session, manifest)
    generation = Generation(session.remote, commit, session.key, manifest.generation)
    faults = []
    intact = {}
    for device, log in manifest.devices.items():
        try:
            intact[device] = _read_log(session, generation, device, log, read_everything=read_everything)
        except DamageError as fault:
            faults.append(str(fault))
    session.keep(replace(session.known, cursors=session.known.cursors | intact))
    if faults:
        raise DamageError("; ".join(faults))
    _audit(session)
    _drop_withdrawn_guests(session)
    session.erase_old_generations(commit)
    return commit


def refuse_if_moved(manifest: Manifest) -> None:
    if manifest.moved_to:
        raise RemoteError(
            "The vault has moved. Your library is safe, with all that it has not pushed. "
            f"Run `contextsync sync init --repo {manifest.moved_to}`."
        )


def merge_as_unpublished(session: Session, shards: Iterable[Shard]) -> None:
    """Merge authentic shards that may never have been published, so that what is new counts as unpushed."""
    for shard in shards:
        with suppress(DamageError), writing(session.db) as writer:
            _merge(session, writer, shard.records(), writer.unpublished)


def _has_changed(session: Session, device: str, position: LogPosition, commit: str) -> bool:
    """Whether a shard that was read before is no longer the same."""
    if position.commit == commit:
        return False
    return session.remote.has_changed(position.commit, commit, [shard_path(device, n) for n in range(position.shards)])


def _read_log(session: Session, generation: Generation, device: str, log: Log, *, read_everything: bool) -> LogPosition:
    position = session.known.cursors.get(device, LogPosition())
    try:
        # Check the chain to its end first: a shard from a push that lost a race would also decrypt.
        generation.check(device, position, log)
    except DamageError:
        with suppress(DamageError):
            merge_as_unpublished(session, (shard for shard, _ in generation.follow(device, position, log)))
        raise
    if position.shards and (read_everything or _has_changed(session, device, position, generation.commit)):
        generation.check(device, LogPosition(), log)

    _merge_log(session, device, generation.follow(device, position, log))
    return LogPosition(log.shards, log.last_hash, generation.commit)


def _merge_log(session: Session, device: str, shards: Iterable[tuple[Shard, LogPosition]]) -> None:
    """A batch of shards commits together with the position after it."""
    marks = Marks(None, session.known.generation)

    def write(writer: Writer, batch: list[tuple[list[Record], LogPosition]]) -> VaultState:
        for records, _ in batch:
            _merge(session, writer, records, marks)
        remember(session.db, known := session.known.with_position(device, batch[-1][1]))
        return known

    with setting(session.db, "synchronous", "NORMAL"):  # A batch that a power cut undoes is simply pulled again.
        for known in write_in_batches(session.db, starmap(_decoded, shards), write):
            session.known = known


def _decoded(shard: Shard, position: LogPosition) -> Item[tuple[list[Record], LogPosition]]:
    records = shard.records()
    messages = [message for record in records if isinstance(record, Put) for message in record.messages]
    return Item((records, position), expanded_size(shard.frame), messages)


def _merge(session: Session, writer: Writer, records: list[Record], marks: Marks) -> None:
    applied_patterns.keep_only(session.db, session.own_patterns.patterns if session.own_patterns else ())
    for record in records:
        if isinstance(record, Put):
            record = up_to_date(record)
            if session.own_patterns:
                record, changed = redacted_again(record, session.own_patterns)
                session.received += writer.merge(changed, writer.unpublished) if changed else 0
        session.received += writer.merge(record, marks)


def _audit(session: Session) -> None:
    """Refuse a rewrite that lacks a record which this device has seen published, until it is repaired."""
    if session.known.needs_audit:
        if missing := outbox.count_missing(session.db, session.known.generation):
            raise RollbackError(f"the remote was rewritten without {missing} of the records that this device has")
        session.keep(replace(session.known, needs_audit=False))


def _drop_withdrawn_guests(session: Session) -> None:
    """This device may have taken in more than the one that withdrew them knew of."""
    withdrawn = [name for name, guest in session.known.manifest.guests.items() if guest.withdrawn]
    if withdrawn and (copies := removal_records.copies_of(session.db, withdrawn, Filters())):
        with writing(session.db) as writer:
            for copy in copies:
                removal_records.drop(writer, copy)
