"""Change one conversation's rows, and work out what is shown afterwards."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from contextsync.base.kinds import CONTINUES
from contextsync.library.changes import titles
from contextsync.library.fulltext.index import GIVEN_TITLE, Index, heading
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import (
    MESSAGE_COLUMNS,
    Copy,
    Marks,
    copies_where,
    decode_details,
    encode,
    encode_details,
    encode_list,
    message_from,
    winning_header,
)
from contextsync.library.storage.schema import first_row, rows_of
from sync_protocol import format_1
from sync_protocol.merge import message_rank
from sync_protocol.records import TURN, Header, Message

_COLUMNS = attrgetter("kind", "role", "time", "position", "key", "parent", "text")


class Holding(msgspec.Struct, frozen=True, gc=False):
    """One copy's variant of a message."""

    row: int
    shown: bool
    copy: int
    rules: int
    message: Message


def holdings_of(db: Library, record_ids: Iterable[str]) -> dict[str, list[Holding]]:
    rows = db.execute(
        f"SELECT m.record_id, m.id, m.shown, h.copy, h.rules, {MESSAGE_COLUMNS} FROM json_each(?) j"
        " CROSS JOIN messages m ON m.record_id = j.value CROSS JOIN holdings h ON h.message = m.id",
        (encode_list(record_ids),),
    )
    found = defaultdict(list)
    for record_id, row, shown, copy, rules, *columns in rows:
        found[record_id].append(Holding(row, bool(shown), copy, rules, message_from(columns)))
    return dict(found)


def same_content(one: Message, other: Message) -> bool:
    return one == replace(other, revision=one.revision)


