"""What the person typed while Claude Code was busy.

Such a text is first queued. Depending on the version, it then appears as a `remove` operation, as an attachment, as
an ordinary user row, or as several of these in either order. It must become exactly one turn.
"""

from typing import NamedTuple

from contextsync.base.kinds import QUEUED_KEY
from contextsync.sources.agents.claude_code.lines import Record
from contextsync.sources.agents.claude_code.typed_text import FROM_AN_AGENT, typed_text
from contextsync.sources.chat import Chat, text_in
from contextsync.sources.values import time_of


class _Queued(NamedTuple):
    text: str
    time: int | None


class Queue:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._waiting: list[_Queued] = []
        self._taken: list[_Queued] = []
        """Removed from the queue. Each becomes a turn unless a row of its own follows."""
        self._added: set[str] = set()
        """The queued texts that have become turns since the last reply."""

    def take(self, record: Record) -> None:
        """After `remove` the agent has the text. After `dequeue` an ordinary row follows. `popAll` takes all back."""
        text = typed_text(text_in(record.content))
        is_bare_command = text.startswith("/") and len(text.split()) == 1
        queued = _Queued("" if is_bare_command or FROM_AN_AGENT.match(text) else text, time_of(record.timestamp))
        if record.operation == "enqueue":
            self._waiting.append(queued)
        elif record.operation == "popAll":
            self._waiting.clear()
        elif record.operation in ("remove", "dequeue"):
            if matches := [other for other in self._waiting if not record.content or other.text == queued.text]:
                queued = matches[0]
                self._waiting.remove(queued)
            if record.operation == "remove" and queued.text and queued.text.strip() not in self._added:
                self._taken.append(queued)
        self._note_state()

    def repeats(self, text: str, *, is_attachment: bool) -> bool:
        """Take note of a user row, and tell whether its text is a turn already."""
        if not (self._taken or is_attachment):
            return False
        text = text.strip()
        if taken := [queued for queued in self._taken if queued.text.strip() == text]:
            self._taken.remove(taken[0])
        if not is_attachment:
            self.add_taken()
            return False
        is_repeat = not taken and text in self._added
        self._added.add(text)
        self._waiting = [_Queued("", None) if queued.text.strip() == text else queued for queued in self._waiting]
        self._note_state()
        return is_repeat

    def end_exchange(self) -> None:
        """The assistant speaks, so no row will repeat what was taken before."""
        if self._taken or self._added:
            self.add_taken()
            self._added.clear()
            self._note_state()

    def add_taken(self) -> bool:
        """Return whether there were any."""
        chat, taken, self._taken = self._chat, self._taken, []
        for text, time in taken:
            key = f"{QUEUED_KEY}{time or chat.counts.turns}"
            chat.add_turn(f"{key}:{chat.counts.turns}" if chat.has_seen(key) else key, "user", text, time)
            self._added.add(text.strip())
        self._note_state()
        return bool(taken)

    def _note_state(self) -> None:
        self._chat.holds_state = bool(self._waiting or self._taken or self._added)
