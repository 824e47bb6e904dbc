"""Put an agent's conversation together, a message at a time, in the order of its file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from contextsync.base.kinds import DELEGATED, PATH, PROMPTS_ONLY
from contextsync.sources import calls, outcomes, tool_work
from contextsync.sources.model import MALFORMED_MESSAGE, Conversation, Tally, unknown
from contextsync.sources.projects import relative_path
from contextsync.sources.tool_work import Call, Plans
from contextsync.sources.values import dig, first_text, objects_in, text_of, time_of
from sync_protocol.records import TURN, ConversationKey, Header, Message

ROLES = ("user", "assistant")

# These are left out on purpose. Text under any other role or type may have been conversation, so it is counted.
_OTHER_ROLES = (
    *("system", "developer", "tool", "function", "tool_result", "toolResult", "thinking", "reasoning", "session_meta"),
    *("info", "error", "warning", "bashExecution", "custom", "hookMessage", "branchSummary", "compactionSummary"),
)
_OTHER_BLOCKS = ("thinking", "reasoning", "redacted_thinking", "tool_result", "toolResponse", "systemNotification")


class NeedsEverythingError(Exception):
    """A resumed reading has met something that refers to turns from before its start."""


class Counts(msgspec.Struct, array_like=True):
    """How far a chat has come. It holds no text, so that a later reading can go on from it."""

    turns: int = 0
    leaf: str | None = None
    numbered: int = 0
    """Keys are made from this, which leaves out the turns found in tool results, so that finding more changes none."""
    anchor: str = ""
    """The last numbered turn, whose key those of calls extend."""
    actions: int = 0
    other_calls: int = 0
    first_time: int | None = None
    last_time: int | None = None
    plans: Plans = msgspec.field(default_factory=Plans)


@dataclass
class Chat:
    """Labels may be given whatever the file holds in their place. Anything but text counts as nothing."""

    provider: str
    id: str
    folder: object = ""
    title: object = ""
    branch: object = ""
    model: object = ""
    created: object = None
    updated: object = None
    qualifier: str = ""
    is_prompts_only: bool = False
    _messages: dict[str, Message] = field(default_factory=dict)
    _counts: Counts = field(default_factory=Counts)
    _calls: dict[str, Call] = field(default_factory=dict)
    _is_partial: bool = False
    _skipped: Counter[str] = field(default_factory=Counter)

    def say(self, role: object, text: str, *, key: object = None, time: object = None, model: object = None) -> None:
        """Add a turn. One with an earlier turn's key takes its place."""
        if not text.strip() or role in _OTHER_ROLES:
            return
        if role not in ROLES:
            self.skip(unknown("role", role))
            return
        self.model = text_of(model) or self.model
        counts = self._counts
        name = text_of(key) or f"#{counts.numbered}@{time_of(time) or 0}"
        if earlier := self._messages.get(name):
            self._messages[name] = replace(earlier, text=text.strip("\n").rstrip())
            return
        self._add_turn(name, str(role), text, time_of(time))
        counts.numbered, counts.anchor, counts.actions, counts.other_calls = counts.numbered + 1, name, 0, 0

    def take(
        self, role: object, content: object, *, key: object = None, time: object = None, model: object = None
    ) -> None:
        """Add a message in the common shape: a string, or a list of text and tool blocks."""
        self.say(role, self.text_in(content) if role in ROLES else text_in(content), key=key, time=time, model=model)
        for block in objects_in(content):
            call = first_text(block, "toolCallId", "tool_use_id", "toolUseID", "id")
            if role == "assistant" and block.get("type") in ("tool_use", "toolCall", "tool-call"):
                arguments = block.get("input") or block.get("arguments") or block.get("args")
                self.act(arguments, time=time, tool=first_text(block, "name", "toolName"), call=call)
            elif block.get("type") in ("tool_result", "tool-result"):
                output = text_in(block.get("content") or block.get("result"))
                self.outcome(call, output, failed=block.get("is_error") is True, time=time)

    def texts_in(self, content: object, *types: str) -> list[str]:
        """Return a string, or the text blocks of a list, and count the blocks whose text is lost."""
        for block in objects_in(content if isinstance(content, list) else [content]):
            if reason := lost_text(block.get("type"), block.get("text"), *types):
                self.skip(reason)
        return texts_in(content, *types)

    def text_in(self, content: object, *types: str) -> str:
        return "\n\n".join(self.texts_in(content, *types))

    def skip(self, reason: str) -> None:
        self._skipped[reason] += 1

    def act(
        self, arguments: object, *, time: object = None, tool: object = "", call: object = "", delegated: bool = False
    ) -> None:
        """Note a tool call. Given the call's id, its edits count only once `outcome` reports that it succeeded.

        A sub-agent's call is `delegated`. It needs an id, and follows the last turn before its time.
        """
        counts, arguments, moment, call = self._counts, calls.parsed(arguments), time_of(time), text_of(call)
        if not (arguments or call):
            return
        origin = Message("", "assistant", "", max(counts.turns - 1, 0), counts.leaf, moment, moment or 0)
        subjects = list(calls.activity(arguments))
        if delegated:
            origin = self._delegated(origin)
            keys = [f"agent:{call}:{n}" for n in range(len(subjects) or 1)]
        elif subjects:
            keys = [f"{counts.anchor}#{counts.actions + n}" for n in range(1, len(subjects) + 1)]
            counts.actions += len(subjects)
        else:
            counts.other_calls += 1
            keys = [f"{counts.anchor}#{counts.actions}.{counts.other_calls}"]
        activity = [
            replace(
                origin, key=key, kind=kind, text=relative_path(text, text_of(self.folder)) if kind == PATH else text
            )
            for key, (kind, text) in zip(keys, subjects, strict=False)
        ]
        begun = Call(replace(origin, key=keys[0]), text_of(tool), arguments, activity)
        self._keep(tool_work.begun(begun, counts.plans, awaits_result=bool(call)))
        if call:
            self._calls[call] = begun

    def outcome(
        self, call: object, output: object, *, failed: bool = False, time: object = None, answers: object = None
    ) -> None:
        """Note a call's result, as the model saw it. What the person typed into it becomes their turn."""
        if not (begun := self._calls.get(text_of(call))):
            return
        text = text_of(output)
        if outcomes.has_run(text):
            del self._calls[text_of(call)]
        typed = outcomes.typed(begun.tool, begun.arguments, text, failed=failed, answers=answers)
        if not typed:
            self._keep(tool_work.ended(begun, self._counts.plans, text, failed=failed))
        elif not begun.origin.details:
            self.interject(typed, key=call, time=time)

    def interject(self, text: str, *, key: object, time: object = None) -> None:
        """Add what the person typed outside an ordinary turn."""
        if text.strip() and (name := f"typed:{text_of(key)}") not in self._messages:
            self._add_turn(name, "user", text, time_of(time))

    # For contextsync.sources.appended and sub_agents

    @property
    def counts(self) -> Counts:
        return self._counts

    @property
    def is_partial(self) -> bool:
        return self._is_partial

    @property
    def awaits_results(self) -> bool:
        """Of this turn's calls. Earlier ones were given up on, or go on in the background."""
        return bool(self._calls) and next(reversed(self._calls.values())).origin.parent == self._counts.leaf

    def open_calls(self) -> Set[str]:
        return self._calls.keys()

    @property
    def last_role(self) -> str:
        return self._messages[self._counts.leaf or ""].role

    def go_on_from(self, counts: Counts) -> None:
        """Keep only the labels, and take it that the counted turns have been handed over before."""
        self._messages, self._calls, self._counts, self._is_partial = {}, {}, counts, True

    def _add_turn(self, key: str, role: str, text: str, moment: int | None) -> None:
        counts = self._counts
        self._messages[key] = Message(
            key, role, text.strip("\n").rstrip(), counts.turns, counts.leaf, moment, moment or 0
        )
        counts.turns, counts.leaf = counts.turns + 1, key
        if moment:
            counts.first_time, counts.last_time = (
                min(counts.first_time or moment, moment),
                max(counts.last_time or 0, moment),
            )

    def _keep(self, messages: Iterable[Message]) -> None:
        self._messages.update((message.key, message) for message in messages)

    def _delegated(self, origin: Message) -> Message:
        turns = (message for message in reversed(self._messages.values()) if message.kind == TURN)
        if before := next((turn for turn in turns if (turn.time or 0) <= (origin.time or float("inf"))), None):
            origin = replace(origin, parent=before.key, position=before.position)
        elif self._is_partial:
            raise NeedsEverythingError
        return replace(origin, details={DELEGATED: "true"})

    def text_of(self, key: object) -> str:
        message = self._messages.get(text_of(key))
        return message.text if message else ""

    def said(self) -> set[tuple[str, str]]:
        return {(message.role, message.text) for message in self._messages.values() if message.kind == TURN}

    def finish(self, tally: Tally) -> Iterator[Conversation]:
        tally.skipped.update(self._skipped)
        counts = self._counts
        if not counts.turns:
            tally.empty += 1
            return
        if not text_of(self.id):
            tally.skipped["conversation without an id"] += 1
            return
        created = time_of(self.created) or counts.first_time
        updated = max(counts.last_time or 0, time_of(self.updated) or 0) or created
        header = Header(
            title=text_of(self.title).strip(),
            branch=text_of(self.branch),
            model=text_of(self.model),
            created_at=created,
            updated_at=updated,
            leaf=counts.leaf,
            revision=0 if self.is_prompts_only else updated or 0,
            details={PROMPTS_ONLY: "true"} if self.is_prompts_only else {},
        )
        key = ConversationKey(self.provider, text_of(self.id), self.qualifier)
        yield Conversation(
            key, header, tuple(self._messages.values()), text_of(self.folder), is_partial=self._is_partial
        )


