"""A tool's list of typed prompts. It is all that is left of a session whose transcript was deleted."""

from collections.abc import Container, Iterator
from pathlib import Path

from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.databases import Changes
from contextsync.sources.files import read_records
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import first_text

NAME = "history.jsonl"


def read_prompts(
    provider: str, path: Path, on_disk: Container[str], cursor: Cursor, tally: Tally
) -> Iterator[Conversation]:
    chats: dict[str, Chat] = {}
    for record in read_records(path, tally):
        session, text = first_text(record, "sessionId", "session_id"), first_text(record, "display", "text")
        is_bare_command = text.startswith("/") and len(text.split()) == 1
        if session and session not in on_disk and not is_bare_command:
            chat = chats.setdefault(session, Chat(provider, session, record.get("project"), is_prompts_only=True))
            time = record.get("timestamp") or record.get("ts")
            # The list is trimmed from its start, so turns are keyed by time and not by position.
            chat.say("user", text, key=f"prompt@{time}" if time else None, time=time)
    with Changes(cursor) as changes:
        for chat in chats.values():
            for conversation in chat.finish(tally):
                if changes.is_new(chat.id, conversation.header.leaf):
                    yield conversation
