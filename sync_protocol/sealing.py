"""Compression, padding and encryption of one file."""

import secrets
from dataclasses import dataclass, field

import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from sync_protocol.errors import DamageError

SEALING_VERSION = 1
KEY_BYTES = 32
SALT_BYTES = 32
# Every AES key here comes from a fresh random salt and encrypts once, so a fixed nonce is safe.
NONCE = bytes(12)

_LENGTH_BYTES = 4
_SMALLEST_PADDED_BYTES = 256
_COMPRESSION_LEVEL = 9
# A full shard is part of a long push. This level takes a quarter of the time, for about a tenth more bytes.
_LARGE_BYTES, _LEVEL_FOR_LARGE = 1 << 20, 4


@dataclass(frozen=True)
class VaultKey:
    """A data key, with the vault and epoch that it belongs to."""

    vault_id: str
    epoch: int
    secret: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.secret) != KEY_BYTES:
            raise ValueError(f"a data key has {KEY_BYTES} bytes")

    @property
    def tag(self) -> str:
        """Identifies the key without revealing it."""
        return self._derive(None, b"contextsync key tag").hex()

    def for_guest(self, invitation: str, expires: int) -> "VaultKey":
        """Derive a key that opens nothing else, and does not help to find this one."""
        label = f"contextsync guest key\n{invitation}\n{expires}".encode()
        return VaultKey(self.vault_id, self.epoch, self._derive(None, label))

    def for_names(self) -> bytes:
        return self._derive(None, b"contextsync name key")

    def seal(self, payload: bytes, *, generation: str, path: str) -> bytes:
        salt = secrets.token_bytes(SALT_BYTES)
        return salt + self._cipher(salt).encrypt(NONCE, _pad(payload), self._place(generation, path))

    def open(self, sealed: bytes, *, generation: str, path: str) -> bytes:
        salt, ciphertext = sealed[:SALT_BYTES], memoryview(sealed)[SALT_BYTES:]
        try:
            return _unpad(self._cipher(salt).decrypt(NONCE, ciphertext, self._place(generation, path)))
        except InvalidTag:
            raise DamageError(f"{path} was changed, or does not belong there") from None

    def _cipher(self, salt: bytes) -> AESGCM:
        return AESGCM(self._derive(salt, b"contextsync file key"))

    def _derive(self, salt: bytes | None, label: bytes) -> bytes:
        return HKDF(SHA256(), KEY_BYTES, salt, label).derive(self.secret)

    def _place(self, generation: str, path: str) -> bytes:
        return f"contextsync\n{SEALING_VERSION}\n{self.vault_id}\n{self.epoch}\n{generation}\n{path}".encode()


def padded_size(size: int) -> int:
    """Padmé: round up so that a size reveals only O(log log size) bits, at a cost of at most 12%."""
    size = max(size, _SMALLEST_PADDED_BYTES)
    exponent = size.bit_length() - 1
    mask = (1 << (exponent - exponent.bit_length())) - 1
    return (size + mask) & ~mask


def _pad(payload: bytes) -> bytes:
    framed = len(payload).to_bytes(_LENGTH_BYTES) + payload
    return framed.ljust(padded_size(len(framed)), b"\0")


def _unpad(padded: bytes) -> bytes:
    return padded[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(padded[:_LENGTH_BYTES])]


def compress(data: bytes) -> bytes:
    level = _LEVEL_FOR_LARGE if len(data) >= _LARGE_BYTES else _COMPRESSION_LEVEL
    return zstandard.ZstdCompressor(level, write_content_size=True).compress(data)


def expanded_size(frame: bytes) -> int:
    """Return the size that a frame declares, or -1 if it declares none."""
    try:
        return zstandard.frame_content_size(frame)
    except zstandard.ZstdError as error:
        raise DamageError("a file's compressed data is damaged") from error


def expand(frame: bytes, *, max_bytes: int) -> bytes:
    # zstandard ignores its own output limit when a frame declares a size.
    if not 0 < expanded_size(frame) <= max_bytes:
        raise DamageError(f"a compressed file must declare a size of 1 to {max_bytes} bytes")
    try:
        return zstandard.ZstdDecompressor().decompress(frame, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise DamageError("a file's compressed data is damaged") from error
