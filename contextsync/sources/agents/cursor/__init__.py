"""Cursor. One chat can be in the editor's database, a transcript and the CLI's store, and is taken from the first."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contextsync.sources.agent import Cursor
from contextsync.sources.agents.cursor import agent_files, cli_store, editor
from contextsync.sources.chat import Chat
from contextsync.sources.json_files import side_json
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig


class CursorAgent(LocatedAgent):
    name = "cursor"
    product = "Cursor"
    patterns = (
        "globalStorage/state.vscdb",
        "workspaceStorage/*/state.vscdb",
        "projects/*/agent-transcripts/*/*.jsonl",
        "projects/*/agent-transcripts/*.jsonl",
        "projects/*/agent-transcripts/*.txt",
        "chats/*/*/store.db",
    )

    def places(self, home: Home) -> list[Path]:
        return [*home.editors("Cursor"), home.folder("CURSOR_CONFIG_DIR", ".cursor"), home.config / "cursor"]

    def resembles(self, record: JsonObject) -> bool:
        return record.keys() == {"role", "message"}

    def is_store(self, path: Path) -> bool:
        return path.parent.name != "subagents"

    def choose(self, found: list[Path]) -> list[Path]:
        chats = sorted((path for path in found if path.suffix != ".vscdb"), key=_preference)
        return [path for path in found if path.suffix == ".vscdb"] + sorted(
            {_id(path): path for path in chats}.values()
        )

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["cursor-agent", "--resume", conversation_id]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        if store.suffix == ".vscdb":
            return editor.read(self.name, store, cursor, tally)
        root = next((folder.parent for folder in store.parents if folder.name in ("projects", "chats")), store.parent)
        home = Home.own() if root in self.places(Home.own()) else Home(root.parent)
        if any(editor.has_chat(user / "globalStorage" / "state.vscdb", _id(store)) for user in home.editors("Cursor")):
            return iter(())
        described = (folder / _id(store) / "meta.json" for folder in root.glob("chats/*"))
        meta = side_json(next(filter(Path.exists, described), store.with_name("meta.json")))
        chat = Chat(self.name, _id(store), dig(meta, "cwd"), dig(meta, "title"))
        chat.created, chat.updated = dig(meta, "createdAtMs"), dig(meta, "updatedAtMs")
        if store.suffix == ".db":
            cli_store.fill(chat, store, tally)
        else:
            agent_files.fill(chat, store, cursor, tally)
        return chat.finish(tally)


def _preference(store: Path) -> int:
    """Cursor sometimes empties a transcript, and the CLI's store is then all that is left."""
    with suppress(OSError):
        if store.stat().st_size:
            return {".jsonl": 2, ".txt": 1}.get(store.suffix, 0)
    return -1


def _id(store: Path) -> str:
    return store.parent.name if store.name == "store.db" else store.stem
