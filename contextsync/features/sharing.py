"""Change the local-only rules, and say what they come to."""

import logging
import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from contextsync.features.folders import folders_below
from contextsync.importing.placing import place_of
from contextsync.library.changes import outbox, removal_records
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import approvals, local_only, places
from contextsync.library.device.local_only import EVERYTHING, PROJECT, PROVIDER, SHARED, Policy
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import LOCAL_ONLY
from contextsync.redaction import Redactor
from contextsync.results import Count
from contextsync.sources import agents
from contextsync.sources.projects import project_of

log = logging.getLogger("contextsync")


@dataclass(frozen=True, kw_only=True)
class Sharing:
    providers: tuple[str, ...]
    projects: tuple[str, ...]
    by_default: bool
    shared_providers: tuple[str, ...]
    """The exceptions, where everything is local-only by default."""
    shared_projects: tuple[str, ...]
    staying: dict[str, Count]
    """By project. Conversations that have none are under their provider, in brackets."""
    leaving: dict[str, Count]
    removals: int
    """How many the next push would send."""


def overview(db: Library) -> Sharing:
    rules = local_only.rules(db)

    def values(field: str) -> tuple[str, ...]:
        return tuple(value for name, value in rules if name == field)

    return Sharing(
        providers=values(PROVIDER),
        projects=values(PROJECT),
        by_default=bool(values(EVERYTHING)),
        shared_providers=values(SHARED + PROVIDER),
        shared_projects=values(SHARED + PROJECT),
        staying=outbox.by_project(db, leaving=False),
        leaving=outbox.by_project(db, leaving=True),
        removals=outbox.count_unpublished_removals(db),
    )


def set_default(db: Library, *, local: bool) -> int:
    with writing(db) as writer:
        local_only.set_rule(db, EVERYTHING, "", holds=local)
        for field, value in local_only.rules(db) if not local else ():
            if field.startswith(SHARED):
                local_only.set_rule(db, field, value, holds=False)
        return removal_records.apply_policy(writer, [] if local else [(EVERYTHING, "")])


def set_rule(db: Library, redactor: Redactor, field: str, given: str, *, local: bool) -> int:
    value = _rule_value(given.strip()) if field == PROJECT else given.strip()
    with writing(db) as writer:
        if local_only.is_path(value) and os.path.isdir(folder := os.path.expanduser(value)):  # noqa: PTH111, PTH112
            # Register nested checkouts, to match old chats by project name.
            below = (str(path) for path in folders_below(Path(folder)) if os.path.exists(path / ".git"))  # noqa: PTH110
            places.add(db, None, [place_of(path, project_of(path), redactor) for path in (folder, *below)])
        for spelling in (given, value):
            local_only.set_rule(db, field, spelling, holds=False)
        local_only.set_rule(db, field, value, holds=local)
        local_only.set_rule(db, SHARED + field, value, holds=not local and (EVERYTHING, "") in local_only.rules(db))
        moved = removal_records.apply_policy(writer, [] if local else [(field, given), (field, value)])
        _warn_of_surprises(writer, field, value, local=local)
    return moved


def _rule_value(value: str) -> str:
    is_relative = value in (".", "..") or value.startswith(("./", "../", ".\\", "..\\"))
    if is_relative or (local_only.is_path(value) and Path(value).expanduser().is_absolute()):
        return local_only.portable_path(os.path.abspath(Path(value).expanduser()))  # noqa: PTH100 - resolve() would follow links.
    return value.removesuffix(".git") if "/" in value else value


def _warn_of_surprises(writer: Writer, field: str, value: str, *, local: bool) -> None:
    db, copies = writer.db, removal_records.copies_of(writer.db, [writer.device], Filters())
    own, rule = queries.describe(db, {copy.conversation for copy in copies}), Policy(db, [(field, value)])
    meant = {row: about for row, about in own.items() if rule.keeps(about.key, about.provider, about.project)}
    if local and local_only.is_path(value):
        coding = (about for row, about in own.items() if row not in meant and about.provider in agents.names())
        if unplaced := {about.project for about in coding if not places.of_conversation(db, about.key)} - {""}:
            log.warning(
                "The folders of some older chats are unknown, in: %s. If one belongs there, give it a rule by name.",
                ", ".join(sorted(unplaced)),
            )
    if not meant:
        projects = {about.project for about in own.values()} | {row.project for row in approvals.load(db)}
        names = {name for project in projects for name in (project, project.rpartition("/")[2])}
        names = names if field == PROJECT else {*agents.names(), *(about.provider for about in own.values())}
        near = get_close_matches(value.strip("*/").rpartition("/")[2].lower(), names - {""}, cutoff=0.5)
        advice = f"Did you mean {', '.join(near)}?" if near else "`contextsync stats` lists the names."
        log.warning(
            "%s matches nothing that this device has imported. %s%s",
            value,
            advice,
            " The rule stands." if local else "",
        )
    elif local and field == PROJECT and len(projects := {about.project for about in meant.values()}) > 1:
        log.warning("This covers, as they are or may be part of it: %s.", ", ".join(sorted(projects - {""})))
    elif not local and (held := sum(c.marks == LOCAL_ONLY and c.conversation in meant for c in copies)):
        log.warning("%d of its conversations stay local-only under another rule. See `contextsync local-only`.", held)
