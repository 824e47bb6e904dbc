"""Which checkouts get snapshots, by the verdicts on their sessions."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from contextsync.base import times
from contextsync.base.kinds import EDIT, MEMORY
from contextsync.base.projects import portable_path, project_of
from contextsync.base.text import storable
from contextsync.library.changes import judging
from contextsync.library.device import approvals, rules, turns, verdicts
from contextsync.library.device.turns import Turn
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import rows_of
from contextsync.privacy.placing import folder_of, is_under, without_folder
from contextsync.privacy.verdict import Evidence, Place, key, may_leave
from contextsync.redaction import RULES_VERSION
from contextsync.snapshots.checkout import root_around
from contextsync.snapshots.known_files import MemoryVerdicts, RepeatedSecrets
from contextsync.snapshots.ledger import Ledger
from contextsync.snapshots.screening import Screen
from sync_protocol.snapshots import Description

RECENT = 30 * times.DAY
_LATEST_SESSIONS = 10
_PRIVATE_BRANCHES = "SELECT branch FROM verdicts JOIN conversations ON digest = conversation WHERE stays_from = 0"
PATTERNS_DIGITS = 16
"""A stamp begins with so many digits that stand for the redaction patterns."""


class Use(NamedTuple):
    """A checkout's latest session that may leave."""

    time: int
    provider: str


class Policy:
    """No connection to the library stays open while Git runs."""

    def __init__(self, db: Library, profile: Profile, ledger: Ledger) -> None:
        self.is_on, self._profile, self._ledger = are_on(db), profile, ledger
        self._paths, self._redactor = profile.paths, profile.redactor()
        self._rules = rules.in_force(db)
        self._refused = {row.project for row in approvals.load(db) if not row.allowed}
        self._memory, self._repeated = MemoryVerdicts(db), RepeatedSecrets(db)
        self._private_sessions = {
            name for (name,) in db.execute("SELECT conversation FROM verdicts WHERE NOT may_leave")
        }
        self.private_branches = {name for (name,) in db.execute(_PRIVATE_BRANCHES)}
        self._sessions = _sessions(db) if self.is_on else []
        self._uses, self._held = dict[Path, Use](), set[Path]()
        self._folders: dict[tuple[Path, Place], Path] = {}
        for home, is_shared, use in self._sessions:
            root = (folder := folder_of(home)) and root_around(folder)
            if root and folder and is_shared:
                self._folders[root, home] = folder
            if root and not is_shared:
                self._held.add(root)
            elif root and storable(str(root)) == str(root):
                self._uses[root] = max(use, self._uses.get(root, use))

    def stamp(self) -> str:
        private = sorted(name for folder in self._ledger.workplaces for name in self._private_in(Path(folder)))
        in_force = judging.stamp(self._rules), private
        memory = self._memory.stored
        held = sorted(memory.items()) if self._rules or not all(memory.values()) else []
        of_files = held, self._memory.is_refused, sorted(self._memory.removed), self._repeated.known
        facts = self._redactor.patterns, (RULES_VERSION, in_force, of_files, sorted(self._ledger.all_banned()))
        return "".join(hashlib.sha256(ascii(part).encode()).hexdigest()[:PATTERNS_DIGITS] for part in facts)

    def recent_checkouts(self) -> list[Path]:
        roots = {*self._uses, *map(Path, self._ledger.workplaces)}
        uses = {root: use for root in roots if (use := self._use(root)) and times.now() - use.time < RECENT}
        latest_first = sorted(uses, key=uses.__getitem__, reverse=True)
        return [root for root in latest_first if root_around(root) == root and self.allows(root)]

    def last_used(self, root: Path) -> int:
        return use.time if (use := self._use(root)) else 0

    def allows(self, root: Path) -> bool:
        return bool(self.is_on and self._use(root)) and self.screen(root).verdict.may_leave

    def keeps(self, root: Path) -> bool:
        """Another device's rule stops new snapshots, and deletes none."""
        verdict = self.screen(root).verdict
        return bool(self.is_on and self._use(root)) and (verdict.may_leave or verdict.is_cut)

    def screen(self, root: Path) -> Screen:
        return Screen(
            root,
            self._redactor,
            self._rules,
            rules.patterns_in(self._rules),
            (self._use(root) or Use(0, "")).provider,
            self._paths.profile,
            self._paths.home,
            self._ledger.all_banned(),
            self._memory,
            self._repeated,
            partial(self._private_in, root),
            self._profile.settings().snapshots.include,
            cache(partial(self._edited_in, root)),
        )

    def turns_in(self, root: Path) -> list[Turn]:
        """List the turns of the recent sessions that began in a checkout or touched it, if any of them is private."""
        if not self._private_sessions:
            return []
        with self._profile.searching() as db:
            found = list(turns.in_places(db, [key("under", portable_path(str(root)))], times.now() - RECENT))
        return found if self._private_in(root) or any(turn.private_from is not None for turn in found) else []

    def _private_in(self, root: Path) -> set[str]:
        place = self._ledger.workplaces.get(root.as_posix())
        return (
            {name for name, session in place.private.items() if session in self._private_sessions} if place else set()
        )

    def _edited_in(self, root: Path) -> set[str]:
        found = set()
        with self._profile.searching() as db:
            for name, home in verdicts.all_places(db).items():
                if folder := self._folders.get((root, home)):
                    paths = (os.path.normpath(folder.resolve() / path) for path in _edited_by_latest(db, name))
                    found |= {Path(path).relative_to(root).as_posix() for path in paths if root in Path(path).parents}
        return found

    def allows_adopted(self, snapshot: Description) -> bool:
        """Where it was taken is not known, so every checkout of its project must allow it."""
        roots = [root for root in {*self._uses, *self._held} if self.project(root) == snapshot.project]
        by_name = Evidence("", frozenset([without_folder(snapshot.project, snapshot.project)]))
        if not roots:
            return self.is_on and may_leave(by_name, (), self._rules, self._paths.profile).withdrawn_from is None
        return all(self.keeps(root) and not any(map(self.screen(root).path, snapshot.files)) for root in roots)

    def project(self, root: Path) -> str:
        return self._redactor.redact(project_of(str(root)).name)

    def _use(self, root: Path) -> Use | None:
        """Applying a snapshot counts as a session, since the person may carry on by hand."""
        place, use = self._ledger.workplaces.get(root.as_posix()), self._uses.get(root)
        if place and place.applied_at and root not in self._held and place.project not in self._refused:
            return Use(max(place.applied_at, use.time), use.provider) if use else Use(place.applied_at, "")
        if use or not place or root_around(root) == root:
            return use
        # The checkout is gone, so its sessions' folders no longer lead to it.
        return max((use for home, is_shared, use in self._sessions if is_shared and is_under(home, root)), default=None)


