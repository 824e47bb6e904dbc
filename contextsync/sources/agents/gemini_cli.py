"""Gemini CLI, whose log repeats messages as they grow, and again in snapshots after compaction."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, without
from contextsync.sources.files import read_objects, side_json, side_text
from contextsync.sources.located import SplitAgent, ancestor
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.places import Home
from contextsync.sources.reasons import MALFORMED_MESSAGE
from contextsync.sources.values import JsonObject, dig, objects_in, text_of

_ROLES = {"gemini": "assistant", "qwen": "assistant"}
_COMPACTION_REPLY = "Got it. Thanks for the additional context!"
_REFERENCED_FILES = "--- Content from referenced files ---"


class GeminiCli(SplitAgent):
    name = "gemini-cli"
    product = "Gemini CLI"
    patterns = ("*/chats/session-*.json", "*/chats/session-*.jsonl")

    def places(self, home: Home) -> list[Path]:
        return [home.folder("GEMINI_CLI_HOME", "") / ".gemini" / "tmp"]

    def resembles(self, record: JsonObject) -> bool:
        return record.keys() >= {"sessionId", "projectHash"}

    def is_store(self, path: Path) -> bool:
        return ".tmp-" not in path.name and ".unreadable-" not in path.name

    def group_of(self, path: Path) -> str:
        return path.stem.rpartition("-")[2]

    def root_of(self, store: Path) -> Path:
        return ancestor(store, 3)

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["gemini", "--resume", conversation_id]

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        return read_sessions(self.name, self.parts(store), tally)


def read_sessions(provider: str, files: list[Path], tally: Tally) -> Iterator[Conversation]:
    chats: dict[str, Chat] = {}
    calls: set[str] = set()
    for file in files:
        chat = None
        for record in read_objects(file, tally):
            if record.get("kind") == "subagent":
                break
            if chat is None:
                session = text_of(record.get("sessionId")) or file.stem
                chat = chats.setdefault(session, Chat(provider, session, created=record.get("startTime")))
                chat.folder = chat.folder or _folder(ancestor(file, 2))
            update = record.get("$set")
            chat.title = dig(update, "summary") or record.get("summary") or chat.title
            for message in [record] if "id" in record else objects_in(record.get("messages")):
                _take(chat, message, calls)
            if snapshot := objects_in(dig(update, "messages")):
                _take_snapshot(chat, snapshot, calls)
    for chat in chats.values():
        yield from chat.finish(tally)


def text_of_parts(content: object) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    return [
        text for part in parts if not dig(part, "thought") and (text := text_of(part) or text_of(dig(part, "text")))
    ]


def _take(chat: Chat, message: JsonObject, calls: set[str]) -> None:
    time = message.get("timestamp")
    if message.get("content") is None and message.get("type") == "user":
        chat.skip(MALFORMED_MESSAGE)
    chat.say(*_speech(message), key=message.get("id"), time=time, model=message.get("model"))
    for place, call in enumerate(objects_in(message.get("toolCalls"))):
        if (name := f"{message.get('id')}/{place}") not in calls:
            calls.add(name)
            chat.act(call.get("args"), time=time)


def _take_snapshot(chat: Chat, messages: list[JsonObject], calls: set[str]) -> None:
    """A snapshot repeats recent turns under new ids, and never changes what has been collected."""
    said = chat.said()
    for message in messages:
        role, text = _speech(message)
        if text and not chat.text_of(message.get("id")) and (role, text) not in said:
            _take(chat, message, calls)


def _speech(message: JsonObject) -> tuple[str, str]:
    role = _ROLES.get(kind := text_of(message.get("type")), kind)
    parts = text_of_parts(message.get("displayContent") or message.get("content"))
    if role != "user":
        text = "".join(parts).strip()
        return role, "" if text == _COMPACTION_REPLY else text
    typed = (part for part in parts if not part.lstrip().startswith(("<session_context>", "<hook_context>")))
    text = without("\n\n".join(typed).partition(_REFERENCED_FILES)[0], "system_note").strip()
    return role, "" if "<state_snapshot>" in text else text


def _folder(project: Path) -> str:
    if root := side_text(project / ".project_root").strip():
        return root
    known = dig(side_json(ancestor(project, 2) / "projects.json"), "projects")
    for path, name in known.items() if isinstance(known, dict) else ():
        if project.name in (name, hashlib.sha256(text_of(path).encode()).hexdigest()):
            return text_of(path)
    return ""
