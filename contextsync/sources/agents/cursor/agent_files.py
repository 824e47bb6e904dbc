"""The agent's transcripts, as JSON Lines or as text."""

import re
from pathlib import Path

from contextsync.redaction.secret_places import is_secret_file
from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, inside
from contextsync.sources.json_files import modified, read_text
from contextsync.sources.model import Tally
from contextsync.sources.values import dig, objects_in

_SPEAKER = re.compile(r"^(user|assistant):$", re.MULTILINE)
# A call's arguments run to its result, and need not be indented: a written file is not.
_MACHINERY = re.compile(
    r"^\[Tool call\](?s:.*?)(?=^\[Tool (?:call|result)\]|\Z)|^\[(?:Thinking|Tool result)\].*(?:\n(?:[ \t].*)?$)*",
    re.MULTILINE,
)
_ARGUMENT = re.compile(r"^[ \t]+(\w+): (.*)", re.MULTILINE)


def fill(chat: Chat, store: Path, cursor: Cursor, tally: Tally) -> None:
    chat.updated = chat.updated or modified(store)
    if store.suffix == ".txt":
        _, *parts = _SPEAKER.split(read_text(store).replace("\r\n", "\n"))
        for role, text in zip(parts[::2], parts[1::2], strict=True):
            for step in _MACHINERY.findall(text):
                chat.traces.note_call(arguments := dict(_ARGUMENT.findall(step)[::-1]))
                chat.overheard.take(step, is_secret=any(map(is_secret_file, arguments.values())))
            _say(chat, role, _MACHINERY.sub("", text))
        return
    for record in resuming.records(store, chat, cursor, tally):
        content = dig(record, "message", "content")
        _say(chat, record.get("role"), chat.text_in(content))
        for block in objects_in(content):
            chat.act(block.get("input"), tool=block.get("name"))


def _say(chat: Chat, role: object, text: str) -> None:
    query = inside(text, "user_query") if role == "user" else text.replace("[REDACTED]", "")
    chat.say(role, text if query is None else query)
