"""Codex, which writes each message twice: as the screen showed it, and as the model saw it."""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from contextsync.sources import prompt_lists
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import ROLES, Chat
from contextsync.sources.files import parse_json, read_objects, side_text
from contextsync.sources.located import SplitAgent
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.places import Home
from contextsync.sources.values import JsonObject, dig, objects_in, text_of, time_of

_THREAD = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INJECTED = (
    *("# AGENTS.md", "<environment_context>", "<user_instructions>", "<INSTRUCTIONS>", "<turn_aborted>", "<skill>"),
    *("<user_shell_command>", "<subagent_notification>", "<recommended_plugins>", "<goal_context>"),
    "<codex_internal_context",
)
_REQUEST = "## My request for Codex:"
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")


class _Item(NamedTuple):
    role: str
    """Or "tool", for a call."""
    content: object
    time: object
    is_event: bool = False


class Codex(SplitAgent):
    name = "codex"
    product = "Codex"
    patterns = ("sessions/*/*/*/rollout-*", "sessions/rollout-*", "archived_sessions/rollout-*", prompt_lists.NAME)
    previews_cheaply = True

    def places(self, home: Home) -> list[Path]:
        return [home.folder("CODEX_HOME", ".codex")]

    def resembles(self, record: JsonObject) -> bool:
        return record.get("type") == "session_meta" or record.keys() >= {"id", "timestamp", "instructions"}

    def is_store(self, path: Path) -> bool:
        return path.name.endswith((".jsonl", ".jsonl.zst", ".json"))

    def group_of(self, path: Path) -> str:
        return thread[0] if (thread := _THREAD.search(path.name)) else str(path)

    def root_of(self, store: Path) -> Path:
        folders = (folder.parent for folder in store.parents if folder.name in ("sessions", "archived_sessions"))
        return next(folders, store.parent)

    def stamp(self, store: Path) -> str:
        title = self._titles(self.root_of(store)).get(self.group_of(store), "")
        return super().stamp(store) + hashlib.sha256(title.encode()).hexdigest()[:8]

    def working_folders(self, store: Path) -> list[str]:
        first = next(_records(store, Tally()), {})
        if first.get("type") != "session_meta":
            return super().working_folders(store)
        return [] if _is_sub_agent(dig(first, "payload")) else [text_of(dig(first, "payload", "cwd"))]

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["codex", "resume", conversation_id]

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        root = self.root_of(store)
        if store.name == prompt_lists.NAME:
            threads = {self.group_of(path) for path in self.stores(root)}
            yield from prompt_lists.read_prompts(self.name, store, threads, cursor, tally)
            return
        chat = Chat(self.name, "")
        for part in _distinct(self.parts(store)):
            items = list(self._items(part, chat, tally))
            shown = {item.role for item in items if item.is_event}
            for role, content, time, is_event in items:
                if role == "tool":
                    chat.act(content, time=time)
                elif is_event or role not in shown:
                    text = text_of(content)
                    chat.say(role, text.split(_REQUEST, 1)[-1].strip() if role == "user" else text, time=time)
        if chat.id:
            chat.title = self._titles(root).get(chat.id) or chat.title
            yield from chat.finish(tally)

    def _items(self, part: Path, chat: Chat, tally: Tally) -> Iterator[_Item]:
        """Also fill in the chat's labels."""
        meta: object = None
        is_copied = False
        for record in _records(part, tally):
            kind, payload, time = record.get("type"), record.get("payload", record), record.get("timestamp")
            if meta is None and (kind == "session_meta" or (kind is None and "id" in record)):
                meta = payload
                if _is_sub_agent(meta):
                    return
                if not chat.id:
                    chat.id, chat.created = text_of(dig(meta, "id")), dig(meta, "timestamp")
                    chat.folder, chat.branch = dig(meta, "cwd"), dig(meta, "git", "branch")
            elif kind == "turn_context":
                chat.model = dig(payload, "model") or chat.model
            elif dig(payload, "type") == "thread_name_updated":
                chat.title = dig(payload, "thread_name")
            elif dig(payload, "type") == "task_started":
                is_copied = self._is_copied(payload, meta, part)
            elif not is_copied and (item := (_event if kind == "event_msg" else _response)(chat, payload, time)):
                chat.id = chat.id or self.group_of(Path(part.name))
                yield item

    def _is_copied(self, turn: object, meta: object, part: Path) -> bool:
        """A fork can begin with a copy of its parent's turns."""
        parent = text_of(dig(meta, "forked_from_id"))
        started, forked = time_of(dig(turn, "started_at")), time_of(dig(meta, "timestamp"))
        if not parent or (started and forked):
            return bool(parent and started and forked and started // 1000 < forked // 1000)
        if parent not in self._turn_ids:
            files = self._groups.get(self.root_of(part), {}).get(parent, [])
            records = (record for file in files for record in _records(file, Tally()))
            self._turn_ids[parent] = {text_of(dig(record, "payload", "turn_id")) for record in records} - {""}
        return text_of(dig(turn, "turn_id")) in self._turn_ids[parent]

    def _titles(self, root: Path) -> dict[str, str]:
        if root not in self._indexes:
            entries = objects_in([parse_json(line) for line in side_text(root / "session_index.jsonl").split("\n")])
            self._indexes[root] = {text_of(entry.get("id")): text_of(entry.get("thread_name")) for entry in entries}
        return self._indexes[root]

    @cached_property
    def _indexes(self) -> dict[Path, dict[str, str]]:
        return {}

    @cached_property
    def _turn_ids(self) -> dict[str, set[str]]:
        return {}


def _distinct(parts: list[Path]) -> list[Path]:
    """A part may be there plain and compressed, or, after a restore, both archived and not. Take the fullest."""
    worst_first = sorted(parts, key=lambda part: (part.suffix != ".zst", part.stat().st_size))
    return sorted({part.name.removesuffix(".zst"): part for part in worst_first}.values(), key=lambda part: part.name)


def _records(path: Path, tally: Tally) -> Iterator[JsonObject]:
    for record in read_objects(path, tally):
        is_whole_session = "session" in record and "items" in record
        yield from objects_in([record["session"], *objects_in(record["items"])]) if is_whole_session else [record]


def _is_sub_agent(meta: object) -> bool:
    source = dig(meta, "source")
    return dig(meta, "thread_source") == "subagent" or (isinstance(source, dict) and "subagent" in source)


def _event(chat: Chat, payload: object, time: object) -> _Item | None:
    item = dig(payload, "item")
    match dig(payload, "type"), dig(item, "type"):
        case "user_message" | "agent_message" as kind, _:
            return _Item("user" if kind == "user_message" else "assistant", dig(payload, "message"), time, True)
        case "item_completed", "UserMessage":
            return _Item("user", chat.text_in(dig(item, "content")), time, True)
        case "item_completed", "AgentMessage":
            return _Item("assistant", chat.text_in(dig(item, "content"), "Text", "text"), time, True)
        case "item_completed", "Plan":
            return _Item("assistant", dig(item, "text"), time, True)
    return None


def _response(chat: Chat, payload: object, time: object) -> _Item | None:
    role = dig(payload, "role")
    if dig(payload, "type") in _CALLS:
        return _Item("tool", dig(payload, "arguments") or dig(payload, "input") or dig(payload, "action"), time)
    if dig(payload, "type") != "message" or role not in ROLES:
        return None
    texts = chat.texts_in(dig(payload, "content"), "input_text", "output_text")
    typed = (text for text in texts if role != "user" or not text.lstrip().startswith(_INJECTED))
    return _Item(str(role), "\n\n".join(typed), time)
