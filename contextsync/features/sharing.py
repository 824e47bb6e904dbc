"""Change the local-only rules, and say what they come to."""

import logging
import os
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from contextsync.base.projects import is_path, portable_path
from contextsync.errors import UsageError
from contextsync.library.changes import judging, outbox, removal_records
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import approvals, rule_file, rules, verdicts
from contextsync.library.device.inheritance import origins_of
from contextsync.library.lookup import queries, threads, transcripts
from contextsync.library.lookup.filters import Filters
from contextsync.library.profile import Profile
from contextsync.library.storage.database import Library, transaction
from contextsync.library.storage.schema import rows_of
from contextsync.privacy.matching import resolved
from contextsync.privacy.placing import Placer
from contextsync.privacy.verdict import (
    CONVERSATION,
    EVERYTHING,
    PROJECT,
    PROVIDER,
    SHARED_PROJECT,
    SHARED_PROVIDER,
    Rule,
    keyed,
    reasons,
)
from contextsync.results import Count
from contextsync.sources import agents
from contextsync.sync import vault_state

log = logging.getLogger("contextsync")
_EXCEPTIONS = {PROVIDER: SHARED_PROVIDER, PROJECT: SHARED_PROJECT}


@dataclass(frozen=True, kw_only=True)
class Held:
    """A conversation that may not leave this device."""

    conversation_id: str
    key: str
    title: str
    reason: str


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
    held: tuple[Held, ...] = ()
    from_other_devices: int = 0
    """How many rules for repositories the other devices have made. Their names are not known here."""
    still_in_vault: str = ""
    """A warning, if the vault has yet to lose text that was made local-only, withdrawn or forgotten."""


def _still_in_vault(db: Library) -> str:
    vault = vault_state.recall(db)
    if vault and outbox.removes_something(db, only_unpublished=True):
        return (
            "Some of what was kept back or removed had been pushed: the vault and your other devices still have it. "
            "Run `contextsync sync`, and then `contextsync sync compact`."
        )
    if vault and vault.manifest.last_removal > vault.manifest.generation_began:
        return "The vault keeps the encrypted text of what was taken back or removed, until `contextsync sync compact`."
    return ""


def overview(db: Library) -> Sharing:
    in_force, held = rules.in_force(db), verdicts.held(db)

    def values(kind: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.value for rule in in_force if rule.kind == kind and not rule.salt))

    return Sharing(
        providers=values(PROVIDER),
        projects=values(PROJECT),
        by_default=bool(values(EVERYTHING)),
        shared_providers=values(SHARED_PROVIDER),
        shared_projects=values(SHARED_PROJECT),
        from_other_devices=sum(bool(rule.salt) for rule in in_force),
        staying=outbox.by_project(db, leaving=False),
        leaving=outbox.by_project(db, leaving=True),
        removals=outbox.count_unpublished_removals(db),
        still_in_vault=_still_in_vault(db),
        held=tuple(
            Held(conversation_id=about.conversation_id, key=about.key, title=about.title, reason=held[row])
            for row, about in queries.describe(db, held).items()
        ),
    )


def set_default(db: Library, *, local: bool) -> int:
    with writing(db) as writer:
        rules.set_rule(db, EVERYTHING, "", holds=local)
        if not local:
            for kind, value in rules.given(db):
                if kind in _EXCEPTIONS.values():
                    rules.set_rule(db, kind, value, holds=False)
        return judging.judge_all(writer, is_asked_for=True)


def set_rule(profile: Profile, db: Library, kind: str, typed: str, *, local: bool, this_device: bool = False) -> int:
    if this_device and not local:
        raise UsageError("--off ends a rule on every device. To keep one on some, set it there with --this-device.")
    value = _rule_value(typed.strip()) if kind == PROJECT else typed.strip()
    if kind == PROJECT and not local:
        for paths in profile.paths.all_profiles():
            with Profile(paths).library() as library, transaction(library):
                rules.set_rule(library, kind, value, holds=False)
    with writing(db) as writer:
        if is_path(value):
            checkouts = Placer(profile.redactor().redact).checkouts_in(os.path.expanduser(value))  # noqa: PTH111
            verdicts.add_places(db, None, checkouts)
        rules.set_rule(db, kind, typed, holds=False)
        rules.set_rule(db, kind, value, holds=local, is_shared=kind == PROJECT and not this_device)
        if kind == PROJECT and not local:
            _lift_shared(db, value)
        rules.set_rule(db, _EXCEPTIONS[kind], value, holds=not local and (EVERYTHING, "") in rules.given(db))
        moved = judging.judge_all(writer, is_asked_for=True)
        meant = _meant_by(db, kind, value)
        if not local:
            for digest in meant:
                verdicts.save_evidence(db, digest, replace(verdicts.evidence_on(db, digest), hold=""))
            moved += judging.judge_all(writer, is_asked_for=True)
        _warn_of_surprises(writer, kind, value, meant, local=local)
    profile.spread_rules()
    return moved


