"""A sub-agent's own log adds its work to the conversation that started it."""

import json
from datetime import timedelta
from itertools import count

import pytest

from support import logs
from support.chats import START, append_turns
from support.sessions import work

PARENT, CHILD = (f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
SECONDS = count()


def append(log, *records):
    stamped = [record | {"timestamp": (START + timedelta(seconds=next(SECONDS))).isoformat()} for record in records]
    logs.append(log, *stamped)


class ClaudeCode:
    def __init__(self, home):
        self._own = append_turns(home, PARENT)
        self.log = self._own.with_suffix("") / "subagents" / "agent-1.jsonl"

    def say(self, role, text):
        append(self._own, {"type": role, "uuid": text, "cwd": "/srv/shop", "message": {"content": text}})

    def delegate(self):
        block = {"type": "tool_use", "id": "s", "name": "Task", "input": {"prompt": "do it"}}
        append(self._own, {"type": "assistant", "uuid": "s", "message": {"content": [block]}})

    def call(self, name, command):
        block = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}
        return {"type": "assistant", "uuid": name, "message": {"content": [block]}}

    def failure(self, name, output):
        block = {"type": "tool_result", "tool_use_id": name, "content": f"Exit code 1\n{output}", "is_error": True}
        return {"type": "user", "uuid": f"{name}-result", "message": {"content": [block]}}


class Codex:
    def __init__(self, home):
        self._own, self.log = (home / f".codex/sessions/2026/03/02/rollout-{name}.jsonl" for name in (PARENT, CHILD))
        append(self.log, {"type": "session_meta", "payload": {"id": CHILD, "source": {"subagent": {}}}})
        append(self._own, {"type": "session_meta", "payload": {"id": PARENT, "cwd": "/srv/shop"}})

    def delegate(self):
        append(
            self._own,
            self._item(type="function_call", call_id="s", name="spawn_agent", arguments="{}"),
            self._item(type="function_call_output", call_id="s", output=json.dumps({"agent_id": CHILD})),
        )

    def _item(self, **payload):
        return {"type": "response_item", "payload": payload}

    def say(self, role, text):
        kind = "user_message" if role == "user" else "agent_message"
        append(self._own, {"type": "event_msg", "payload": {"type": kind, "message": text}})

    def call(self, name, command):
        return self._item(type="function_call", call_id=name, name="shell", arguments=json.dumps({"command": command}))

    def failure(self, name, output):
        return self._item(type="function_call_output", call_id=name, output=f"Exit code: 1\nOutput:\n{output}")


class Gemini:
    def __init__(self, home):
        self._own = home / ".gemini/tmp/shop/chats/session-1.jsonl"
        self.log, self._commands = self._own.parent / PARENT / f"{CHILD}.jsonl", {}
        append(self._own, {"sessionId": PARENT})

    def say(self, role, text):
        append(self._own, {"id": text, "type": "user" if role == "user" else "gemini", "content": text})

    def delegate(self):
        """Its log is found by the session's id alone."""

    def call(self, name, command, **fields):
        self._commands[name] = command
        call = {"name": "run_shell_command", "args": {"command": command}, "status": "executing", **fields}
        return {"id": name, "type": "gemini", "toolCalls": [call]}

    def failure(self, name, output):
        result = [{"functionResponse": {"response": {"error": output}}}]
        return self.call(name, self._commands[name], status="error", result=result)


@pytest.fixture(params=[ClaudeCode, Codex, Gemini])
def agent(request, scratch_home):
    agent = request.param(scratch_home)
    for role, text in (("user", "hello"), ("assistant", "Hello."), ("user", "go"), ("assistant", "Starting.")):
        agent.say(role, text)
    agent.delegate()
    return agent


def failing(agent, numbers):
    return [r for n in numbers for r in (agent.call(f"c{n}", f"make {n}"), agent.failure(f"c{n}", f"broke {n}"))]


def test_a_finished_sub_agents_log_is_not_read_again(history, agent, decoded):
    append(agent.log, *failing(agent, range(100)))
    agent.say("assistant", "Done.")
    agent.say("user", "thanks")
    history.imports.agents()
    decoded.clear()
    agent.say("assistant", "You are welcome.")

    assert history.imports.refresh().messages == 1
    assert len(decoded) < 30
    assert work(history, PARENT, "command") == [("command", f"make {n}") for n in range(100)]


def test_a_result_that_comes_in_a_later_reading_finds_its_call(history, agent):
    append(agent.log, agent.call("slow", "make slow"), *failing(agent, [1]))
    history.imports.agents()
    append(agent.log, agent.failure("slow", "broke late"))
    agent.say("assistant", "Done.")
    history.imports.refresh()

    assert sorted(text for _, text in work(history, PARENT, "error")) == ["broke 1", "broke late"]
    assert sorted(text for _, text in work(history, PARENT, "command")) == ["make 1", "make slow"]


def test_it_works_on_while_the_talk_moves_on_and_its_calls_keep_their_turns(history, agent):
    append(agent.log, agent.call("slow", "make slow"), *failing(agent, [1]))
    history.imports.agents()
    before = history.show(PARENT, work=True).work
    for number in (2, 3):
        agent.say("user", f"and then {number}")
        agent.say("assistant", f"So {number}.")
        history.imports.refresh()
    append(agent.log, *failing(agent, [4]))
    agent.say("assistant", "Done.")
    history.imports.refresh()

    assert history.show(PARENT, work=True).work[: len(before)] == before
    assert [text for _, text in work(history, PARENT, "command")] == ["make slow", "make 1", "make 4"]
