"""Write every live record as a new generation, in a commit with no parent: compact, rotate, move and repair."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.errors import ContextSyncError, IntegrityError, PassphraseError, RemoteError
from contextsync.library import outbox, state
from contextsync.library.database import snapshot, transaction
from contextsync.sync import address
from contextsync.sync.joining import was_used
from contextsync.sync.link import Link, attempts, top_files
from contextsync.sync.logs import Appender, Generation
from contextsync.sync.memory import Cursor, remember
from contextsync.sync.mirror import RefusedError
from contextsync.sync.pull import pull, refuse_if_moved, salvage
from contextsync.sync.push import own_log
from contextsync.sync.remote import Remote
from sync_protocol.encoding import file_hash
from sync_protocol.errors import DamageError, OtherVaultError, UnknownKeyError, WrongPassphraseError
from sync_protocol.manifest import MANIFEST_PATH, NO_SHARD, Manifest, open_manifest, unseal_manifest
from sync_protocol.records import new_id
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import VAULT_PATH, VaultFile, new_key

_SHARD_PATH = re.compile(r"shards/[0-9a-f]{32}/\d+/\d+\.shard")
_PLAUSIBLE_EPOCH = 2**32
"""An epoch that nothing vouches for must not use up the room above it."""

StoreKey = Callable[[VaultKey], object]


class _Draft(NamedTuple):
    commit: str
    manifest: Manifest
    key: VaultKey
    vault_bytes: bytes
    up_to: int


def compact(link: Link) -> None:
    for _ in attempts():
        head = pull(link)
        draft = _draft(link, link.remote, link.memory.manifest, link.key, link.memory.vault_bytes)
        if _force(link.remote, draft, head):
            _adopt(link, draft)
            return


def rotate(link: Link, passphrase: str, store_key: StoreKey, *, force: bool, other_passphrase: str | None) -> None:
    """By force, start from whatever can be read, with `other_passphrase` to open a forked line of keys."""
    for _ in attempts():
        head: str | None
        if force:
            head = link.remote.fetch()
            base, epoch = _gather_by_force(link, head, other_passphrase)
        else:
            head = pull(link)
            base, epoch = link.memory.manifest, link.key.epoch
        key = new_key(link.key.vault_id, epoch + 1)
        base = replace(base, earlier_keys=tuple(dict.fromkeys([*base.earlier_keys, link.key.tag])))
        draft = _draft(link, link.remote, base, key, VaultFile.wrap(key, passphrase).encode())
        if _force(link.remote, draft, head):
            store_key(key)
            _adopt(link, draft)
            return


def repair(link: Link) -> None:
    for _ in attempts():
        head = link.remote.fetch()
        base = _gather(link, head)
        draft = _draft(link, link.remote, base, link.key, _own_vault_file(link, head, base))
        if _force(link.remote, draft, head):
            _adopt(link, draft)
            return


def move(link: Link, target: Remote, url: str) -> None:
    """Until the marker lands on the old remote, the move has not happened."""
    for _ in attempts():
        head = pull(link)
        known = link.memory.manifest
        marker = replace(known, version=known.version + 1, moved_to=address.shown(url))
        target_head = target.fetch()
        version = max(marker.version, _version_of_unfinished_move(link, target, target_head, head))
        draft = _draft(link, target, replace(known, version=version), link.key, link.memory.vault_bytes)
        if not target.publish(draft.commit, target_head) or link.remote.fetch() != head:
            continue
        if link.remote.publish(link.remote.commit(head, [(MANIFEST_PATH, marker.seal(link.key))]), head):
            link.memory, link.remote = replace(link.memory, url=url), target
            target.fetch()  # If the two use different hashes, the mirror was emptied in between.
            _adopt(link, draft)
            return


def _draft(link: Link, remote: Remote, base: Manifest, key: VaultKey, vault_bytes: bytes) -> _Draft:
    db, version, generation = link.db, base.version + 1, new_id()
    with transaction(db):
        device = state.this_device(db)
    logs = {name: replace(log, shards=0, last_hash=NO_SHARD) for name, log in base.devices.items()}
    appender = Appender(key, generation, device, own_log(link, replace(base, devices=logs), device, version))

    def files() -> Iterator[tuple[str, bytes]]:
        yield VAULT_PATH, vault_bytes
        yield from appender.files(outbox.shared_records(db))
        manifest = Manifest(
            version=version,
            generation=generation,
            generation_began=version,
            vault_hash=file_hash(vault_bytes),
            devices=logs | {device: appender.log},
            earlier_keys=base.earlier_keys,
            last_removal=version if outbox.removes_something(db, only_unpublished=True) else base.last_removal,
        )
        yield MANIFEST_PATH, manifest.seal(key)

    with snapshot(db):
        up_to = outbox.latest_change(db)
        commit = remote.commit(None, files())
    written_vault, sealed = top_files(remote, commit)
    manifest = open_manifest(sealed, written_vault, key, VaultFile.parse(vault_bytes))
    Generation(remote, commit, key, generation).check(device, Cursor(), manifest.devices[device])
    return _Draft(commit, manifest, key, vault_bytes, up_to)


def _force(remote: Remote, draft: _Draft, head: str | None) -> bool:
    try:
        return remote.publish(draft.commit, head)
    except RefusedError as error:
        cause = str(error).rpartition("\n")[0]
        raise RemoteError(
            f"{cause}\nYour library is safe. A rewrite needs a forced push: allow those on this branch, or go to "
            "a repository that does with `contextsync sync move --repo NEW`."
        ) from error


def _adopt(link: Link, draft: _Draft) -> None:
    """If this is never reached, the next pull reads the new generation as any other device would."""
    cursors = {name: Cursor(log.shards, log.last_hash, draft.commit) for name, log in draft.manifest.devices.items()}
    link.key = draft.key
    link.memory = replace(
        link.memory.following(draft.manifest).with_key(draft.key, draft.vault_bytes),
        cursors=cursors,
        needs_audit=False,
    )
    with transaction(link.db):
        outbox.mark_rewritten(link.db, up_to=draft.up_to, generation=link.memory.generation)
        remember(link.db, link.memory)
    link.erase_old_generations(draft.commit)


def _gather(link: Link, head: str | None) -> Manifest:
    """Merge all that verifies under this device's key, and return a manifest that covers both sides."""
    known = link.memory.manifest
    refuse_if_moved(known)
    if head is None:
        return known
    vault_bytes, sealed = top_files(link.remote, head, may_be_empty=True)
    try:
        offered = unseal_manifest(sealed, link.key)
    except DamageError:
        vault = _vault_or_advice(vault_bytes)
        if vault.vault_id != link.key.vault_id:
            raise OtherVaultError("the remote holds a different vault from the one this device joined") from None
        if vault.epoch < link.key.epoch:
            return known  # Whoever holds an earlier key may have been cut off, so none of it is read.
        if vault != link.memory.vault:
            raise UnknownKeyError("the vault's passphrase was changed on another device") from None
        offered = known
    refuse_if_moved(offered)
    _salvage_all(link, head, link.key, {known.generation, offered.generation})
    return _covering(known, offered)