class Editing(AbstractContextManager["Editing"]):
    """A batch of changes to one conversation. At its end, the header, counts and index are updated."""

    def __init__(self, db: Library, index: Index, conversation: int) -> None:
        self._db = db
        self._index = index
        self._conversation = conversation
        self._turns = 0
        self._last_row: int = db.execute(
            "SELECT max(id) FROM messages WHERE id BETWEEN ? AND ?", rows_of(conversation)
        ).fetchone()[0] or first_row(conversation)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._settle_conversation()

    def copies(self) -> list[Copy]:
        return copies_where(self._db, "conversation = ?", self._conversation)

    def set_header(self, copy: int, header: Header | None, rules: int, marks: Marks) -> None:
        self._db.execute(
            "UPDATE copies SET header = ?, rules = ?, pending = ?, generation = ? WHERE id = ?",
            (header and encode(header), rules, *marks, copy),
        )

    def add(self, messages: Mapping[str, Message], copy: int, rules: int, marks: Marks) -> None:
        """Store messages that are new to the library, given by record id."""
        rows = self._insert(messages, shown=True)
        self._hold(rows.start, messages.values(), copy, rules, marks)
        self._index.add_all(rows, messages.values())
        self._turns += [message.kind for message in messages.values()].count(TURN)

    def add_variant(self, record_id: str, held: list[Holding], new: Holding, marks: Marks) -> None:
        """Add or replace a copy's variant of a message that the library already has."""
        row = next((old.row for old in held if same_content(old.message, new.message)), None)
        if row is None:
            [row] = self._insert({record_id: new.message}, shown=False)
        others = [old for old in held if old.copy != new.copy]
        self._release(old for old in held if old.copy == new.copy)
        self._hold(row, [new.message], new.copy, new.rules, marks)
        self._settle_message(record_id, held, [*others, replace(new, row=row)])

    def withdraw(self, record_ids: Collection[str], copy: int) -> bool:
        """Tell whether the copy held any of the messages."""
        held_any = False
        for record_id, held in holdings_of(self._db, record_ids).items():
            if leaving := [old for old in held if old.copy == copy]:
                self._release(leaving)
                self._settle_message(record_id, held, [old for old in held if old.copy != copy])
                held_any = True
        return held_any

    def record_ids(self, copy: int) -> list[str]:
        rows = self._db.execute(
            "SELECT record_id FROM holdings JOIN messages ON id = message WHERE message BETWEEN ? AND ? AND copy = ?",
            (*rows_of(self._conversation), copy),
        )
        return [record_id for (record_id,) in rows]

    def _insert(self, messages: Mapping[str, Message], *, shown: bool) -> range:
        rows = range(self._last_row + 1, self._last_row + 1 + len(messages))
        self._last_row += len(messages)
        # Binding None is several times slower than binding a number, and most messages have no details.
        # OR FAIL spares SQLite a journal for each row, as does CASE in place of a function. Any error ends the
        # transaction.
        self._db.executemany(
            "INSERT OR FAIL INTO messages (id, record_id, shown, kind, role, time, position, key, parent, "
            "text, details)"
            f" VALUES (?, ?, {shown:d}, ?, ?, ?, ?, ?, ?, ?, CASE WHEN ? THEN ? END)",
            [
                (row, name, *_COLUMNS(message), *((1, encode(message.details)) if message.details else (0, 0)))
                for row, (name, message) in zip(rows, messages.items(), strict=True)
            ],
        )
        return rows

    def _hold(self, first: int, messages: Iterable[Message], copy: int, rules: int, marks: Marks) -> None:
        """Link a copy to the messages in a range of rows."""
        self._db.execute(
            "INSERT OR FAIL INTO holdings SELECT ? + key, ?, value, ?, ?, ? FROM json_each(?)",
            (first, copy, rules, *marks, encode_list(message.revision for message in messages)),
        )

    def _release(self, holdings: Iterable[Holding]) -> None:
        self._db.executemany(
            "DELETE FROM holdings WHERE message = ? AND copy = ?", [(old.row, old.copy) for old in holdings]
        )

    def _settle_message(self, record_id: str, before: list[Holding], after: list[Holding]) -> None:
        shown = next(old for old in before if old.shown)
        remaining = {holding.row for holding in after}
        if remaining == {shown.row} == {old.row for old in before}:
            return
        winner = max(after, key=lambda holding: message_rank(holding.message, holding.rules), default=None)
        if winner is None or winner.row != shown.row:
            self._hide(shown.row, shown.message)
            if winner:
                self._show(winner.row, winner.message)
                self._db.execute("UPDATE messages SET shown = (id = ?) WHERE record_id = ?", (winner.row, record_id))
        for row in {old.row for old in before} - remaining:
            self._db.execute("DELETE FROM messages WHERE id = ?", (row,))
        if winner is None:
            self._db.execute("DELETE FROM assets WHERE record_id = ?", (record_id,))

    def _show(self, row: int, message: Message) -> None:
        self._index.add(row, message.kind, message.text)
        self._turns += message.kind == TURN

    def _hide(self, row: int, message: Message) -> None:
        self._index.remove(row, message.kind, message.text)
        self._turns -= message.kind == TURN

    def _settle_conversation(self) -> None:
        db, conversation = self._db, self._conversation
        copies = self.copies()
        empty = [copy for copy in copies if copy.header is None and not self.record_ids(copy.row)]
        db.executemany("DELETE FROM copies WHERE id = ?", [(copy.row,) for copy in empty])

        new = winning_header(copies)
        title, details = db.execute(
            f"SELECT {GIVEN_TITLE}, details FROM conversations WHERE id = ?", (conversation,)
        ).fetchone()
        shown = new.title or titles.derived(db, conversation)
        self._index.retitle(conversation, heading(title, decode_details(details)), heading(new.title, new.details))
        if len(empty) == len(copies):
            db.execute("DELETE FROM conversations WHERE id = ?", (conversation,))
            return
        db.execute(
            "UPDATE conversations SET turns = turns + ?, created_at = ?,"
            " updated_at = ?, project = ?, title = ?, branch = ?, model = ?, url = ?, leaf = ?, details = ?,"
            " title_is_derived = ?, continues = ?, project_keys = ? WHERE id = ?",
            (
                *(self._turns, new.created_at, new.updated_at or new.created_at),
                *(format_1.project_of(new), shown, new.branch, new.model, new.url, new.leaf),
                *(encode_details(new.details), shown != new.title, new.details.get(CONTINUES)),
                *(" ".join(new.project_keys), conversation),
            ),
        )
