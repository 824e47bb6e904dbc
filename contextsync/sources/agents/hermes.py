"""Hermes Agent, which writes the messages that survive a compaction a second time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, text_in
from contextsync.sources.databases import Changes, holds, open_database
from contextsync.sources.json_files import parse_json, read_json
from contextsync.sources.located import LocatedAgent, ancestor
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, objects_in, text_of

_PARTS = "\0json:"
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")


class Hermes(LocatedAgent):
    name = "hermes"
    product = "Hermes Agent"
    patterns = ("state.db", "profiles/*/state.db", "sessions/*.jsonl", "sessions/session_*.json")

    def places(self, home: Home) -> list[Path]:
        return [home.folder("HERMES_HOME", ".hermes"), home.local / "hermes"]

    def choose(self, found: list[Path]) -> list[Path]:
        return [path for path in found if path.suffix != ".json" or not path.with_name(f"{_id(path)}.jsonl").exists()]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        if store.suffix != ".db":
            if not holds(ancestor(store, 2) / "state.db", "SELECT 1 FROM sessions WHERE id = ?", _id(store)):
                session = read_json(store) if store.suffix == ".json" else None
                chat = Chat(self.name, _id(store), model=dig(session, "model"), created=dig(session, "session_start"))
                log = resuming.records(store, chat, cursor, tally)
                yield from _filled(chat, log if session is None else objects_in(dig(session, "messages"))).finish(tally)
            return
        with open_database(store) as database, Changes(cursor) as changes:
            own = "FROM messages WHERE session_id = ?"
            for session in list(database.rows("SELECT * FROM sessions")):
                state = database.value(f"SELECT max(id) || ' ' || total(length(content)) {own}", session["id"])
                if changes.is_new(session, state):
                    chat = Chat(self.name, text_of(session["id"]), session.get("cwd"), session.get("title"))
                    chat.model, chat.created = session.get("model"), session.get("started_at")
                    yield from _filled(chat, database.rows(f"SELECT * {own} ORDER BY id", session["id"])).finish(tally)


def _id(store: Path) -> str:
    return store.stem.removeprefix("session_")


def _filled(chat: Chat, messages: Iterable[JsonObject]) -> Chat:
    compacted = set()
    for message in messages:
        role, text, time = text_of(message.get("role")), _text(message.get("content")), message.get("timestamp")
        if text and (role, text) in compacted:
            continue
        if message.get("compacted"):
            compacted.add((role, text))
            chat.holds_state = True
        chat.say(role, text, time=time, model=message.get("model"))
        calls = message.get("tool_calls")
        for call in objects_in(parse_json(calls) or calls):
            chat.act(dig(call, "function", "arguments"), time=time)
    return chat


def _text(content: object) -> str:
    if isinstance(content, bytes):
        content = content.decode(errors="replace")
    if isinstance(content, str) and content.startswith(_PARTS):
        content = parse_json(content.removeprefix(_PARTS))
    text = text_in(content)
    if text.startswith("[SYSTEM: The user has invoked the"):
        return text.partition("alongside the skill invocation: ")[2].partition("[Runtime note:")[0].strip()
    return "" if text.startswith(_SUMMARIES) else text
