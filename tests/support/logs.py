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


def assert_same_line_by_line(provider, log):
    lines, cursor, messages, headers = log.read_bytes().splitlines(keepends=True), Cursor(), {}, {}
    for count in range(1, len(lines) + 1):
        log.write_bytes(b"".join(lines[:count]))
        for piece in agents.agent(provider).read(log, cursor, Tally()):
            messages |= {(piece.key, message.key): message for message in piece.messages}
            headers[piece.key] = piece.header
    for whole in agents.agent(provider).read(log, Cursor(), Tally()):
        assert whole.header == headers[whole.key]
        assert [messages[whole.key, message.key] for message in whole.messages] == list(whole.messages)


def deepseek_turn(role, text, step=None):
    content, step = [{"type": "text", "text": text}], {"turn": int(text.split()[1]) if step is None else step}
    if role == "user":
        return [{"type": "user/message", "data": {"content": content, "source": {"kind": "user"}}}]
    return [
        {"type": "assistant/chunk", "data": {**step, "chunk": {"type": "text-delta", "text": text[:3]}}},
        {"type": "assistant/message", "data": {**step, "message": {"content": content}}},
    ]
