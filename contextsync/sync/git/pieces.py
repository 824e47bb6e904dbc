"""Fetch the branch's head a few objects at a time, over a link that keeps dropping.

Git keeps nothing of a broken fetch, so this uses partial fetches, which the host must allow. They gather in a
repository beside the mirror, which takes the commit only once it is whole.
"""

from collections.abc import Callable

from contextsync.base.git import GitError
from contextsync.sync.git.mirror import FETCHED, Mirror, MirrorGit
from contextsync.sync.git.transfer import Outcome
from contextsync.sync.remote import Pace

REMOTE = "contextsync-vault"
"""Its address is given with each command, and never stored."""
_MOST_OBJECTS = 512
_ONLY_WHAT_IS_NAMED = "--filter=tree:0"


class Pieces:
    def __init__(self, mirror: Mirror, ref: str, fetch_into: Callable[..., Outcome]) -> None:
        self._mirror, self._ref, self._fetch_into = mirror, ref, fetch_into
        self._staging = Mirror(mirror.path.with_name(f"{mirror.path.name}-pieces"))

    def were_needed(self) -> bool:
        return self._staging.path.exists()

    def are_begun(self) -> bool:
        return self.were_needed() and bool(MirrorGit.at(self._staging.path).ask("for-each-ref", FETCHED))

    def fetch(self) -> Outcome:
        try:
            self._staging.borrow_from(self._mirror)
            if (outcome := self._gather()).ok:
                self._mirror.take_head_of(self._staging)
        except GitError as damage:
            self.discard()
            return Outcome(ok=False, output=b"", complaint=str(damage))
        return outcome

    def discard(self) -> None:
        self._staging.delete()

    def _gather(self) -> Outcome:
        pace, outcome = Pace(_MOST_OBJECTS), self._fetch("--depth=1", "--", REMOTE, f"+{self._ref}:{FETCHED}")
        asked: set[str] = set()
        while outcome.ok and (missing := [name for name in self._staging.missing() if name not in asked]):
            asked.update(missing)
            while missing:
                outcome = self._fetch("--no-write-fetch-head", "--", REMOTE, *missing[: pace.count])
                if outcome.ok:
                    missing = missing[pace.count :]
                    pace.succeeded()
                elif not pace.may_retry():
                    break
        return outcome

    def _fetch(self, *arguments: str) -> Outcome:
        return self._fetch_into(self._staging.path, _ONLY_WHAT_IS_NAMED, *arguments)
