"""Where this device keeps the data key: the OS keychain, a private file, or nowhere."""

import hashlib
import os
from contextlib import suppress

import msgspec

from contextsync.base.files import file_errors, write_file
from contextsync.base.paths import Paths
from contextsync.errors import UsageError
from sync_protocol.sealing import VaultKey

KEYCHAIN, FILE, NOWHERE = "keychain", "file", "none"
_SERVICE = "contextsync"


def checked(store: str) -> str:
    if store not in (KEYCHAIN, FILE, NOWHERE):
        raise UsageError(f"{store!r} is not a place for the key. Choose {KEYCHAIN}, {FILE} or {NOWHERE}.")
    return store


def save(paths: Paths, store: str, key: VaultKey) -> str:
    """Return where the key went: a machine without a working keychain gets a file."""
    encoded = msgspec.json.encode(key)
    if store == KEYCHAIN and not _save_in_keychain(paths, encoded.decode()):
        store = FILE
    if store == FILE:
        write_file(paths.key, encoded)
    else:
        with file_errors(paths.key):
            paths.key.unlink(missing_ok=True)
    return store


def load(paths: Paths, store: str) -> VaultKey | None:
    encoded = None
    with file_errors(paths.key):
        # Also try the file, which is used if the keychain was locked when the key last changed.
        if store != NOWHERE and paths.key.exists():
            encoded = paths.key.read_text(errors="replace")
    if encoded is None and store == KEYCHAIN:
        import keyring

        with suppress(Exception):  # Each backend fails in its own way.
            encoded = keyring.get_password(_SERVICE, _account(paths))
    try:
        return msgspec.json.decode(encoded, type=VaultKey) if encoded else None
    except msgspec.DecodeError:
        return None


def delete_from_keychain(paths: Paths) -> None:
    import keyring

    with suppress(Exception):
        keyring.delete_password(_SERVICE, _account(paths))


def _save_in_keychain(paths: Paths, encoded: str) -> bool:
    import keyring

    with suppress(Exception):
        keyring.set_password(_SERVICE, _account(paths), encoded)
        return keyring.get_password(_SERVICE, _account(paths)) == encoded  # The null backend stores nothing.
    return False


def _account(paths: Paths) -> str:
    """Include the state folder, since two of them on one machine are two devices."""
    return f"{paths.profile}-{hashlib.sha256(os.fsencode(paths.home.resolve())).hexdigest()[:12]}"
