"""A library joined to its remote, for one operation."""

import logging
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from contextsync.errors import RemoteError
from contextsync.library.storage.database import Library, transaction
from contextsync.redaction import Redactor
from contextsync.sync import notices
from contextsync.sync.remote import Remote
from contextsync.sync.vault_state import VaultState, remember
from sync_protocol.errors import DamageError
from sync_protocol.manifest import MANIFEST_PATH, MAX_MANIFEST_BYTES, Manifest, open_manifest
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import MAX_VAULT_BYTES, VAULT_PATH

_ATTEMPTS = 25


@dataclass
class Session:
    db: Library
    remote: Remote
    key: VaultKey
    known: VaultState
    own_patterns: Redactor | None = None
    received: int = 0
    """Messages that pulls have added or changed."""

    def keep(self, known: VaultState) -> None:
        if known != self.known:
            with transaction(self.db):
                remember(self.db, known)
            for device in set(known.returned) - set(self.known.returned) - set(known.manifest.guests):
                logging.getLogger("contextsync").warning(
                    "%s", notices.returned(known.manifest.devices[device].name).for_person
                )
            self.known = known

    def authenticate(self, commit: str) -> tuple[Manifest, bytes]:
        """Return the manifest, and the vault.json that it vouches for."""
        vault_bytes, sealed = top_files(self.remote, commit)
        return open_manifest(sealed, vault_bytes, self.key, self.known.vault), vault_bytes

    def erase_old_generations(self, commit: str) -> None:
        if self.known.needs_erasing:
            self.remote.erase_all_but(commit)
            self.keep(replace(self.known, needs_erasing=False))


def top_files(remote: Remote, commit: str, *, may_be_empty: bool = False) -> tuple[bytes, bytes]:
    """Return vault.json and the sealed manifest. A missing one is empty, which fails like any other damage."""
    vault_bytes, sealed = remote.read(commit, [VAULT_PATH, MANIFEST_PATH], MAX_MANIFEST_BYTES)
    if vault_bytes is None and sealed is None and not may_be_empty:
        raise DamageError("the branch holds no vault")
    return (vault_bytes or b"")[: MAX_VAULT_BYTES + 1], sealed or b""


def attempts() -> Iterator[None]:
    """Retry after each lost race, with a random delay so that the devices do not collide again."""
    for attempt in range(_ATTEMPTS):
        yield
        time.sleep(random.uniform(0, min(0.05 * 2**attempt, 2)))
    raise RemoteError(
        f"The remote's branch was changed or locked during each of {_ATTEMPTS} attempts. Your library is safe. "
        "Run `contextsync sync` again later."
    )
