"""Records as they are stored in rows."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from contextsync.library.storage.database import Library
from sync_protocol.merge import header_rank
from sync_protocol.records import Header, Message

MESSAGE_COLUMNS = "m.key, m.role, m.text, m.position, m.parent, m.time, h.revision, m.kind, m.details"
"""Of `messages m` joined with `holdings h`, in the order of Message's fields."""

_ENCODER = msgspec.json.Encoder(order="deterministic")
_HEADER = msgspec.json.Decoder(Header)
_DETAILS = msgspec.json.Decoder(dict[str, str])


class Marks(NamedTuple):
    """A row's sync state: whether it waits to be pushed, and when it was last seen in the vault. See the schema."""

    pending: int | None
    generation: int | None


LOCAL_ONLY = Marks(None, None)


class Copy(msgspec.Struct, frozen=True):
    row: int
    conversation: int
    id: str
    cleared: tuple[str, ...]
    device: str
    header: Header | None
    rules: int
    imported_revision: int | None
    marks: Marks


def copies_where(db: Library, condition: str, *values: object) -> list[Copy]:
    rows = db.execute(
        "SELECT id, conversation, copy_id, cleared, device, header, rules, imported_revision,"
        f" pending, generation FROM copies WHERE {condition} ORDER BY id",
        values,
    )
    return [
        Copy(
            row,
            conversation,
            copy_id,
            tuple(cleared.split()),
            device,
            header and _HEADER.decode(header),
            rules,
            imported_revision,
            Marks(*marks),
        )
        for row, conversation, copy_id, cleared, device, header, rules, imported_revision, *marks in rows
    ]


def winning_header(copies: Iterable[Copy]) -> Header:
    headers = [(copy.header, copy.rules) for copy in copies if copy.header is not None]
    if len(headers) > 1:
        headers.sort(key=lambda candidate: header_rank(*candidate))
    return headers[-1][0] if headers else Header()


def find_conversation(db: Library, digest: str) -> int | None:
    row = db.execute("SELECT id FROM conversations WHERE digest = ?", (digest,)).fetchone()
    return int(row[0]) if row else None


def message_from(columns: Sequence[Any]) -> Message:
    key, role, text, position, parent, time, revision, kind, details = columns
    return Message(key, role, text, position, parent, time, revision, kind, decode_details(details))


def encode(value: object) -> str:
    return _ENCODER.encode(value).decode()


def encode_list(values: Iterable[object]) -> str:
    """For json_each, which has no limit on the number of values."""
    return encode(list(values))


def encode_details(details: dict[str, str]) -> str | None:
    return encode(details) if details else None


def decode_details(column: str | None) -> dict[str, str]:
    return _DETAILS.decode(column) if column else {}