def _gather_by_force(link: Link, head: str | None, passphrase: str | None) -> tuple[Manifest, int]:
    known = link.memory.manifest
    with suppress(UnknownKeyError, IntegrityError):
        known = _gather(link, head)
    if head is None:
        return known, link.key.epoch
    vault_bytes, sealed = top_files(link.remote, head, may_be_empty=True)
    try:
        vault = VaultFile.parse(vault_bytes)
    except DamageError:
        _salvage_all(link, head, link.key, {known.generation})
        return known, link.key.epoch
    # A device that was cut off knows the earlier passphrases, and a stale variable may offer one.
    if passphrase and vault != link.memory.vault and not was_used(link.memory, passphrase):
        with suppress(WrongPassphraseError, DamageError):
            key = vault.unwrap(passphrase)
            offered = unseal_manifest(sealed, key)
            _salvage_all(link, head, key, {offered.generation})
            known = _covering(known, replace(offered, earlier_keys=(*offered.earlier_keys, key.tag)))
    return known, max(link.key.epoch, vault.epoch if vault.epoch < _PLAUSIBLE_EPOCH else 0)


def _vault_or_advice(vault_bytes: bytes) -> VaultFile:
    try:
        return VaultFile.parse(vault_bytes)
    except DamageError as error:
        raise IntegrityError(
            f"The remote cannot be repaired under this key: {error}, and may hide a change of passphrase. "
            "Your library is safe. Run `contextsync sync rotate --force`."
        ) from error


def _own_vault_file(link: Link, head: str | None, base: Manifest) -> bytes:
    """A crash in a rotation can leave this device with the new key and the old vault.json."""
    if link.memory.key_tag == link.key.tag:
        return link.memory.vault_bytes
    if head and file_hash(vault_bytes := top_files(link.remote, head, may_be_empty=True)[0]) == base.vault_hash:
        with suppress(DamageError):
            if VaultFile.parse(vault_bytes).epoch == link.key.epoch:
                return vault_bytes
    raise PassphraseError(
        "This device's key is newer than the vault.json that it remembers. Your library is safe. "
        "Run `contextsync sync rotate --force`."
    )


def _salvage_all(link: Link, head: str, key: VaultKey, generations: set[str]) -> None:
    paths = [path for path in link.remote.paths(head) if _SHARD_PATH.fullmatch(path)]
    for generation in generations:
        opened = Generation(link.remote, head, key, generation).open(paths)
        salvage(link, (shard[0] for shard in opened if not isinstance(shard, DamageError)))


def _covering(known: Manifest, offered: Manifest) -> Manifest:
    older, newer = sorted((known, offered), key=lambda manifest: manifest.version)
    return replace(
        newer,
        vault_hash=offered.vault_hash,
        devices=older.devices | newer.devices,
        earlier_keys=tuple(dict.fromkeys([*known.earlier_keys, *offered.earlier_keys])),
        last_removal=max(known.last_removal, offered.last_removal),
    )


def _version_of_unfinished_move(link: Link, target: Remote, target_head: str | None, head: str) -> int:
    if target_head is None:
        return 0
    if target_head != head:
        with suppress(DamageError):
            vault_bytes, sealed = top_files(target, target_head)
            vault = VaultFile.parse(vault_bytes)
            if vault.vault_id == link.key.vault_id:
                return 0 if vault.epoch < link.key.epoch else unseal_manifest(sealed, link.key).version
    raise ContextSyncError(
        f"The new repository already has a branch {link.memory.branch}, so nothing was changed. "
        "Give `contextsync sync move` an empty repository."
    )