def are_on(db: Library) -> bool:
    return bool(state.read(db).takes_snapshots)


def _edited_by_latest(db: Library, place: str) -> Iterator[str]:
    """Yield the files that the latest sessions in one place edited, as those spelt them."""
    latest = db.execute(
        "SELECT id FROM conversation_places JOIN conversations ON digest = conversation"
        " WHERE place = ? ORDER BY updated_at DESC LIMIT ?",
        (place, _LATEST_SESSIONS),
    )
    for (conversation,) in latest.fetchall():
        rows = db.execute(
            "SELECT DISTINCT substr(text, 1, instr(text, char(10)) - 1) FROM messages"
            " WHERE id BETWEEN ? AND ? AND kind = ?",
            (*rows_of(conversation), EDIT),
        )
        yield from (path for (path,) in rows)


def _sessions(db: Library) -> list[tuple[Place, bool, Use]]:
    """List where this device's sessions began, each place with whether they may leave, and the latest of those."""
    rows = db.execute(
        "SELECT place, withdrawn_from IS NOT 0, provider, ifnull(max(updated_at), 0) FROM conversation_places"
        " JOIN verdicts USING (conversation) JOIN conversations c ON digest = conversation"
        f" WHERE provider NOT IN ('note', '{MEMORY}') AND EXISTS (SELECT 1 FROM copies"
        " WHERE copies.conversation = c.id AND device = ? AND header IS NOT NULL) GROUP BY 1, 2",
        (state.read(db).device,),
    )
    places = verdicts.all_places(db)
    return [(places[place], bool(is_shared), Use(time, provider)) for place, is_shared, provider, time in rows]
