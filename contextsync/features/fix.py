"""Say where an error was met before, and what made it go away."""

from contextsync.base.times import to_datetime
from contextsync.errors import UsageError
from contextsync.library.lookup import fixes, queries, transcripts
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.redaction import Redactor
from contextsync.results import Fix


def earlier_fixes(db: Library, text: str, limit: int, redactor: Redactor) -> list[Fix]:
    if not text.strip():
        raise UsageError("Give the error's text, or - to read it from standard input.")
    found = fixes.similar(db, redactor.redact(text), limit)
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
            files=tuple(met.files),
            commands=tuple(met.commands),
            resolved=met.resolved,
        )
        for met in found
        for conversation in [about[conversation_of(met.row)]]
    ]
