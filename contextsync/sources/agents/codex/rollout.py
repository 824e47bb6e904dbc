"""The records of a Codex rollout: events, as the screen showed them, and responses, as the model saw them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from contextsync.sources import calls
from contextsync.sources.chat import ROLES, Chat, text_in
from contextsync.sources.values import JsonObject, dig, first_text, integer_of, text_of, time_of

_INJECTED = (
    *("# AGENTS.md", "<environment_context>", "<user_instructions>", "<INSTRUCTIONS>", "<turn_aborted>", "<skill>"),
    *("<user_shell_command>", "<subagent_notification>", "<recommended_plugins>", "<goal_context>"),
    "<codex_internal_context",
)
_REQUEST = "## My request for Codex:"
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
THREAD = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EVENT_ROLES = {"user_message": "user", "UserMessage": "user"}
_EVENT_ROLES |= dict.fromkeys(("agent_message", "AgentMessage", "Plan"), "assistant")


@dataclass
class Rollout:
    chat: Chat
    shown: set[str] = field(default_factory=set)
    """The roles that have events. Their response items repeat the events, and are skipped."""
    is_delegated: bool = False
    threads: list[str] = field(default_factory=list)
    """The sub-agents to read. One that starts another adds it here."""
    _delegations: dict[str, int | None] = field(default_factory=dict)
    """The time of each call that starts or awaits a sub-agent."""

    def take(self, kind: object, payload: object, time: object) -> None:
        what, call = text_of(dig(payload, "type")), first_text(payload, "call_id", "id")
        if what in _CALLS:
            arguments = dig(payload, "arguments") or dig(payload, "input") or dig(payload, "action")
            self.chat.act(arguments, time=time, tool=dig(payload, "name"), call=call, delegated=self.is_delegated)
            if calls.is_delegation(text_of(dig(payload, "name"))):
                self._delegations[call] = time_of(time)
        elif what.endswith("_call_output"):
            output = text_in(dig(payload, "output", "content") or dig(payload, "output"), "input_text", "text")
            self.chat.outcome(call, output, time=time)
            if call in self._delegations and not self.is_delegated:
                for thread in filter(self.chat.is_new, THREAD.findall(output)):
                    self.chat.delegate(self._delegations[call], thread)
            elif call in self._delegations:
                self.threads += set(THREAD.findall(output)) - set(self.threads)
        elif what == "exec_command_end" or dig(payload, "item", "type") == "CommandExecution":
            self._take_end(dig(payload, "item") or payload, time)
        elif self.is_delegated:
            return
        elif kind == "turn_context":
            self.chat.model = dig(payload, "model") or self.chat.model
        elif what == "thread_name_updated":
            self.chat.title = dig(payload, "thread_name")
        elif kind == "event_msg" and (role := _event_role(payload)):
            item = dig(payload, "item")
            text = first_text(item or payload, "message", "text") or self.chat.text_in(
                dig(item, "content"), "Text", "text"
            )
            self._say(role, text, time)
        elif what == "message" and (speaker := dig(payload, "role")) in ROLES and speaker not in self.shown:
            texts = self.chat.texts_in(dig(payload, "content"), "input_text", "output_text")
            typed = (text for text in texts if speaker != "user" or not text.lstrip().startswith(_INJECTED))
            self._say(str(speaker), "\n\n".join(typed), time)

    def _take_end(self, end: object, time: object) -> None:
        """Take a command's result from its end event, since a long command's own output only says "still running"."""
        if (code := integer_of(dig(end, "exit_code"))) is not None:
            output = first_text(end, "aggregated_output", "stderr", "stdout")
            self.chat.outcome(first_text(end, "call_id", "id"), output, failed=code != 0, time=time)

    def _say(self, role: str, text: str, time: object) -> None:
        if role == "user":
            self.chat.traces.note_request(text, self.chat.here)
            text = text.split(_REQUEST, 1)[-1].strip()
        self.chat.say(role, text, time=time)


def shown_roles(records: Iterable[JsonObject]) -> set[str]:
    roles: set[str] = set()
    for record in records:
        if record.get("type") == "event_msg" and (role := _event_role(record.get("payload"))):
            roles.add(role)
            if len(roles) == len(ROLES):
                break
    return roles


def _event_role(payload: object) -> str | None:
    event = dig(payload, "item") if dig(payload, "type") == "item_completed" else payload
    return _EVENT_ROLES.get(text_of(dig(event, "type")))
