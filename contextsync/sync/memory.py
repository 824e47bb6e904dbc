"""What this device remembers of its vault. It commits together with the records that it accounts for."""

import msgspec
from msgspec.structs import replace

from contextsync.errors import ContextSyncError, UsageError
from contextsync.library.device import invitation
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from sync_protocol.guests import guests_in
from sync_protocol.manifest import NO_SHARD, Manifest
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import VaultFile


class LogPosition(msgspec.Struct, frozen=True):
    """How much of one device's log has been merged."""

    shards: int = 0
    last_hash: str = NO_SHARD
    commit: str = ""
    """The commit in which those shards were last known to be intact."""


class Memory(msgspec.Struct, frozen=True):
    url: str
    branch: str
    key_store: str
    key_tag: str
    vault_bytes: bytes
    manifest: Manifest
    generation: int = 1
    """Counts the generations that this device has seen."""
    cursors: dict[str, LogPosition] = {}
    needs_audit: bool = False
    """Whether the new generation must still be checked for records that it lacks."""
    needs_erasing: bool = False
    """Whether the mirror may still hold an earlier generation."""
    earlier_vaults: tuple[bytes, ...] = ()
    """Each earlier vault.json, kept to recognise a passphrase that has been replaced."""
    key_since: int = 0
    """The version at which the key last changed. A device that has not pushed since may still be locked out."""
    returned: tuple[str, ...] = ()
    """The devices that pushed although they were retired, until they are retired again or the key changes."""

    @property
    def vault(self) -> VaultFile:
        return VaultFile.parse(self.vault_bytes)

    def following(self, manifest: Manifest) -> "Memory":
        suspects = {*self.returned, *(device for device, log in self.manifest.devices.items() if log.retired)}
        returned = tuple(device for device, log in manifest.devices.items() if device in suspects and not log.retired)
        if manifest.generation == self.manifest.generation:
            return replace(self, manifest=manifest, returned=returned)
        return replace(
            self,
            manifest=manifest,
            returned=returned,
            generation=self.generation + 1,
            cursors={},
            needs_audit=True,
            needs_erasing=True,
        )

    def with_key(self, key: VaultKey, vault_bytes: bytes, manifest: Manifest) -> "Memory":
        if vault_bytes == self.vault_bytes:
            return replace(self, key_tag=key.tag)
        earlier = (*self.earlier_vaults, self.vault_bytes)
        return replace(
            self,
            key_tag=key.tag,
            vault_bytes=vault_bytes,
            earlier_vaults=earlier,
            returned=(),
            key_since=manifest.generation_began,
        )

    def with_position(self, device: str, position: LogPosition) -> "Memory":
        return replace(self, cursors=self.cursors | {device: position})


def recall(db: Library) -> Memory | None:
    return state.load(db, "vault", Memory)


def required(db: Library) -> Memory:
    if memory := recall(db):
        return memory
    if invitation.is_guest(db):
        raise UsageError("This machine is a guest, which can only add its sessions. Run this on one of your devices.")
    raise ContextSyncError("This library has no vault yet. Run `contextsync sync init --repo URL`.")


def remember(db: Library, memory: Memory) -> None:
    """Call it in a transaction."""
    state.save(db, "vault", memory)
    names = {device: log.name for device, log in memory.manifest.devices.items()}
    state.name_devices(db, names | {device: guest.name for device, guest in guests_in(memory.manifest).items()})
