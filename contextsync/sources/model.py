"""What every source hands over."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from sync_protocol.records import ConversationKey, Header, Message

PATH = "path"
"""Activity: a file that a turn read or changed."""
COMMAND = "command"
"""Activity: a shell command that a turn ran."""

Progress = Callable[[int, int], None]
"""Receives the bytes done so far and the bytes in all."""


class Conversation(msgspec.Struct, frozen=True):
    """A whole header, with all messages or only those that are new. Not yet redacted."""

    key: ConversationKey
    header: Header
    messages: tuple[Message, ...]


@dataclass
class Tally:
    """What a source could not hand over. Reasons and warnings never quote chat text."""

    empty: int = 0
    """Conversations with no turn."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Bad records, by reason."""
    warnings: list[str] = field(default_factory=list)
