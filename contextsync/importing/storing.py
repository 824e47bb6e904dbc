"""Store cleaned conversations in batches, and account for each."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from contextsync.importing.cleaning import Cleaned
from contextsync.importing.reports import ImportReport
from contextsync.library import own_copies, removing
from contextsync.library.own_copies import Outcome, Stored
from contextsync.library.rows import copies_where, find_conversation
from contextsync.library.writer import Writer
from contextsync.redaction import RULES_VERSION
from contextsync.sources.model import PROMPTS_ONLY, Tally

T = TypeVar("T")

_BATCH_BYTES = 8 << 20
"""Bounds memory, the work that a crash undoes, and how long another writer waits."""


def batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def store(writer: Writer, cleaned: Cleaned, report: ImportReport) -> Stored:
    conversation = find_conversation(writer.db, cleaned.key.digest())
    copies = copies_where(writer.db, "conversation = ?", conversation) if conversation else []
    sketches = [copy for copy in copies if copy.header and PROMPTS_ONLY in copy.header.details]
    if PROMPTS_ONLY not in cleaned.header.details:
        for sketch in sketches:
            removing.drop(writer, sketch)
    elif len(sketches) < len(copies):
        return Stored(Outcome.UNCHANGED)

    stored = own_copies.store(writer, cleaned.key, cleaned.header, cleaned.messages, RULES_VERSION)
    setattr(report, stored.outcome.value, getattr(report, stored.outcome.value) + 1)
    report.messages += stored.turns
    return stored


def add_tally(report: ImportReport, tally: Tally) -> None:
    report.empty += tally.empty
    report.skipped += sum(tally.skipped.values())
    report.skipped_reasons.update(tally.skipped)
    report.warnings += [warning for warning in dict.fromkeys(tally.warnings) if warning not in report.warnings]
