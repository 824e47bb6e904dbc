"""How much of each ancestor a conversation holds, and from when."""

import heapq
from collections.abc import Callable, Iterator
from functools import cache

from contextsync.library.device import origins
from contextsync.library.device.turns import LONGEST_CALL
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import find_conversation
from contextsync.library.storage.schema import rows_of
from contextsync.privacy.verdict import Evidence, Origin
from sync_protocol.records import TURN

_ALL = 1 << 62
_REQUESTS = f"SELECT time FROM messages WHERE id BETWEEN ? AND ? AND kind = '{TURN}' AND role = 'user' AND time"


def origins_of(db: Library, digest: str, evidence_on: Callable[[str], Evidence]) -> list[Origin]:
    """An origin without evidence counts as unshared, unless it was only quoted or came through the vault."""
    return [
        Origin(evidence_on(name), shown_at, until)
        for name, shown_at, until in _held(db, digest, evidence_on)
        if evidence_on(name).provider or (name in origins.copied_from(db, digest) and not find_conversation(db, name))
    ]


def _held(db: Library, digest: str, evidence_on: Callable[[str], Evidence]) -> Iterator[tuple[str, int, int]]:
    """A fork holds its origin until they parted, a reader what there was to read, and a file the turn that wrote it."""

    @cache
    def steps(name: str) -> list[tuple[str, int, int]]:
        found = []
        for origin, is_shown, time in origins.links(db, name):
            if not is_shown:
                found.append((origin, 0, _parted_at(db, name, origin)))
            elif time and evidence_on(name).written_at:
                found.append((origin, time, _end_of_turn(db, origin, time)))
            else:
                found.append((origin, time, time or _ALL))
        return found

    # Earliest first, so that a later showing counts only if it holds more, or follows a release.
    waiting, most = [(0, digest, _ALL)], dict[tuple[str, bool], int]()
    while waiting:
        shown_at, name, until = heapq.heappop(waiting)
        seen = name, shown_at > evidence_on(digest).released_until
        if until <= most.get(seen, -1):
            continue
        most[seen] = until
        if name != digest:
            yield name, shown_at, until
        for origin, time, extent in steps(name):
            if time <= until and origin != digest:
                heapq.heappush(waiting, (shown_at or time, origin, extent if time else min(extent, until)))


def _parted_at(db: Library, digest: str, origin: str) -> int:
    """Return the time of a fork's first request that its origin lacks."""
    own, theirs = find_conversation(db, digest), find_conversation(db, origin)
    if not (own and theirs):
        return _ALL
    query = f"SELECT min(time) FROM ({_REQUESTS} EXCEPT {_REQUESTS})"
    return int(db.execute(query, (*rows_of(own), *rows_of(theirs))).fetchone()[0] or _ALL)


def _end_of_turn(db: Library, digest: str, time: int) -> int:
    row = find_conversation(db, digest)
    following = row and db.execute(f"SELECT min(time) FROM ({_REQUESTS} > ?)", (*rows_of(row), time)).fetchone()[0]
    return int(following or time + LONGEST_CALL)
