"""Take what can still be trusted from a damaged, rolled-back or forked remote."""

import re
from contextlib import suppress

from msgspec.structs import replace

from contextsync.errors import IntegrityError
from contextsync.sync.pull import merge_as_unpublished, refuse_if_moved
from contextsync.sync.session import Session, top_files
from contextsync.sync.shard_chains import Generation
from contextsync.sync.unlocking import was_used
from sync_protocol.errors import DamageError, OtherVaultError, UnknownKeyError, WrongPassphraseError
from sync_protocol.manifest import Manifest, unseal_manifest
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import VaultFile

_SHARD_PATH = re.compile(r"shards/[0-9a-f]{32}/\d+/\d+\.shard")
_PLAUSIBLE_EPOCH = 2**32
"""A larger unauthenticated epoch is ignored, since epoch + 1 must stay below 2^53."""


def gather(session: Session, head: str | None) -> Manifest:
    """Merge all that verifies under this device's key, and return a manifest that covers both sides."""
    known = session.known.manifest
    refuse_if_moved(known)
    if head is None:
        return known
    vault_bytes, sealed = top_files(session.remote, head, may_be_empty=True)
    try:
        offered = unseal_manifest(sealed, session.key)
    except DamageError:
        vault = _vault_or_advice(vault_bytes)
        if vault.vault_id != session.key.vault_id:
            raise OtherVaultError("the remote holds a different vault from the one this device joined") from None
        if vault.epoch < session.key.epoch:
            return known  # Nothing under an earlier key is read: a revoked device could have written it.
        if vault != session.known.vault:
            raise UnknownKeyError("the vault's passphrase was changed on another device") from None
        offered = known
    refuse_if_moved(offered)
    _salvage_all(session, head, session.key, {known.generation, offered.generation})
    return _covering(known, offered)


def gather_by_force(session: Session, head: str | None, passphrase: str | None) -> tuple[Manifest, int]:
    known = session.known.manifest
    with suppress(UnknownKeyError, IntegrityError):
        known = gather(session, head)
    if head is None:
        return known, session.key.epoch
    vault_bytes, sealed = top_files(session.remote, head, may_be_empty=True)
    try:
        vault = VaultFile.parse(vault_bytes)
    except DamageError:
        _salvage_all(session, head, session.key, {known.generation})
        return known, session.key.epoch
    # Refuse earlier passphrases: a revoked device knows them, and a stale variable may supply one.
    if passphrase and vault != session.known.vault and not was_used(session.known, passphrase):
        with suppress(WrongPassphraseError, DamageError):
            key = vault.unwrap(passphrase)
            offered = unseal_manifest(sealed, key)
            _salvage_all(session, head, key, {offered.generation})
            known = _covering(known, replace(offered, earlier_keys=(*offered.earlier_keys, key.tag)))
    return known, max(session.key.epoch, vault.epoch if vault.epoch < _PLAUSIBLE_EPOCH else 0)


def _vault_or_advice(vault_bytes: bytes) -> VaultFile:
    try:
        return VaultFile.parse(vault_bytes)
    except DamageError as error:
        raise IntegrityError(
            f"The remote cannot be repaired under this key: {error}, and may hide a change of passphrase. "
            "Your library is safe. Run `contextsync sync rotate --force`."
        ) from error


def _salvage_all(session: Session, head: str, key: VaultKey, generations: set[str]) -> None:
    paths = [path for path in session.remote.paths(head) if _SHARD_PATH.fullmatch(path)]
    for generation in generations:
        opened = Generation(session.remote, head, key, generation).open(paths)
        merge_as_unpublished(session, (shard[0] for shard in opened if not isinstance(shard, DamageError)))


def _covering(known: Manifest, offered: Manifest) -> Manifest:
    older, newer = sorted((known, offered), key=lambda manifest: manifest.version)
    ended = {name for side in (known, offered) for name, guest in side.guests.items() if guest.retired}
    covering = replace(
        newer,
        vault_hash=offered.vault_hash,
        devices=older.devices | newer.devices,
        guests=older.guests | newer.guests,
        rules=older.rules | newer.rules,
        forgotten=older.forgotten | newer.forgotten,
        lifted=tuple(sorted({*older.lifted, *newer.lifted})),
        earlier_keys=tuple(dict.fromkeys([*known.earlier_keys, *offered.earlier_keys])),
        last_removal=max(known.last_removal, offered.last_removal),
    )
    withdrawn = {name for side in (known, offered) for name, guest in side.guests.items() if guest.withdrawn}
    return covering.with_retired(ended).with_retired(withdrawn, withdrawn=True)
