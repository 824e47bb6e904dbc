"""Bash and zsh history: one conversation for each file. It often holds passwords, so it is read only on request."""

import hashlib
import platform
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from contextsync.base.text import storable
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.json_files import modified
from contextsync.sources.locations import Home
from contextsync.sources.logs import fingerprint, open_log
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import time_of
from sync_protocol.records import ConversationKey, Header, Message

_FILES = (".bash_history", ".zsh_history")
_ZSH_ESCAPE = re.compile(b"\x83(.)", re.DOTALL)
_STAMP = re.compile(r"#(\d{9,10})$|: (\d{9,10}):\d+;")
_UNFINISHED = re.compile(rb"(?:[^\n]|(?:\\|#\d+)\r?\n)\Z")
_RECOGNISED_BY = 3
"""Shells trim the start of the file, so the place to go on from is known by the commands before it."""

_Command = tuple[int | None, str]


class _State(msgspec.Struct, array_like=True):
    count: int = 0
    last: list[bytes] = []
    leaf: str | None = None
    end: int = 0
    """Zero if the next reading must be a whole one."""
    fingerprint: bytes = b""
    time: int | None = None
    in_second: int = 0
    """How many commands have that time."""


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
            is_zsh = "zsh" in store.name or file.read(2) == b": "
            if commands := _appended(file, state, is_zsh=is_zsh):
                start, in_second = 0, Counter({state.time: state.in_second})
            else:
                commands = _commands(file, _State(), is_zsh=is_zsh)
                start = _count_known(commands, state)
                in_second, state.last = Counter(time for time, _ in commands[:start]), []
            _note_end(file, state)
        if not commands:
            tally.empty += 1
            return

        messages = []
        for time, command in commands[start:]:
            in_second[time] += 1
            key = f"@{time}.{in_second[time]}" if time else f"#{state.count}"
            messages.append(Message(key, "user", command, state.count, state.leaf, time, time or 0))
            state.count, state.leaf = state.count + 1, key
        state.last = [*state.last, *map(_hash, commands[-_RECOGNISED_BY:])][-_RECOGNISED_BY:]
        state.time = commands[-1][0]
        state.in_second = in_second[state.time]
        if (state.time or 0) < max(time or 0 for time in in_second):
            state.end = 0
        cursor.state = msgspec.msgpack.encode(state)
        machine = hashlib.sha256(platform.node().encode()).hexdigest()[:12]
        updated = state.time or modified(store)
        header = Header(title=storable(store.name), updated_at=updated, leaf=state.leaf, revision=updated)
        yield Conversation(ConversationKey(self.name, storable(store.name), machine), header, tuple(messages))


def _appended(file: BinaryIO, state: _State, *, is_zsh: bool) -> list[_Command]:
    """A key counts the commands of its second, so one from before the latest second takes a whole reading."""
    if not state.end or state.fingerprint != fingerprint(file, state.end):
        return []
    commands = _commands(file, state, is_zsh=is_zsh)
    return commands if all((time or 0) >= (state.time or 0) for time, _ in commands) else []


def _count_known(commands: list[_Command], state: _State) -> int:
    hashes, size = list(map(_hash, commands)), len(state.last)
    ends = [end for end in range(size, len(hashes) + 1) if size and hashes[end - size : end] == state.last]
    return state.count if state.count in ends else max(ends, default=0)


def _hash(command: _Command) -> bytes:
    return hashlib.blake2b(ascii(command).encode(), digest_size=2).digest()


def _note_end(file: BinaryIO, state: _State) -> None:
    end = file.tell()
    start = file.seek(max(end - len("#1234567890\r\n"), 0))
    state.end = 0 if _UNFINISHED.search(file.read(end - start)) else end
    state.fingerprint = fingerprint(file, end)


def _commands(file: BinaryIO, after: _State, *, is_zsh: bool) -> list[_Command]:
    file.seek(after.end)
    data = file.read()
    if is_zsh:
        data = _ZSH_ESCAPE.sub(lambda escape: bytes([escape[1][0] ^ 0x20]), data)
    commands, time = [], after.time
    for entry in re.split(r"(?<!\\)\n", storable(data.decode(errors="replace")).replace("\r\n", "\n")):
        if stamp := _STAMP.match(entry):
            time, entry = time_of(int(stamp[1] or stamp[2])), entry[stamp.end() :]
        if entry.strip():
            commands.append((time, entry.replace("\\\n", "\n")))
    return commands
