"""What every source hands over."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from contextsync.privacy.traces import Lineage, Traces
from contextsync.redaction.overheard import Overheard
from sync_protocol.records import ConversationKey, Header, Message


class Asset(msgspec.Struct, frozen=True):
    """A picture or file that came with a message."""

    id: str
    message: str
    """The message's key."""
    read: Callable[[int], bytes | None]
    """Returns the bytes, or nothing if they are unreadable or more than the given limit.

    Call it before asking the source for its next conversation.
    """


class Conversation(msgspec.Struct, frozen=True):
    """A whole header, with all messages or only those that are new. Not yet redacted."""

    key: ConversationKey
    header: Header
    messages: tuple[Message, ...]
    folder: str = ""
    """An agent's working folder. It decides whether the conversation is approved, and is not stored."""
    assets: tuple[Asset, ...] = ()
    is_excerpt: bool = False
    """Whether it comes from a log that drops old turns, so that a turn which is missing was not deleted."""
    incomplete: frozenset[str] = frozenset()
    """The keys of messages that lack a document, which an earlier export may have had."""
    is_partial: bool = False
    """Whether the messages that an earlier reading gave are left out."""
    traces: Traces = msgspec.field(default_factory=Traces)
    lineage: Lineage = msgspec.field(default_factory=Lineage)
    overheard: Overheard = msgspec.field(default_factory=Overheard)


class Delegation(msgspec.Struct, frozen=True, array_like=True):
    """The start of a sub-agent: when, and after which turn."""

    time: int
    parent: str | None
    position: int
    thread: str
    """The id of the sub-agent's own log, where the agent names one."""


class Counts(msgspec.Struct, array_like=True, gc=False):
    """How far a conversation has come. It holds no text, so a checkpoint may store it."""

    turns: int = 0
    leaf: str | None = None
    numbered: int = 0
    """Turns that count for keys. Those found in tool results do not, so that finding more of them changes no key."""
    anchor: str = ""
    """The key of the last numbered turn. A call's key begins with it."""
    actions: int = 0
    other_calls: int = 0
    first_time: int | None = None
    last_time: int | None = None
    approved_plans: int = 0
    finished_lists: int = 0
    """A restated plan or to-do list replaces the last until that is approved or done. These two number the next key."""
    delegations: tuple[Delegation, ...] = ()
    has_private_output: bool = False
    """Whether a command whose output must not be kept went on running, so that another call may collect it."""


@dataclass
class Tally:
    """What a source could not hand over. Reasons and warnings never quote chat text."""

    empty: int = 0
    """Conversations with no turn."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Bad records, by reason."""
    warnings: list[str] = field(default_factory=list)
    unread: set[ConversationKey] = field(default_factory=set)
    """An export's entries that have an id, but were empty or bad. They still exist in the account."""
    unidentified: int = 0
    """An export's entries whose id could not be read."""
    partial: bool = False
    """Whether files of the export are missing."""
    is_whole_account: bool = True
    """False for a file that cannot be an account's export, such as a single conversation."""
    accounts: dict[str, set[str]] = field(default_factory=dict)
    """By provider, a hash of the id of each account that an export came from."""


MALFORMED_MESSAGE = "malformed message"

_TYPE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.]{0,47}")


def unknown(what: str, name: object) -> str:
    """The name is shown only if it looks like an identifier."""
    return f"unknown {what} {name}" if isinstance(name, str) and _TYPE_NAME.fullmatch(name) else f"unknown {what}"
