"""List the profiles, with the folders that each takes and its vault."""

import os
from dataclasses import dataclass
from pathlib import Path

from contextsync.base.paths import Paths
from contextsync.base.urls import without_credentials
from contextsync.errors import NotFoundError
from contextsync.library.device import approvals
from contextsync.library.device.approvals import ANY, FUTURE_UNDER, OWNS
from contextsync.library.fulltext import matching
from contextsync.library.profile import Profile
from contextsync.library.storage.database import Library, open_read_only, transaction
from contextsync.privacy.consent import Consent, folder_rule
from contextsync.sync import vault_state


@dataclass(frozen=True, kw_only=True)
class ProfileSummary:
    name: str
    current: bool
    folders: tuple[str, ...]
    """Those that belong to it, with all below them."""
    projects: tuple[str, ...]
    all_future: bool
    """Whether it takes every later project that no other profile claims."""
    vault: str | None
    conversations: int


def summaries(paths: Paths) -> list[ProfileSummary]:
    found = []
    for other in paths.all_profiles():
        with open_read_only(other.library) as db:
            given, vault = [row for row in approvals.load(db) if row.allowed], vault_state.recall(db)
            found.append(
                ProfileSummary(
                    name=other.profile,
                    current=other == paths,
                    folders=tuple(sorted(row.project for row in given if row.identity.startswith(OWNS))),
                    projects=tuple(sorted({row.project for row in given if ":" not in row.identity} - {""})),
                    all_future=any(row.identity == ANY for row in given),
                    vault=without_credentials(vault.url) if vault else None,
                    conversations=matching.totals(db)[0],
                )
            )
    return found


def release(profile: Profile, folder: Path) -> None:
    """Give up the claim to a folder. What was imported from it stays."""
    path = os.path.abspath(folder.expanduser())  # noqa: PTH100 - resolve() would follow links.
    rules = [folder_rule(OWNS, path), folder_rule(FUTURE_UNDER, path), *Consent(()).answer(ANY, path, allowed=True)]
    with profile.library() as db, transaction(db):
        if not approvals.release(db, (rule.identity for rule in rules)):
            raise NotFoundError(
                f"The profile {profile.paths.profile} has no claim to {folder}. See `contextsync profiles`."
            )
    profile.spread_rules()


def has_folders(db: Library) -> bool:
    return any(row.allowed and row.identity.startswith(OWNS) for row in approvals.load(db))


def serves(db: Library, paths: Paths, folder: str) -> bool:
    """Whether this profile, rather than another, is the one for work in a folder."""
    own = approvals.load(db)
    consent = Consent(own, approvals.of_other_profiles(paths))
    providers = {row.provider for row in own} or {ANY}
    if any(consent.may_import(provider, folder) for provider in providers):
        return True
    is_limited = any(row.identity.startswith(OWNS) for row in own) and not consent.owns(folder)
    return not is_limited and not any(consent.rival(provider, folder) for provider in providers)
