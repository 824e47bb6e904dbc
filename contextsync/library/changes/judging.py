"""Keep the stored verdicts up to date with the evidence and the rules, and this device's copies with the verdicts."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial

from contextsync.base.kinds import IS_GUESTS
from contextsync.library.changes import judging, removal_records
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import cursors, origins, rules, stored_evidence, verdicts
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import LOCAL_ONLY, copies_where, find_conversation
from contextsync.privacy.verdict import Evidence, Rule, judge
from contextsync.results import Verdict
from sync_protocol.records import TITLE_KEY, Message, record_id


def take_evidence(writer: Writer, digest: str, new: Evidence) -> Verdict:
    """Add to what is known of a conversation, and judge it with all that was made from it."""
    db, old = writer.db, verdicts.evidence_on(writer.db, digest)
    merged = Evidence(
        provider=new.provider or old.provider,
        touched=old.touched | new.touched,
        resumed_from=new.resumed_from or old.resumed_from,
        hold=new.hold or old.hold,
        is_upgraded=old.is_upgraded,
        agents=new.agents or old.agents,
    )
    verdicts.save_evidence(db, digest, merged)
    affected = [digest, *origins.descendants(db, digest)]
    if verdicts.add_places(db, digest, new.homes) and (before := writer.rules):
        # A new place may show that earlier ones belong to a private project.
        writer.rules = rules.in_force(db)
        affected = affected if _stamp(writer.rules) == _stamp(before) else verdicts.judged(db)
    return judge_again(writer, affected)[digest][0]


def follow_rules(db: Library, *, is_asked_for: bool = False) -> int:
    """Judge everything again if the rules have changed, here or in another profile. Count the conversations moved."""
    if not is_asked_for and _stamp(rules.in_force(db)) == (state.read(db).judged_by):
        return 0
    with writing(db) as writer:
        return judge_all(writer, is_asked_for=is_asked_for)


def judge_all(writer: Writer, *, is_asked_for: bool = False) -> int:
    db = writer.db
    writer.rules = rules.in_force(db)
    patterns = [_short_hash(pattern) for pattern in rules.patterns_in(writer.rules)]
    if not set(patterns) <= state.hashes(db, "judged patterns"):
        # Touched places have no labels, so a new pattern can only be tried on the paths themselves.
        stored_evidence.gather(db, state.read(db).device, rules.patterns_in(writer.rules))
        cursors.reset_all(db)
    elif writer.rules and not state.read(db).judged_by:
        cursors.reset_held_back(db)  # While there is no rule, no evidence is taken from what is not approved.
    state.update(db, judged_by=_stamp(writer.rules))
    state.set_hashes(db, "judged patterns", patterns)
    return sum(moved for _, moved in judge_again(writer, verdicts.judged(db), is_asked_for=is_asked_for).values())


def judge_again(
    writer: Writer, digests: Iterable[str], *, is_asked_for: bool = False
) -> dict[str, tuple[Verdict, bool]]:
    """Return each verdict, and whether it moved a copy into or out of the vault."""
    db, outcomes = writer.db, {}
    for digest, verdict in verdicts_now(writer, digests):
        verdicts.save_verdict(db, digest, verdict)
        # A guest's conversation has a verdict only on a device that took it in, which then answers for it.
        is_own = f"device = ? OR (SELECT {IS_GUESTS} FROM conversations WHERE id = conversation)"
        own = copies_where(db, f"conversation = ? AND ({is_own})", find_conversation(db, digest), writer.device)
        moving = [copy for copy in own if (copy.marks == LOCAL_ONLY) == verdict.may_leave]
        if not is_asked_for and any(copy.marks.generation is not None for copy in moving):
            verdicts.count_withdrawal(db)
        for copy in moving:
            removal_records.set_local(writer, copy, local=not verdict.may_leave)
        outcomes[digest] = verdict, bool(moving)
    return outcomes


def verdicts_now(writer: Writer, digests: Iterable[str]) -> Iterator[tuple[str, Verdict]]:
    db = writer.db
    evidence_on = lru_cache(500)(partial(verdicts.evidence_on, db))
    for digest in digests:
        # An origin without evidence counts as unshared, unless it was only quoted or came through the vault.
        inherited = [
            evidence_on(name)
            for name in origins.ancestors(db, digest)
            if evidence_on(name).provider
            or (name in origins.copied_from(db, digest) and not find_conversation(db, name))
        ]
        yield digest, judge(evidence_on(digest), inherited, writer.rules, rules.profile_of(db))


def _stamp(in_force: list[Rule]) -> str:
    facts = sorted((*rule[:3], sorted(rule.reach), len(rule.labelled)) for rule in in_force)
    return _short_hash(ascii(facts)) if facts else ""


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def note_forgotten(writer: Writer, digest: str, offered: Sequence[Message]) -> None:
    """Fingerprint the forgotten messages that a transcript still holds, so that its forks lose them too."""
    if forgotten := {forget.message for forget in removal_records.standing_forgets(writer.db, digest)}:
        marks = {record_id(digest, message.key): origins.mark_of(message) for message in offered}
        marks[record_id(digest, TITLE_KEY)] = origins.TITLE_MARK
        singly = (mark for name, mark in marks.items() if name in forgotten)
        origins.add_forgotten(writer.db, digest, singly, is_late=True, is_whole=False)
        if None in forgotten:
            origins.add_forgotten(writer.db, digest, marks.values(), is_late=True, is_whole=True)


def pass_on_forgets(writer: Writer, digest: str) -> None:
    for fork in (digest, *origins.descendants(writer.db, digest)):
        if not writer.inherit_forgets(fork):
            judging.take_evidence(writer, fork, Evidence(hold="holds turns that were forgotten in its origin"))
