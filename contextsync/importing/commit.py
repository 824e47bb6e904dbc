"""Store a redacted conversation, and account for it."""

from contextsync.base.kinds import PROMPTS_ONLY
from contextsync.importing.redacting import Redacted
from contextsync.importing.reports import ImportReport
from contextsync.library import own_copies, removal_records
from contextsync.library.own_copies import Outcome, Stored
from contextsync.library.rows import copies_where, find_conversation
from contextsync.library.writer import Writer
from contextsync.redaction import RULES_VERSION
from contextsync.sources.model import Tally


def store(writer: Writer, safe: Redacted, report: ImportReport) -> Stored:
    conversation = find_conversation(writer.db, safe.key.digest())
    copies = copies_where(writer.db, "conversation = ?", conversation) if conversation else []
    sketches = [copy for copy in copies if copy.header and PROMPTS_ONLY in copy.header.details]
    if PROMPTS_ONLY not in safe.header.details:
        for sketch in sketches:
            removal_records.drop(writer, sketch)
    elif len(sketches) < len(copies):
        return Stored(Outcome.UNCHANGED)

    stored = own_copies.store(writer, safe.key, safe.header, safe.messages, RULES_VERSION)
    setattr(report, stored.outcome.value, getattr(report, stored.outcome.value) + 1)
    report.messages += stored.turns
    return stored


def add_tally(report: ImportReport, tally: Tally) -> None:
    report.empty += tally.empty
    report.skipped += sum(tally.skipped.values())
    report.skipped_reasons.update(tally.skipped)
    report.warnings += [warning for warning in dict.fromkeys(tally.warnings) if warning not in report.warnings]
