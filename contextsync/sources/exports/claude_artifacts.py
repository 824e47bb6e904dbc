"""Rebuild the documents that Claude wrote: inline artifacts, the artifacts tool and the file tools."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from contextsync.sources.exports.web import labelled
from contextsync.sources.model import Tally
from contextsync.sources.values import JsonObject, dig, text_of

REPLAY_BUDGET_CHARS = 50_000_000
"""For one conversation. Each edit copies its document, so many edits of a large one would be quadratic."""

# An end tag is missing when the answer was stopped. A tag after a backtick is being talked about.
_INLINE_THINKING = re.compile(r"(?<!`)<antThinking>.*?(?:</antThinking>|(?=<antArtifact)|\Z)", re.DOTALL)
_INLINE_START = re.compile(r'(?<!`)<antArtifact\b((?:"[^"\n]*"|[^<>"])*)>')
_INLINE_END = re.compile(r"(?<!`)</antArtifact>")
_INLINE_TITLE = re.compile(r'\btitle="([^"]*)"')


def without_inline_tags(text: str) -> str:
    """Keep the artifacts that early answers carried as tags, and drop the thinking before them."""
    if "<ant" not in text:
        return text
    text = _INLINE_START.sub(_inline_label, _INLINE_THINKING.sub("", text))
    return _INLINE_END.sub("", text)


def _inline_label(tag: re.Match[str]) -> str:
    title = _INLINE_TITLE.search(tag[1])
    label = labelled("artifact", title[1] if title else "")
    return label if tag.string.startswith("\n", tag.end()) else label + "\n"


class DocumentId(NamedTuple):
    kind: str
    name: str


class Version(NamedTuple):
    """A document as one tool call left it."""

    document: DocumentId
    title: str
    body: str

    def text(self) -> str:
        return labelled(self.document.kind, self.title, self.body)


@dataclass
class Documents:
    """The current version of each document, as one branch's tool calls are replayed in order."""

    tally: Tally
    _current: dict[DocumentId, Version] = field(default_factory=dict)
    _replayed_chars: int = 0

    def apply(self, call: JsonObject) -> Version | str:
        """Return the version that a call made, or else whatever text it wrote."""

        def argument(name: str) -> str:
            return text_of(dig(call, "input", name))

        artifact, file = DocumentId("artifact", argument("id")), DocumentId("file", argument("path"))
        match call.get("name"), argument("command"):
            case "artifacts", "update":
                return self._edit(artifact, argument("title"), argument("old_str"), argument("new_str"))
            case "artifacts", _ if argument("content"):
                return self._write(artifact, argument("title"), argument("content"))
            case "create_file", _:
                return self._write(file, PurePosixPath(file.name).name, argument("file_text"))
            case "str_replace", _:
                return self._edit(file, "", argument("old_str"), argument("new_str"))
        return ""

    def _write(self, document: DocumentId, title: str, body: str) -> Version:
        if not title and document in self._current:
            title = self._current[document].title
        self._current[document] = Version(document, title, body)
        return self._current[document]

    def _edit(self, document: DocumentId, title: str, old: str, new: str) -> Version | str:
        if old and (current := self._current.get(document)):
            self._replayed_chars += len(current.title) + len(current.body)
            if self._replayed_chars <= REPLAY_BUDGET_CHARS and old in current.body:
                return self._write(document, title, current.body.replace(old, new, 1))
        self.tally.skipped["artifact edit not replayed"] += 1
        return labelled(f"{document.kind} edit", "", new) if new.strip() else ""
