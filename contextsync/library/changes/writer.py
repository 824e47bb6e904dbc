"""The one way into the library, for imports and pulls alike. Order and repetition of records do not matter."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import msgspec

from contextsync.base.kinds import DIFF, EDIT, PLAN, REMOVED, call_of
from contextsync.library.changes import erasure, fingerprints
from contextsync.library.changes.editing import Editing, Holding, holdings_of
from contextsync.library.device import cursors, origins, verdicts
from contextsync.library.device.rules import in_force
from contextsync.library.fulltext.index import Index
from contextsync.library.lookup import queries
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, setting, transaction
from contextsync.library.storage.rows import Copy, Marks, copies_where, encode, find_conversation
from contextsync.library.storage.schema import rows_of
from contextsync.privacy.verdict import Rule
from sync_protocol.merge import REDACTION_MARKER, Bans, header_rank, message_rank
from sync_protocol.records import (
    TITLE_KEY,
    TURN,
    Clear,
    Drop,
    Forget,
    Header,
    Message,
    Put,
    Record,
    Removal,
    new_id,
    record_id,
)

_REMOVAL: msgspec.json.Decoder[Removal] = msgspec.json.Decoder(Removal)


@contextmanager
def writing(db: Library) -> Iterator["Writer"]:
    # Statement journals stay out of the temporary folder. Left on, this would have VACUUM copy the library into RAM.
    with setting(db, "temp_store", "MEMORY"), transaction(db):
        writer = Writer(db)
        yield writer
        writer.follow_up()
        writer.index.flush()


def removals_where(db: Library, condition: str, *values: object) -> list[Removal]:
    rows = db.execute(f"SELECT record FROM removals WHERE {condition} ORDER BY rowid", values)
    return [_REMOVAL.decode(record) for (record,) in rows]


class Writer:
    """Merges records within one transaction."""

    def __init__(self, db: Library) -> None:
        self.db = db
        self.index = Index(db)
        self._consequences: dict[tuple[str, str], str] = {}
        """Forgets implied by those merged so far: each one's id, by conversation digest and record id."""
        self._newly_forgotten: set[str] = set()
        """The conversations whose forks have yet to follow."""

    @cached_property
    def unpublished(self) -> Marks:
        """The marks for what this device has yet to push."""
        return Marks(state.next_change(self.db), None)

    @cached_property
    def device(self) -> str:
        return state.this_device(self.db)

    @cached_property
    def rules(self) -> list[Rule]:
        return in_force(self.db)

    def merge(self, record: Record, marks: Marks) -> int:
        """Return how many messages were new to their copy, or replaced its variant."""
        if isinstance(record, Put):
            return self._merge_put(record, marks)
        self._merge_removal(record, marks)
        return 0

    def edit(self, conversation: int) -> Editing:
        return Editing(self.db, self.index, conversation)

    def bans(self, digest: str, copy: str, cleared: tuple[str, ...]) -> Bans:
        return Bans.of(digest, copy, cleared, removals_where(self.db, "subject IN (?, ?)", digest, copy))

    def inherit_forgets(self, fork: str) -> bool:
        """Forget in a fork what was forgotten in its origins. Return False if some of that has to stay.

        It stays if the fork and the forget both precede the upgrade, since the person may have meant to keep this copy.
        """
        marks = origins.forgotten_before(self.db, fork)
        if not marks or not (row := find_conversation(self.db, fork)):
            return True
        copied = [(m.key, marks.get(origins.mark_of(m))) for m in queries.everything_shown(self.db, row)[2] if m.time]
        is_upgraded, is_complete = verdicts.evidence_on(self.db, fork).is_upgraded, True
        for key, is_late in (*copied, (TITLE_KEY, marks.get(origins.TITLE_MARK))):
            if is_late and is_upgraded:
                is_complete &= key == TITLE_KEY
            elif is_late is not None:
                self._consequences[fork, record_id(fork, key)] = new_id()
        return is_complete

    def follow_up(self) -> None:
        """Merge the forgets that others imply: of a turn's work, and of its copies in forks."""
        while self._consequences or self._newly_forgotten:
            if not self._consequences:
                for fork in origins.descendants(self.db, self._newly_forgotten.pop()):
                    self.inherit_forgets(fork)
                continue
            (digest, name), forget = self._consequences.popitem()
            known = removals_where(
                self.db, "subject = ? AND instr(record, ?) AND id NOT IN cleared_forgets", digest, name
            )
            if not any(fingerprints.is_fingerprint(old.id) >= fingerprints.is_fingerprint(forget) for old in known):
                self.merge(Forget(forget, digest, name), self.unpublished)

    def _merge_put(self, put: Put, marks: Marks) -> int:
        digest = put.conversation.digest()
        bans = self.bans(digest, put.copy, put.cleared)
        header = bans.surviving(put.header)
        offered: dict[str, Message] = {}
        for message in allowed(put.messages, digest, bans):
            rival = offered.setdefault(name := record_id(digest, message.key), message)
            if rival is not message and message_rank(message, 0) > message_rank(rival, 0):
                offered[name] = message
        if header is None and not offered:
            return 0

        known = find_conversation(self.db, digest)
        held = holdings_of(self.db, offered) if known else {}
        conversation = known or self._add_conversation(put, digest)
        copy = self._copy(put, conversation, marks)
        with self.edit(conversation) as editing:
            if header is not None:
                self._merge_header(editing, copy, header, put.rules, marks)
            fresh = {name: message for name, message in offered.items() if name not in held} if held else offered
            editing.add(fresh, copy.row, put.rules, marks)
            return len(fresh) + self._merge_variants(editing, copy, offered, held, put.rules, marks)

    def _merge_header(self, editing: Editing, copy: Copy, header: Header, rules: int, marks: Marks) -> None:
        old = copy.header
        if old is None or header_rank(header, rules) > header_rank(old, copy.rules):
            editing.set_header(copy.row, header, rules, marks)
            if old and _hides_more(header.title, old.title):
                erasure.request(self.db)
        elif marks.generation is not None and (header, rules) == (old, copy.rules):
            editing.set_header(copy.row, header, rules, marks)

    def _merge_variants(
        self,
        editing: Editing,
        copy: Copy,
        offered: Mapping[str, Message],
        held: Mapping[str, list[Holding]],
        rules: int,
        marks: Marks,
    ) -> int:
        changed = 0
        seen_again = []
        for name, holdings in held.items():
            message = offered[name]
            own = next((holding for holding in holdings if holding.copy == copy.row), None)
            if own and (own.message, own.rules) == (message, rules):
                seen_again.append((*marks, own.row, copy.row))
            elif not own or message_rank(message, rules) > message_rank(own.message, own.rules):
                own_marks = marks
                if own and _hides_more(message.text, own.message.text):
                    erasure.request(self.db)
                    # It tells nothing that the vault lacks, so it still counts as published.
                    if marks.pending and _only_hides(message.text, own.message.text):
                        query = "SELECT generation FROM holdings WHERE message = ? AND copy = ?"
                        own_marks = Marks(marks.pending, self.db.execute(query, (own.row, copy.row)).fetchone()[0])
                editing.add_variant(name, holdings, Holding(0, False, copy.row, rules, message), own_marks)
                changed += 1
        if marks.generation is not None:
            self.db.executemany(
                "UPDATE holdings SET pending = ?, generation = ? WHERE message = ? AND copy = ?", seen_again
            )
        return changed

    def _add_conversation(self, put: Put, digest: str) -> int:
        key = put.conversation
        inserted = self.db.execute(
            "INSERT INTO conversations (digest, provider, provider_id, qualifier) VALUES (?, ?, ?, ?)",
            (digest, key.provider, key.id, key.qualifier),
        )
        assert inserted.lastrowid
        return inserted.lastrowid

    def _copy(self, put: Put, conversation: int, marks: Marks) -> Copy:
        identity = (put.copy, " ".join(sorted(put.cleared)), conversation)
        self.db.execute(
            "INSERT OR IGNORE INTO copies (copy_id, cleared, conversation, device, rules, pending, generation)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*identity, put.device, put.rules, *marks),
        )
        return copies_where(self.db, "(copy_id, cleared, conversation) = (?, ?, ?)", *identity)[0]

    def _merge_removal(self, removal: Removal, marks: Marks) -> None:
        db = self.db
        if db.execute("SELECT 1 FROM removals WHERE id = ?", (removal.id,)).fetchone():
            if marks.generation is not None:
                db.execute("UPDATE removals SET pending = ?, generation = ? WHERE id = ?", (*marks, removal.id))
            return
        subject = None
        copies = []
        match removal:
            case Drop():
                subject = removal.copy
                copies = copies_where(db, "copy_id = ?", subject)
            case Forget():
                subject = removal.conversation
                copies = copies_where(db, "conversation = ?", find_conversation(db, subject))
                cursors.reset(db, subject)
            case Clear():
                self._lift(removal)
        db.execute("INSERT INTO removals VALUES (?, ?, ?, ?, ?)", (removal.id, subject, encode(removal), *marks))
        for copy in copies:
            self._enforce(removal, copy)

    def _lift(self, clear: Clear) -> None:
        for forget in clear.forgets:
            self.db.execute("INSERT OR IGNORE INTO cleared_forgets VALUES (?)", (forget,))
            for (digest,) in self.db.execute("SELECT subject FROM removals WHERE id = ?", (forget,)).fetchall():
                cursors.reset(self.db, digest)
                origins.clear_forgotten(self.db, digest)

    def _enforce(self, removal: Removal, copy: Copy) -> None:
        [digest] = self.db.execute("SELECT digest FROM conversations WHERE id = ?", (copy.conversation,)).fetchone()
        bans = Bans.of(digest, copy.id, copy.cleared, [removal])
        if copy.device == self.device:
            cursors.reset(self.db, digest)
        if isinstance(removal, Forget) and bans.messages:
            self._note_consequences(removal, copy)
        with self.edit(copy.conversation) as editing:
            banned = editing.record_ids(copy.row) if bans.conversation else bans.messages
            if isinstance(removal, Forget) and copy.device == self.device:
                self._mark_for_forks(removal, banned)
            has_removed = editing.withdraw(banned, copy.row)
            if copy.header and (header := bans.surviving(copy.header)) != copy.header:
                editing.set_header(copy.row, header, copy.rules, copy.marks)
                has_removed = True
            if has_removed and not (isinstance(removal, Drop) and removal.is_routine):
                erasure.request(self.db)

    def _mark_for_forks(self, forget: Forget, banned: Collection[str]) -> None:
        digest = forget.conversation
        marks = [origins.mark_of(held[0].message) for held in holdings_of(self.db, banned).values()]
        marks += [origins.TITLE_MARK] if forget.message in (None, record_id(digest, TITLE_KEY)) else []
        origins.add_forgotten(self.db, digest, marks, is_late=False, is_whole=forget.message is None)
        self._newly_forgotten.add(digest)

    def _note_consequences(self, forget: Forget, copy: Copy) -> None:
        """Forgetting a turn also forgets its tool calls, and forgetting a call forgets its errors and edits."""
        for holding in holdings_of(self.db, [forget.message or ""]).get(forget.message or "", ()):
            message = holding.message
            if fingerprints.has_unstable_key(message) and not fingerprints.is_fingerprint(forget.id):
                self._consequences[forget.conversation, forget.message or ""] = fingerprints.forget_id(message)
            if message.kind == REMOVED:
                diff = record_id(forget.conversation, message.key.removesuffix(REMOVED) + DIFF)
                self._consequences[forget.conversation, diff] = new_id()
            if message.kind == PLAN:
                self._consequences[forget.conversation, record_id(forget.conversation, spare_key(message))] = new_id()
            for (name,) in self.db.execute(
                f"SELECT record_id FROM messages WHERE id BETWEEN ? AND ? AND kind != '{TURN}'"
                " AND (parent = ? OR key IN (? || '/' || kind, ? || '/' || ?))",
                (*rows_of(copy.conversation), message.key, message.key, message.key, EDIT),
            ):
                self._consequences[forget.conversation, name] = new_id()


