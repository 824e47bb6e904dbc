"""Grok Build CLI, which logs each message as the chunks in which it was streamed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, inside, text_in
from contextsync.sources.json_files import side_json
from contextsync.sources.located import LocatedAgent, preferring
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, first_text, text_of

_ROLES = {"user_message_chunk": "user", "agent_message_chunk": "assistant", "tool_call": "tool"}


class Grok(LocatedAgent):
    name = "grok"
    product = "Grok Build CLI"
    patterns = ("sessions/*/*/updates.jsonl", "sessions/*/*/chat_history.jsonl")

    def places(self, home: Home) -> list[Path]:
        return [home.folder("GROK_HOME", ".grok")]

    def resembles(self, record: JsonObject) -> bool:
        return dig(record, "params", "update", "sessionUpdate") is not None

    def choose(self, found: list[Path]) -> list[Path]:
        return preferring(found, "updates.jsonl", over="chat_history.jsonl")

    def files(self, store: Path) -> list[Path]:
        return [store, store.with_name("summary.json")]

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["grok", "--resume", conversation_id]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        about = side_json(store.with_name("summary.json"))
        if text_of(dig(about, "session_kind")).startswith("subagent"):
            return iter(())
        chat = Chat(self.name, text_of(dig(about, "info", "id")) or store.parent.name, dig(about, "info", "cwd"))
        chat.title, chat.branch = first_text(about, "generated_title", "session_summary"), dig(about, "head_branch")
        chat.model, chat.created = dig(about, "current_model_id"), dig(about, "created_at")
        records = resuming.records(store, chat, cursor, tally, at_requests=True)
        (_fill_from_copy if store.name == "chat_history.jsonl" else _fill)(chat, records)
        return chat.finish(tally)


def _fill(chat: Chat, records: Iterable[JsonObject]) -> None:
    """A turn grows with each chunk of its speaker."""
    speaking: tuple[object, ...] = ()
    key, text, time = None, "", None
    for record in records:
        speaker, update = _speaker(record), dig(record, "params", "update")
        if not (role := speaker[0]):
            continue
        # A resumed reading can start at a request's first chunk, so earlier chunks must not affect it.
        if speaker != speaking or (role == "user" and not chat.text_of(key)):
            speaking, key, text = speaker, None, ""
            time = dig(record, "params", "_meta", "agentTimestampMs") or record.get("timestamp")
        content = dig(update, "content")
        text += "".join(text_of(dig(part, "text")) for part in (content if isinstance(content, list) else [content]))
        chat.say(role, text, key=key, time=time)
        key = chat.counts.leaf if text.strip() else None
        chat.act(dig(update, "rawInput"), time=time)


def _speaker(record: JsonObject) -> tuple[object, ...]:
    update = dig(record, "params", "update")
    role = _ROLES.get(text_of(dig(update, "sessionUpdate")))
    return role, dig(update, "_meta", "promptIndex"), dig(record, "params", "_meta", "promptId")


def _fill_from_copy(chat: Chat, records: Iterable[JsonObject]) -> None:
    for record in records:
        text = text_in(record.get("content"))
        if not record.get("synthetic_reason") and not text.startswith("<user_info>"):
            query = inside(text, "user_query") if record.get("type") == "user" else None
            chat.say(record.get("type"), text if query is None else query)
