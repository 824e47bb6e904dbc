"""The rules on what may leave. Those for projects and folders hold in every profile of this device."""

import re
from collections.abc import Iterator

from contextsync.library.device import approvals, verdicts
from contextsync.library.storage.database import Library, open_read_only
from contextsync.privacy.matching import FORGOTTEN, WILDCARD, resolved
from contextsync.privacy.verdict import CLAIM, PROJECT, SHARED_PROJECT, Place, Rule

_HIDDEN = re.compile(rf"\[REDACTED:[a-z-]+\]|{FORGOTTEN}")


def given(db: Library) -> list[tuple[str, str]]:
    """Return the kind and value of each rule that was set in this profile."""
    return db.execute("SELECT field, value FROM local_only").fetchall()


def set_rule(db: Library, kind: str, value: str, *, holds: bool) -> None:
    db.execute("DELETE FROM local_only WHERE field = ? AND value = ? COLLATE NOCASE", (kind, value))
    if holds:
        db.execute("INSERT INTO local_only VALUES (?, ?)", (kind, value))


def in_force(db: Library) -> list[Rule]:
    own, rules, places = profile_of(db), list[Rule](), set[Place]()
    for profile, library in libraries(db):
        rules += [Rule(kind, value, profile) for kind, value in given(library) if profile == own or kind == PROJECT]
        claimed = (row for row in approvals.load(library) if row.allowed and row.identity.startswith(approvals.OWNS))
        rules += [Rule(CLAIM, _HIDDEN.sub("*", row.project), profile) for row in claimed]
    if all(rule.kind == CLAIM and rule.profile == own for rule in rules):
        return []
    for _, library in libraries(db):
        places.update(verdicts.all_places(library).values())
    return [resolved(rule, places) for rule in rules]


def patterns_in(rules: list[Rule]) -> list[str]:
    kinds = (PROJECT, SHARED_PROJECT, CLAIM)
    return sorted({rule.value for rule in rules if rule.kind in kinds and WILDCARD.search(rule.value)})


def profile_holding(db: Library, digest: str) -> str:
    """Name another profile that has a conversation, unless this one has it too."""
    query = "SELECT 1 FROM conversations WHERE digest = ?"
    holder = next((name for name, library in libraries(db) if library.execute(query, (digest,)).fetchone()), "")
    return "" if holder == profile_of(db) else holder


def profile_of(db: Library) -> str:
    return db.path.parent.name


def libraries(db: Library) -> Iterator[tuple[str, Library]]:
    """Yield this library, and then those of the other profiles."""
    path = db.path
    yield path.parent.name, db
    for other in sorted(set(path.parent.parent.glob(f"*/{path.name}")) - {path}):
        with open_read_only(other) as library:
            yield other.parent.name, library
