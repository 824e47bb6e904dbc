"""The records of a Claude Code transcript, folded in file order into a header and messages.

All that one record leaves for later ones is in the state, or in a line that the state points to.
So a reading can stop after any record and go on in another process, with the same result.
"""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.sources.agents.claude_code.lines import Record, Speech
from contextsync.sources.agents.claude_code.state import OpenTurn, State, short_hash
from contextsync.sources.agents.claude_code.tools import Tools
from contextsync.sources.agents.claude_code.typed_text import typed_text
from contextsync.sources.chat import text_in
from contextsync.sources.jsonl import JsonLines
from contextsync.sources.model import unknown
from contextsync.sources.values import text_of, time_of
from sync_protocol.records import Header, Message

_OPEN_TURNS = 4
"""How many of the assistant's turns a streaming update can reach back. It bounds the cost of resuming."""
_EARLY = b"early"
"""Marks a queued text that became a turn only because the file ended there. Its ordinary row may yet come."""


class _Queued(NamedTuple):
    text: str
    time: int | None


class Reading:
    def __init__(self, lines: JsonLines[Record], state: State) -> None:
        """Take up where the state left off. Raises LookupError if a line that it points to is gone."""
        self.state = state
        self.messages: dict[str, Message] = {}
        """The new and the changed, by key."""
        self.skipped: Counter[str] = Counter()
        """What was left out of lines that could be read, by reason."""
        self.later_folders: set[str] = set()
        self._lines = lines
        self._labels = {name: lines.record_at(at).label(name) for name, at in state.labels.items()}
        self._summaries = {at: lines.record_at(at).label("summary") for at in state.waiting_summaries.values()}
        self._open_texts = [_reply_in(lines.record_at(turn.offset)) for turn in state.open_turns]
        self._header_changed = False
        self.is_partial = bool(state.bookmark.offset)
        self.tools = Tools(lines, state, self.messages, self.folder)
        self._queue = {at: _queued_in(lines.record_at(at)) for at in state.queue}
        self._taken: list[_Queued] = []
        """Out of the queue, and about to be turns unless an ordinary row repeats them."""

    def read_on(self) -> None:
        for offset, number, record in self._lines.records(self.state.bookmark):
            time = self._take(record, offset, number)
            if self._header_changed:
                self.state.revision = _next_revision(self.state.revision, time or time_of(record.timestamp))
                self._header_changed = False
        self.state.handed_over.update(_EARLY + _mark(queued.text) for queued in self._taken)
        self._add_taken()
        if self._header_changed:
            self.state.revision = _next_revision(self.state.revision, self.state.updated_at)
        self.state.bookmark, self.state.queue = self._lines.bookmark(), list(self._queue)

    @property
    def folder(self) -> str:
        return self._labels.get("cwd", "")

    def header(self) -> Header:
        return Header(
            title=self._title(),
            branch=self._labels.get("branch", ""),
            model=self._labels.get("model", ""),
            created_at=self.state.created_at,
            updated_at=self.state.updated_at,
            leaf=self.state.leaf,
            revision=self.state.revision,
        )

    def _take(self, record: Record, offset: int, number: int) -> int | None:
        """Return its time, if that had to be read."""
        uuid = text_of(record.uuid)
        if uuid and not self._first_sight(uuid):
            return None
        if "cwd" not in self._labels:
            self._set_label("cwd", record.label("cwd"), offset)
            self.tools.folder = self.folder
        if "branch" not in self._labels:
            self._set_label("branch", record.label("branch"), offset)
        if isinstance(record.cwd, str):
            self.later_folders.add(record.cwd)
        if self.tools.take_plain_reading(record):
            return None
        time = time_of(record.timestamp)
        if delegated := record.delegated():
            for typed in self.tools.take_delegated(delegated, offset):
                self._add_turn(f"typed:{uuid or number}", "user", typed, time)
        elif speech := record.speech():
            self._take_speech(speech, record, uuid or f"line-{number}-{time or 0}", time, offset)
        elif record.type == "queue-operation":
            self._take_queued(record, offset)
        elif record.type in ("custom-title", "ai-title"):
            self._set_title(str(record.type), record.label(str(record.type)), offset)
        elif record.type == "summary":
            self._take_summary(record, offset)
        elif record.has_unknown_speaker():
            self.skipped[unknown("role", record.type)] += 1
        return time

    def _first_sight(self, uuid: str) -> bool:
        digest = short_hash(uuid.encode())
        if digest in self.state.seen:
            return False
        self.state.seen.add(digest)
        if digest in self.state.waiting_summaries:
            self._adopt_summary(digest)
        return True

    # The header's labels

    def _set_label(self, name: str, value: str, offset: int) -> None:
        if value and value != self._labels.get(name):
            self._labels[name], self.state.labels[name] = value, offset
            self._header_changed = True

    def _set_title(self, name: str, value: str, offset: int) -> None:
        if value:
            shown = self._title()
            self._labels[name], self.state.labels[name] = value, offset
            self._header_changed |= self._title() != shown

    def _title(self) -> str:
        labels = self._labels
        return labels.get("custom-title") or labels.get("ai-title") or labels.get("summary", "")

    def _take_summary(self, record: Record, offset: int) -> None:
        """A summary often describes another session. It is this one's only once its leaf has appeared."""
        if summary := record.label("summary"):
            leaf = short_hash(text_of(record.leaf_uuid).encode())
            self.state.waiting_summaries[leaf] = offset
            self._summaries[offset] = summary
            if leaf in self.state.seen:
                self._adopt_summary(leaf)

    def _adopt_summary(self, leaf: bytes) -> None:
        offset = self.state.waiting_summaries.pop(leaf)
        self._set_title("summary", self._summaries.pop(offset), offset)

    # Messages

    def _take_speech(self, speech: Speech, record: Record, key: str, time: int | None, offset: int) -> None:
        if not speech.is_readable():
            self.skipped["message without content"] += 1
            return
        text = speech.text(self.skipped)
        if speech.role == "user":
            for place, typed in enumerate(self.tools.take_results(record)):
                self._add_turn(f"typed:{key}:{place}", "user", typed, time)
            if not text and isinstance(speech.content, str):
                self.tools.take_notice(key, time, text_of(speech.content))
            elif text and self._is_first_telling(text, is_from_queue=record.type == "attachment"):
                self._add_turn(key, "user", text, time)
            return
        if self._taken or self.state.handed_over:
            self._add_taken()
            self.state.handed_over.clear()
        self._set_label("model", speech.model, offset)
        if text and not self._extend_open_turn(speech.reply_id, text, time, offset):
            self._keep_open(self._add_turn(key, "assistant", text, time), speech.reply_id, offset)
        self.tools.take_calls(record, key, time, offset)

    def _add_turn(self, key: str, role: str, text: str, time: int | None) -> Message:
        state = self.state
        turn = self.messages[key] = Message(key, role, text, state.turns, state.leaf, time, time or 0)
        state.turns += 1
        state.leaf = key
        if time:
            state.created_at = min(time, state.created_at or time)
            state.updated_at = max(time, state.updated_at or time)
        self._header_changed = True
        return turn

    def _keep_open(self, turn: Message, reply_id: str, offset: int) -> None:
        if reply_id:
            self.state.open_turns.append(OpenTurn(offset, replace(turn, text="")))
            self._open_texts.append((reply_id, turn.text))
            del self.state.open_turns[:-_OPEN_TURNS], self._open_texts[:-_OPEN_TURNS]

    def _extend_open_turn(self, reply_id: str, text: str, time: int | None, offset: int) -> bool:
        """Apply a streaming update: a text that starts with an earlier one of the same reply."""
        for index in reversed(range(len(self._open_texts))):
            open_id, open_text = self._open_texts[index]
            if open_id == reply_id and text.startswith(open_text):
                if text != open_text:
                    earlier = self.state.open_turns[index].message
                    turn = replace(earlier, revision=_next_revision(earlier.revision, time))
                    self.state.open_turns[index] = OpenTurn(offset, turn)
                    self._open_texts[index] = reply_id, text
                    self.messages[turn.key] = replace(turn, text=text)
                return True
        return False

    # What was typed while the agent worked

    def _take_queued(self, record: Record, offset: int) -> None:
        """After `remove` the agent has it. After `dequeue` it is an ordinary row, and `popAll` took it back."""
        if record.operation == "enqueue":
            self._queue[offset] = _queued_in(record)
        elif record.operation == "popAll":
            self._queue.clear()
        elif record.operation in ("remove", "dequeue"):
            named = _queued_in(record)
            candidates = (at for at, queued in self._queue.items() if not record.content or queued.text == named.text)
            queued = named if (at := next(candidates, None)) is None else self._queue.pop(at)
            if record.operation == "remove" and queued.text and _mark(queued.text) not in self.state.handed_over:
                self._taken.append(queued)

    def _is_first_telling(self, text: str, *, is_from_queue: bool) -> bool:
        """Some versions repeat a queued text in a row of its own, before or after they remove it."""
        if not (is_from_queue or self._taken or self.state.handed_over):
            return True
        if repeated := [queued for queued in self._taken if _mark(queued.text) == _mark(text)]:
            self._taken.remove(repeated[0])
        if not is_from_queue:
            self._add_taken()
            is_new = _EARLY + _mark(text) not in self.state.handed_over
            self.state.handed_over.discard(_EARLY + _mark(text))
            return is_new
        is_new = bool(repeated) or _mark(text) not in self.state.handed_over
        self.state.handed_over.add(_mark(text))
        self._queue = {at: _Queued("", None) if _mark(q.text) == _mark(text) else q for at, q in self._queue.items()}
        return is_new

    def _add_taken(self) -> None:
        for text, time in self._taken:
            key = f"queued:{time or self.state.turns}"
            self._add_turn(key + (f":{self.state.turns}" if key in self.messages else ""), "user", text, time)
            self.state.handed_over.add(_mark(text))
        self._taken.clear()


def _queued_in(record: Record) -> _Queued:
    text = typed_text(text_in(record.content))
    is_bare_command = text.startswith("/") and len(text.split()) == 1
    return _Queued("" if is_bare_command else text, time_of(record.timestamp))


def _mark(text: str) -> bytes:
    return short_hash(text.strip().encode())


def _reply_in(record: Record) -> tuple[str, str]:
    if speech := record.speech():
        return speech.reply_id, speech.text(Counter())
    raise LookupError("the reply is gone")


def _next_revision(previous: int, time: int | None) -> int:
    """Every change gets a higher revision, even if its time is missing or earlier."""
    return max(previous + 1, time or 0)
