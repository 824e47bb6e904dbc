"""Import what is new in agents' stores."""

import hashlib
import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

import msgspec

from contextsync.base import times
from contextsync.importing import storing
from contextsync.importing.reader import EVENTS, Batch, Encoded, Event, Finished, Job, Unapproved, read_here
from contextsync.importing.reader_processes import read_in_subprocesses
from contextsync.importing.redacting import Redacted
from contextsync.importing.reports import ImportReport
from contextsync.importing.scan import Store, reader_mark, seen_before
from contextsync.importing.spool import spooling
from contextsync.library.changes import judging, removal_records
from contextsync.library.changes.own_copies import Stored
from contextsync.library.changes.writer import Writer
from contextsync.library.device import applied_patterns, approvals, cursors, origins, rules
from contextsync.library.device.approvals import Approval
from contextsync.library.device.cursors import Seen
from contextsync.library.lookup.projects import Projects
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, setting, transaction
from contextsync.library.upgrades import rereading
from contextsync.results import Progress
from contextsync.sources.agent import Cursor
from contextsync.sources.model import Tally

_WORTH_A_SECOND_PROCESS_BYTES = 32 << 20


@dataclass
class _StoreImport:
    store: Store
    job: Job
    size: int
    held_back: dict[str, bool | str]
    digests: list[str] = field(default_factory=list)
    overtaken: bool = False
    is_realigned: bool = False
    """If so, no checkpoint is saved, since only a whole reading can be aligned with the stored turns."""


class TermsChangedError(Exception):
    """The person changed an approval or a rule during an import, so what it has yet to store must be read again."""


class _Terms(NamedTuple):
    """The person's decisions on which a reading depends."""

    approvals: list[Approval]
    kept: str
    has_rules: bool
    rule_patterns: list[str]


def _terms(db: Library) -> _Terms:
    in_force = rules.in_force(db)
    return _Terms(approvals.load(db), approvals.what_is_kept(db), bool(in_force), rules.patterns_in(in_force))


def import_stores(
    db: Library,
    stores: Sequence[Store],
    is_named_file: bool,
    others: dict[str, list[Approval]],
    patterns: tuple[str, ...],
    report: ImportReport,
    progress: Progress,
    max_picture_bytes: int,
) -> None:
    """Raises TermsChangedError. What was stored until then stays."""
    _follow_other_profiles(db, others)
    seen = seen_before(db, stores)
    readings = []
    waiting: dict[str, dict[str, bool | str]] = defaultdict(dict)
    for store in stores:
        before = seen.get(store.name)
        held_back = msgspec.json.decode(before.held_back) if before and before.held_back else {}
        if before and before.stamp == store.stamp:
            waiting[store.agent.name] |= held_back
        else:
            is_same_reader = before and before.stamp.startswith(reader_mark(store.agent))
            job = Job(
                store.agent.name,
                os.fsencode(store.path),
                cursors.reader_state(db, store.name) if is_same_reader else b"",
            )
            readings.append(_StoreImport(store, job, _size(store), held_back))

    if readings:
        terms, known = _terms(db), [tuple(label.id) for label in Projects(db).labels]
        work = Batch(
            [reading.job for reading in readings],
            patterns,
            [*terms.approvals, *([approvals.NAMED_FILE] if is_named_file else [])],
            others,
            terms.kept,
            terms.has_rules,
            terms.rule_patterns,
            max_picture_bytes,
            known,
        )
        _read_and_store(db, work, terms, readings, stores, report, progress)

    for reading in readings:
        waiting[reading.job.provider] |= reading.held_back
    report.waiting += sorted(f"{provider}: {name}" for provider, held in waiting.items() for name in held if held[name])
    report.warnings += sorted(
        {
            f"{name} waits, because the profile {rival} would take it too. Give its folder to one of the two with "
            "`contextsync --profile NAME import --path FOLDER`, and see `contextsync profiles`."
            for held in waiting.values()
            for name, rival in held.items()
            if isinstance(rival, str)
        }
    )
    stored = cursors.conversations_in(db, (store.name for store in stores))
    report.unchanged += len(stored.difference(*(reading.digests for reading in readings)))


def _follow_other_profiles(db: Library, others: dict[str, list[Approval]]) -> None:
    """If other profiles' approvals have changed, look again at the stores that were held back for them."""
    claims = hashlib.sha256(msgspec.json.encode(others)).hexdigest()[:16] if others else ""
    if (state.read(db).other_profiles) != claims:
        with transaction(db):
            cursors.reset_held_back(db)
            state.update(db, other_profiles=claims)


