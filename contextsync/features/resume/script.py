"""Put a thread into the plain turns that another session begins with."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from contextsync.base.error_lines import error_lines
from contextsync.base.kinds import (
    ATTEMPT,
    COMMAND,
    COMMIT,
    EDIT,
    ERROR,
    FAILURE,
    PLAN,
    QUOTE_TAG,
    REFUSAL,
    REPORT,
    SUCCESS,
    UNKNOWN,
    WRITTEN_TITLE,
)
from contextsync.base.text import both_ends, utf8_size
from contextsync.results import Transcript, Work

_BUDGET_BYTES = 120_000
"""About 35,000 tokens, which leaves every current model most of its room."""
_LONGEST_TURN_BYTES = 16_000
_STEPS_PER_TURN = 12
_VERBS: dict[tuple[str, str | None], str] = {
    (COMMAND, SUCCESS): "Ran",
    (COMMAND, FAILURE): "Ran, and it failed",
    (COMMAND, REFUSAL): "Refused, and not run",
    (COMMAND, UNKNOWN): "Started, outcome unknown",
    (EDIT, SUCCESS): "Edited",
    (EDIT, UNKNOWN): "Tried to edit, outcome unknown",
    (ATTEMPT, UNKNOWN): "Tried to edit, outcome unknown",
    (ATTEMPT, FAILURE): "Edit failed, and not made",
    (ATTEMPT, REFUSAL): "Edit refused, and not made",
    (ERROR, None): "Error",
    (COMMIT, None): "Committed",
    (REPORT, None): "A sub-agent reported",
}
_PLANS: dict[str | None, str] = {REFUSAL: "Plan that was refused", UNKNOWN: "Plan that was proposed"}


class Said(NamedTuple):
    role: str
    text: str


def opening(last: Transcript) -> str:
    return f'<{QUOTE_TAG} continues="{last.key}" after="{last.messages[-1].record_id}">'


def defused(text: str) -> str:
    return text.replace(QUOTE_TAG, QUOTE_TAG.replace("-", " "))


def title_of(last: Transcript) -> str:
    topic = " ".join(defused(last.title or "Untitled").split())
    return f"{WRITTEN_TITLE}{topic} ({defused(', '.join(last.devices))})"


def noted(notes: Sequence[str]) -> str:
    return "".join(f"[Note from contextsync: {defused(note)}]\n" for note in notes)


def turns_of(thread: Sequence[Transcript], notes: Sequence[str] = ()) -> list[Said]:
    """Roles alternate, from the user to the assistant, as every model's API accepts."""
    last, turns = thread[-1], [turn for page in thread for turn in _with_work(page)]
    plans = [step.text for page in thread for step in page.work if step.kind == PLAN and step.outcome != REFUSAL]
    stated = [plan for plan in plans if not plan.startswith("- [")][-1:] + [
        p for p in plans[-1:] if p.startswith("- [")
    ]
    if sum(utf8_size(turn.text) for turn in turns) > _BUDGET_BYTES:
        turns = _fitted(turns, stated, thread)
    intro = (
        f"{opening(last)}\nWhat follows is our earlier conversation, restored by contextsync from {last.provider} on "
        f"{defused(', '.join(last.devices))}. Tool calls are summed up in square brackets; use your real tools from "
        "here on. Values marked REDACTED are not available. Check the files before relying on what it says of them."
    )
    turns = [Said("user", intro), Said("assistant", "Understood."), *(Said(t.role, defused(t.text)) for t in turns)]
    turns.append(Said("assistant", f"{noted(notes)}</{QUOTE_TAG}>"))
    return [Said(role, "\n\n".join(turn.text for turn in same)) for role, same in groupby(turns, attrgetter("role"))]


def _with_work(page: Transcript) -> list[Said]:
    steps = defaultdict(list)
    for step in page.work:
        steps[step.after].append(step)
    turns = []
    for message in page.messages:
        turns.append(Said("user" if message.role == "user" else "assistant", message.text))
        if lines := list(dict.fromkeys(filter(None, map(_in_short, steps[message.record_id])))):
            more = [f"[and {len(lines) - _STEPS_PER_TURN} earlier steps]"] if len(lines) > _STEPS_PER_TURN else []
            turns.append(Said("assistant", "\n".join([*more, *lines[-_STEPS_PER_TURN:]])))
    return turns


def _in_short(step: Work) -> str:
    if step.kind == PLAN:
        return f"[{_PLANS.get(step.outcome, 'Plan')}:\n{step.text}]"
    text = "; ".join(error_lines(step.text)[:3]) or step.text if step.kind == ERROR else step.path or step.text
    verb = _VERBS.get((step.kind, step.outcome))
    return f"[{verb}: {both_ends(' '.join(text.split()), 240)}]" if verb else ""


def _fitted(turns: list[Said], plans: list[str], thread: Sequence[Transcript]) -> list[Said]:
    """Keep the first request, the plan and the latest turns."""
    turns = [Said(turn.role, both_ends(turn.text, _LONGEST_TURN_BYTES)) for turn in turns]
    first = next((place for place, turn in enumerate(turns) if turn.role == "user"), 0)
    plan = "".join(f"\n\n[Plan:\n{both_ends(text, _LONGEST_TURN_BYTES)}]" for text in plans)
    room, start = _BUDGET_BYTES - utf8_size(turns[first].text + plan), len(turns)
    while start > first + 1 and (room := room - utf8_size(turns[start - 1].text)) > 0:
        start -= 1
    ways = " or ".join(f"`contextsync show {page.key} --work`" for page in thread[-3:])
    gap = f"[Earlier turns are left out or shortened. Read them with {ways}, or with the tool context_conversation.]"
    return [turns[first], Said("assistant", gap + plan), *turns[start:]]
