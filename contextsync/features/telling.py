"""What may be put before an agent unasked. The agent may repeat it, so it must not travel further from there."""

from collections.abc import Iterable

from contextsync.base.paths import Paths
from contextsync.base.projects import portable_path, repository_of
from contextsync.features import profiles
from contextsync.library.device import rules, verdicts
from contextsync.library.lookup import queries, threads
from contextsync.library.storage.database import Library
from contextsync.privacy.placing import Placer
from contextsync.privacy.verdict import SHARED_PROVIDER, Evidence, judge, key


def tellable(db: Library, paths: Paths, digests: Iterable[str], folder: str) -> set[str]:
    """Return those of the conversations that a session in this folder may be told of.

    One that may not leave is told only in the checkout where it began, and only if that session could not leave either.
    """
    if len(paths.all_profiles()) > 1 and not profiles.serves(db, paths, folder):
        return set()
    # A continuation goes by its thread's title, so it is told only if what it continues may be.
    chains = {digest: _thread_up_to(db, digest) for digest in digests}
    found = {digest: verdicts.verdict_on(db, digest) for thread in chains.values() for digest in thread}
    held = {digest for digest, verdict in found.items() if verdict and not verdict.may_leave}
    in_force = rules.in_force(db)
    placer = Placer(str, rules.patterns_in(in_force))
    # The listener may be any agent, so assume one whose sessions leave.
    provider = next((rule.value for rule in in_force if rule.kind == SHARED_PROVIDER), "")
    session = Evidence(provider, frozenset([placer.unlabelled(placer.home(folder))]))
    verdict, checkout = (
        judge(session, (), in_force, paths.profile),
        key("under", portable_path(repository_of(folder)[0])),
    )
    if verdict.profile != paths.profile:
        return set()
    if not verdict.may_leave:
        held = {
            name for name in held if not any(checkout in home.reach for home in verdicts.evidence_on(db, name).homes)
        }
    return {digest for digest, thread in chains.items() if held.isdisjoint(thread)}


def _thread_up_to(db: Library, digest: str) -> list[str]:
    rows = (row for last in queries.conversations_named(db, digest) for row in threads.ancestry(db, last))
    return [digest, *(threads.digest_of(db, row) for row in rows)]
