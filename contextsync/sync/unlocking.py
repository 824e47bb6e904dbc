"""Get a key: by creating a vault, by joining one, or by following a rotation."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.errors import ContextSyncError, IntegrityError, PassphraseError
from contextsync.sync.pull import refuse_if_moved
from contextsync.sync.remote import Remote
from contextsync.sync.session import attempts, top_files
from contextsync.sync.vault_state import VaultState
from sync_protocol.encoding import file_hash
from sync_protocol.errors import DamageError, OtherVaultError, RollbackError, WrongPassphraseError
from sync_protocol.manifest import FORMAT, MANIFEST_PATH, Log, Manifest, open_manifest
from sync_protocol.records import new_id
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import VAULT_PATH, VaultFile, new_key


class Opened(NamedTuple):
    key: VaultKey
    vault_bytes: bytes
    manifest: Manifest


def create(remote: Remote, passphrase: str, device: str, name: str) -> Opened | None:
    """Return nothing if another device was first."""
    key = new_key(new_id(), epoch=1)
    vault_bytes = VaultFile.wrap(key, passphrase).encode()
    manifest = Manifest(FORMAT, 1, new_id(), 1, file_hash(vault_bytes), {device: Log(name, format=FORMAT)})
    commit = remote.commit(None, [(VAULT_PATH, vault_bytes), (MANIFEST_PATH, manifest.seal(key))])
    return Opened(key, vault_bytes, manifest) if remote.publish(commit, None) else None


def vault_at(remote: Remote, head: str, branch: str) -> VaultFile:
    vault_bytes, sealed = top_files(remote, head, may_be_empty=True)
    if not vault_bytes and not sealed:
        raise ContextSyncError(
            f"The branch {branch} holds something other than a vault, and was left alone. "
            "Choose another with `contextsync sync init --branch NAME`."
        )
    return VaultFile.parse(vault_bytes)


def join(remote: Remote, head: str, passphrase: str) -> Opened:
    vault_bytes, sealed = top_files(remote, head)
    vault = VaultFile.parse(vault_bytes)
    key = vault.unwrap(passphrase)
    manifest = open_manifest(sealed, vault_bytes, key, vault)
    refuse_if_moved(manifest)
    return Opened(key, vault_bytes, manifest)


def introduce(remote: Remote, opened: Opened, device: str, name: str) -> None:
    """List this device in the manifest under its name, which also proves that it may write."""
    for _ in attempts():
        head = remote.fetch()
        if head is None:
            return
        vault_bytes, sealed = top_files(remote, head)
        manifest = open_manifest(sealed, vault_bytes, opened.key, VaultFile.parse(opened.vault_bytes))
        log = manifest.devices.get(device)
        if manifest.moved_to or (log and log.name == name):
            return
        devices = manifest.devices | {device: replace(log or Log(name), name=name, format=FORMAT)}
        listed = replace(manifest, version=manifest.version + 1, devices=devices)
        if remote.publish(remote.commit(head, [(MANIFEST_PATH, listed.seal(opened.key))]), head):
            return


def unlock(remote: Remote, head: str, known: VaultState, passphrase: str) -> Opened:
    """Accept a new key only from someone who held this device's key, and never under the old passphrase.

    A device that was cut off knows the old passphrase and key, and may try to win the others back with them.
    """
    vault_bytes, sealed = top_files(remote, head)
    vault, joined = VaultFile.parse(vault_bytes), known.vault
    if vault.vault_id != joined.vault_id:
        raise OtherVaultError("the remote holds a different vault from the one this device joined")
    if vault != joined and was_used(known, passphrase):
        if vault.epoch < joined.epoch:
            raise RollbackError("the remote went back to an earlier key")
        raise PassphraseError(
            "That is a previous passphrase of the vault. Your library is safe. Run `contextsync sync unlock` with "
            "the new one, and update CONTEXTSYNC_PASSPHRASE if it is set. If you did not change it, someone else "
            "did: see docs/security.md."
        )
    key = vault.unwrap(passphrase)
    if vault == joined:
        return Opened(key, vault_bytes, known.manifest)
    try:
        manifest = open_manifest(sealed, vault_bytes, key, vault)
    except DamageError as error:
        raise IntegrityError(
            f"The remote cannot be unlocked: {error}. Your library is safe. Repair it from a device that has the "
            "new key, or if none is left, run `contextsync sync rotate --force`."
        ) from error
    if known.key_tag not in manifest.earlier_keys:
        if key.tag in known.manifest.earlier_keys:
            raise RollbackError("the remote went back to an earlier key")
        raise IntegrityError(
            "The remote's key does not descend from this device's: two devices changed the passphrase "
            "independently. Your library is safe. Run `contextsync sync rotate --force`."
        )
    return Opened(key, vault_bytes, manifest)


def opens(vault: VaultFile, passphrase: str) -> bool:
    with suppress(WrongPassphraseError):
        return bool(vault.unwrap(passphrase))
    return False


def was_used(known: VaultState, passphrase: str) -> bool:
    """Whether this is the vault's passphrase, or one that this device knew it by before."""
    return any(opens(VaultFile.parse(data), passphrase) for data in (known.vault_bytes, *known.earlier_vaults))
