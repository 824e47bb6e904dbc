"""Bash and zsh history: one conversation for each file. It often holds passwords, so it is read only on request."""

import hashlib
import platform
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from contextsync.base.text import storable
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.files import modified
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.places import Home
from contextsync.sources.values import time_of
from sync_protocol.records import ConversationKey, Header, Message

_FILES = (".bash_history", ".zsh_history")
_ZSH_ESCAPE = re.compile(b"\x83(.)", re.DOTALL)
_STAMP = re.compile(r"#(\d{9,10})$|: (\d{9,10}):\d+;")
_RECOGNISED_BY = 3
"""Shells trim the start of the file, so the place to go on from is known by the commands before it."""


class _State(msgspec.Struct, array_like=True):
    count: int = 0
    last: list[bytes] = []
    leaf: str | None = None


class Shell(Agent):
    name = "shell"
    product = "Shell history"
    on_request = True

    def roots(self) -> list[Path]:
        files = [Home.own().variable("HISTFILE"), *self.stores(Path.home())]
        return [file for file in dict.fromkeys(files) if file and file.is_file()]

    def stores(self, root: Path) -> list[Path]:
        return [path for path in (root, *(root / name for name in _FILES)) if path.is_file()]

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        commands = list(_commands(store))
        if not commands:
            tally.empty += 1
            return
        state = msgspec.msgpack.decode(cursor.state, type=_State) if cursor.state else _State()
        hashes = [hashlib.blake2b(ascii(command).encode(), digest_size=2).digest() for command in commands]
        size = len(state.last)
        ends = [end for end in range(size, len(hashes) + 1) if size and hashes[end - size : end] == state.last]
        start = state.count if state.count in ends else max(ends, default=0)

        messages = []
        in_second = Counter(time for time, _ in commands[:start])
        for position, (time, command) in enumerate(commands[start:], state.count):
            in_second[time] += 1
            key = f"@{time}.{in_second[time]}" if time else f"#{position}"
            messages.append(Message(key, "user", command, position, state.leaf, time, time or 0))
            state = replace(state, count=position + 1, leaf=key)
        cursor.state = msgspec.msgpack.encode(replace(state, last=hashes[-_RECOGNISED_BY:]))
        machine = hashlib.sha256(platform.node().encode()).hexdigest()[:12]
        updated = commands[-1][0] or modified(store)
        header = Header(title=storable(store.name), updated_at=updated, leaf=state.leaf, revision=updated)
        yield Conversation(ConversationKey(self.name, storable(store.name), machine), header, tuple(messages))


def _commands(store: Path) -> Iterator[tuple[int | None, str]]:
    data = store.read_bytes()
    if "zsh" in store.name or data.startswith(b": "):
        data = _ZSH_ESCAPE.sub(lambda escape: bytes([escape[1][0] ^ 0x20]), data)
    time = None
    for entry in re.split(r"(?<!\\)\n", storable(data.decode(errors="replace")).replace("\r\n", "\n")):
        if stamp := _STAMP.match(entry):
            time, entry = time_of(int(stamp[1] or stamp[2])), entry[stamp.end() :]
        if entry.strip():
            yield time, entry.replace("\\\n", "\n")