def _read_and_store(
    db: Library,
    work: Batch,
    terms: _Terms,
    readings: list[_StoreImport],
    stores: Sequence[Store],
    report: ImportReport,
    progress: Progress,
) -> None:
    # Reading is the first half of the progress, and storing the second.
    steps, total = accumulate(reading.size for reading in readings * 2), 2 * sum(reading.size for reading in readings)
    began, unfinished = time.time_ns(), deque(readings)
    lost_anywhere = cache(partial(_phrases_forgotten, db, stores))

    def write(writer: Writer, events: list[Event]) -> list[int]:
        if _terms(db) != terms:
            raise TermsChangedError
        batch = [(unfinished.popleft() if isinstance(event, Finished) else unfinished[0], event) for event in events]
        applied_patterns.keep_only(db, work.patterns)
        _write(writer, batch, report, began, keep)
        return [next(steps) for event in events if isinstance(event, Finished)]

    with spooling(db.path.parent, EVENTS) as spool:
        for event in _read(work, readings):
            spool.add_encoded(event.data, event.bare_secrets)
            if event.ends_job:
                progress(next(steps), total)
        keep = partial(
            storing.store,
            report=report,
            import_began=began,
            lost_anywhere=lost_anywhere,
            searched=spool.secrets.fingerprints,
        )
        with setting(db, "synchronous", "NORMAL"):  # An import that a power cut undoes is simply repeated.
            for done in filter(None, spool.stored(db, write)):
                progress(done[-1], total)


def _read(work: Batch, readings: list[_StoreImport]) -> Iterator[Encoded]:
    unread = sum(reading.size for reading in readings if not reading.job.state)
    is_large = unread > _WORTH_A_SECOND_PROCESS_BYTES and len(readings) > 1 and os.cpu_count() != 1
    return read_in_subprocesses(work) if is_large else read_here(work)


def _write(
    writer: Writer,
    batch: list[tuple[_StoreImport, Event]],
    report: ImportReport,
    import_began: int,
    keep: Callable[[Writer, Redacted], Stored],
) -> None:
    """A store's conversations and its cursor commit together."""
    for reading in {id(reading): reading for reading, _ in batch}.values():
        # Discard a partial reading if another process has moved or reset its cursor meanwhile.
        began = reading.job.state
        reading.overtaken |= bool(began) and cursors.reader_state(writer.db, reading.store.name) != began
    for reading, event in batch:
        if reading.overtaken:
            continue
        if isinstance(event, Redacted):
            reading.is_realigned |= keep(writer, event).is_realigned
            reading.digests.append(event.key.digest())
        elif isinstance(event, Unapproved):
            origins.add_lineage(writer.db, event.key, event.lineage, import_began)
            judging.take_evidence(writer, event.key.digest(), event.evidence)
        elif event.failure:
            report.unreadable.append(event.failure)
        else:
            storing.add_tally(report, event.tally())
            reading.held_back |= event.held_back
            held_back = msgspec.json.encode(reading.held_back).decode() if reading.held_back else None
            seen = Seen(reading.store.stamp, held_back)
            position = b"" if reading.is_realigned else event.state
            cursors.save(writer.db, reading.store.name, reading.job.provider, seen, position, reading.digests)


def _phrases_forgotten(db: Library, stores: Sequence[Store]) -> set[str]:
    """Read what was forgotten from the transcripts that still hold it. It is never stored."""
    digests = {forget.conversation for forget in removal_records.standing_forgets(db) if forget.message}
    holding, found = {name for digest in digests for name in cursors.stores_holding(db, digest)}, set[str]()
    for store in stores:
        if store.name in holding:
            with suppress(Exception):  # The import itself reports a store that cannot be read.
                for conversation in store.agent.read(store.path, Cursor(), Tally()):
                    found |= rereading.phrases_forgotten(db, conversation.key.digest(), conversation.messages)
    return found


def _size(store: Store) -> int:
    with suppress(OSError):
        return store.path.stat().st_size
    return 0


def record_waiting(db: Library, waiting: Iterable[str], *, is_complete: bool) -> None:
    """An import that is not complete has read only some stores, and the others' projects may still wait."""
    before, names = state.pairs(db, "waiting_projects"), set(waiting)
    if before and not is_complete:
        for provider, held_back in cursors.held_back(db):
            names |= before.keys() & {f"{provider}: {name}" for name, waits in _decoded(held_back).items() if waits}
    if names != before.keys():
        with transaction(db):
            state.set_pairs(db, "waiting_projects", {name: before.get(name, times.now()) for name in sorted(names)})


def _decoded(held_back: str) -> dict[str, bool | str]:
    return msgspec.json.decode(held_back, type=dict[str, bool | str])