def lost_text(block_type: object, text: object, *types: str) -> str:
    """Say why a block that may hold prose gives none. A new type without text, such as a picture, loses nothing."""
    if block_type in (types or ("text",)):
        return "" if isinstance(text, str) else MALFORMED_MESSAGE
    return unknown("content type", block_type) if text_of(text) and block_type not in _OTHER_BLOCKS else ""


def texts_in(content: object, *types: str) -> list[str]:
    """Return a string, or the text blocks of a list."""
    blocks = content if isinstance(content, list) else [content]
    texts = (dig(block, "text") if dig(block, "type") in (types or ("text",)) else block for block in blocks)
    return [text for text in map(text_of, texts) if text.strip()]


def text_in(content: object, *types: str) -> str:
    return "\n\n".join(texts_in(content, *types))


def without(text: str, *tags: str) -> str:
    """Cut elements that a tool added. A tag that is never closed is the person's own text."""
    for tag in tags:
        *pieces, last = text.split(f"</{tag}>")
        kept = (piece.rpartition(f"<{tag}>")[0] if f"<{tag}>" in piece else f"{piece}</{tag}>" for piece in pieces)
        text = ("".join(kept) + last).strip() if pieces else text
    return text


def inside(text: str, tag: str) -> str | None:
    _, opened, rest = text.partition(f"<{tag}>")
    return (rest.rpartition(f"</{tag}>")[0] if f"</{tag}>" in rest else rest).strip() if opened else None
