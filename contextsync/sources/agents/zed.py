"""Zed, which keeps each thread as one compressed row."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.compressed import expand
from contextsync.sources.databases import Changes, open_database
from contextsync.sources.json_files import modified, parse_json, read_json
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import dig, objects_in, text_of

_SPEAKERS = {"User": "user", "Agent": "assistant"}


class Zed(LocatedAgent):
    name = "zed"
    product = "Zed"
    patterns = ("threads/threads.db", "conversations/*.json")

    def places(self, home: Home) -> list[Path]:
        linux = home.variable("FLATPAK_XDG_DATA_HOME") or home.data
        return [linux / "zed", home.support / "Zed", home.local / "Zed", home.config / "zed"]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        if store.suffix == ".json":
            yield from self._text_thread(store).finish(tally)
            return
        with open_database(store) as database, Changes(cursor) as changes:
            for row in database.rows("SELECT * FROM threads"):
                data = row["data"]
                if not row.get("parent_id") and changes.is_new(row["id"], row["updated_at"], len(data or "")):
                    thread = parse_json(
                        expand(data) if row["data_type"] == "zstd" and isinstance(data, bytes) else data
                    )
                    if thread is None:
                        tally.skipped["unreadable thread"] += 1
                    else:
                        yield from self._thread(row, thread).finish(tally)

    def _thread(self, row: dict[str, Any], thread: object) -> Chat:
        tree = next(iter(objects_in(dig(thread, "initial_project_snapshot", "worktree_snapshots"))), None)
        folder = text_of(row.get("folder_paths")).partition("\n")[0] or dig(tree, "worktree_path")
        chat = Chat(self.name, text_of(row["id"]), folder, row["summary"], dig(tree, "git_state", "current_branch"))
        chat.model, chat.created, chat.updated = dig(thread, "model", "model"), row.get("created_at"), row["updated_at"]
        for message in objects_in(dig(thread, "messages")):
            chat.take(message.get("role"), message.get("segments"))
            for speaker, role in _SPEAKERS.items():
                items = objects_in(dig(message, speaker, "content"))
                chat.take(role, [item.get("Text") for item in items])
                for item in items:
                    chat.act(dig(item, "ToolUse", "input"))
        return chat

    def _text_thread(self, store: Path) -> Chat:
        thread = read_json(store)
        chat = Chat(self.name, text_of(dig(thread, "id")) or store.stem, title=dig(thread, "summary"))
        chat.updated = modified(store)
        text = text_of(dig(thread, "text")).encode()
        for message, following in pairwise([*objects_in(dig(thread, "messages")), {"start": len(text)}]):
            if isinstance(start := message.get("start"), int) and isinstance(end := following.get("start"), int):
                chat.say(dig(message, "metadata", "role"), text[start:end].decode(errors="ignore"))
        return chat
