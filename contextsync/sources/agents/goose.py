"""Goose. Its ids are a date and a counter, so the start time tells two machines' sessions apart."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.databases import Changes, holds, open_database
from contextsync.sources.json_files import parse_json, read_records
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, first_text, objects_in, text_of, time_of


class Goose(LocatedAgent):
    name = "goose"
    product = "Goose"
    patterns = ("sessions/sessions.db", "sessions/*.jsonl")

    def places(self, home: Home) -> list[Path]:
        root = home.variable("GOOSE_PATH_ROOT")
        return [root / "data"] if root else [home.data / "goose", home.roaming / "Block" / "goose" / "data"]

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["goose", "session", "--resume", "--session-id", conversation_id]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        if store.suffix == ".jsonl":
            if not holds(store.with_name("sessions.db"), "SELECT 1 FROM sessions WHERE id = ?", store.stem):
                chat = self._chat(store.stem, next(read_records(store, Tally()), {}))
                yield from _filled(chat, resuming.records(store, chat, cursor, tally)).finish(tally)
            return
        with open_database(store) as database, Changes(cursor) as changes:
            own = "FROM messages WHERE session_id = ?"
            for session in list(database.rows("SELECT * FROM sessions")):
                state = database.value(f"SELECT max(id) || ' ' || total(length(content_json)) {own}", session["id"])
                if session.get("session_type") not in ("sub_agent", "hidden") and changes.is_new(session, state):
                    messages = [
                        {"role": row["role"], "created": row["created_timestamp"]}
                        | {"content": parse_json(row["content_json"]), "metadata": parse_json(row.get("metadata_json"))}
                        for row in database.rows(f"SELECT * {own} ORDER BY created_timestamp, id", session["id"])
                    ]
                    yield from _filled(self._chat(text_of(session["id"]), session), messages).finish(tally)

    def _chat(self, session_id: str, session: JsonObject) -> Chat:
        chat = Chat(self.name, session_id, session.get("working_dir"), first_text(session, "name", "description"))
        chat.model = dig(parse_json(session.get("model_config_json")), "model_name")
        chat.created = session.get("created_at")
        return chat


def _filled(chat: Chat, messages: Iterable[JsonObject]) -> Chat:
    for message in messages:
        time = message.get("created")
        chat.created = chat.created or time
        if dig(message, "metadata", "userVisible") is not False:
            chat.take(message.get("role"), message.get("content"), time=time)
            for item in objects_in(message.get("content")):
                chat.act(dig(item, "toolCall", "value", "arguments"), time=time)
    chat.qualifier = str(time_of(chat.created) or "")
    return chat
