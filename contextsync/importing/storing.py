"""Store a redacted conversation, and account for it."""

import re
from collections.abc import Callable, Sequence, Set

from msgspec.structs import replace

from contextsync.base.kinds import CONTINUES, PROMPTS_ONLY, USAGE, VOID
from contextsync.importing.redacting import Redacted
from contextsync.importing.reports import ImportReport
from contextsync.library.changes import (
    alignment,
    cutting,
    fingerprints,
    judging,
    own_copies,
    removal_records,
    seen_secrets,
)
from contextsync.library.changes.editing import holdings_of
from contextsync.library.changes.own_copies import Outcome, Stored
from contextsync.library.changes.writer import Writer
from contextsync.library.device import origins, rules
from contextsync.library.lookup import queries
from contextsync.library.storage import assets
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import find_conversation
from contextsync.library.upgrades import rereading
from contextsync.redaction import RULES_VERSION
from contextsync.redaction.fields import all_text_of, redacted_header, redacted_message
from contextsync.redaction.repeats import Fingerprint, Hiding, is_secret_answer
from contextsync.sources.model import Tally
from sync_protocol.branches import Turn, path_to
from sync_protocol.records import TURN, Message, record_id

_LONE_WORD = re.compile(r"\s*[`\"']?([!-~]{6,200}?)[`\"']?\s*")


def store(
    writer: Writer,
    safe: Redacted,
    report: ImportReport,
    import_began: int = 0,
    lost_anywhere: Callable[[], Set[str]] = frozenset,
    searched: Set[Fingerprint] = frozenset(),
) -> Stored:
    """`searched` names the library-wide secrets that `safe.repeats` accounts for."""
    db, digest, evidence = writer.db, safe.key.digest(), safe.evidence
    origins.add_lineage(db, safe.key, safe.lineage, import_began)
    if continued := safe.header.details.get(CONTINUES):
        origins.add(db, digest, continued)
        evidence = replace(evidence, resumed_from=rules.profile_holding(db, continued))
    ruling = judging.take_evidence(writer, digest, evidence)
    is_local = not ruling.verdict.may_leave
    safe = _without_repeats(writer, safe, searched)
    judging.note_forgotten(writer, digest, safe.messages)
    offered = rereading.without_forgotten_words(writer, digest, safe.messages, lost_anywhere)
    safe, is_realigned = replace(safe, messages=_without_needless_voids(db, digest, offered)), False
    if row := find_conversation(db, digest):
        known = queries.describe(db, [row])[row]
        if PROMPTS_ONLY in safe.header.details and PROMPTS_ONLY not in known.labels:
            return Stored(Outcome.UNCHANGED)
        if safe.is_placed_by_guess and known.project and "/" not in safe.header.project:
            safe = replace(safe, header=replace(safe.header, project=known.project, project_keys=()))
        if not safe.is_partial and (messages := _aligned(writer, row, safe)) is not None:
            leaf = next((message.key for message in reversed(messages) if message.kind == TURN), None)
            safe, is_realigned = replace(safe, messages=messages, header=replace(safe.header, leaf=leaf)), True
    stored = own_copies.store(
        writer, safe.key, safe.header, safe.messages, RULES_VERSION, is_local=is_local, is_log=safe.is_log
    )
    if ruling.stays_from and stored.outcome in (Outcome.ADDED, Outcome.UPDATED):
        cutting.settle(writer, digest, ruling)
    for picture in safe.pictures:
        assets.save(db, record_id(digest, picture.message), picture.id, picture.data)
    judging.pass_on_forgets(writer, digest)
    setattr(report, stored.outcome.value, getattr(report, stored.outcome.value) + 1)
    report.messages += stored.turns
    report.kept_local += is_local and stored.outcome is Outcome.ADDED
    return stored._replace(is_realigned=is_realigned)


def _without_needless_voids(db: Library, digest: str, offered: Sequence[Message]) -> tuple[Message, ...]:
    """A void is stored only in place of a record that exists."""
    names = {message.key: record_id(digest, message.key) for message in offered if message.kind == VOID}
    held = holdings_of(db, names.values()) if names else {}
    return tuple(message for message in offered if message.kind != VOID or names[message.key] in held)


def _without_repeats(writer: Writer, safe: Redacted, searched: Set[Fingerprint]) -> Redacted:
    """Hide this reading's secrets in the stored turns, and those of earlier readings in this one."""
    digest, texts = safe.key.digest(), [safe.header.title, *[m.text for m in safe.messages if m.kind != USAGE]]
    answers = _secret_answers(writer.db, digest, safe.messages)
    seen_secrets.remember(writer, digest, safe.secrets | answers)
    seen_secrets.remember_everywhere(writer, safe.bare_secrets)
    repeated = seen_secrets.repeated_in(writer.db, digest, texts, safe.secrets)
    repeated |= seen_secrets.seen_anywhere(writer.db, texts, searched) | safe.repeats
    if not repeated:
        return safe
    hiding = Hiding(repeated)  # All at once, since one may be a part of another.
    messages = tuple(redacted_message(m, hiding) if hiding.occurs_in(all_text_of(m)) else m for m in safe.messages)
    return replace(safe, header=redacted_header(safe.header, hiding), messages=messages)


def _secret_answers(db: Library, digest: str, messages: Sequence[Message]) -> set[str]:
    """Find the requests that are one made-up word, in answer to a question about a credential."""
    found = set()
    for turn in messages:
        if turn.role == "user" and turn.kind == TURN and turn.parent and (word := _LONE_WORD.fullmatch(turn.text)):
            stored = (
                held.message for group in holdings_of(db, [record_id(digest, turn.parent)]).values() for held in group
            )
            question = next((message.text for message in (*messages, *stored) if message.key == turn.parent), "")
            if is_secret_answer(question, word[1]):
                found.add(word[1].lower())
    return found


def _aligned(writer: Writer, row: int, safe: Redacted) -> tuple[Message, ...] | None:
    """Align turns with the stored ones, or return None if not needed. Web chats have stable ids, so never need it."""
    digest, offered = safe.key.digest(), [message for message in safe.messages if message.kind == TURN]
    keys = [turn.key for turn in offered]
    if safe.header.url or [turn.parent for turn in offered[1:]] != keys[:-1] or [safe.header.leaf] != keys[-1:]:
        return None
    forgets = [forget for forget in removal_records.standing_forgets(writer.db, digest) if forget.message]
    _, header, messages = queries.everything_shown(writer.db, row)
    turns = {message.key: message for message in messages if message.kind == TURN}
    voided = {message.key for message in safe.messages if message.kind == VOID}
    is_marked = any(fingerprints.is_fingerprint(forget.id) for forget in forgets)
    if not is_marked and not any(map(fingerprints.has_unstable_key, (*offered, *turns.values()))):
        return None
    # A forgotten turn that is now worded differently would pass for a new one.
    banned = {forget.message for forget in forgets}
    gone = {key for key in safe.reworded if record_id(digest, key) in banned}
    branch = path_to([Turn(t.position, t.time or 0, t.key, t.parent) for t in turns.values()], header.leaf)
    stored = [turns[key] for key in branch if key not in voided]
    return alignment.aligned(digest, stored, safe.messages, forgets, taken=set(turns), gone=gone)


def add_tally(report: ImportReport, tally: Tally) -> None:
    report.empty += tally.empty
    report.skipped += sum(tally.skipped.values())
    report.skipped_reasons.update(tally.skipped)
    report.warnings += [warning for warning in dict.fromkeys(tally.warnings) if warning not in report.warnings]
