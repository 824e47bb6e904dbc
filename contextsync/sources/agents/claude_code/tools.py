"""Pair a transcript's tool calls with their results, which may come in a later reading."""

from collections.abc import Iterable, Iterator, Set

from msgspec.structs import replace

from contextsync.base.kinds import DELEGATED, PATH, REPORT
from contextsync.sources import calls, outcomes, tool_work
from contextsync.sources.agents.claude_code.lines import Answers, Block, Body, Record
from contextsync.sources.agents.claude_code.state import OpenCall, State
from contextsync.sources.chat import inside, text_in
from contextsync.sources.jsonl import JsonLines
from contextsync.sources.projects import relative_path
from contextsync.sources.tool_work import Call
from contextsync.sources.values import text_of, time_of
from sync_protocol.records import Message

_MOST_OPEN_CALLS = 64
_ONLY_READ = ("Read", "Grep", "Glob")


class Tools:
    def __init__(self, lines: JsonLines[Record], state: State, messages: dict[str, Message], folder: str) -> None:
        self.folder = folder
        self._state, self._messages = state, messages
        self._open: dict[str, Call] = {}
        for name, waiting in state.calls.items():
            record = lines.record_at(waiting.offset)
            for _, block in (record.delegated() or record).blocks("tool_use"):
                if block.id == name:
                    self._open[name] = self._call(block, waiting.origin)

    def open_calls(self) -> Set[str]:
        return self._open.keys()

    def take_calls(self, record: Record, key: str, time: int | None, offset: int) -> None:
        for index, block in record.blocks("tool_use"):
            origin = self._here(f"{key}#{index}", time)
            if block.name in ("Task", "Agent"):
                self._state.delegations.append(origin)
            self._begin(block, origin, offset)

    def take_plain_reading(self, record: Record) -> bool:
        """A third of all lines only bring back what was read or searched for, so those have a short way."""
        content = record.message.content if isinstance(record.message, Body) and record.type == "user" else None
        block = content[0] if isinstance(content, list) and len(content) == 1 else None
        if not (
            isinstance(block, Block) and block.type == "tool_result" and isinstance(name := block.tool_use_id, str)
        ):
            return False
        if block.is_error or name not in self._open or self._open[name].tool not in _ONLY_READ:
            return False
        del self._open[name]
        self._state.calls.pop(name, None)
        return True

    def take_results(self, record: Record) -> Iterator[str]:
        """Yield what the person typed into them."""
        answers = record.tool_use_result.answers if isinstance(record.tool_use_result, Answers) else None
        for _, block in record.blocks("tool_result"):
            name, failed = text_of(block.tool_use_id), block.is_error is True
            call = self._open.pop(name, None)
            self._state.calls.pop(name, None)
            if call and call.tool in _ONLY_READ and not failed:
                continue
            output = text_of(block.content) or text_in(block.content)
            tool, arguments = (call.tool, call.arguments) if call else ("", None)
            if typed := outcomes.typed(tool, arguments, output, failed=failed, answers=answers):
                yield typed
            elif call:
                self._keep(tool_work.ended(call, self._state.plans, output, failed=failed))

    def take_delegated(self, record: Record, offset: int | None) -> list[str]:
        """A sub-agent's work follows the turn that started it. Its lines may be in two files, under one key."""
        time = time_of(record.timestamp)
        for _, block in record.blocks("tool_use"):
            started = (start for start in reversed(self._state.delegations) if (start.time or 0) <= (time or 0))
            origin = next(started, None) or self._here("", time)
            key = f"agent:{text_of(block.id)}"
            if block.id and (block.name in ("Bash", "PowerShell") or calls.changes(text_of(block.name), block.input)):
                origin = replace(origin, key=key, time=time, revision=time or 0, details={DELEGATED: "true"})
                self._begin(block, origin, offset)
        return list(self.take_results(record))

    def take_notice(self, key: str, time: int | None, text: str) -> None:
        """A sub-agent that ran in the background reports in the person's name."""
        if text.startswith("<task-notification>") and (result := inside(text, "result")):
            self._keep([replace(self._here(f"{key}/{REPORT}", time), kind=REPORT, text=result)])

    def _here(self, key: str, time: int | None) -> Message:
        return Message(key, "assistant", "", max(self._state.turns - 1, 0), self._state.leaf, time, time or 0)

    def _begin(self, block: Block, origin: Message, offset: int | None) -> None:
        call, name = self._call(block, origin), text_of(block.id)
        self._keep(
            call.activity
            if call.tool in _ONLY_READ
            else tool_work.begun(call, self._state.plans, awaits_result=bool(name))
        )
        if name:
            self._open[name] = call
        if name and offset is not None:
            self._state.calls[name] = OpenCall(offset, origin)
            if len(self._state.calls) > _MOST_OPEN_CALLS:
                del self._state.calls[next(iter(self._state.calls))]

    def _call(self, block: Block, origin: Message) -> Call:
        kind, text = block.activity() or ("", "")
        step = replace(origin, kind=kind, text=relative_path(text, self.folder) if kind == PATH else text)
        return Call(origin, text_of(block.name), block.input, [step] if kind else [])

    def _keep(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._messages[message.key] = message
