"""Turn tool calls and their results into the work that is kept. Every reader feeds this, and nothing else does it.

Texts leave here whole. They are redacted first and cut afterwards, by contextsync.importing.trimming.
"""

import re
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from contextsync.base.error_lines import has_error_line
from contextsync.base.kinds import (
    COMMAND,
    COMMIT,
    DELEGATED,
    EDIT,
    ERROR,
    PATH,
    PLAN,
    REPLACED,
    REPORT,
    SUCCEEDED,
    UNFINISHED,
)
from contextsync.redaction.secret_places import (
    WITHHELD,
    is_secret_file,
    lists_secret_file,
    may_print_secrets,
    quotes_secret_file,
)
from contextsync.sources import calls, outcomes
from contextsync.sources.model import Counts
from sync_protocol.records import Message

_COMMITTED = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,64})\] (.+)$", re.MULTILINE)
_COMMITS = re.compile(r"\bgit\b.*\b(?:commit|cherry-pick|revert|merge|rebase)\b")
_SEGMENT = re.compile(r"&&|\|\|?|[;\n]")
# These show files or history, in which the word "error" reports nothing.
_SHOWS = re.compile(
    r"\s*(?:\Z|(?:cat|bat|head|tail|less|sed|awk|grep|rg|ag|jq|ls|find|cd|echo|wc|sort|uniq|nl|cut|xargs|diff|tree|type"
    r"|Get-Content|gh (?:pr|issue|api)|git(?: -C \S+)? (?:log|show|diff|grep|blame|cat-file|status|add|commit))\b)"
)
_OURS = re.compile(r"\bcontextsync\b.* (?:search|show|read|fix|blame|handoff|export)\b")


class Call(msgspec.Struct):
    """A call whose result may be yet to come."""

    origin: Message
    """An empty message with the call's key and position. The call's edits, errors and reports are made from it."""
    tool: str
    arguments: object
    activity: list[Message]


def begun(call: Call, counts: Counts, *, awaits_result: bool) -> Iterator[Message]:
    for step in call.activity:
        is_open = awaits_result and step.kind == COMMAND
        yield replace(step, details=step.details | {UNFINISHED: "true"}) if is_open else step
    if not call.activity and DELEGATED not in call.origin.details:
        yield from _stated_plan(call, counts)
    if not awaits_result:
        yield from _edits(call)


def ended(call: Call, counts: Counts, output: str, *, failed: bool) -> Iterator[Message]:
    if not outcomes.has_run(output):
        return
    if call.activity and call.activity[0].kind == COMMAND:
        yield from _command_ended(call.activity[0], output, failed=failed)
    elif failed or (call.activity and output.startswith(("Exit code", "apply_patch")) and _patch_failed(output)):
        text = outcomes.printed(output)[0]
        is_secret = any(is_secret_file(step.text) for step in call.activity) or quotes_secret_file(text)
        if text:
            yield _led_to(call.origin, ERROR, WITHHELD if is_secret else text)
    elif call.activity:
        yield from _edits(call)
    elif calls.is_delegation(call.tool):
        if text := outcomes.report(outcomes.printed(output)[0]):
            yield _led_to(call.origin, REPORT, WITHHELD if lists_secret_file(text) else text)
    elif call.tool != "TaskCreate" and calls.plan(call.tool, call.arguments):
        counts.approved_plans += 1


def _stated_plan(call: Call, counts: Counts) -> Iterator[Message]:
    if text := calls.plan(call.tool, call.arguments):
        key = f"{call.origin.key}/{PLAN}" if call.tool == "TaskCreate" else f"{PLAN}:{counts.approved_plans}"
        yield replace(call.origin, key=key, kind=PLAN, text=text)
    elif text := calls.to_do_list(call.arguments):
        yield replace(call.origin, key=f"todo:{counts.finished_lists}", kind=PLAN, text=text)
        if "[ ]" not in text and "[~]" not in text:
            counts.finished_lists += 1


def _patch_failed(output: str) -> bool:
    return output.startswith("apply_patch") or bool(outcomes.printed(output)[1])


def _command_ended(command: Message, output: str, *, failed: bool) -> Iterator[Message]:
    yield command
    text, code = outcomes.printed(output)
    if "git" in command.text and _COMMITS.search(command.text) and (made := _COMMITTED.findall(text)):
        yield _led_to(command, COMMIT, "\n".join(map(" ".join, made)))
    failed = failed or bool(code)
    if not (failed or (not all(map(_SHOWS.match, _SEGMENT.split(command.text))) and has_error_line(text))):
        return
    # Our own answers quote other conversations, which may be local-only or may be forgotten later.
    if may_print_secrets(command.text) or quotes_secret_file(text) or _OURS.search(command.text):
        if failed:
            yield _led_to(command, ERROR, WITHHELD)
    elif failed:
        yield _led_to(command, ERROR, text or f"Exit code {code or 1}")
    else:
        yield _led_to(command, ERROR, text, {SUCCEEDED: "true"})


def _edits(call: Call) -> Iterator[Message]:
    paths = [step for step in call.activity if step.kind == PATH]
    for path, change in zip(paths, calls.changes(call.tool, call.arguments) if paths else (), strict=False):
        if is_secret_file(path.text) or "\nkind: Secret" in f"\n{change.new}":
            yield _led_to(path, EDIT, f"{path.text}\n{WITHHELD}")
        # Skip Claude Code's plan file: the plan is stored when it is proposed.
        elif "/.claude/plans/" not in path.text.replace("\\", "/"):
            yield _led_to(path, EDIT, f"{path.text}\n{change.new}", {REPLACED: change.old})


def _led_to(origin: Message, kind: str, text: str, details: dict[str, str] | None = None) -> Message:
    return replace(origin, key=f"{origin.key}/{kind}", kind=kind, text=text, details=origin.details | (details or {}))
