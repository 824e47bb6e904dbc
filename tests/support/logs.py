"""Logs that grow, as agents write them."""

import json

import zstandard

from contextsync.sources import agents
from contextsync.sources.agent import Cursor
from contextsync.sources.model import Tally


def append(log, *records):
    """A compressed log gains a frame for each record."""
    lines = [json.dumps(record).encode() + b"\n" for record in records]
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        file.writelines(map(zstandard.compress, lines) if log.suffix == ".zstd" else lines)


class ResumedReading:
    """Collects what a store's readings yield, as the library does."""

    def __init__(self, provider, store):
        self._provider, self._store, self._cursor = provider, store, Cursor()
        self.conversations, self.times_resumed = {}, 0

    def read(self):
        for piece in agents.agent(self._provider).read(self._store, self._cursor, Tally()):
            # A whole reading is aligned with what is stored. Shell history gives only its new commands.
            is_added = piece.is_partial or self._provider == "shell"
            earlier = self.conversations[piece.key][2] if is_added and piece.key in self.conversations else {}
            self.conversations[piece.key] = piece.header, piece.folder, earlier | {m.key: m for m in piece.messages}
            self.times_resumed += piece.is_partial

    def assert_same_as_whole(self):
        whole = ResumedReading(self._provider, self._store)
        whole.read()
        assert self.conversations == whole.conversations


def assert_same_line_by_line(provider, log):
    """Return what was read."""
    lines, reading = log.read_bytes().splitlines(keepends=True), ResumedReading(provider, log)
    for count in range(1, len(lines) + 1):
        log.write_bytes(b"".join(lines[:count]))
        reading.read()
    reading.assert_same_as_whole()
    return reading.conversations


def deepseek_turn(role, text, step=None):
    content, step = [{"type": "text", "text": text}], {"turn": int(text.split()[1]) if step is None else step}
    if role == "user":
        return [{"type": "user/message", "data": {"content": content, "source": {"kind": "user"}}}]
    return [
        {"type": "assistant/chunk", "data": {**step, "chunk": {"type": "text-delta", "text": text[:3]}}},
        {"type": "assistant/message", "data": {**step, "message": {"content": content}}},
    ]
