"""Turn tool calls and their results into the work that is kept. Every reader feeds this, and nothing else does it.

Texts leave here whole. They are redacted first and cut afterwards, by contextsync.importing.trimming.
"""

import json
import re
from collections.abc import Iterator
from contextvars import ContextVar

import msgspec
from msgspec.structs import replace

from contextsync.base.error_lines import has_error_line
from contextsync.base.kinds import (
    ATTEMPT,
    COMMAND,
    COMMIT,
    DELEGATED,
    EDIT,
    ERROR,
    FAILURE,
    OUTCOME,
    OUTPUT,
    PATH,
    PLAN,
    REFUSAL,
    REPLACED,
    REPORT,
    SUB_AGENT,
    SUCCEEDED,
    SUCCESS,
    TOOL,
    UNKNOWN,
    VOID,
)
from contextsync.base.sightings import SeenCall, Sightings
from contextsync.base.text import without_terminal_codes
from contextsync.redaction.own_commands import NOT_KEPT, may_quote_history, runs_contextsync
from contextsync.redaction.secret_places import (
    WITHHELD,
    is_secret_file,
    lists_secret_file,
    may_print_secrets,
    quotes_secret_file,
    writes_secrets,
)
from contextsync.sources import calls, outcomes
from contextsync.sources.model import Counts
from contextsync.sources.values import first_text
from sync_protocol.records import Message

_COMMITTED = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,64})\] (.+)$", re.MULTILINE)
_COMMITS = re.compile(r"\bgit\b.*\b(?:commit|cherry-pick|revert|merge|rebase)\b")
_SEGMENT = re.compile(r"&&|\|\|?|[;\n]")
# These show files or history, in which the word "error" reports nothing.
_SHOWS = re.compile(
    r"\s*(?:\Z|(?:cat|bat|head|tail|less|sed|awk|grep|rg|ag|jq|ls|find|cd|echo|wc|sort|uniq|nl|cut|xargs|diff|tree|type"
    r"|Get-Content|gh (?:pr|issue|api)|git(?: -C \S+)? (?:log|show|diff|grep|blame|cat-file|status|add|commit))\b)"
)
_COLLECTING_TOOL = re.compile(r"wait$|output|stdin|poll|read_?(?:bash|shell|terminal)|process", re.IGNORECASE)
_SECRET_MANIFEST = re.compile(r"^kind: Secret\b", re.MULTILINE)
_PRINTED_MANIFEST = re.compile(r'^[ \t-]*"?kind"?: "?Secret\b', re.MULTILINE)
_SECRET_ARGUMENT = re.compile(r'"(?:secrets?|credentials?)"', re.IGNORECASE)
_OUR_TOOL = re.compile(r"contextsync|(?:^|_)context_[a-z]+$")
_SECRET_TOOL = re.compile(r"secret|credential|password|token|vault|(?:^|[_-])(?:env|keys?)(?:$|[_-])", re.IGNORECASE)

keeps_output: ContextVar[bool] = ContextVar("keeps_output", default=False)


class Call(msgspec.Struct):
    """A call whose result may be yet to come."""

    origin: Message
    """An empty message with the call's key and position. The call's edits, errors and reports are made from it."""
    tool: str
    arguments: object
    activity: list[Message]
    seen: SeenCall | None = None
    plan: Message | None = None

    @property
    def command(self) -> str:
        """The shell command or, for a tool that runs a program, its text."""
        if self.activity:
            return self.activity[0].text if self.activity[0].kind == COMMAND else ""
        return first_text(self.arguments, "input", "code", "script", "chars")

    @property
    def has_secret_file(self) -> bool:
        return any(step.kind == PATH and is_secret_file(step.text) for step in self.activity)


def begun(call: Call, counts: Counts, *, awaits_result: bool) -> Iterator[Message]:
    for step in call.activity:
        yield with_outcome(step, UNKNOWN)
    if not call.activity and DELEGATED not in call.origin.details:
        if text := calls.plan(call.tool, call.arguments):
            call.plan = replace(call.origin, key=f"{PLAN}:{counts.approved_plans}", kind=PLAN, text=text)
            yield with_outcome(call.plan, UNKNOWN)
        elif text := calls.to_do_list(call.arguments):
            yield replace(call.origin, key=f"todo:{counts.finished_lists}", kind=PLAN, text=text)
            counts.finished_lists += "[ ]" not in text and "[~]" not in text
    if not awaits_result:
        yield from _edits(call, UNKNOWN, EDIT)


def ended(call: Call, counts: Counts, output: str, outcome: str) -> Iterator[Message]:
    is_command = bool(call.activity) and call.activity[0].kind == COMMAND
    states_status = is_command or (call.activity and output.startswith(("Exit code", "apply_patch")))
    text, code = outcomes.printed(output) if states_status or outcome == FAILURE else ("", None)
    if outcome == SUCCESS and (code or (states_status and output.startswith("apply_patch") and not is_command)):
        outcome = FAILURE
    yield from (with_outcome(step, outcome) for step in (*call.activity, call.plan) if step)
    yield from _edits(call, outcome, EDIT if outcome == SUCCESS else ATTEMPT)
    if outcome in (REFUSAL, UNKNOWN):
        yield void(f"{call.origin.key}/{ERROR}")
    elif is_command:
        yield from _command_ended(call, counts, text, code, failed=outcome == FAILURE)
    elif outcome == FAILURE:
        if text:
            yield _led_to(call.origin, ERROR, _stand_in(call, counts, text) or text)
    elif call.plan:
        counts.approved_plans, counts.has_open_plan = counts.approved_plans + 1, False
    elif calls.is_delegation(call.tool):
        text = outcomes.report(outcomes.printed(output)[0])
        if text and not _collects_private_output(call, counts, output):
            yield report(call.origin, text, first_text(call.arguments, "name", "subagent_type", "agent_type", "agent"))
    elif not call.activity and calls.is_outside_tool(call.tool) and not _SECRET_TOOL.search(call.tool):
        yield from _output(call, call.origin, counts, outcomes.printed(output)[0], {TOOL: call.tool})