def _lift_shared(db: Library, value: str) -> None:
    """End the rules that other devices have made for the same project."""
    marks = rules.subjects(value, verdicts.all_places(db).values(), is_typed_to_lift=True)
    others = rules.of_other_devices(db)
    with rule_file.changing(db.path.parent) as file:
        file.lifted += [rule.salt for rule in others if any(keyed(rule.salt, mark) in rule.keys for mark in marks)]


def set_conversation(db: Library, name: str, *, local: bool) -> int:
    """Keep one conversation here, or overrule every present reason for it to stay."""
    row = transcripts.one_conversation(db, name, by_record=False)
    digest = threads.digest_of(db, row)
    with writing(db) as writer:
        evidence = verdicts.evidence_on(db, digest)
        if not evidence.provider:
            raise UsageError("That conversation came from another device. Run this command there.")
        rules.set_rule(db, CONVERSATION, digest, holds=local)
        evidence = replace(evidence, released=frozenset())
        if not local:
            inherited = origins_of(db, digest, partial(verdicts.evidence_on, db))
            found = reasons(evidence, inherited, rules.in_force(db), rules.profile_of(db))
            [(last,)] = db.execute("SELECT ifnull(max(time), 0) FROM messages WHERE id BETWEEN ? AND ?", rows_of(row))
            until = max([last, *(reason.time for reason in found)])
            evidence = replace(evidence, released=frozenset(reason.key for reason in found), released_until=until)
        verdicts.save_evidence(db, digest, evidence)
        return judging.judge_all(writer, is_asked_for=True)


def _rule_value(value: str) -> str:
    is_relative = value in (".", "..") or value.startswith(("./", "../", ".\\", "..\\"))
    if is_relative or (is_path(value) and Path(value).expanduser().is_absolute()):
        return portable_path(os.path.abspath(Path(value).expanduser()))  # noqa: PTH100 - resolve() would follow links.
    return value.removesuffix(".git") if "/" in value else value


def _meant_by(db: Library, kind: str, value: str) -> set[str]:
    """Return the conversations that this rule alone would keep here."""
    rule = resolved(Rule(kind, value), verdicts.all_places(db).values())
    evidence = {
        digest: replace(verdicts.evidence_on(db, digest), hold="", resumed_from="") for digest in verdicts.judged(db)
    }
    return {digest for digest, facts in evidence.items() if reasons(facts, (), [rule], "")}


def _warn_of_surprises(writer: Writer, kind: str, value: str, meant: set[str], *, local: bool) -> None:
    db, copies = writer.db, removal_records.copies_of(writer.db, [writer.device], Filters())
    own = queries.describe(db, {copy.conversation for copy in copies})
    covered = {row: about for row, about in own.items() if about.key in meant}
    if local and is_path(value):
        coding = (about for row, about in own.items() if row not in covered and about.provider in agents.names())
        unplaced = (a for a in coding if all(len(home.labels) < 2 for home in verdicts.evidence_on(db, a.key).homes))
        if projects := {about.project for about in unplaced} - {""}:
            log.warning(
                "The folders of some older chats are unknown, in: %s. If one belongs there, give it a rule by name.",
                ", ".join(sorted(projects)),
            )
    if not covered:
        projects = {about.project for about in own.values()} | {row.project for row in approvals.load(db)}
        names = {name for project in projects for name in (project, project.rpartition("/")[2])}
        names = names if kind == PROJECT else {*agents.names(), *(about.provider for about in own.values())}
        near = get_close_matches(value.strip("*/").rpartition("/")[2].lower(), names - {""}, cutoff=0.5)
        advice = f"Did you mean {', '.join(near)}?" if near else "`contextsync stats` lists the names."
        scope = " The rule stands, in every profile." if kind == PROJECT else " The rule stands."
        log.warning("%s matches nothing that this profile has imported. %s%s", value, advice, scope if local else "")
    elif local and kind == PROJECT and len(projects := {about.project for about in covered.values()}) > 1:
        log.warning("This covers, as they are or may be part of it: %s.", ", ".join(sorted(projects - {""})))
    elif not local and (held := len(covered.keys() & verdicts.held(db))):
        log.warning("%d of its conversations stay here under another rule. See `contextsync local-only`.", held)
