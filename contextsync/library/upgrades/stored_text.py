"""Bring the index and the stored text up to this release, and to the user's patterns."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from contextsync.library.changes import erasure, judging, outbox
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import applied_patterns, rules, stored_evidence, verdicts
from contextsync.library.fulltext import index
from contextsync.library.lookup import queries
from contextsync.library.storage import assets, state
from contextsync.library.storage.database import Library, recreate_without_indexes, transaction, upgrade_lock
from contextsync.library.storage.rows import LOCAL_ONLY, copies_where
from contextsync.library.storage.schema import rows_of
from contextsync.redaction import RULES_VERSION, Redactor, forgotten
from contextsync.redaction.fields import redacted_again, redacted_upload, up_to_date
from sync_protocol.records import Put

_SUSPICIOUS_SHARE, _SUSPICIOUS_COUNT = 0.25, 200


def upgrade(db: Library, path: Path) -> None:
    """Rebuild an outdated index, and pass every copy through newer redaction rules."""
    with upgrade_lock(path):
        if not index.is_readable(db):
            recreate_without_indexes(db, path)
    with writing(db) as writer:
        if not index.is_current(db):
            index.rebuild(db)
            for (conversation,) in db.execute("SELECT id FROM conversations").fetchall():
                with writer.edit(conversation):
                    pass  # Closing an edit recomputes the derived title.
        if (state.read(db).rules_version) < RULES_VERSION:
            if not verdicts.judged(db):
                _give_first_verdicts(writer)
            _apply_built_in_rules(writer)
            state.update(db, rules_version=RULES_VERSION)


def apply_patterns(db: Library, patterns: Sequence[str], *, however_many: bool = False) -> int:
    """Redact what is stored, here and through the next push everywhere. Return how many messages changed.

    It cannot be undone, so patterns that would change much of the library wait for `however_many`.
    """
    with transaction(db):
        applied_patterns.keep_only(db, patterns)
    if not however_many and applied_patterns.covers(db, patterns):
        return 0
    redactor = Redactor(patterns)
    with writing(db) as writer:
        changes = _changes(db, redactor)
        count = sum(len(put.messages) for put, _ in changes)
        [total] = db.execute("SELECT count(*) FROM holdings").fetchone()
        is_suspicious = count > max(total * _SUSPICIOUS_SHARE, _SUSPICIOUS_COUNT) and not however_many
        if is_suspicious and len(fingerprints := list(filter(forgotten.is_fingerprint, patterns))) < len(patterns):
            logging.getLogger("contextsync").warning(
                "The redaction patterns would change %d of %d stored messages, so those were left as they are. "
                "If that is meant, run `contextsync secrets --apply`.",
                *(count, total),
            )
            changes = _changes(db, Redactor(fingerprints)) if fingerprints else []
            count, patterns, redactor = 0, fingerprints, Redactor(fingerprints)
        for put, is_local in changes:
            writer.merge(put, LOCAL_ONLY if is_local else writer.unpublished)
            erasure.request(db)
        _redact_local_parts(db, redactor)
        applied_patterns.record(db, patterns)
    return count


def _changes(db: Library, redactor: Redactor) -> list[tuple[Put, bool]]:
    """List the puts that redact stored text, each with whether its copy is local-only."""
    return [
        (changed, copy.marks == LOCAL_ONLY)
        for copy in copies_where(db, "1")
        for put in outbox.puts_of(db, copy)
        if (changed := redacted_again(put, redactor)[1])
    ]


def _give_first_verdicts(writer: Writer) -> None:
    """Only evidence withdraws a conversation. Nothing is let out, since forgetting may have erased why it stayed."""
    db = writer.db
    own = copies_where(db, "device = ?", device := state.read(db).device)
    stored_evidence.gather(db, device, rules.patterns_in(writer.rules))
    local = queries.describe(db, (copy.conversation for copy in own if copy.marks == LOCAL_ONLY))
    for digest, ruling in judging.rulings_now(writer, [conversation.key for conversation in local.values()]):
        if ruling.withdrawn_from != 0:
            verdicts.save_evidence(
                db, digest, replace(verdicts.evidence_on(db, digest), hold="was local-only before the upgrade")
            )
    judging.judge_all(writer)
    for problem in verdicts.withdrawals(db):
        logging.getLogger("contextsync").warning(problem.for_person)


def _apply_built_in_rules(writer: Writer) -> None:
    db = writer.db
    for copy in copies_where(db, "1"):
        rows = (copy.row, *rows_of(copy.conversation))
        [unpublished] = db.execute(
            "SELECT min(pending) FROM holdings WHERE copy = ? AND message BETWEEN ? AND ?", rows
        ).fetchone()
        # Every device redacts for itself, so only what was unpublished before needs to be pushed.
        marks = copy.marks._replace(pending=copy.marks.pending or unpublished)
        for put in list(outbox.puts_of(db, copy)):
            if put.rules < RULES_VERSION:
                writer.merge(up_to_date(put), marks)
                erasure.request(db)
    _redact_local_parts(db, Redactor())


def _redact_local_parts(db: Library, redactor: Redactor) -> None:
    verdicts.relabel(db, redactor.redact)
    if assets.rewrite(db, lambda data: redacted_upload(data, redactor)):
        erasure.request(db)
