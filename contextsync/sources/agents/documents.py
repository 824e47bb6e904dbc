"""Continue and Amp, which rewrite one JSON document for each conversation."""

from collections.abc import Iterator
from pathlib import Path

from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.json_files import modified, read_json, side_json
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home, folder_of
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, objects_in, text_of

_CONTINUE_INDEX = "sessions.json"


class Continue(LocatedAgent):
    name = "continue"
    product = "Continue"
    patterns = ("sessions/*.json",)

    def places(self, home: Home) -> list[Path]:
        return [home.folder("CONTINUE_GLOBAL_DIR", ".continue")]

    def resembles(self, record: JsonObject) -> bool:
        return record.keys() >= {"sessionId", "history"}

    def is_store(self, path: Path) -> bool:
        return path.name != _CONTINUE_INDEX

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        session = read_json(store)
        chat = Chat(self.name, text_of(dig(session, "sessionId")) or store.stem, model=dig(session, "chatModelTitle"))
        chat.folder = folder_of(dig(session, "workspaceDirectory"))
        chat.title = "" if dig(session, "title") == "New Session" else dig(session, "title")
        for entry in objects_in(side_json(store.with_name(_CONTINUE_INDEX))):
            if entry.get("sessionId") == chat.id:
                chat.created = entry.get("dateCreated")
        chat.updated = None if chat.created else modified(store)
        for entry in objects_in(dig(session, "history")):
            chat.take(dig(entry, "message", "role"), dig(entry, "message", "content"))
            for call in objects_in(dig(entry, "message", "toolCalls")):
                chat.act(dig(call, "function", "arguments"), tool=dig(call, "function", "name"))
        return chat.finish(tally)


class Amp(LocatedAgent):
    name = "amp"
    product = "Amp"
    patterns = ("threads/T-*.json",)

    def places(self, home: Home) -> list[Path]:
        return [home.data / "amp", home.path / ".local" / "share" / "amp", home.roaming / "amp"]

    def resembles(self, record: JsonObject) -> bool:
        return text_of(record.get("id")).startswith("T-") and "messages" in record

    def notices(self) -> list[str]:
        is_bare = self.roots() and not any(map(self.stores, self.roots()))
        return ["Amp keeps its threads on its server, and has left no copy on this machine."] if is_bare else []

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["amp", "threads", "continue", conversation_id]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        thread = read_json(store)
        tree = next(iter(objects_in(dig(thread, "env", "initial", "trees"))), None)
        chat = Chat(self.name, store.stem, folder_of(dig(tree, "uri")), dig(thread, "title"))
        chat.branch = text_of(dig(tree, "repository", "ref")).removeprefix("refs/heads/")
        chat.created = dig(thread, "created")
        for place, message in enumerate(objects_in(dig(thread, "messages"))):
            time = dig(message, "usage", "timestamp") or dig(message, "meta", "sentAt")
            model = dig(message, "usage", "model")
            chat.take(message.get("role"), message.get("content"), key=f"#{place}", time=time, model=model)
        return chat.finish(tally)
