"""Import what is new in agents' stores."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from contextsync.base.batching import batches
from contextsync.importing import commit
from contextsync.importing.redacting import Redacted
from contextsync.importing.reports import ImportReport
from contextsync.importing.scan import Store
from contextsync.importing.worker import Event, Finished, Job, Work, read_here, read_in_subprocess
from contextsync.library import cursors
from contextsync.library.approvals import Approval
from contextsync.library.cursors import Seen
from contextsync.library.database import Library
from contextsync.library.writer import Writer, writing
from contextsync.results import Progress

_WORTH_A_SECOND_PROCESS_BYTES = 32 << 20


@dataclass
class _Reading:
    store: Store
    job: Job
    size: int
    held_back: dict[str, bool]
    digests: list[str] = field(default_factory=list)
    overtaken: bool = False


def import_stores(
    db: Library,
    stores: Sequence[Store],
    approvals: list[Approval],
    patterns: tuple[str, ...],
    report: ImportReport,
    progress: Progress,
) -> None:
    seen = seen_before(db, stores)
    readings = []
    waiting: dict[str, set[str]] = defaultdict(set)
    for store in stores:
        before = seen.get(store.name)
        held_back = msgspec.json.decode(before.held_back) if before and before.held_back else {}
        if before and before.stamp == store.stamp:
            waiting[store.agent.name].update(name for name, is_new in held_back.items() if is_new)
        else:
            job = Job(store.agent.name, os.fsencode(store.path), cursors.reader_state(db, store.name))
            readings.append(_Reading(store, job, _size(store), held_back))

    work = Work([reading.job for reading in readings], patterns, approvals)
    unread_bytes = sum(reading.size for reading in readings if not reading.job.state)
    is_large = unread_bytes > _WORTH_A_SECOND_PROCESS_BYTES and (os.cpu_count() or 1) > 1
    events = _attributed(read_in_subprocess(work) if is_large else read_here(work), readings, progress)
    for batch in batches(events, lambda item: item[1].size() if isinstance(item[1], Redacted) else 200):
        with writing(db) as writer:
            _write(writer, batch, report)

    for reading in readings:
        waiting[reading.job.provider].update(name for name, is_new in reading.held_back.items() if is_new)
    report.waiting += sorted(f"{provider}: {name}" for provider, names in waiting.items() for name in names)
    known = cursors.conversations_in(db, (store.name for store in stores))
    report.unchanged += len(known.difference(*(reading.digests for reading in readings)))


def seen_before(db: Library, stores: Iterable[Store]) -> dict[str, Seen]:
    providers = {store.agent.name for store in stores}
    return {name: seen for provider in providers for name, seen in cursors.stamps(db, provider).items()}


def _attributed(
    events: Iterator[Event], readings: list[_Reading], progress: Progress
) -> Iterator[tuple[_Reading, Event]]:
    place, done, total = 0, 0, sum(reading.size for reading in readings)
    for event in events:
        yield readings[place], event
        if isinstance(event, Finished):
            done += readings[place].size
            place += 1
            progress(done, total)


def _write(writer: Writer, batch: list[tuple[_Reading, Event]], report: ImportReport) -> None:
    """A store's conversations and its cursor commit together."""
    for reading in {id(reading): reading for reading, _ in batch}.values():
        # Discard a partial reading if another process has moved or reset its cursor meanwhile.
        state = reading.job.state
        reading.overtaken |= bool(state) and cursors.reader_state(writer.db, reading.store.name) != state
    for reading, event in batch:
        if reading.overtaken:
            continue
        if isinstance(event, Redacted):
            commit.store(writer, event, report)
            reading.digests.append(event.key.digest())
        elif event.failure:
            report.unreadable.append(event.failure)
        else:
            commit.add_tally(report, event.tally())
            reading.held_back |= event.held_back
            held_back = msgspec.json.encode(reading.held_back).decode() if reading.held_back else None
            seen = Seen(reading.store.stamp, held_back)
            cursors.save(writer.db, reading.store.name, reading.job.provider, seen, event.state, reading.digests)


def _size(store: Store) -> int:
    with suppress(OSError):
        return store.path.stat().st_size
    return 0
