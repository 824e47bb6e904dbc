"""vault.json: the one readable file, which holds the data key wrapped under the passphrase."""

import secrets
import unicodedata
from typing import Self

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from sync_protocol.encoding import Count, RandomId
from sync_protocol.errors import DamageError, NewerFormatError, WrongPassphraseError
from sync_protocol.records import Value
from sync_protocol.sealing import KEY_BYTES, NONCE, SALT_BYTES, SEALING_VERSION, VaultKey

VAULT_PATH = "vault.json"
MAX_VAULT_BYTES = 4096
SCRYPT_N = 2**17
_MAX_SCRYPT_N = 2**18


class ScryptParameters(Value, frozen=True):
    n: int
    r: int
    p: int
    salt: bytes

    def derive(self, passphrase: str) -> bytes:
        # NFKC, because keyboards on different systems spell one accented letter in different ways.
        spelled = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
        return Scrypt(self.salt, KEY_BYTES, self.n, self.r, self.p).derive(spelled)

    def is_affordable(self) -> bool:
        return (self.r, self.p) == (8, 1) and 1 < self.n <= _MAX_SCRYPT_N and self.n.bit_count() == 1


class _Versioned(msgspec.Struct):
    format: int


class VaultFile(Value, frozen=True):
    format: int
    vault_id: RandomId
    epoch: Count
    scrypt: ScryptParameters
    wrapped_key: bytes

    @classmethod
    def wrap(cls, key: VaultKey, passphrase: str) -> Self:
        scrypt = ScryptParameters(SCRYPT_N, 8, 1, secrets.token_bytes(SALT_BYTES))
        draft = cls(SEALING_VERSION, key.vault_id, key.epoch, scrypt, b"")
        wrapped = AESGCM(scrypt.derive(passphrase)).encrypt(NONCE, key.secret, draft._associated_data())
        return msgspec.structs.replace(draft, wrapped_key=wrapped)

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Nothing here is authentic yet, so every cost is bounded before it is paid."""
        try:
            if (version := msgspec.json.decode(data, type=_Versioned).format) > SEALING_VERSION:
                raise NewerFormatError(f"the vault has format {version}, and this release reads {SEALING_VERSION}")
            vault = msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise DamageError(f"{VAULT_PATH} is unreadable") from error
        if not vault.scrypt.is_affordable():
            raise DamageError(f"{VAULT_PATH} asks for scrypt parameters outside the format's limits")
        if vault.format != SEALING_VERSION or len(vault.wrapped_key) != KEY_BYTES + 16:
            raise DamageError(f"{VAULT_PATH} is malformed")
        return vault

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"

    def unwrap(self, passphrase: str) -> VaultKey:
        cipher = AESGCM(self.scrypt.derive(passphrase))
        try:
            secret = cipher.decrypt(NONCE, self.wrapped_key, self._associated_data())
        except InvalidTag:
            raise WrongPassphraseError("the passphrase does not open this vault") from None
        return VaultKey(self.vault_id, self.epoch, secret)

    def _associated_data(self) -> bytes:
        n, r, p, salt = msgspec.structs.astuple(self.scrypt)
        fields = ("contextsync", self.format, self.vault_id, self.epoch, n, r, p, salt.hex())
        return "\n".join(map(str, fields)).encode()


def new_key(vault_id: str, epoch: int) -> VaultKey:
    return VaultKey(vault_id, epoch, secrets.token_bytes(KEY_BYTES))
