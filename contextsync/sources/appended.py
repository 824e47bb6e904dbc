"""Feed a chat from a log that only grows, starting near where the last reading ended.

A reading resumes at the latest turn before which all is settled. The few lines that gave the chat its labels are
read again first, since a cursor may hold no text.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from functools import wraps
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, Counts, NeedsEverythingError
from contextsync.sources.compressed import Landmarks
from contextsync.sources.json_files import is_log, read_objects
from contextsync.sources.jsonl import ANY_OBJECT, Bookmark, JsonLines, open_lines
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject

T = TypeVar("T")
_Read = Callable[[T, Path, Cursor, Tally], Iterator[Conversation]]

_LABELS = attrgetter("id", "folder", "title", "branch", "model", "created", "updated")
_FIRST_RECORD = -1


class _Checkpoint(msgspec.Struct, array_like=True):
    end: Bookmark = Bookmark()
    start: Bookmark = Bookmark()
    counts: Counts = msgspec.field(default_factory=Counts)
    labels: dict[int, int] = {}
    """For each label, the offset of the line that last set it. That of the first record is here too."""
    landmarks: Landmarks = {}
    notes: bytes = b""


_CHECKPOINT = msgspec.msgpack.Decoder(_Checkpoint)


class _Part(msgspec.Struct, array_like=True):
    mark: bytes
    state: bytes


def records(path: Path, chat: Chat, cursor: Cursor, tally: Tally, *, at_requests: bool = False) -> Iterator[JsonObject]:
    """Give each record to the chat before asking for the next.

    Use `at_requests` where a later line may revise the assistant's turns since the last request.
    """
    if not is_log(path):
        yield from read_objects(path, tally)
        return
    with _reopened(path, cursor) as (lines, point):
        if point.start.offset:
            yield from [lines.record_at(offset) for offset in sorted(set(point.labels.values()))]
            chat.go_on_from(_copied(point.counts))
        labels, offsets, counts = _LABELS(chat), dict(point.labels), chat.counts
        for offset, number, record in lines.records(point.start):
            offsets.setdefault(_FIRST_RECORD, offset)
            before = _copied(counts)
            is_settled = not chat.awaits_results
            yield record
            if counts.numbered > before.numbered and (chat.last_role == "user" or (is_settled and not at_requests)):
                point = replace(point, start=Bookmark(offset, number - 1), counts=before, labels=dict(offsets))
            if labels != (now := _LABELS(chat)):
                offsets |= {n: offset for n, (old, new) in enumerate(zip(labels, now, strict=True)) if old != new}
                labels = now
        cursor.state = msgspec.msgpack.encode(replace(point, end=lines.bookmark()))
    tally.skipped.update(lines.skipped)


def starting_over_if_needed(read: _Read[T]) -> _Read[T]:
    """For an agent's `read` that may raise NeedsEverythingError, before it has yielded anything."""

    @wraps(read)
    def patient_read(agent: T, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        try:
            yield from read(agent, store, cursor, tally)
        except NeedsEverythingError:
            cursor.state = b""
            yield from read(agent, store, cursor, tally)

    return patient_read


def preview(path: Path, cursor: Cursor) -> Iterator[JsonObject]:
    """Look ahead at what `records` will find from its resting place on."""
    with _reopened(path, cursor) as (lines, point):
        yield from (record for _, _, record in lines.records(point.start))


@contextmanager
def notes(path: Path, cursor: Cursor, kind: type[T]) -> Iterator[T]:
    """Around `records`: what else a reader must remember. It is made anew whenever the log is read from its start."""
    with _reopened(path, cursor) as (_, point):
        kept = msgspec.msgpack.decode(point.notes, type=kind) if point.start.offset and point.notes else kind()
    yield kept
    with suppress(msgspec.DecodeError):  # The reader may have given up before the end.
        point = _CHECKPOINT.decode(cursor.state)
        cursor.state = msgspec.msgpack.encode(replace(point, notes=msgspec.msgpack.encode(kept)))


def each_part(parts: Sequence[Path], cursor: Cursor) -> Iterator[tuple[Path, Cursor]]:
    """Give each file of one log a cursor of its own.

    Any change but at the very end moves later turns. Only a whole reading can be aligned, so all then start over.
    """
    before: list[_Part] = []
    with suppress(msgspec.DecodeError):
        before = msgspec.msgpack.decode(cursor.state, type=list[_Part])
    marks = [_mark(part) for part in parts]
    changed = [place for place, old in enumerate(before) if marks[place : place + 1] != [old.mark]]
    last = len(before) - 1
    if changed and not (changed == [last] and last < len(parts) and _has_only_grown(parts[last], before[last].state)):
        before = []
    cursors = [Cursor(before[place].state if place < len(before) else b"") for place in range(len(parts))]
    yield from zip(parts, cursors, strict=True)
    cursor.state = msgspec.msgpack.encode([_Part(mark, own.state) for mark, own in zip(marks, cursors, strict=True)])


def _mark(part: Path) -> bytes:
    status = part.stat()
    return hashlib.blake2b(ascii((part.name, status.st_size, status.st_mtime_ns)).encode(), digest_size=8).digest()


def _has_only_grown(part: Path, state: bytes) -> bool:
    with _reopened(part, Cursor(state)) as (_, point):
        return bool(point.end.offset)


@contextmanager
def _reopened(path: Path, cursor: Cursor) -> Iterator[tuple[JsonLines[dict[str, Any]], _Checkpoint]]:
    """Give the cursor's checkpoint if it still holds, or else one at the start."""
    point = _Checkpoint()
    with suppress(msgspec.DecodeError):
        point = _CHECKPOINT.decode(cursor.state)
    with open_lines(path, ANY_OBJECT, point.landmarks) as lines:
        if not (point.counts.turns and _FIRST_RECORD in point.labels and lines.continues(point.end)):
            point.landmarks.clear()
            point = _Checkpoint(landmarks=point.landmarks)
        yield lines, point


def _copied(counts: Counts) -> Counts:
    return replace(counts, plans=copy(counts.plans))
