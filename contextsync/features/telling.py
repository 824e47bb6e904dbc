"""What may be put before an agent. The agent may repeat it, so it must not travel further from there."""

from collections.abc import Iterable
from functools import cached_property

from contextsync.base.paths import Paths
from contextsync.base.projects import is_home, portable_path, repository_of
from contextsync.features import profiles
from contextsync.library.device import rules, verdicts
from contextsync.library.lookup import queries, threads
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from contextsync.privacy.placing import Placer, evidence_of
from contextsync.privacy.verdict import SHARED_PROVIDER, may_leave, may_tell
from contextsync.results import Verdict


def tellable(db: Library, paths: Paths, digests: Iterable[str], folder: str) -> set[str]:
    """Return those of the conversations that a session in this folder may be told of unasked."""
    if len(paths.all_profiles()) > 1 and not profiles.serves(db, paths, folder):
        return set()
    return set(filter(Listener(db, paths, folder).may_hear, digests))


class Listener:
    """A session in some folder. One with no folder, or in the home folder, is told nothing private."""

    def __init__(self, db: Library, paths: Paths, folder: str) -> None:
        self._db, self._paths, self._folder = db, paths, folder

    def may_hear(self, digest: str) -> bool:
        """A continuation goes by its thread's title, so it is told only if what it continues may be."""
        if self._verdict.profile != self._paths.profile:
            return False
        rows = (
            row for last in queries.conversations_named(self._db, digest) for row in threads.ancestry(self._db, last)
        )
        return all(map(self._may_hear_part, {digest, *(threads.digest_of(self._db, row) for row in rows)}))

    def may_hear_record(self, record_id: str) -> bool:
        """The turns before a cut are in the vault, so any session may be told them."""
        rows = self._db.execute(
            "SELECT digest, max(pending IS NOT NULL OR generation IS NOT NULL)"
            " FROM messages m JOIN holdings ON message = m.id"
            f" JOIN conversations c ON c.id = m.id >> {SLOT_BITS} WHERE record_id = ? AND shown GROUP BY 1",
            (record_id,),
        )
        is_served = self._verdict.profile == self._paths.profile
        return all((is_shared and is_served) or self.may_hear(digest) for digest, is_shared in rows.fetchall())

    @cached_property
    def may_hear_everything(self) -> bool:
        has_private = self._db.execute("SELECT 1 FROM verdicts WHERE NOT may_leave").fetchone()
        return not has_private and self._verdict.profile == self._paths.profile

    def _may_hear_part(self, digest: str) -> bool:
        verdict = verdicts.verdict_on(self._db, digest)
        if not verdict or verdict.may_leave:
            return True
        return bool(self._checkout) and may_tell(verdicts.evidence_on(self._db, digest), self._verdict, self._checkout)

    @cached_property
    def _checkout(self) -> str:
        return (
            ""
            if is_home(self._folder) or not self._folder.strip("/")
            else portable_path(repository_of(self._folder)[0])
        )

    @cached_property
    def _verdict(self) -> Verdict:
        in_force = rules.in_force(self._db)
        placer = Placer(str, rules.patterns_in(in_force))
        # The listener may be any agent, so assume one whose sessions leave.
        provider = next((rule.value for rule in in_force if rule.kind == SHARED_PROVIDER), "")
        homes = [placer.unlabelled(placer.home(self._folder))] if in_force and self._folder else []
        return may_leave(evidence_of(provider, homes, {}), (), in_force, self._paths.profile).verdict
