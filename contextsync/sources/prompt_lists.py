"""An agent's list of typed prompts. It is all that is left of a session whose transcript was deleted."""

from collections.abc import Iterator, Set
from pathlib import Path

from contextsync.base.kinds import PROMPT_KEY
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.databases import Changes
from contextsync.sources.json_files import read_records
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import first_text

NAME = "history.jsonl"


def read_prompts(provider: str, path: Path, on_disk: Set[str], cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
    """Yield the sessions that have no transcript on disk, if they have changed."""
    chats: dict[str, Chat] = {}
    for record in read_records(path, tally):
        session = first_text(record, "sessionId", "session_id")
        if not session or session in on_disk:
            continue
        text, time = first_text(record, "display", "text"), record.get("timestamp") or record.get("ts")
        if text.startswith("/") and len(text.split()) == 1:
            continue
        if session not in chats:
            chats[session] = Chat(provider, session, record.get("project"), is_prompts_only=True)
        # The list is trimmed from its start, so turns are keyed by time and not by position.
        chats[session].say("user", text, key=f"{PROMPT_KEY}{time}" if time else None, time=time)
    with Changes(cursor) as changes:
        for chat in chats.values():
            if changes.is_new(chat.id, chat.counts.leaf):
                yield from chat.finish(tally)
