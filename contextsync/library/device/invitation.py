"""The invitation that makes this machine a guest. A library that has joined a vault is never one."""

import os

import msgspec

from contextsync.base import invited
from contextsync.base.files import file_errors, write_file
from contextsync.errors import PassphraseError
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from sync_protocol.errors import DamageError
from sync_protocol.guests import Invitation


def is_guest(db: Library) -> bool:
    return invited.may_be_guest(str(db.path.parent)) and not state.has_vault(db)


def current(db: Library, *, keep: bool = False) -> Invitation | None:
    """With `keep`, the variable's goes into a private file, as the vault's key would. Hooks may run without it."""
    if not is_guest(db):
        return None
    with file_errors(file := db.path.with_name(invited.FILE)):
        kept = file.read_bytes() if file.exists() else b""
    given = os.environ.get(invited.VARIABLE)
    try:
        found = Invitation.parse(given) if given else msgspec.json.decode(kept, type=Invitation)
    except (DamageError, msgspec.DecodeError):
        raise PassphraseError(
            f"{file if kept and not given else invited.VARIABLE} is empty, cut short, altered, or not an "
            f"invitation. Set {invited.VARIABLE} to the whole line that `contextsync sync invite` printed."
        ) from None
    if (keep or kept) and msgspec.json.encode(found) != kept:
        write_file(file, msgspec.json.encode(found))
    return found


def discard(db: Library) -> bool:
    """Return whether anything was sent as a guest. Call it in a transaction."""
    with file_errors(file := db.path.with_name(invited.FILE)):
        file.unlink(missing_ok=True)
    has_sent = bool(state.read(db).sent_with_invitation)
    state.update(db, sent_with_invitation="")
    return has_sent