def allowed(messages: tuple[Message, ...], digest: str, bans: Bans) -> tuple[Message, ...]:
    if not (bans.conversation or bans.messages):
        return messages
    return tuple(m for m in messages if all(bans.allows(record_id(digest, key)) for key in needs(m)))


def needs(message: Message) -> set[str]:
    """Return the keys whose forgetting bans this message: its own and, for work, its turn's and its call's."""
    if message.kind == TURN:
        return {message.key}
    return {
        message.key,
        message.parent or message.key,
        message.key.removesuffix(f"/{message.kind}"),
        call_of(message.key),
        message.key.removesuffix(DIFF) + REMOVED if message.kind == DIFF else message.key,
    }


def spare_key(plan: Message) -> str:
    """Return another key for a plan. Restated plans share one key, so forgetting one would ban all later ones."""
    return plan.key if "@" in plan.key else f"{plan.key}@{plan.parent}"


def _hides_more(new: str, old: str) -> bool:
    """Whether the new text is the old one with more redacted, and not just a longer one with a marker."""
    return new.count(REDACTION_MARKER) > old.count(REDACTION_MARKER) and not new.startswith(old)


def _only_hides(new: str, old: str) -> bool:
    """Whether all that is readable in the new text is in the old one, in the same order."""
    at = 0
    for piece in re.split(rf"{re.escape(REDACTION_MARKER)}[a-z:-]*\]", new):
        if (at := old.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True
