"""What a guest is given, and what it uploads."""

import base64
import re
import zlib

import msgspec

from sync_protocol.encoding import Count, RandomId
from sync_protocol.errors import DamageError
from sync_protocol.manifest import NO_SHARD
from sync_protocol.records import Put, Value
from sync_protocol.sealing import VaultKey, expanded_size
from sync_protocol.shards import open_shard, seal_shard

PREFIX = "csinvite1_"
ENDED = "ended"
"""The name, among an invitation's uploads, of the marker that tells its guests to stop."""
MAX_UPLOAD_BYTES = 16 << 20
"""Sealed or expanded."""
NAME = re.compile(r"\w[\w.-]{0,63}")

_CHECKSUM_BYTES = 4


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
