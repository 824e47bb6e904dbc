"""What one reading of a Claude Code transcript leaves for the next.

A cursor is stored unredacted, so it holds only numbers, hashes and message keys. Where the next reading
needs a text, the cursor has the offset of the line that holds it.
"""

import hashlib

import msgspec

from contextsync.sources.jsonl import Bookmark
from contextsync.sources.sub_agents import SubAgentLogs
from contextsync.sources.tool_work import Plans
from sync_protocol.records import Message

_VERSION = b"3"
"""Raise it when the layout or the reading rules change: every transcript is then read from its start."""
_HASH_BYTES = 8


class OpenTurn(msgspec.Struct, array_like=True):
    """An assistant's turn that a streaming update may yet extend."""

    offset: int
    """Of the line with its latest text."""
    message: Message
    """Without that text."""


class OpenCall(msgspec.Struct, array_like=True):
    """A tool call whose result has not been read."""

    offset: int
    origin: Message


class State(msgspec.Struct, array_like=True):
    bookmark: Bookmark = Bookmark()
    seen: set[bytes] = set()
    """The short hash of every uuid so far."""
    labels: dict[str, int] = {}
    """The offset of the line that gave each of the header's labels."""
    waiting_summaries: dict[bytes, int] = {}
    """The offsets of summaries, by the short hash of a leaf that has not appeared yet."""
    open_turns: list[OpenTurn] = []
    turns: int = 0
    leaf: str | None = None
    created_at: int | None = None
    updated_at: int | None = None
    revision: int = 0
    calls: dict[str, OpenCall] = {}
    plans: Plans = msgspec.field(default_factory=Plans)
    delegations: list[Message] = []
    """Where each sub-agent was started."""
    sub_agents: SubAgentLogs = msgspec.field(default_factory=SubAgentLogs)
    queue: list[int] = []
    """The offsets of what was typed while the agent worked, and has not been handed to it."""
    handed_over: set[bytes] = set()
    """The short hashes of such texts since the last reply, so that none becomes a turn twice."""


_ENCODER = msgspec.msgpack.Encoder()
_DECODER = msgspec.msgpack.Decoder(State)


def short_hash(data: bytes) -> bytes:
    return hashlib.blake2s(data).digest()[:_HASH_BYTES]


def pack(state: State) -> bytes:
    body = _ENCODER.encode(state)
    return short_hash(_VERSION + body) + body


def unpack(packed: bytes | None) -> State | None:
    """Return nothing for a cursor that is missing, damaged or of another version."""
    if not packed:
        return None
    checksum, body = packed[:_HASH_BYTES], packed[_HASH_BYTES:]
    return _DECODER.decode(body) if checksum == short_hash(_VERSION + body) else None
