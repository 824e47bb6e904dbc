"""What this device remembers of its vault. It commits together with the records that it accounts for."""

import msgspec
from msgspec.structs import replace

from contextsync.errors import ContextSyncError, UsageError
from contextsync.library.device import invitation
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction
from contextsync.library.storage.rows import encode
from sync_protocol.manifest import NO_SHARD, Manifest, read_manifest
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import VaultFile


class LogPosition(msgspec.Struct, frozen=True):
    """How much of one device's log has been merged."""

    shards: int = 0
    last_hash: str = NO_SHARD
    commit: str = ""
    """The commit in which those shards were last known to be intact."""


class VaultState(msgspec.Struct, frozen=True):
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
    """The devices and invitations whose retirement was undone, until they are retired again or the key changes."""

    @property
    def vault(self) -> VaultFile:
        return VaultFile.parse(self.vault_bytes)

    def following(self, manifest: Manifest) -> "VaultState":
        listed = {*manifest.devices, *manifest.guests}
        returned = tuple(sorted({*self.returned, *self.manifest.retired()} & listed - manifest.retired()))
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

    def with_key(self, key: VaultKey, vault_bytes: bytes, manifest: Manifest) -> "VaultState":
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

    def with_position(self, device: str, position: LogPosition) -> "VaultState":
        return replace(self, cursors=self.cursors | {device: position})


class Visits(msgspec.Struct, omit_defaults=True):
    """What this device remembers of one invitation's uploads."""

    taken: dict[str, str] = {}
    """Merged, and to be deleted after the next push. Each has the mark of its content."""
    refused: dict[str, str] = {}
    is_unreachable: bool = False
    overdue_since: int = 0
    is_closed: bool = False


def recall(db: Library) -> VaultState | None:
    if not (row := db.execute("SELECT state FROM vault").fetchone()):
        return None
    fields = msgspec.json.decode(row[0])
    fields["manifest"] = read_manifest(msgspec.json.encode(fields["manifest"]), fields["key_tag"])
    return msgspec.convert(fields, VaultState)


def required(db: Library) -> VaultState:
    if known := recall(db):
        return known
    if invitation.is_guest(db):
        raise UsageError("This machine is a guest, which can only add its sessions. Run this on one of your devices.")
    raise ContextSyncError("This library has no vault yet. Run `contextsync sync init --repo URL`.")


def remember(db: Library, known: VaultState) -> None:
    """Call it in a transaction."""
    db.execute("INSERT OR REPLACE INTO vault (rowid, state) VALUES (1, ?)", (encode(known),))
    names = {device: log.name for device, log in known.manifest.devices.items()}
    state.name_devices(db, names | {device: guest.name for device, guest in known.manifest.guests.items()})


def load_visits(db: Library) -> dict[str, Visits]:
    return {guest: msgspec.json.decode(text, type=Visits) for guest, text in state.pairs(db, "guest_visits").items()}


def save_visits(db: Library, visits: dict[str, Visits]) -> None:
    if visits != load_visits(db):
        with transaction(db):
            state.set_pairs(db, "guest_visits", {guest: encode(entry) for guest, entry in visits.items()})


def was_copied(db: Library) -> bool:
    """A copied state folder and its original would both act as one device. An inode survives a move, but no copy."""
    return state.read(db).folder_inode not in ("", str(db.path.parent.stat().st_ino))


def adopt_folder(db: Library) -> None:
    if state.read(db).folder_inode != (inode := str(db.path.parent.stat().st_ino)):
        with transaction(db):
            state.update(db, folder_inode=inode)
