"""Bash and zsh history: one conversation for each file. It often holds passwords, so it is read only on request."""

import hashlib
import platform
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from contextsync.base.text import storable
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.json_files import modified
from contextsync.sources.locations import Home
from contextsync.sources.logs import open_log
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import time_of
from sync_protocol.records import ConversationKey, Header, Message

_FILES = (".bash_history", ".zsh_history")
_ZSH_ESCAPE = re.compile(b"\x83(.)", re.DOTALL)
_STAMP = re.compile(r"#(\d{9,10})$|: (\d{9,10}):\d+;")
_RECOGNISED_BY = 3
"""Shells trim the start of the file, so new commands are found by matching this many of the last known ones."""

_Command = tuple[int | None, str]


class _State(msgspec.Struct, array_like=True):
    count: int = 0
    """Of all commands ever read, including those that the shell has since trimmed."""
    last: list[bytes] = []
    leaf: str | None = None
    in_file: int = 0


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
        state = msgspec.msgpack.decode(cursor.state, type=_State) if cursor.state else _State()
        with open_log(store) as file:
            data = file.read()
        commands = _commands(data, is_zsh="zsh" in store.name or data.startswith(b": "))
        if not commands:
            tally.empty += 1
            return

        known = _count_known(commands, state)
        in_second, messages = Counter(time for time, _ in commands[:known]), []
        for time, command in commands[known:]:
            in_second[time] += 1
            key = f"@{time}.{in_second[time]}" if time else f"#{state.count}"
            messages.append(Message(key, "user", command, state.count, state.leaf, time, time or 0))
            state.count, state.leaf = state.count + 1, key
        state.last, state.in_file = list(map(_hash, commands[-_RECOGNISED_BY:])), len(commands)
        cursor.state = msgspec.msgpack.encode(state)
        machine = hashlib.sha256(platform.node().encode()).hexdigest()[:12]
        updated = commands[-1][0] or modified(store)
        header = Header(title=storable(store.name), updated_at=updated, leaf=state.leaf, revision=updated)
        yield Conversation(ConversationKey(self.name, storable(store.name), machine), header, tuple(messages))


def _count_known(commands: list[_Command], state: _State) -> int:
    hashes, size = list(map(_hash, commands)), len(state.last)
    ends = [end for end in range(size, len(hashes) + 1) if size and hashes[end - size : end] == state.last]
    return state.in_file if state.in_file in ends else max(ends, default=0)


def _hash(command: _Command) -> bytes:
    return hashlib.blake2b(ascii(command).encode(), digest_size=2).digest()


def _commands(data: bytes, *, is_zsh: bool) -> list[_Command]:
    if is_zsh:
        data = _ZSH_ESCAPE.sub(lambda escape: bytes([escape[1][0] ^ 0x20]), data)
    commands: list[_Command] = []
    time = None
    for entry in re.split(r"(?<!\\)\n", storable(data.decode(errors="replace")).replace("\r\n", "\n")):
        if stamp := _STAMP.match(entry):
            time, entry = time_of(int(stamp[1] or stamp[2])), entry[stamp.end() :]
        if entry.strip():
            commands.append((time, entry.replace("\\\n", "\n")))
    return commands
