"""Keep other devices' latest threads in Claude Code's and Codex's own pickers. Off until the person turns it on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from contextsync.base.locks import locked
from contextsync.errors import ContextSyncError
from contextsync.library.profile import Profile

if TYPE_CHECKING:
    from contextsync.features.pickers.copies import Copies

_LEDGER = "pickers.json"
_PATIENCE_SECONDS = 60


def are_on(profile: Profile) -> bool:
    return (profile.paths.folder / _LEDGER).exists()


def turn_on(profile: Profile) -> None:
    """Also look for checkouts under the home folder, which background work never does."""
    with _copies(profile) as copies:
        copies.update(searches_home=True)


def turn_off(profile: Profile) -> None:
    if are_on(profile):
        with _copies(profile) as copies:
            copies.delete_all()


def update(profile: Profile) -> None:
    """A failure is only logged, since the sync or removal that called has succeeded."""
    try:
        if are_on(profile):
            with _copies(profile) as copies:
                if are_on(profile):  # They may have been turned off while we waited for the lock.
                    copies.update(searches_home=False)
    except ContextSyncError as error:
        logging.getLogger("contextsync").warning("The copies in the agents' pickers are out of date. %s", error)


@contextmanager
def _copies(profile: Profile) -> Iterator["Copies"]:
    from contextsync.features.pickers.copies import Copies

    busy = "Another contextsync process is updating them. Run `contextsync sync` in a minute."
    with profile.library() as db, locked(profile.paths.folder / "pickers.lock", wait=_PATIENCE_SECONDS, busy=busy):
        yield Copies(db, profile.paths, profile.paths.folder / _LEDGER)
