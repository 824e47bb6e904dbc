"""Conversations, and the four records that describe every change to them.

Times are milliseconds since 1970 UTC, as the provider states them. None comes from a device's clock,
except a note's.
"""

import hashlib
import secrets

import msgspec

TURN = "turn"
"""The kind of message that people read. Every other kind is activity."""

TITLE_KEY = ""
"""Stands for a conversation's title where a message key is expected, so that a title can be forgotten."""


LABEL_KEYS = {name: f"\0{name}" for name in ("project", "branch", "model", "url")}
"""The same, for a header's other labels."""


class Value(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Unknown fields are refused: a device that dropped them would lose them in its next rewrite."""


class ConversationKey(Value, frozen=True):
    provider: str
    id: str
    qualifier: str = ""
    """The start time, for providers whose ids repeat across machines."""

    def digest(self) -> str:
        return _hash("conversation", self.provider, self.id, self.qualifier)[:32]


class Header(Value, frozen=True):
    title: str = ""
    project: str = ""
    branch: str = ""
    model: str = ""
    url: str = ""
    created_at: int | None = None
    updated_at: int | None = None
    leaf: str | None = None
    """The key of the last turn on the current path."""
    revision: int = 0
    """The provider's time of update, plus one for each later change that came without a later time."""
    details: dict[str, str] = {}
    """Open-ended labels, such as a note's tags. Readers keep the ones they do not know."""
    project_keys: tuple[str, ...] = ()
    """Hashes that identify the project, whatever redaction hides of its name."""


class Message(Value, frozen=True):
    key: str
    """The provider's id within the conversation, or one made from place and time. Never from the text."""
    role: str
    text: str
    position: int
    """Rises along a path, so order survives a forgotten parent. Activity takes its parent's position."""
    parent: str | None = None
    """The key of the previous turn. Activity is never a parent."""
    time: int | None = None
    revision: int = 0
    kind: str = TURN
    details: dict[str, str] = {}


class Put(Value, frozen=True, tag="put", tag_field="record"):
    """A copy's header, and its messages that are new or changed."""

    copy: str
    device: str
    conversation: ConversationKey
    rules: int
    """The version of the redaction rules that the text has passed."""
    header: Header
    messages: tuple[Message, ...] = ()
    cleared: tuple[str, ...] = ()
    """The ids of this conversation's forgets that the writer knew to be lifted."""


class Drop(Value, frozen=True, tag="drop", tag_field="record"):
    """Withdraws a copy's header, and its messages with these record ids."""

    id: str
    copy: str
    messages: tuple[str, ...]
    is_routine: bool = False
    """Whether it only follows a deleted file, so that erasing the library's free space can wait."""


class Forget(Value, frozen=True, tag="forget", tag_field="record"):
    """Bans a conversation, given by its digest, or only the message or title with this record id."""

    id: str
    conversation: str
    message: str | None = None


class Clear(Value, frozen=True, tag="clear", tag_field="record"):
    """Lifts forgets, so that a later import may put their subjects again."""

    id: str
    forgets: tuple[str, ...]


Removal = Drop | Forget | Clear
Record = Put | Removal


def new_id() -> str:
    return secrets.token_hex(16)


def record_id(conversation_digest: str, message_key: str) -> str:
    """Name a passage, alike on every device. The shared prefix keeps a conversation together in an index."""
    named = f"message\0{conversation_digest}\0{message_key}".encode()
    return conversation_digest[:8] + hashlib.sha256(named).hexdigest()[:12]


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
