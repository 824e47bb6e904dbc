"""Keep the stored verdicts up to date with the evidence and the rules, and this device's copies with the verdicts."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from operator import itemgetter

from msgspec.structs import replace

from contextsync.library.changes import cutting, removal_records
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import cursors, origins, rules, stored_evidence, verdicts
from contextsync.library.device.inheritance import origins_of
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.privacy.verdict import Evidence, Rule, Ruling, may_leave
from sync_protocol.records import TITLE_KEY, Message, record_id


def take_evidence(writer: Writer, digest: str, new: Evidence) -> Ruling:
    """Add to what is known of a conversation, and judge it with all that was made from it."""
    db, old = writer.db, verdicts.evidence_on(writer.db, digest)
    is_free = bool(old.touched and (verdict := verdicts.verdict_on(db, digest)) and verdict.may_leave)
    # A time may replace an earlier release's evidence only while that lets nothing out.
    timed = {place for place, _ in new.touches} if is_free else set()
    merged = replace(
        old,
        provider=new.provider or old.provider,
        touched=old.touched - timed | new.touched,
        touches=old.with_touches(new.touches),
        resumed_from=new.resumed_from or old.resumed_from,
        hold=new.hold or old.hold,
        agents=new.agents or old.agents,
        written_at=new.written_at or old.written_at,
        span=max(new.span, old.span, key=itemgetter(1)),
        is_unreadable=new.is_unreadable if new.homes else old.is_unreadable,
    )
    verdicts.save_evidence(db, digest, merged)
    affected = [digest, *origins.descendants(db, digest)]
    if verdicts.add_places(db, digest, new.homes) and (before := writer.rules):
        # A new place may show that earlier ones belong to a private project.
        writer.rules = rules.in_force(db)
        if stamp(writer.rules) != stamp(before):
            judge_again(writer, verdicts.judged(db), is_by_rule=True)
    return judge_again(writer, affected)[digest][0]


def follow_rules(db: Library, *, is_asked_for: bool = False) -> int:
    """Judge everything again if the rules have changed, here or in another profile. Count the conversations moved."""
    rules.keep_beside_library(db)
    if not is_asked_for and stamp(rules.in_force(db)) == (state.read(db).judged_by):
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
    state.update(db, judged_by=stamp(writer.rules))
    state.set_hashes(db, "judged patterns", patterns)
    outcomes = judge_again(writer, verdicts.judged(db), is_by_rule=True, is_asked_for=is_asked_for)
    return sum(moved for _, moved in outcomes.values())


def judge_again(
    writer: Writer, digests: Iterable[str], *, is_by_rule: bool = False, is_asked_for: bool = False
) -> dict[str, tuple[Ruling, bool]]:
    """Return each ruling, and whether it moved anything into or out of the vault."""
    db, outcomes = writer.db, {}
    for digest, ruling in rulings_now(writer, digests):
        before = verdicts.ruling_on(db, digest)
        verdicts.save_ruling(db, digest, ruling)
        settled = cutting.Settled()
        if not before or before[1:] != ruling[1:]:
            settled = cutting.settle(writer, digest, ruling, is_by_rule=is_by_rule)
        if settled.has_withdrawn and not is_asked_for:
            verdicts.count_withdrawal(db)
        outcomes[digest] = ruling, settled.has_moved
    return outcomes


def rulings_now(writer: Writer, digests: Iterable[str]) -> Iterator[tuple[str, Ruling]]:
    db = writer.db
    evidence_on = lru_cache(500)(partial(verdicts.evidence_on, db))
    for digest in digests:
        inherited = origins_of(db, digest, evidence_on)
        yield digest, may_leave(evidence_on(digest), inherited, writer.rules, rules.profile_of(db))


def stamp(in_force: list[Rule]) -> str:
    facts = sorted((*rule[:3], sorted(rule.reach), len(rule.labelled), sorted(rule.keys)) for rule in in_force)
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
            take_evidence(writer, fork, Evidence(hold="holds turns that were forgotten in its origin"))
