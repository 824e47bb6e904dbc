"""Put an agent's conversation together, a message at a time, in the order of its file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from contextsync.base.kinds import DELEGATED, EDIT, ERROR, HEADLESS, MODEL, PATH, PROMPTS_ONLY, TOTAL, USAGE
from contextsync.base.projects import relative_path
from contextsync.base.sightings import Lineage
from contextsync.base.usage import line_of
from contextsync.sources import calls, tool_work
from contextsync.sources.model import MALFORMED_MESSAGE, Conversation, Tally, unknown
from contextsync.sources.pictures import pictures_in
from contextsync.sources.timeline import NeedsEverythingError, Timeline, id_hash
from contextsync.sources.tool_work import Call
from contextsync.sources.values import dig, first_text, integer_of, objects_in, text_of, time_of
from sync_protocol.records import TURN, ConversationKey, Header, Message

ROLES = ("user", "assistant")
_SWITCH, _GOES_ELSEWHERE = re.compile(r"\bgit (?:checkout|switch)\b"), re.compile(r"(?:^|[\s;&(])(?:cd|pushd|ssh)\s")
_SWITCHED = re.compile(r"Switched to (?:a new |and reset )?branch '([^'\n]+)'")
# Skipped on purpose. Text under any other unknown role or type may be conversation, so it is reported.
_OTHER_ROLES = (
    *("system", "developer", "tool", "function", "tool_result", "toolResult", "thinking", "reasoning", "session_meta"),
    *("info", "error", "warning", "bashExecution", "custom", "hookMessage", "branchSummary", "compactionSummary"),
)
_OTHER_BLOCKS = ("thinking", "reasoning", "redacted_thinking", "tool_result", "toolResponse", "systemNotification")


@dataclass
class Chat(Timeline):
    """A timeline with its labels. Pass values as the file has them: one of an unexpected type counts as missing."""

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
    remote: object = field(default="", kw_only=True)
    revised: int = field(default=0, kw_only=True)
    """When the file last changed, where the turns' own times do not tell a later version from an earlier one."""
    reworded: set[str] = field(default_factory=set, kw_only=True)
    spare_keys: list[str] = field(default_factory=list, kw_only=True)
    lineage: Lineage = field(default_factory=Lineage, kw_only=True)

    is_headless: bool | None = field(default=None, kw_only=True)
    needs_line: bool = field(default=False, kw_only=True)
    """Set when a later reading must replay the current line."""

    def note_branch(self, branch: object, folder: object) -> None:
        """A conversation goes by the branch on which it ended, in the checkout where it began."""
        is_at_home = (
            not folder or relative_path(text_of(folder), text_of(self.folder)) != folder or folder == self.folder
        )
        if text_of(branch) and (not self.branch or (is_at_home and branch != "HEAD")):
            self.branch = branch

    def begin_call(self, name: str, call: Call) -> None:
        super().begin_call(name, call)
        self.needs_line |= _switches_branch(call)

    def end_call(self, name: str, output: str, *, failed: bool, answers: object = None, outcome: str = "") -> str:
        """Most agents note the branch only as a session starts, so Git's own report of a switch counts too."""
        if (call := self.open_call(name)) and _switches_branch(call) and (switches := _SWITCHED.findall(output)):
            self.note_branch(
                switches[-1], first_text(call.arguments, "workdir", "cwd").removeprefix("file://") or self.here
            )
            self.needs_line = True
        return super().end_call(name, output, failed=failed, answers=answers, outcome=outcome)

    def say(
        self,
        role: object,
        text: str,
        *,
        key: object = None,
        time: object = None,
        model: object = None,
        pictures: Sequence[bytes] = (),
    ) -> None:
        """Add a turn. One with an earlier turn's key takes its place."""
        if not (text.strip() or pictures) or role in _OTHER_ROLES:
            return
        if role not in ROLES:
            self.skip(unknown("role", role))
            return
        self.model = text_of(model) or self.model
        # A turn that is only a picture is not numbered, so that the turns and calls after it keep their keys.
        text, moment = text.strip("\n").rstrip(), time_of(time)
        name = text_of(key) or (
            f"#{self.counts.numbered}@{moment or 0}" if text else f"picture:{self.counts.turns}@{moment or 0}"
        )
        if not (earlier := self.turn(name)):
            self.add_turn(name, str(role), text, moment, is_numbered=bool(text), pictures=pictures)
        elif not pictures:
            self.keep([replace(earlier, text=text)])

    def use_in_all(self, model: object, *counts: object) -> None:
        """Note the tokens of a whole session, for an agent that counts no single reply. They date from its start."""
        if any(tokens := [max(integer_of(count) or 0, 0) for count in counts]):
            text, time = line_of(id_hash(f"{self.provider} {self.id}")[:6].hex(), tokens), self.counts.first_time
            details = {MODEL: text_of(model), TOTAL: "true"}
            self.keep([Message(USAGE, "assistant", text, 0, None, time, time or 0, USAGE, details)])

    def pass_over(self, key: str) -> None:
        """Take back a turn that an earlier release made of this record, and keep the keys that followed from it."""
        self.keep([tool_work.void(key)])
        counts = self.counts
        counts.numbered, counts.anchor, counts.actions, counts.other_calls = counts.numbered + 1, key, 0, 0

    def take(
        self, role: object, content: object, *, key: object = None, time: object = None, model: object = None
    ) -> None:
        """Add a message in the common shape: a string, or a list of text and tool blocks."""
        text = self.text_in(content) if role in ROLES else text_in(content)
        self.say(role, text, key=key, time=time, model=model, pictures=pictures_in(content) if role == "user" else ())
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
        self.skipped[reason] += 1
        if reason.startswith("unknown "):
            self.coverage.unfamiliar[reason.removeprefix("unknown ")] += 1

    def act(
        self,
        arguments: object,
        *,
        time: object = None,
        tool: object = "",
        call: object = "",
        delegated: bool = False,
        is_numbered: bool = True,
        uses_spare_keys: bool = False,
    ) -> None:
        """Note a tool call. Given the call's id, its edits count only once `outcome` reports that it succeeded.

        A sub-agent's call is `delegated`. That needs an id, as does one that must not shift the keys of numbered calls.
        """
        counts, arguments, moment, call = self.counts, calls.parsed(arguments), time_of(time), text_of(call)
        if not (arguments or call):
            return
        origin = self.delegated_origin("", moment) if delegated else self.origin("", moment)
        subjects = list(calls.activity(arguments))
        if delegated or not is_numbered:
            keys = [f"{'agent' if delegated else 'call'}:{call}:{n}" for n in range(len(subjects) or 1)]
        elif subjects:
            keys = [f"{counts.anchor}#{counts.actions + n}" for n in range(1, len(subjects) + 1)]
            counts.actions += len(subjects)
        else:
            counts.other_calls += 1
            keys = [f"{counts.anchor}#{counts.actions}.{counts.other_calls}"]
        keys = [self.spare_keys.pop(0) if self.spare_keys and uses_spare_keys else key for key in keys]
        activity = [
            replace(
                origin, key=key, kind=kind, text=relative_path(text, text_of(self.folder)) if kind == PATH else text
            )
            for key, (kind, text) in zip(keys, subjects, strict=False)
        ]
        self.begin_call(call, Call(replace(origin, key=keys[0]), text_of(tool), arguments, activity))

    def set_keys_aside(self, count: int, *, delegated: str = "") -> None:
        """Take back the edits that release 0.2 read out of a script, and keep their keys for the real ones."""
        first = self.counts.actions + 1
        self.spare_keys = [
            f"agent:{delegated}:{n}" if delegated else f"{self.counts.anchor}#{first + n}" for n in range(count)
        ]
        self.counts.actions += 0 if delegated else count
        self.keep(tool_work.void(key + ending) for key in self.spare_keys for ending in ("", f"/{EDIT}", f"/{ERROR}"))

    def outcome(
        self,
        call: object,
        output: object,
        *,
        failed: bool = False,
        time: object = None,
        answers: object = None,
        stated: str = "",
    ) -> None:
        """Note a call's result, as the model saw it. What the person typed into it becomes their turn."""
        if begun := self.open_call(text_of(call)):
            typed = self.end_call(text_of(call), text_of(output), failed=failed, answers=answers, outcome=stated)
            if DELEGATED not in begun.origin.details:
                self.interject(typed, key=call, time=time)

    def interject(self, text: str, *, key: object, time: object = None) -> None:
        """Add what the person typed outside an ordinary turn."""
        if text.strip() and self.is_new(name := f"typed:{text_of(key)}"):
            self.add_turn(name, "user", text.strip("\n").rstrip(), time_of(time), is_numbered=False)

    def text_of(self, key: object) -> str:
        message = self.turn(text_of(key))
        return message.text if message else ""

    def said(self) -> set[tuple[str, str]]:
        """Return the role and text of every turn."""
        if self.is_partial:
            raise NeedsEverythingError
        return {(message.role, message.text) for message in self.messages.values() if message.kind == TURN}

    def finish(self, tally: Tally) -> Iterator[Conversation]:
        tally.skipped.update(self.skipped)
        counts = self.counts
        if not counts.turns:
            tally.empty += 1
            return
        if not text_of(self.id):
            tally.skipped["conversation without an id"] += 1
            return
        created = time_of(self.created) or counts.first_time
        updated = max(counts.last_time or 0, time_of(self.updated) or 0) or created
        flags = {PROMPTS_ONLY: self.is_prompts_only, HEADLESS: self.is_headless}
        header = Header(
            title=text_of(self.title).strip(),
            branch=text_of(self.branch),
            model=text_of(self.model),
            created_at=created,
            updated_at=updated,
            leaf=self.settle_rewinds(),
            revision=0 if self.is_prompts_only else max(updated or 0, self.revised),
            details={name: "true" for name, is_set in flags.items() if is_set},
        )
        key = ConversationKey(self.provider, text_of(self.id), self.qualifier)
        yield Conversation(
            key,
            header,
            tuple(self.messages.values()),
            text_of(self.folder),
            tuple(self.assets),
            is_partial=self.is_partial,
            coverage=self.coverage,
            reworded=frozenset(self.reworded),
            remote=text_of(self.remote),
            sightings=self.sightings,
            lineage=self.lineage,
        )


def _switches_branch(call: Call) -> bool:
    command = call.activity[0].text if call.activity else ""
    is_switch = "git " in command and _SWITCH.search(command) and not _GOES_ELSEWHERE.search(command)
    return bool(is_switch) and DELEGATED not in call.origin.details


def lost_text(block_type: object, text: object, *types: str) -> str:
    """Return the reason why a block's text is skipped, or "" if nothing is lost, as with a picture."""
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