def void(key: str) -> Message:
    return Message(key, "assistant", "", 0, kind=VOID)


def with_outcome(step: Message, outcome: str) -> Message:
    return replace(step, details=step.details | {OUTCOME: outcome})


def report(origin: Message, text: str, sub_agent: str = "") -> Message:
    details = {SUB_AGENT: sub_agent} if sub_agent else {}
    return _led_to(origin, REPORT, WITHHELD if lists_secret_file(text) else text, details)


def _output(call: Call, origin: Message, counts: Counts, text: str, details: dict[str, str]) -> Iterator[Message]:
    """Whether it may be kept is a slow question, so it is asked only if the profile keeps output."""
    if keeps_output.get() and text.strip() and not _stand_in(call, counts, text):
        yield _led_to(origin, OUTPUT, WITHHELD if _PRINTED_MANIFEST.search(text) else text, details)


def note_dropped_text(call: Call, sightings: Sightings) -> None:
    """Take what is dropped of a call: an edit's old text, and all that it writes to a place for secrets."""
    if (command := call.command) and writes_secrets(command):
        sightings.secret_writes.append(command)
    if call.activity:
        for change in calls.changes(call.tool, call.arguments):
            sightings.add_text(
                change.old, is_secret=(is_secret := call.has_secret_file or _is_secret_manifest(change.new))
            )
            if is_secret:
                sightings.add_text(change.new, is_secret=True)


def may_show_secrets(call: Call, counts: Counts, output: str) -> bool:
    is_secret = call.has_secret_file or may_print_secrets(call.command)
    if (not call.activity or outcomes.goes_on(output)) and (is_secret or runs_contextsync(call.command)):
        counts.has_private_output = True
    return is_secret or _collects_private_output(call, counts, output)


def _is_secret_manifest(text: str) -> bool:
    return "kind: Secret" in text and _SECRET_MANIFEST.search(text) is not None


def _collects_private_output(call: Call, counts: Counts, output: str) -> bool:
    # Codex's `wait` answers in JSON for sub-agents, and Claude Code's TaskOutput names the kind of task.
    is_report = output.startswith('{"status"') or "<task_type>local_agent" in output
    return counts.has_private_output and not is_report and _COLLECTING_TOOL.search(call.tool) is not None


def _stand_in(call: Call, counts: Counts, error: str) -> str:
    """Return what is kept in place of an error that must not be, or else nothing."""
    if may_quote_history(call.command) or _OUR_TOOL.search(call.tool):
        return NOT_KEPT
    is_secret = (
        call.has_secret_file or may_print_secrets(call.command) or quotes_secret_file(without_terminal_codes(error))
    )
    if not call.activity and calls.is_outside_tool(call.tool):  # Any of its arguments may be a path or a command.
        arguments = json.dumps(call.arguments, ensure_ascii=False, default=str).replace("\\n", "\n")
        is_secret = is_secret or may_print_secrets(arguments) or bool(_SECRET_ARGUMENT.search(arguments))
    return WITHHELD if is_secret or _collects_private_output(call, counts, error) else ""


def _command_ended(call: Call, counts: Counts, text: str, code: int | None, *, failed: bool) -> Iterator[Message]:
    command = call.activity[0]
    if "git" in command.text and _COMMITS.search(command.text) and (made := _COMMITTED.findall(text)):
        yield _led_to(command, COMMIT, "\n".join(map(" ".join, made)))
    if not failed:
        yield from _output(call, command, counts, text, {})
    if not (failed or (not all(map(_SHOWS.match, _SEGMENT.split(command.text))) and has_error_line(text))):
        return
    if stand_in := _stand_in(call, counts, text):
        if failed:
            yield _led_to(command, ERROR, stand_in)
    elif failed:
        yield _led_to(command, ERROR, text or f"Exit code {code or 1}")
    else:
        yield _led_to(command, ERROR, text, {SUCCEEDED: "true"})


def _edits(call: Call, outcome: str, kind: str) -> Iterator[Message]:
    paths = [step for step in call.activity if step.kind == PATH]
    for path, (old, new) in zip(paths, calls.changes(call.tool, call.arguments) if paths else (), strict=False):
        edit = replace(_led_to(path, EDIT, f"{path.text}\n{new}", {OUTCOME: outcome}), kind=kind)
        if is_secret_file(path.text) or _is_secret_manifest(f"{old}\n{new}"):
            yield replace(edit, text=f"{path.text}\n{WITHHELD}")
        # Skip Claude Code's plan file: the plan is stored when it is proposed.
        elif "/.claude/plans/" not in path.text.replace("\\", "/"):
            yield replace(edit, details=edit.details | {REPLACED: old})


def _led_to(origin: Message, kind: str, text: str, details: dict[str, str] | None = None) -> Message:
    return replace(origin, key=f"{origin.key}/{kind}", kind=kind, text=text, details=origin.details | (details or {}))
