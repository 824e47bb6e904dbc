"""Say where an error was met before, and what made it go away."""

import posixpath

from contextsync.base.kinds import REMOVED
from contextsync.base.times import to_datetime
from contextsync.errors import UsageError
from contextsync.library.lookup import fixes, queries, threads, transcripts
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.redaction import Redactor
from contextsync.results import Change, Fix
from sync_protocol.records import record_id

_MOST_CHANGES = 3


def earlier_fixes(db: Library, text: str, limit: int, redactor: Redactor) -> list[Fix]:
    if not text.strip():
        raise UsageError("Give the error's text, or - to read it from standard input.")
    # Guests may be many, and must not crowd out the person's own.
    found = [
        met for guests in (False, True) for met in fixes.similar(db, redactor.redact(text), limit, of_guests=guests)
    ]
    found = sorted(found, key=lambda met: not met.resolved)[:limit] if len(found) > limit else found
    about = queries.describe(db, {conversation_of(met.row) for met in found})
    return [
        Fix(
            conversation_id=conversation.conversation_id,
            record_id=met.record_id,
            provider=conversation.provider,
            title=conversation.title,
            project=conversation.project,
            timestamp=to_datetime(met.time),
            devices=conversation.devices,
            guest=conversation.guest,
            citation=transcripts.citation(conversation, met.record_id),
            error=met.error,
            command=met.command,
            files=tuple(dict.fromkeys(met.edits.values())),
            changes=_changes(db, met),
            commands=tuple(met.commands),
            resolved=met.resolved,
        )
        for met in found
        for conversation in [about[conversation_of(met.row)]]
    ]


def _changes(db: Library, met: fixes.Met) -> tuple[Change, ...]:
    rows = sorted(met.edits, key=lambda row: posixpath.basename(met.edits[row]) in met.error)[::-1][:_MOST_CHANGES]
    edits, changes = queries.passages(db, rows), []
    for edit in map(edits.__getitem__, rows):
        name = record_id(threads.digest_of(db, conversation_of(edit.row)), f"{edit.key}/{REMOVED}")
        removed = queries.passages(db, filter(None, [queries.find_record(db, name)])).values()
        path, _, added = edit.text.partition("\n")
        changes.append(Change(path=path, added=added, removed="".join(old.text.partition("\n")[2] for old in removed)))
    return tuple(changes)
