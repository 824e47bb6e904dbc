"""Random sessions in the agents' formats, full of records that refer back: late results, revisions and repeats."""

import json
from datetime import timedelta

from support.chats import START

MAIN, CHILD = (f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
PICTURE_URL = "data:image/png;base64,iVBORw0KGgo="
TOOLS = [
    ("Bash", {"command": "make"}),
    ("Read", {"file_path": "/srv/shop/cart.py"}),
    ("Edit", {"file_path": "/srv/shop/cart.py", "old_string": "a", "new_string": "b"}),
    ("ExitPlanMode", {"plan": "first this"}),
    ("TodoWrite", {"todos": [{"content": "that", "status": "completed"}]}),
    ("Task", {"prompt": "look around"}),
    ("TaskCreate", {"subject": "this"}),
    ("TaskUpdate", {"taskId": "1", "status": "completed"}),
]
RESULTS = [
    ("fine", False),
    ("Task #1 created", False),
    ("Exit code 1\nno such file", True),
    ("Process running with session ID 7\n", False),
    ("The user doesn't want to proceed. To tell you how to proceed, the user said:\nnot that", True),
]


class Format:
    """Each method returns the records for one event. A format that cannot express an event writes nothing."""

    sub_agent_file = None

    def opening(self):
        return []

    def revised(self, name, text):
        return []

    def labelled(self, rng, names):
        return []

    def oddity(self, rng, name):
        return []

    def rewound(self, rng, name):
        return []


class ClaudeCode(Format):
    file = f".claude/projects/shop/{MAIN}.jsonl"
    sub_agent_file = f".claude/projects/shop/{MAIN}/subagents/agent-1.jsonl"

    def __init__(self):
        self._lines = [None]

    def rewound(self, rng, name):
        self._lines.append(rng.choice(self._lines[-12:]))
        return []

    def said(self, name, role, content, reply=None):
        message = {"id": f"reply-{reply or name}", "model": f"m{len(name)}", "content": content}
        self._lines.append(f"line-{name}")
        links = {"uuid": self._lines[-1], "parentUuid": self._lines[-2]}
        return [{"type": role, **links, "cwd": "/srv/shop", "gitBranch": "main", "message": message}]

    def revised(self, name, text):
        return self.said(text, "assistant", text, reply=name)

    def called(self, name, tool, arguments):
        return self.said(name, "assistant", [{"type": "tool_use", "id": name, "name": tool, "input": arguments}])

    def answered(self, name, call, output, failed):
        return self.said(
            name, "user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}]
        )

    def labelled(self, rng, names):
        title, leaf = f"title {rng.randrange(3)}", f"line-{rng.randrange(len(names) * 2 + 1)}"
        custom, generated = {"type": "custom-title", "customTitle": title}, {"type": "ai-title", "aiTitle": title}
        return [rng.choice([custom, generated, *[{"type": "summary", "summary": title, "leafUuid": leaf}] * 4])]

    def oddity(self, rng, name):
        text = f"wait {rng.randrange(2)}"
        enqueue, remove, dequeue = (
            {"type": "queue-operation", "operation": o} for o in ("enqueue", "remove", "dequeue")
        )
        prompt = {"type": "queued_command", "commandMode": "prompt", "prompt": text}
        attached, [row] = (
            {"type": "attachment", "uuid": f"line-{name}", "attachment": prompt},
            self.said(name, "user", text),
        )
        endings = [[remove], [remove, attached], [attached, remove], [dequeue, row], [remove, row]]
        return [enqueue | {"content": text}, *rng.choice(endings)]

    def delegating(self):
        return self.called("start", "Task", {"prompt": "help"})


class Codex(Format):
    file, sub_agent_file = (f".codex/sessions/2026/03/02/rollout-{name}.jsonl" for name in (MAIN, CHILD))

    def opening(self):
        return [{"type": "session_meta", "payload": {"id": MAIN, "cwd": "/srv/shop"}}]

    def said(self, name, role, text):
        response = self._item(type="message", role=role, content=[{"type": "input_text", "text": text}])
        kind = "user_message" if role == "user" else "agent_message"
        return [*response, {"type": "event_msg", "payload": {"type": kind, "message": text}}]

    def called(self, name, tool, arguments):
        return self._item(type="function_call", call_id=name, name=tool, arguments=json.dumps(arguments))

    def answered(self, name, call, output, failed):
        return self._item(type="function_call_output", call_id=call, output=output)

    def labelled(self, rng, names):
        named = {"type": "event_msg", "payload": {"type": "thread_name_updated", "thread_name": f"t{len(names)}"}}
        return [rng.choice([named, {"type": "turn_context", "payload": {"model": f"m{rng.randrange(2)}"}}])]

    def rewound(self, rng, name):
        return [{"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": rng.randrange(3)}}]

    def oddity(self, rng, name):
        item = {"type": "CommandExecution", "id": f"exec-{name}", "command": ["make"], "exit_code": rng.randrange(2)}
        ran = {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
        script = self._item(type="custom_tool_call", call_id=name, name="exec", input="await tools.exec_command()")
        pasted = self._item(type="message", role="user", content=[{"type": "input_image", "image_url": PICTURE_URL}])
        shown = {"type": "event_msg", "payload": {"type": "user_message", "message": "see"}}
        return rng.choice([[*script, ran, *self.answered("", name, "Script completed", False)], [*pasted, shown]])

    def delegating(self):
        return self.called("start", "spawn_agent", {}) + self.answered("", "start", CHILD, False)

    def _item(self, **payload):
        return [{"type": "response_item", "payload": payload}]


class GeminiCli(Format):
    file, sub_agent_file = ".gemini/tmp/shop/chats/session-1.jsonl", f".gemini/tmp/shop/chats/{MAIN}/{CHILD}.jsonl"

    def __init__(self):
        self._calls, self._said = {}, []

    def opening(self):
        return [{"sessionId": MAIN}]

    def said(self, name, role, text):
        self._said.append({"id": name, "type": "user" if role == "user" else "gemini", "content": text})
        return self._said[-1:]

    def revised(self, name, text):
        return self.said(name, "assistant", text)

    def called(self, name, tool, arguments):
        self._calls[name] = {"name": tool, "args": arguments, "status": "executing"}
        return [{"id": name, "type": "gemini", "toolCalls": [self._calls[name]]}]

    def answered(self, name, call, output, failed):
        result = {
            "status": "error" if failed else "success",
            "result": [{"functionResponse": {"response": {"output": output}}}],
        }
        return [{"id": call, "type": "gemini", "toolCalls": [self._calls[call] | result]}]

    def labelled(self, rng, names):
        return [{"$set": {"summary": f"title {rng.randrange(3)}"}}]

    def oddity(self, rng, name):
        return [{"$set": {"messages": [m | {"id": m["id"] + rng.choice(["", name])} for m in self._said[-3:]]}}]

    def rewound(self, rng, name):
        return [{"$rewindTo": rng.choice(self._said[-4:])["id"]}]

    def delegating(self):
        return []


class Pi(Format):
    file = f".pi/agent/sessions/shop/2026_{MAIN}.jsonl"

    def opening(self):
        return [{"type": "session", "id": MAIN, "cwd": "/srv/shop"}]

    def said(self, name, role, content, **fields):
        return [{"type": "message", "message": {"role": role, "content": content, **fields}}]

    def called(self, name, tool, arguments):
        return self.said(name, "assistant", [{"type": "toolCall", "id": name, "name": tool, "arguments": arguments}])

    def answered(self, name, call, output, failed):
        return self.said(name, "toolResult", output, toolCallId=call, isError=failed)

    def labelled(self, rng, names):
        return [rng.choice([{"type": "title", "title": f"t{len(names)}"}, {"type": "model_change", "modelId": "m"}])]


class Copilot(Format):
    file = f".copilot/session-state/{MAIN}/events.jsonl"

    def opening(self):
        return [{"type": "session.start", "data": {"sessionId": MAIN, "context": {"cwd": "/srv/shop"}}}]

    def said(self, name, role, text):
        return [{"type": f"{role}.message", "id": name, "data": {"content": text}}]

    def revised(self, name, text):
        return self.said(name, "assistant", text)

    def called(self, name, tool, arguments):
        request = {"name": tool, "toolCallId": name, "arguments": arguments}
        return [{"type": "assistant.message", "data": {"toolRequests": [request]}}]

    def answered(self, name, call, output, failed):
        data = {"toolCallId": call, "success": not failed, "result": {"content": output}}
        return [{"type": "tool.execution_complete", "data": data}]

    def oddity(self, rng, name):
        return [record | {"agentId": "helper"} for record in self.called(name, *TOOLS[0])]


class Qwen(Format):
    file = f".qwen/projects/shop/chats/{MAIN}.jsonl"

    def said(self, name, role, text):
        return self._parts(name, role, {"text": text})

    def revised(self, name, text):
        return self.said(name, "assistant", text)

    def called(self, name, tool, arguments):
        return self._parts(name, "assistant", {"functionCall": {"id": name, "name": tool, "args": arguments}})

    def answered(self, name, call, output, failed):
        response = {"error" if failed else "output": output}
        return self._parts(name, "tool_result", {"functionResponse": {"id": call, "response": response}})

    def _parts(self, name, role, part):
        return [{"type": role, "uuid": f"line-{name}", "cwd": "/srv/shop", "message": {"parts": [part]}}]


class DeepSeek(Format):
    file = ".dsh/sessions/shop/s/session.jsonl"

    def opening(self):
        return [{"type": "session", "id": MAIN, "delegationDepth": 0}]

    def said(self, name, role, text):
        if role == "user":
            return [{"type": "user/message", "data": {"content": text, "source": {"kind": "user"}}}]
        chunks = ({"type": "text-delta", "text": part} for part in (text[:3], text[3:]))
        return [{"type": "assistant/chunk", "data": {"step": int(name), "chunk": chunk}} for chunk in chunks]

    def revised(self, name, content):
        return [{"type": "assistant/message", "data": {"step": int(name), "message": {"content": content}}}]

    def called(self, name, tool, arguments):
        return self.revised(name, [{"type": "tool-call", "id": name, "name": tool, "arguments": arguments}])

    def answered(self, name, call, output, failed):
        return self.revised(name, [{"type": "tool-result", "toolCallId": call, "content": output, "is_error": failed}])


FORMATS = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "gemini-cli": GeminiCli,
    "pi": Pi,
    "copilot": Copilot,
    "qwen": Qwen,
    "deepseek": DeepSeek,
}


