"""What a removal does to snapshots."""

import logging

from contextsync.errors import ContextSyncError
from contextsync.library.lookup.projects import names_project
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.snapshots import catalogue, forgetting, pruning, taking
from contextsync.snapshots.forgetting import Holders
from contextsync.snapshots.store import Store, changing
from contextsync.sync.passphrases import Ask, Passphrases
from contextsync.sync.runner import Runner
from contextsync.sync.snapshot_sync import SnapshotSync


def holding(profile: Profile, ask_passphrase: Ask | None, text: str) -> Holders:
    """Search the checkouts' present state too, and other devices' snapshots, which must be fetched for it."""
    taking.take_all(profile)
    with profile.searching() as db:
        is_joined = state.has_vault(db)
    try:
        if is_joined:
            SnapshotSync(Runner(profile, Passphrases(ask_passphrase))).download_all()
    except ContextSyncError as error:
        logging.getLogger("contextsync").warning(
            "Other devices' snapshots could not all be searched, so run this again later. %s", error
        )
    return forgetting.holding(Store(profile.paths), text) if profile.paths.snapshots.exists() else Holders()


def carry_out(profile: Profile, *, holders: Holders | None = None, project: str | None = None) -> None:
    """Also delete those that the rules no longer allow. The vault follows at the next push."""
    if not profile.paths.snapshots.exists():
        return
    with changing(profile.paths) as store:
        if holders:
            forgetting.ban(store, holders)
        if project:
            pruning.drop_project(store, lambda name: names_project(project, name))
        taking.enforced_policy(profile, store)
        catalogue.note_waiting(store, SnapshotSync(Runner(profile, Passphrases(None))).known(store))
