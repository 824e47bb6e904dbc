"""Guests: machines that may add their own sessions, and read nothing.

An invitation is an ordinary entry in the manifest's devices, made only of fields that earlier releases keep.
"""

import base64
import re
import zlib
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sync_protocol.encoding import Count, RandomId
from sync_protocol.errors import DamageError
from sync_protocol.manifest import NO_SHARD, Log, Manifest
from sync_protocol.records import Put, Value, new_id
from sync_protocol.sealing import VaultKey, expanded_size
from sync_protocol.shards import open_shard, seal_shard
from sync_protocol.snapshots import key_name

PREFIX = "csinvite1_"
ENDED = "ended"
"""The name, among an invitation's uploads, of the marker that tells its guests to stop."""
MAX_UPLOAD_BYTES = 16 << 20
"""Sealed or expanded."""
NAME = re.compile(r"\w[\w.-]{0,63}")

_NEVER_BEHIND = 2**52
"""Added to the expiry in `pushed_version`. Earlier releases then take the entry for a device that has caught up."""
_WITHDRAWN = 0
"""As `pushed_at`, it has every device drop the guest's copies."""
_VIA = " via "
_CHECKSUM_BYTES = 4


class Guest(NamedTuple):
    """An invitation, as the manifest lists it."""

    id: str
    name: str
    expires: int
    repo: str
    """Empty for the vault's own."""
    retired: bool = False
    withdrawn: bool = False

    @classmethod
    def new(cls, key: VaultKey, name: str, expires: int, repo: str) -> "Guest":
        return cls(new_id()[:24] + key_name(key), name, expires, repo)

    def entry(self) -> Log:
        name = f"{self.name}{_VIA}{self.repo}" if self.repo else self.name
        return Log(name, pushed_version=_NEVER_BEHIND + self.expires, retired=self.retired)

    def is_under(self, key: VaultKey) -> bool:
        return self.id.endswith(key_name(key))


def guests_in(manifest: Manifest) -> dict[str, Guest]:
    found = {}
    for device, log in manifest.devices.items():
        if log.pushed_version >= _NEVER_BEHIND:
            name, _, repo = log.name.partition(_VIA)
            found[device] = Guest(
                device, name, log.pushed_version - _NEVER_BEHIND, repo, log.retired, log.pushed_at == _WITHDRAWN
            )
    return found


def with_retired(manifest: Manifest, devices: set[str], *, withdrawn: bool = False) -> Manifest:
    logs = {name: replace(log, retired=True) for name, log in manifest.devices.items() if name in devices}
    guests = logs.keys() & guests_in(manifest).keys() if withdrawn else set()
    logs |= {name: replace(logs[name], pushed_at=_WITHDRAWN) for name in guests}
    return replace(manifest, devices=manifest.devices | logs)


class Invitation(Value, frozen=True, array_like=True):
    """All that a guest is given."""

    id: RandomId
    name: str
    expires: Count
    repo: str
    branch: str
    key: VaultKey

    def encode(self) -> str:
        data = msgspec.json.encode(self)
        return PREFIX + base64.urlsafe_b64encode(data + zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> "Invitation":
        """The checksum only notices a faulty copy. The error never quotes the text, which is a secret."""
        try:
            whole = base64.urlsafe_b64decode("".join(text.split()).strip("\"'").removeprefix(PREFIX) + "==")
            data, checksum = whole[:-_CHECKSUM_BYTES], whole[-_CHECKSUM_BYTES:]
            if zlib.crc32(data) == int.from_bytes(checksum):
                return msgspec.json.decode(data, type=cls)
        except ValueError:
            pass
        raise DamageError("it is cut short, altered, or not an invitation")


def seal_upload(frame: bytes, key: VaultKey, invitation: str, name: str) -> bytes:
    return seal_shard(frame, key, generation=invitation, path=name, previous_hash=NO_SHARD)


def open_upload(sealed: bytes, key: VaultKey, invitation: str, name: str) -> list[Put]:
    """Authentic only means that someone with the invitation wrote it."""
    shard = open_shard(sealed, key, generation=invitation, path=name)
    if expanded_size(shard.frame) > MAX_UPLOAD_BYTES:
        raise DamageError("it is too large")
    records = shard.records()
    if len(puts := [record for record in records if isinstance(record, Put)]) < len(records):
        raise DamageError("it holds a removal")
    return puts
