"""Put an agent's conversation together, a message at a time, in the order of its file."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from contextsync.base.kinds import COMMAND, PATH, PROMPTS_ONLY
from contextsync.sources.files import parse_json
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.projects import relative_path
from contextsync.sources.reasons import MALFORMED_MESSAGE, unknown
from contextsync.sources.values import dig, first_text, list_of, objects_in, text_of, time_of
from sync_protocol.records import TURN, ConversationKey, Header, Message

ROLES = ("user", "assistant")

# These are left out on purpose. Text under any other role or type may have been conversation, so it is counted.
_OTHER_ROLES = (
    *("system", "developer", "tool", "function", "tool_result", "toolResult", "thinking", "reasoning", "session_meta"),
    *("info", "error", "warning", "bashExecution", "custom", "hookMessage", "branchSummary", "compactionSummary"),
)
_OTHER_BLOCKS = ("thinking", "reasoning", "redacted_thinking", "tool_result", "toolResponse", "systemNotification")
_PATH_FIELDS = ("file_path", "filePath", "path", "absolute_path", "target_file", "targetFile", "relativeWorkspacePath")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)


@dataclass
class Chat:
    """Labels may be given whatever the file holds in their place. Anything but text counts as nothing."""

    provider: str
    id: str
    folder: object = ""
    title: object = ""
    branch: object = ""
    model: object = ""
    created: object = None
    updated: object = None
    qualifier: str = ""
    is_prompts_only: bool = False
    _messages: dict[str, Message] = field(default_factory=dict)
    _turns: list[str] = field(default_factory=list)
    _actions: int = 0
    _skipped: Counter[str] = field(default_factory=Counter)

    def say(self, role: object, text: str, *, key: object = None, time: object = None, model: object = None) -> None:
        """Add a turn. One with an earlier turn's key takes its place."""
        if not text.strip() or role in _OTHER_ROLES:
            return
        if role not in ROLES:
            self.skip(unknown("role", role))
            return
        self.model = text_of(model) or self.model
        moment, position = time_of(time), len(self._turns)
        name = text_of(key) or f"#{position}@{moment or 0}"
        if earlier := self._messages.get(name):
            self._messages[name] = replace(earlier, text=text.strip("\n").rstrip())
            return
        parent = self._turns[-1] if self._turns else None
        self._messages[name] = Message(
            name, str(role), text.strip("\n").rstrip(), position, parent, moment, moment or 0
        )
        self._turns.append(name)
        self._actions = 0

    def take(
        self, role: object, content: object, *, key: object = None, time: object = None, model: object = None
    ) -> None:
        """Add a message in the common shape: a string, or a list of text and tool blocks."""
        self.say(role, self.text_in(content) if role in ROLES else text_in(content), key=key, time=time, model=model)
        for block in objects_in(content) if role == "assistant" else ():
            if block.get("type") in ("tool_use", "toolCall", "tool-call"):
                self.act(block.get("input") or block.get("arguments") or block.get("args"), time=time)

    def texts_in(self, content: object, *types: str) -> list[str]:
        """Return a string, or the text blocks of a list, and count the blocks whose text is lost."""
        for block in objects_in(content if isinstance(content, list) else [content]):
            if reason := lost_text(block.get("type"), block.get("text"), *types):
                self.skip(reason)
        return texts_in(content, *types)

    def text_in(self, content: object, *types: str) -> str:
        return "\n\n".join(self.texts_in(content, *types))

    def skip(self, reason: str) -> None:
        self._skipped[reason] += 1

    def act(self, arguments: object, *, time: object = None) -> None:
        """Note the command or the files in a tool call's arguments."""
        parent, moment = self._turns[-1] if self._turns else None, time_of(time)
        for kind, subject in _activity(arguments):
            self._actions += 1
            name = f"{parent or ''}#{self._actions}"
            text = relative_path(subject, text_of(self.folder)) if kind == PATH else subject
            position = max(len(self._turns) - 1, 0)
            self._messages[name] = Message(name, "assistant", text, position, parent, moment, moment or 0, kind)

    def text_of(self, key: object) -> str:
        message = self._messages.get(text_of(key))
        return message.text if message else ""

    def said(self) -> set[tuple[str, str]]:
        return {(message.role, message.text) for message in self._messages.values() if message.kind == TURN}

    def finish(self, tally: Tally) -> Iterator[Conversation]:
        tally.skipped.update(self._skipped)
        if not self._turns:
            tally.empty += 1
            return
        if not text_of(self.id):
            tally.skipped["conversation without an id"] += 1
            return
        times = [message.time for message in self._messages.values() if message.time and message.kind == TURN]
        created = time_of(self.created) or min(times, default=None)
        updated = max([*times, time_of(self.updated) or 0]) or created
        header = Header(
            title=text_of(self.title).strip(),
            branch=text_of(self.branch),
            model=text_of(self.model),
            created_at=created,
            updated_at=updated,
            leaf=self._turns[-1],
            revision=0 if self.is_prompts_only else updated or 0,
            details={PROMPTS_ONLY: "true"} if self.is_prompts_only else {},
        )
        key = ConversationKey(self.provider, text_of(self.id), self.qualifier)
        yield Conversation(key, header, tuple(self._messages.values()), text_of(self.folder))


def lost_text(block_type: object, text: object, *types: str) -> str:
    """Say why a block that may hold prose gives none. A new type without text, such as a picture, loses nothing."""
    if block_type in (types or ("text",)):
        return "" if isinstance(text, str) else MALFORMED_MESSAGE
    return unknown("content type", block_type) if text_of(text) and block_type not in _OTHER_BLOCKS else ""


def texts_in(content: object, *types: str) -> list[str]:
    """Return a string, or the text blocks of a list."""
    blocks = content if isinstance(content, list) else [content]
    texts = (dig(block, "text") if dig(block, "type") in (types or ("text",)) else block for block in blocks)
    return [text for text in map(text_of, texts) if text.strip()]


def text_in(content: object, *types: str) -> str:
    return "\n\n".join(texts_in(content, *types))


def without(text: str, *tags: str) -> str:
    """Cut elements that a tool added. A tag that is never closed is the person's own text."""
    for tag in tags:
        *pieces, last = text.split(f"</{tag}>")
        kept = (piece.rpartition(f"<{tag}>")[0] if f"<{tag}>" in piece else f"{piece}</{tag}>" for piece in pieces)
        text = ("".join(kept) + last).strip() if pieces else text
    return text


def inside(text: str, tag: str) -> str | None:
    _, opened, rest = text.partition(f"<{tag}>")
    return (rest.rpartition(f"</{tag}>")[0] if f"</{tag}>" in rest else rest).strip() if opened else None


def _activity(arguments: object) -> Iterator[tuple[str, str]]:
    if isinstance(arguments, str):
        arguments = parse_json(arguments) or {"input": arguments}
    command = dig(arguments, "command") or dig(arguments, "cmd") or dig(arguments, "CommandLine")
    if words := [text_of(word) for word in list_of(command)]:
        command = words[2] if len(words) == 3 and words[1] in ("-lc", "-c", "-Command") else shlex.join(words)
    patch = first_text(arguments, "input", "patch", "patchText") or text_of(command)
    if "*** Begin Patch" in patch:
        yield from ((PATH, path.strip()) for path in _PATCHED_FILE.findall(patch))
    # An editing tool has a `command` too, such as "view", beside its path.
    elif path := first_text(arguments, *_PATH_FIELDS):
        yield PATH, path
    elif text_of(command).strip():
        yield COMMAND, text_of(command)