def random_session(form, rng, events=60):
    """Return each line with the name of its file, in the order in which they are written."""
    records = [(form.file, record) for record in form.opening() + form.said("0", "user", "hello")]
    names, replies, calls, delegated = [], {}, [], None

    kinds = [*["turn"] * 5, "call", "call", "result", "result", *rng.sample(_RARER_EVENTS, 3)]

    def recent(items):
        return items[-1] if rng.random() < 0.7 else rng.choice(items)

    for number in range(1, events):
        name, event, file = str(number), rng.choice(kinds), form.file
        names.append(name)
        if event == "turn" and rng.random() < 0.4:
            new = form.said(name, "user", f"request {name} é")
        elif event == "call":
            calls.append(name)
            new = form.called(name, *rng.choice(TOOLS))
        elif event == "result" and calls:
            new = form.answered(name, recent(calls), *rng.choice(RESULTS))
        elif event == "revision" and replies:
            reply = recent(list(replies))
            replies[reply] += f" and {name}"
            new = form.revised(reply, replies[reply])
        elif event == "label":
            new = form.labelled(rng, names)
        elif event == "oddity":
            new = form.oddity(rng, name)
        elif event == "rewind":
            new = form.rewound(rng, name)
        elif event == "repeat":
            new = [rng.choice([record for owner, record in records if owner == file])]
        elif event == "sub-agent" and form.sub_agent_file and delegated is None:
            new, delegated = form.delegating(), []
        elif event == "sub-agent" and form.sub_agent_file:
            file = form.sub_agent_file
            new = form.answered(name, delegated.pop(), *rng.choice(RESULTS[:3])) if delegated else []
            new += form.called(f"{name}s", *TOOLS[0])
            delegated.append(f"{name}s")
            if isinstance(form, Codex) and not any(owner == file for owner, _ in records):
                new.insert(0, {"type": "session_meta", "payload": {"id": CHILD, "source": {"subagent": {}}}})
        else:
            replies[name] = f"reply {name}"
            new = form.said(name, "assistant", replies[name])
        records += [(file, record) for record in new]
    return [(file, _line(record, second)) for second, (file, record) in enumerate(records)]


_RARER_EVENTS = ("revision", "label", "oddity", "rewind", "repeat", "sub-agent", "sub-agent")


def _line(record, second):
    time = (START + timedelta(seconds=second)).isoformat()
    return json.dumps(record | {"timestamp": time, "time": time}, ensure_ascii=False).encode() + b"\n"
