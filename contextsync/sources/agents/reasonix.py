"""Reasonix's JSON Lines. The framed log of its 1.x releases has no known layout."""

from collections.abc import Iterator
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.json_files import modified, side_json
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import dig, first_text, objects_in

_SIDE_LOGS = (".events", ".wire", ".guardian", ".conflicts", ".adjudication", ".execution", ".turns")
_FRAMED = ("projects/*/sessions-v4/*", "sessions-v4/*", "desktop-sessions-v5/by-id/*")


class Reasonix(LocatedAgent):
    name = "reasonix"
    product = "Reasonix"
    patterns = tuple(
        f"{folder}/{files}"
        for folder in ("projects/*/sessions", "sessions", "archive")
        for files in ("*.jsonl", "*/*.jsonl")
    )

    def places(self, home: Home) -> list[Path]:
        usual = home.variable("REASONIX_STATE_HOME") or home.folder("REASONIX_HOME", ".reasonix")
        return [usual, *(base / "reasonix" for base in (home.roaming, home.config, home.support))]

    def is_store(self, path: Path) -> bool:
        is_sub_agent = path.name.startswith("subagent-") or path.parent.name == "subagents"
        return not is_sub_agent and not path.stem.endswith(_SIDE_LOGS)

    def files(self, store: Path) -> list[Path]:
        return [store, store.with_suffix(".jsonl.meta"), store.with_suffix(".meta.json")]

    def notices(self) -> list[str]:
        count = sum(1 for root in self.roots() for folder in _FRAMED for _ in root.glob(f"{folder}/events.frames"))
        return [f"Reasonix has {count} sessions in its 1.x format, which is not supported."] if count else []

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        meta = next(filter(None, map(side_json, self.files(store)[1:])), None)
        chat = Chat(self.name, store.stem, first_text(meta, "workspace_root", "workspace"), model=dig(meta, "model"))
        chat.title = first_text(meta, "custom_title", "topic_title", "summary")
        chat.created, chat.updated = dig(meta, "created_at"), dig(meta, "updated_at") or modified(store)
        for line in resuming.records(store, chat, cursor, tally):
            role, time = line.get("role"), line.get("createdAt")
            if not (line.get("host_authored") or line.get("local_only") or line.get("origin") == "host"):
                chat.take(role, (role == "user" and line.get("raw_content")) or line.get("content"), time=time)
                for call in objects_in(line.get("tool_calls")):
                    chat.act(dig(call, "function", "arguments") or call.get("arguments"), time=time)
        return chat.finish(tally)
