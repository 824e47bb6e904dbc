"""Write one session in the format of any of the five agents that the tests can also run for real."""

import json
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import count
from pathlib import Path

from support.agents import shell
from support.chats import START
from support.logs import append

_TICKS = count()


@dataclass
class Event:
    """A turn or a call. A fork's copy of it has the same id and time."""

    role: str
    text: str = ""
    tool: str = ""
    arguments: object = None
    failed: bool = False
    folder: str = ""
    tick: int = field(default_factory=lambda: next(_TICKS))

    @property
    def id(self):
        return str(uuid.UUID(int=self.tick))

    @property
    def time(self):
        return (START + timedelta(seconds=self.tick)).isoformat()

    @property
    def milliseconds(self):
        return int(START.timestamp() + self.tick) * 1000


class Script:
    """What happens in a session. Each method returns the script, apart from those that begin another."""

    def __init__(self, agent, folder, remote=None):
        self.agent, self.folder, self.remote, self.here = agent, str(folder), remote, str(folder)
        self.start = Event("start")
        self.id, self.events, self.children, self.origin = self.start.id, [], [], None
        self.inherited = 0

    def add(self, *facts, **more):
        self.events.append(Event(*facts, folder=self.here, **more))
        return self

    def ask(self, text):
        return self.add("user", text)

    def reply(self, text):
        return self.add("assistant", text)

    def call(self, tool, arguments, output="ok", failed=False):
        return self.add("call", output, tool, arguments, failed)

    def run(self, command, output="ok", failed=False):
        return self.call(*shell(self.agent, command), output, failed)

    def move(self, folder):
        self.here = str(folder)
        return self

    def sub_agent(self, folder=None):
        self.children.append(child := Script(self.agent, folder or self.here))
        self.call("spawn_agent" if self.agent == "codex" else "Task", {"prompt": "help"}, json.dumps({"id": child.id}))
        return child

    def fork(self, folder):
        """As the agents do, it names the new folder in every record."""
        fork = Script(self.agent, folder)
        fork.origin, fork.events = self, [replace(event, folder=fork.folder) for event in self.events]
        fork.inherited = len(self.events)
        return fork

    def write(self, home, parent=None):
        WRITERS[self.agent](Path(home), self, parent)
        for child in self.children:
            child.write(home, self)
        return self


def _log(path, records):
    path.unlink(missing_ok=True)
    append(path, *records)


def _claude_code(home, script, parent):
    def records():
        yield {"type": "queue-operation", "operation": "dequeue", "timestamp": script.start.time}
        for event in script.events:
            common = {"uuid": event.id, "timestamp": event.time, "cwd": event.folder, "isSidechain": bool(parent)}
            if event.role != "call":
                yield common | {"type": event.role, "message": {"content": event.text}}
                continue
            use = {"type": "tool_use", "id": event.id, "name": event.tool, "input": event.arguments}
            result = {"type": "tool_result", "tool_use_id": event.id, "content": event.text, "is_error": event.failed}
            yield common | {"type": "assistant", "message": {"content": [use]}}
            yield common | {"type": "user", "uuid": f"{event.id}-result", "message": {"content": [result]}}

    name = f"{parent.id}/subagents/agent-{script.id}" if parent else script.id
    _log(home / ".claude" / "projects" / "any" / f"{name}.jsonl", records())


def _codex(home, script, parent):
    def records():
        meta = {"id": script.id, "cwd": script.folder, "git": {"repository_url": script.remote}}
        meta |= {"thread_source": "subagent"} if parent else {"forked_from_id": script.origin and script.origin.id}
        yield "session_meta", meta, script.start
        for event in script.events[script.inherited :]:
            yield "turn_context", {"cwd": event.folder}, event
            if event.role != "call":
                kind = "user_message" if event.role == "user" else "agent_message"
                yield "event_msg", {"type": kind, "message": event.text}, event
                continue
            call = {"call_id": event.id, "name": event.tool, "arguments": json.dumps(event.arguments)}
            output = f"Exit code {event.failed:d}\n{event.text}" if event.tool == "exec_command" else event.text
            yield "response_item", {"type": "function_call", **call}, event
            yield "response_item", {"type": "function_call_output", "call_id": event.id, "output": output}, event

    lines = ({"type": kind, "timestamp": event.time, "payload": payload} for kind, payload, event in records())
    _log(home / ".codex" / "sessions" / "2026" / "03" / "02" / f"rollout-{script.id}.jsonl", lines)


def _gemini_cli(home, script, parent):
    def records():
        yield {"sessionId": script.id, "projectHash": "", "directories": sorted({e.folder for e in script.events})}
        for event in script.events:
            record = {"id": event.id, "timestamp": event.time, "type": "user" if event.role == "user" else "gemini"}
            call = {"name": event.tool, "args": event.arguments, "status": "error" if event.failed else "success"}
            call["result"] = [{"functionResponse": {"response": {"output": event.text}}}]
            yield record | ({"toolCalls": [call]} if event.role == "call" else {"content": event.text})

    project = home / ".gemini" / "tmp" / (parent or script).id
    name = f"{parent.id}/{script.id}" if parent else f"session-{script.id[-8:]}"
    _log(project / "chats" / f"{name}.jsonl", records())
    (project / ".project_root").write_text((parent or script).folder)


def _opencode(home, script, parent):
    (folder := home / ".local" / "share" / "opencode").mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as db, db:
        db.executescript(
            "PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, time_created);"
            "CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);"
            "CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, data);"
        )
        session = (script.id, parent and parent.id, script.folder, script.start.milliseconds)
        db.execute("REPLACE INTO session VALUES (?, ?, ?, ?)", session)
        for event in script.events:
            name, time = f"{script.id}-{event.id}", event.milliseconds
            role = "user" if event.role == "user" else "assistant"
            message = {"role": role, "time": {"created": time}, "path": {"cwd": event.folder}}
            state = {"status": "error" if event.failed else "completed", "input": event.arguments, "output": event.text}
            part = {"type": "tool", "tool": event.tool, "callID": event.id, "state": state}
            part = part if event.role == "call" else {"type": "text", "text": event.text}
            db.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", (name, script.id, time, json.dumps(message)))
            db.execute("REPLACE INTO part VALUES (?, ?, ?, ?)", (name, name, script.id, json.dumps(part)))


def _pi(home, script, _):
    def records():
        origin = {"parentSession": f"/any/2026_{script.origin.id}.jsonl"} if script.origin else {}
        yield {"type": "session", "id": script.id, "timestamp": script.start.time, "cwd": script.folder, **origin}
        for event in script.events:
            call = {"type": "toolCall", "id": event.id, "name": event.tool, "arguments": event.arguments}
            result = {"role": "toolResult", "toolCallId": event.id, "content": event.text, "isError": event.failed}
            said = [{"role": event.role, "content": event.text}]
            for message in [{"role": "assistant", "content": [call]}, result] if event.role == "call" else said:
                yield {"type": "message", "timestamp": event.time, "message": message}

    _log(home / ".pi" / "agent" / "sessions" / "any" / f"2026_{script.id}.jsonl", records())


WRITERS = {"claude-code": _claude_code, "codex": _codex, "gemini-cli": _gemini_cli, "opencode": _opencode, "pi": _pi}
