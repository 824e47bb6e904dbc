"""The agent's transcripts, as JSON Lines or as text."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, inside, without
from contextsync.sources.json_files import modified, read_text
from contextsync.sources.model import Tally
from contextsync.sources.values import dig, objects_in

_SPEAKER = re.compile(r"^(user|assistant):$", re.MULTILINE)
# A call's arguments run to its result, and need not be indented: a written file is not.
_MACHINERY = re.compile(
    r"^\[Tool call\] ?(.*)((?s:.*?))(?=^\[Tool (?:call|result)\]|\Z)"
    r"|^\[(?:Thinking|Tool result)\].*(?:\n(?:[ \t].*)?$)*",
    re.MULTILINE,
)
_ARGUMENT = re.compile(
    r"\n {1,4}(path|file_path|command|contents|old_string|new_string|replace_all|description|working_directory|offset"
    r"|limit|pattern|glob\w*|query|target_\w+|block_until_ms|required_permissions|todos|merge|prompt): ?"
)
_TIMESTAMP = re.compile(r"<timestamp>\w+, (\w{3})\w* (\d+, \d{4}, \d+:\d\d [AP]M) \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)")


def fill(chat: Chat, store: Path, cursor: Cursor, tally: Tally) -> None:
    if store.suffix == ".txt":
        _, *parts = _SPEAKER.split(read_text(store).replace("\r\n", "\n"))
        for role, text in zip(parts[::2], parts[1::2], strict=True):
            _say(chat, role, _MACHINERY.sub("", text))
            for step in _MACHINERY.finditer(text):
                _take_step(chat, step)
    else:
        for record in resuming.records(store, chat, cursor, tally):
            content = dig(record, "message", "content")
            _say(chat, record.get("role"), chat.text_in(content))
            for block in objects_in(content):
                chat.act(block.get("input"), tool=block.get("name"))
    chat.revised = modified(store)
    chat.updated = chat.updated or (None if chat.counts.last_time else chat.revised)


def _take_step(chat: Chat, step: re.Match[str]) -> None:
    if step[1] is None:
        chat.sightings.add_text(step[0])
        return
    rest, *parts = _ARGUMENT.split(step[2].rstrip())
    arguments = {"other": rest}
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if name in arguments:  # A line of the value before it, which only looks like an argument.
            arguments[next(reversed(arguments))] += f"\n  {name}: {value}"
        else:
            arguments[name] = value
    chat.act(arguments, tool=step[1].strip())


def _say(chat: Chat, role: object, text: str) -> None:
    """The keys are those of release 0.2, which took no time from the tag and kept thoughts as turns."""
    key = f"#{chat.counts.numbered}@0"
    if role == "user":
        query = inside(text, "user_query")
        said = without(text, "timestamp") if query is None else query
    else:
        said = without(text := text.replace("[REDACTED]", ""), "think")
        query = None
    if said.strip():
        chat.say(role, said, key=key, time=_time_in(text))
        if query is None and said != text:
            chat.reworded.add(key)
    elif query is None and text.strip():
        chat.pass_over(key)


def _time_in(text: str) -> str | None:
    if tag := _TIMESTAMP.search(text):
        zone = f"{tag[3] or '+'}{int(tag[4] or 0):02}{tag[5] or '00'}"
        with suppress(ValueError):
            return datetime.strptime(f"{tag[1]} {tag[2]} {zone}", "%b %d, %Y, %I:%M %p %z").isoformat()
    return None
