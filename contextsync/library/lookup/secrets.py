"""Count the markers that redaction has left, and the times that agents read places for secrets.

The values were never stored.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from contextsync.base.kinds import COMMAND, PATH
from contextsync.base.times import to_datetime
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters, conversation_condition
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from contextsync.redaction.secret_places import is_secret_file, place_read_by
from sync_protocol.merge import REDACTION_MARKER

_READ = "read"
# A user name in a path is redacted too, but is not a secret to revoke.
_KIND = re.compile(r"\[REDACTED:(?!forgotten)(?!user\])([a-z-]{1,32})\]")


@dataclass(frozen=True, kw_only=True)
class Secret:
    """One kind of secret in one conversation."""

    kind: str
    count: int
    conversation_id: str
    provider: str
    title: str
    project: str
    devices: tuple[str, ...]
    timestamp: datetime | None
    """Of the latest message that held one."""
    record_id: str
    place: str = ""
    """For the kind `read`: the file or the program, such as `.env`, from which an agent read secrets."""


def redacted(db: Library, filters: Filters) -> list[Secret]:
    """The latest come first."""
    condition, values = conversation_condition(db, filters)
    found: dict[tuple[int, str, str], list[tuple[int, str]]] = defaultdict(list)
    for conversation, time, record_id, text in db.execute(
        "SELECT c.id, coalesce(time, updated_at, 0), record_id, text FROM messages m CROSS JOIN conversations c"
        f" ON c.id = m.id >> {SLOT_BITS} WHERE shown AND instr(text, ?) AND {condition}",
        (REDACTION_MARKER, *values),
    ):
        if time >= (filters.since or 0):
            for kind in _KIND.findall(text):
                found[conversation, kind, ""].append((time, record_id))
    for conversation, time, record_id, kind, text in db.execute(
        "SELECT c.id, coalesce(time, updated_at, 0) AS moment, record_id, kind, text FROM messages m"
        f" CROSS JOIN conversations c ON c.id = m.id >> {SLOT_BITS}"
        f" WHERE shown AND kind IN (?, ?) AND moment >= ? AND {condition}",
        (PATH, COMMAND, filters.since or 0, *values),
    ):
        if place := (text if is_secret_file(text) else "") if kind == PATH else place_read_by(text):
            found[conversation, _READ, place].append((time, record_id))
    about = queries.describe(db, {conversation for conversation, *_ in found})
    return [
        Secret(
            kind=kind,
            count=len(uses),
            conversation_id=about[row].conversation_id,
            provider=about[row].provider,
            title=about[row].title,
            project=about[row].project,
            devices=about[row].devices,
            timestamp=to_datetime(max(uses)[0] or None),
            record_id=max(uses)[1],
            place=place,
        )
        for (row, kind, place), uses in sorted(found.items(), key=lambda entry: max(entry[1]), reverse=True)
    ]
