"""The rules on what may leave. Those for projects and folders hold in every profile of this device."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from pathlib import Path

from contextsync.base.projects import is_path, portable_path, project_of
from contextsync.library.device import approvals, rule_file, verdicts
from contextsync.library.device.rule_file import OwnRule, RuleFile
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, open_library, open_read_only, transaction
from contextsync.privacy.matching import FORGOTTEN, WILDCARD, resolved, rule_key
from contextsync.privacy.verdict import CLAIM, PROJECT, SHARED_PROJECT, Place, Rule, key
from sync_protocol.records import new_id

_HIDDEN = re.compile(rf"\[REDACTED:[a-z-]+\]|{FORGOTTEN}")


def given(db: Library) -> list[tuple[str, str]]:
    """Return the kind and value of each rule that was set in this profile. The library and the file each have all."""
    beside = ((rule.kind, rule.value) for rule in rule_file.read(db.path.parent).rules)
    return list(dict.fromkeys([*db.execute("SELECT field, value FROM local_only"), *beside]))


def set_rule(db: Library, kind: str, value: str, *, holds: bool, is_shared: bool = False) -> None:
    db.execute("DELETE FROM local_only WHERE field = ? AND value = ? COLLATE NOCASE", (kind, value))
    if holds:
        db.execute("INSERT INTO local_only VALUES (?, ?)", (kind, value))
    with rule_file.changing(db.path.parent) as file:
        same = [rule for rule in file.rules if (rule.kind, rule.value.lower()) == (kind, value.lower())]
        file.rules = [rule for rule in file.rules if rule not in same]
        if holds:
            file.rules.append(OwnRule(kind, value, new_id() if is_shared else ""))
        file.lifted += [rule.id for rule in same if rule.id]


def keep_beside_library(db: Library) -> None:
    """An earlier release had the rules only in the library. Those for repositories become shared ones."""
    known = {(rule.kind, rule.value) for rule in rule_file.read(db.path.parent).rules}
    if missing := [rule for rule in given(db) if rule not in known]:
        with rule_file.changing(db.path.parent) as file:
            file.rules += [OwnRule(kind, value, new_id() if kind == PROJECT else "") for kind, value in missing]


def own_project_rules(db: Library) -> Iterator[tuple[Path, OwnRule]]:
    """Yield those of every profile, each with its profile's folder."""
    for file in sorted(db.path.parent.parent.glob(f"*/{rule_file.NAME}")):
        yield from ((file.parent, rule) for rule in rule_file.read(file.parent).rules if rule.kind == PROJECT)


def files(db: Library) -> list[RuleFile]:
    return [rule_file.read(file.parent) for file in db.path.parent.parent.glob(f"*/{rule_file.NAME}")]


def lift(db: Library, folder: Path, rule: OwnRule) -> None:
    """End one of this device's rules, since the person has ended it on another."""
    opening = nullcontext(db) if folder == db.path.parent else open_library(folder / db.path.name)
    with opening as library, transaction(library):
        set_rule(library, rule.kind, rule.value, holds=False)


def keys_of(value: str, places: Collection[Place]) -> tuple[set[str], set[str]]:
    """Return the keys by which another device knows a rule's repositories: their remotes', and any names'."""
    if is_path(value):
        project = project_of(folder := os.path.expanduser(value))  # noqa: PTH111
        if project.git_folder and portable_path(project.folder) == portable_path(folder):
            remotes = {key("remote", remote) for remote in project.remotes}
            if project.remote:
                return remotes | {key("name", project.remote)}, set()
            return remotes, {key("name", project.name)}
        homes = [place for place in places if place.labels[1:] == (value,) and not os.path.isdir(folder)]  # noqa: PTH112
    else:
        homes = list(filter(resolved(Rule(PROJECT, value), places).names, places))
    remotes = {key("name", name) for place in homes for name in place.labels[:1] if "/" in name}
    return remotes, set() if is_path(value) else {rule_key(value)}


def subjects(value: str, places: Collection[Place], *, is_typed_to_lift: bool) -> set[str]:
    """Return the keys by which `--off` names a rule: its own name or pattern or, for a folder, its repository."""
    marks = set() if is_path(value) else {rule_key(value)}
    if is_path(value) or (is_typed_to_lift and not WILDCARD.search(value)):
        remotes, names = keys_of(value, places)
        marks |= {key("repository", mark) for mark in remotes | names}
    return {key("subject", mark) for mark in marks}


def of_other_devices(db: Library) -> list[Rule]:
    known = {name for file in files(db) for name in (*file.lifted, *(rule.id for rule in file.rules))}
    found = sorted({rule for _, library in libraries(db) for rule in state.hashes(library, "shared rules")})
    return [
        Rule(PROJECT, salt=name, keys=frozenset(keys)) for name, *keys in map(str.split, found) if name not in known
    ]


def in_force(db: Library) -> list[Rule]:
    own, places = profile_of(db), set[Place]()
    beside = {(folder.name, rule.value): frozenset(rule.remotes) for folder, rule in own_project_rules(db)}
    rules = [Rule(PROJECT, value, profile, reach=remotes) for (profile, value), remotes in beside.items()]
    for profile, library in libraries(db):
        rules += [
            Rule(kind, value, profile)
            for kind, value in given(library)
            if (profile, value) not in beside or kind != PROJECT
            if profile == own or kind == PROJECT
        ]
        claimed = (row for row in approvals.load(library) if row.allowed and row.identity.startswith(approvals.OWNS))
        rules += [Rule(CLAIM, _HIDDEN.sub("*", row.project), profile) for row in claimed]
    rules += of_other_devices(db)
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
