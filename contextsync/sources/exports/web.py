"""What the readers of web chats share: their interface, the choice of a branch, and numbering turns."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.base.kinds import ASSET
from contextsync.sources.model import Asset, Conversation, Tally
from contextsync.sources.values import JsonObject
from sync_protocol.records import ConversationKey, Header, Message

_BLANK_LINES = re.compile(r"\s*\n")


class BadConversationError(Exception):
    """One conversation cannot be read. The message is a short reason, without chat text."""


@dataclass(frozen=True)
class WebProvider:
    """How one provider's conversations are recognised and read, wherever they come from."""

    name: str
    product: str
    fields: tuple[str, ...]
    """The fields that together identify this provider's conversations."""
    parse: Callable[[JsonObject, Tally], Conversation | None]
    """Return the visible branch, or None if it has no turn; or raise BadConversationError."""


class Turn(NamedTuple):
    key: str
    role: str
    text: str
    time: int | None
    files: Mapping[str, str] = {}
    """Names, by id."""


def paragraphs(pieces: Iterable[str]) -> str:
    """Join pieces with one blank line. A first line keeps its indent, since it may be code."""
    trimmed = (_without_blank_lines(piece) for piece in pieces)
    return "\n\n".join(filter(None, trimmed))


def _without_blank_lines(text: str) -> str:
    blank = _BLANK_LINES.match(text)
    return text[blank.end() if blank else 0 :].rstrip()


def labelled(kind: str, name: str, body: str = "") -> str:
    """Set off a file or document from the words around it."""
    label = f"[{kind}: {name}]" if name else f"[{kind}]"
    return f"{label}\n{_without_blank_lines(body)}".rstrip()


def source_list(sources: Iterable[tuple[str, str]], text: str) -> str:
    """List the cited addresses, with their titles, that the text does not already link to."""
    titles: dict[str, str] = {}
    for url, title in sources:
        if url.startswith(("http://", "https://")) and url not in text:
            titles.setdefault(url, " ".join(title.split()))
    lines = [f"- {title} <{url}>" if title else f"- <{url}>" for url, title in titles.items()]
    return "\n".join(["[sources]", *lines]) if lines else ""


def with_assets(
    conversation: Conversation, reader_of: Callable[[str], Callable[[int], bytes | None] | None]
) -> Conversation:
    """Attach the files that its messages name and that can be had. Many are missing from any export."""
    named = ((message.key, detail) for message in conversation.messages for detail in message.details)
    ids = [(key, detail.removeprefix(ASSET)) for key, detail in named if detail.startswith(ASSET)]
    assets = tuple(Asset(file_id, key, read) for key, file_id in ids if (read := reader_of(file_id)))
    return replace(conversation, assets=assets)


def newest_leaf(parents: Mapping[str, str], time: Callable[[str], int | None]) -> str:
    """Guess the end of the visible branch. The later in the file wins a tie."""
    inner = set(parents.values())
    leaves = [key for key in parents if key not in inner] or list(parents)  # A cycle has no leaf.
    return max(reversed(leaves), key=lambda key: time(key) or 0)


def branch_to(leaf: str, parents: Mapping[str, str]) -> list[str]:
    """Return the keys from the root down to the leaf. An unknown parent or a cycle ends the climb."""
    climbed: dict[str, None] = {}
    key = leaf
    while key in parents and key not in climbed:
        climbed[key] = None
        key = parents[key]
    return list(reversed(climbed))


def key_from_place(place: int, time: int | None) -> str:
    return f"#{place}@{time or 0}"


def assemble(key: ConversationKey, header: Header, branch: Iterable[Turn]) -> Conversation | None:
    """Number and link the turns that have text, and complete the header from them."""
    turns: dict[str, Turn] = {}
    # Never the time of update: an undated turn would change each time its conversation grew.
    time = header.created_at
    for turn in branch:
        time = turn.time or time
        if turn.text:
            turn_key = turn.key or key_from_place(len(turns), time)
            while turn_key in turns:
                turn_key += key_from_place(len(turns), time)
            turns[turn_key] = turn._replace(key=turn_key, time=time)
    if not turns:
        return None

    revision = max(header.updated_at or 0, *(turn.time or 0 for turn in turns.values()))
    parents = [None, *turns]
    messages = tuple(
        Message(
            turn.key, turn.role, turn.text, position, parents[position], turn.time, revision, details=_details(turn)
        )
        for position, turn in enumerate(turns.values())
    )
    return Conversation(key, replace(header, leaf=messages[-1].key, revision=revision), messages)


def _details(turn: Turn) -> dict[str, str]:
    return {ASSET + file_id: name or "image" for file_id, name in turn.files.items()}
