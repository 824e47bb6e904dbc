"""One line of a Claude Code transcript, and what it says when taken alone.

Only the fields named here are decoded, which leaves out the second copy of every tool result.
Each field admits any JSON value: one of an unexpected type must not cost the message around it.
"""

import re
from collections import Counter
from typing import Any

import msgspec

from contextsync.base.kinds import COMMAND, PATH
from contextsync.base.text import storable
from contextsync.sources.agents.claude_code.typed_text import typed_text
from contextsync.sources.chat import lost_text
from contextsync.sources.pictures import pictures_in
from contextsync.sources.values import dig, first_text, text_of

_MESSAGE_TYPES = ("user", "assistant", "system", "progress")
_BOOKKEEPING = re.compile(
    r"attachment|summary|queue-operation|(?:custom|ai)-title|last-prompt|(?:permission-)?mode|tag|pr-link|tools-used"
    r"|(?:file-history|api-request|agent|worktree|attribution|content|cost|atis|bridge)\b.*|call-started|declined-call"
)
SHELL_TOOLS = ("Bash", "PowerShell")

_Scalar = str | int | float | bool | None
_NotAnObject = list[Any] | _Scalar


class Block(msgspec.Struct, gc=False):
    type: object = None
    text: object = None
    name: object = None
    id: object = None
    input: object = None
    tool_use_id: object = None
    content: object = None
    is_error: object = None
    source: object = None

    def activity(self) -> tuple[str, str] | None:
        """Return the kind and text of the shell command run, or of the file touched."""
        if self.name in SHELL_TOOLS and (command := text_of(dig(self.input, "command"))):
            return COMMAND, command
        return (PATH, path) if (path := first_text(self.input, "file_path", "notebook_path")) else None


_Content = list[Block | _NotAnObject] | Block | _Scalar


class CacheWrites(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: object = None


class Usage(msgspec.Struct, gc=False):
    input_tokens: object = None
    output_tokens: object = None
    cache_read_input_tokens: object = None
    cache_creation_input_tokens: object = None
    cache_creation: CacheWrites | _NotAnObject = None


class Body(msgspec.Struct, gc=False):
    usage: Usage | _NotAnObject = None
    id: object = None
    model: object = None
    content: _Content = None


class Attachment(msgspec.Struct, gc=False, rename="camel"):
    type: object = None
    command_mode: object = None
    prompt: _Content = None
    filename: object = None
    path: object = None
    content: object = None


class Answers(msgspec.Struct, gc=False):
    answers: object = None


class Progress(msgspec.Struct, gc=False):
    message: "Record | _NotAnObject" = None
    """A line of a sub-agent's own transcript."""


class Speech(msgspec.Struct, gc=False):
    """The part of a record that belongs to the conversation."""

    role: str
    content: _Content
    reply_id: str = ""
    """Shared by the several records of one reply."""
    model: str = ""

    def is_readable(self) -> bool:
        return isinstance(self.content, (str, list, Block))

    def is_one_result(self) -> bool:
        only = self.content[0] if isinstance(self.content, list) and len(self.content) == 1 else None
        return isinstance(only, Block) and only.type == "tool_result" and only.text is None and self.role == "user"

    def pictures(self) -> list[bytes]:
        if not isinstance(self.content, list):
            return []
        return pictures_in([{"source": b.source} for b in self.content if isinstance(b, Block) and b.type == "image"])

    def text(self, skipped: Counter[str]) -> str:
        texts = []
        for block in self.content if isinstance(self.content, list) else (self.content,):
            text = block.text if isinstance(block, Block) and block.type == "text" else block
            if isinstance(text, str):
                text = typed_text(text) if self.role == "user" else text
                if text and not text.isspace():
                    texts.append(text)
            elif isinstance(block, Block) and (block.text is not None or block.type == "text"):
                skipped.update(filter(None, [lost_text(block.type, block.text)]))
        return storable("\n\n".join(texts)) if texts else ""


class Record(msgspec.Struct, gc=False, rename="camel"):
    type: object = None
    uuid: object = None
    parent_uuid: object = ""
    """None if the record says that it has no parent."""
    logical_parent_uuid: object = None
    compact_metadata: object = None
    version: object = None
    entrypoint: object = None
    timestamp: object = None
    cwd: object = None
    git_branch: object = None
    message: Body | _NotAnObject = None
    attachment: Attachment | _NotAnObject = None
    is_sidechain: object = None
    is_meta: object = None
    is_compact_summary: object = None
    is_api_error_message: object = None
    custom_title: object = None
    ai_title: object = None
    summary: object = None
    leaf_uuid: object = None
    operation: object = None
    content: object = None
    tool_use_result: Answers | _NotAnObject = None
    data: Progress | _NotAnObject = None

    def blocks(self, of_type: str) -> list[tuple[int, Block]]:
        """List the message's calls or results, each with its place among its blocks."""
        content = self.message.content if isinstance(self.message, Body) else None
        found = []
        for index, block in enumerate(content if isinstance(content, list) else (content,)):
            if isinstance(block, Block) and block.type == of_type:
                found.append((index, block))
        return found

    def request(self) -> str:
        """Return a user record's text with all that Claude Code added to it, or nothing for a tool's result."""
        content = self.message.content if self.type == "user" and isinstance(self.message, Body) else None
        if not isinstance(content, list):
            return content if isinstance(content, str) else ""
        if content and isinstance(content[0], Block) and content[0].type == "tool_result":
            return ""
        return "\n".join(text_of(block.text) for _, block in self.blocks("text")) or "[Image]"

    def compacted_at(self) -> str:
        """Return the record that a compaction follows. One that sums up only a part names where that part begins."""
        return "" if dig(self.compact_metadata, "messagesSummarized") else text_of(self.logical_parent_uuid)

    def delegated(self) -> "Record | None":
        """Return the sub-agent's line that this one is or holds."""
        if isinstance(self.data, Progress) and isinstance(self.data.message, Record):
            return self.data.message
        return self if self.is_sidechain is True else None

    def speech(self) -> Speech | None:
        """Return nothing for bookkeeping, sub-agents, and what Claude Code says in either party's name."""
        if True in (self.is_sidechain, self.is_meta, self.is_compact_summary, self.is_api_error_message):
            return None
        body = self.message if isinstance(self.message, Body) else Body(content=text_of(self.message) or None)
        if body.model == "<synthetic>":
            return None
        if self.type == "user":
            return Speech("user", body.content)
        if self.type == "assistant":
            return Speech("assistant", body.content, text_of(body.id), text_of(body.model))
        match self.type, self.attachment:
            case "attachment", Attachment(type="queued_command", command_mode="prompt", prompt=prompt):
                return Speech("user", prompt)  # Typed while the agent was busy.
        return None

    def is_familiar(self) -> bool:
        return self.type in _MESSAGE_TYPES or _BOOKKEEPING.fullmatch(text_of(self.type)) is not None

    def has_unknown_speaker(self) -> bool:
        """Bookkeeping may quote a message too, but has no uuid."""
        has_words = isinstance(self.message, Body) and bool(self.message.content)
        return has_words and bool(self.uuid) and self.type not in _MESSAGE_TYPES


DECODER = msgspec.json.Decoder(Record)
