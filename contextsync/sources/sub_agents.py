"""Read sub-agents' own logs, each from its oldest call that still awaited a result."""

import hashlib
import os
from collections.abc import Callable, Iterator, Set
from pathlib import Path
from typing import TypeVar

import msgspec

from contextsync.sources.jsonl import Bookmark, open_lines

T = TypeVar("T")


class _Tail(msgspec.Struct, array_like=True):
    start: Bookmark = Bookmark()
    end: Bookmark = Bookmark()
    size: int = 0


class SubAgentLogs(msgspec.Struct, array_like=True):
    """Kept in a cursor, so it knows the logs only by hashes of their names."""

    tails: dict[bytes, _Tail] = {}

    def news(self, log: Path, decoder: msgspec.json.Decoder[T], open_calls: Callable[[], Set[str]]) -> Iterator[T]:
        """Take each record in before asking for the next, so that `open_calls` reflects it."""
        name = hashlib.blake2s(os.fsencode(log.name), digest_size=8).digest()
        tail, size = self.tails.get(name, _Tail()), log.stat().st_size
        if size == tail.size:
            return
        with open_lines(log, decoder) as lines:
            start = tail.start if lines.continues(tail.end) else Bookmark()
            others = set(open_calls())
            for offset, number, record in lines.records(start):
                if open_calls() <= others:
                    start = Bookmark(offset, number - 1)
                yield record
            end = lines.bookmark()
        self.tails[name] = _Tail(end if open_calls() <= others else start, end, size)
