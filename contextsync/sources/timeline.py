"""A conversation's turns and tool calls, in the order of its log.

A timeline can begin at a checkpoint, and then lacks what came before. It still knows the earlier ids by their
hashes, and raises NeedsEverythingError when a record depends on one of them.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache, partial

from msgspec.structs import replace

from contextsync.base.kinds import ASSET, DELEGATED, MODEL, PLAN, REFUSAL, SUCCESS, SUPERSEDED, USAGE
from contextsync.base.sightings import SeenCall, Sightings
from contextsync.base.usage import line_of
from contextsync.redaction.secret_places import is_secret_file, may_print_secrets
from contextsync.sources import calls, outcomes, tool_work
from contextsync.sources.model import Asset, Counts, Coverage, Delegation
from contextsync.sources.tool_work import Call
from contextsync.sources.values import integer_of, text_of, time_of
from sync_protocol.records import TURN, Message

_NOTHING_LEFT = "rewound"
_ID_HASH = hashlib.blake2s(digest_size=8)


class NeedsEverythingError(Exception):
    """A resumed reading has met a record that depends on something before its checkpoint."""


@dataclass(kw_only=True)
class Timeline:
    counts: Counts = field(default_factory=Counts)
    messages: dict[str, Message] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    ids: dict[str, None] = field(default_factory=dict)
    """The ids of the turns, calls and records that this reading has met, in order."""
    is_partial: bool = False
    holds_state: bool = False
    """A reader sets this while it remembers something of its own, since a checkpoint would lose that."""
    sightings: Sightings = field(default_factory=Sightings)
    here: str = ""
    """Where the agent stands now, if that is not the working folder."""
    now: object = None
    """The latest record's time, in any form. A reader sets it when it goes back to read a sub-agent's log."""
    coverage: Coverage = field(default_factory=Coverage)
    assets: list[Asset] = field(default_factory=list)
    _has_rewound: bool = False
    _plans: list[Message] = field(default_factory=list)
    _earlier_ids: Set[bytes] = frozenset()
    _calls: dict[str, Call] = field(default_factory=dict)
    _watched: dict[str, SeenCall] = field(default_factory=dict)

    def go_on_from(self, counts: Counts, earlier_ids: Set[bytes] = frozenset()) -> None:
        """Begin at a checkpoint, and drop what has been added so far."""
        self.counts, self._earlier_ids, self.now = counts, earlier_ids, counts.last_time
        self.messages, self.ids, self._calls, self.skipped = {}, {}, {}, Counter()
        self.is_partial, self.holds_state, self.assets, self._has_rewound = True, False, [], False

    # Ids

    def has_seen(self, name: str) -> bool:
        return name in self.ids or (self.is_partial and id_hash(name) in self._earlier_ids)

    def is_new(self, name: str) -> bool:
        """Note an id, and tell whether this is its first appearance in the log."""
        if self.has_seen(name):
            return False
        self.ids[name] = None
        return True

    def depend_on(self, name: str) -> None:
        """Raise NeedsEverythingError if the id appeared before the checkpoint."""
        if self.is_partial and id_hash(name) in self._earlier_ids:
            raise NeedsEverythingError

    # Evidence

    @property
    def time_now(self) -> int:
        """An unknown time counts as the very start."""
        return time_of(self.now) or 1

    def stand_in(self, folder: object) -> None:
        """Note that the agent, or a sub-agent, works in this folder from now on."""
        if isinstance(folder, str) and folder != self.here:
            self.here = folder
            self.sightings.paths.append((folder, "", self.time_now))

    def watch_call(self, name: str, tool: str, arguments: object) -> None:
        """Take the evidence from a call, and later from its result, without keeping any work."""
        self._watched[name] = self.see_call(arguments, tool)

    def see_call(self, arguments: object, tool: str = "") -> SeenCall:
        self.sightings.calls.append(seen := SeenCall(tool, arguments, self.here, self.time_now))
        return seen

    def see_request(self, text: str) -> None:
        self.sightings.requests.append((text, self.here, self.time_now))

    def watch_shell(self, command: str, output: str) -> None:
        """The person ran this themselves, and the agent was shown it."""
        self.see_call(command).outputs.append(output)
        self.sightings.add_text(command, is_secret=(is_secret := may_print_secrets(command)))
        self.sightings.add_text(output, is_secret=is_secret)

    def watch_file(self, path: str, content: str) -> None:
        """The agent was given this file without a call."""
        self.sightings.paths.append((path, self.here, self.time_now))
        self.sightings.add_text(content, is_secret=is_secret_file(path))

    # Turns

    def add_turn(
        self,
        key: str,
        role: str,
        text: str,
        time: int | None,
        *,
        is_numbered: bool = True,
        pictures: Sequence[bytes] = (),
    ) -> None:
        counts, details, self.now = self.counts, {}, time or self.now
        for data in pictures:
            details[ASSET + (name := hashlib.sha256(data).hexdigest()[:16])] = "image"
            self.assets.append(Asset(name, key, partial(_up_to, data)))
        if pictures and "[Image" not in text:
            text = f"{text}\n\n[Image]".lstrip()
        self.messages[key] = Message(key, role, text, counts.depth, counts.leaf, time, time or 0, details=details)
        self.coverage.understood += 1
        self.ids[key] = None
        if role == "user":
            self.see_request(text)
            if counts.awaits_verdict:
                self._settle_plan(text)
        counts.turns, counts.depth, counts.leaf = counts.turns + 1, counts.depth + 1, key
        if is_numbered:
            counts.numbered, counts.anchor, counts.actions, counts.other_calls = counts.numbered + 1, key, 0, 0
        if time and (not counts.first_time or time < counts.first_time):
            counts.first_time = time
        if time and time > (counts.last_time or 0):
            counts.last_time = time

    def turn(self, key: str) -> Message | None:
        self.depend_on(key)
        return self.messages.get(key)

    def rewind(self, is_undone: Callable[[Message], bool]) -> None:
        """Go back over the latest turns. They are kept, and the next turn begins another branch."""
        counts = self.counts
        while (turn := self.turn(counts.leaf or "")) and is_undone(turn):
            self.go_back_to(turn.parent, turn.position)

    def go_back_to(self, leaf: str | None, depth: int) -> None:
        if self.is_partial:
            raise NeedsEverythingError
        self.counts.leaf, self.counts.depth, self._has_rewound = leaf, depth, True

    def settle_rewinds(self) -> str | None:
        """Return the leaf, and give each plan the last version that was stated on the way to it."""
        if not self._has_rewound:
            return self.counts.leaf
        path, key = set[str | None](), self.counts.leaf
        while key:
            path.add(key)
            key = self.messages[key].parent
        self.keep([plan for plan in self._plans if plan.parent in path])
        # A header cannot say that no turn is current, so a notice stands in until the next request.
        time = self.counts.last_time
        notice = Message(_NOTHING_LEFT, "assistant", "[Every turn was rewound.]", 0, None, time, time or 0)
        self.keep([tool_work.void(_NOTHING_LEFT) if path else notice])
        return self.counts.leaf or _NOTHING_LEFT

    def rewind_to(self, depth: int) -> None:
        self.rewind(lambda turn: turn.position >= depth)

    @property
    def last_role(self) -> str:
        return self.messages[self.counts.leaf or ""].role

    def keep(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.messages[message.key] = message
            if message.kind == PLAN:
                self._plans.append(message)

    def use(self, reply: object, model: object, *counts: object, time: object = None, delegated: bool = False) -> None:
        """Note a reply's tokens, in the order of Tokens. Its id must be the same wherever the reply is repeated."""
        numbers = [n if type(n) is int and n >= 0 else max(integer_of(n) or 0, 0) if n else 0 for n in counts]
        if not (reply and any(numbers)):
            return
        name, model_name = id_hash(str(reply))[:6].hex(), text_of(model)
        key = f"{USAGE}:{name}" if delegated else f"{USAGE}:{self.counts.leaf or ''}:{_short_hash(model_name)}"
        line = line_of(name, numbers)
        if known := self.messages.get(key):
            # A reply's rows follow one another, and the last has its final count.
            earlier, _, last = known.text.rpartition("\n")
            earlier = earlier if last.startswith(name) else known.text
            self.messages[key] = replace(known, text=f"{earlier}\n{line}" if earlier else line)
        else:
            origin = self.delegated_origin(key, time_of(time)) if delegated else self.origin(key, time_of(time))
            self.messages[key] = replace(origin, kind=USAGE, text=line, details={MODEL: model_name})

    # Tool calls
    def origin(self, key: str, time: int | None) -> Message:
        """Return an empty message that follows the latest turn, for a call's work to be made from."""
        depth = self.counts.depth
        return Message(key, "assistant", "", depth and depth - 1, self.counts.leaf, time, time or 0)

    def delegate(self, time: int | None, thread: str = "") -> None:
        """Note that the latest turn starts a sub-agent."""
        here = self.origin("", time)
        self.counts.delegations += (Delegation(time or 0, here.parent, here.position, thread),)

    def delegated_origin(self, key: str, time: int | None) -> Message:
        """A sub-agent's call follows the turn that started it or, if that is unknown, the last turn before it."""
        origin, latest = replace(self.origin(key, time), details={DELEGATED: "true"}), time or float("inf")
        for start in reversed(self.counts.delegations):
            if start.time <= latest:
                return replace(origin, parent=start.parent, position=start.position)
        for turn in reversed(self.messages.values()):
            if turn.kind == TURN and (turn.time or 0) <= latest:
                return replace(origin, parent=turn.key, position=turn.position)
        if self.is_partial:
            raise NeedsEverythingError
        return origin

    def begin_call(self, name: str, call: Call) -> None:
        """A call with no id gets no result, so its edits count at once."""
        self.now = call.origin.time or (None if DELEGATED in call.origin.details else self.now)
        call.seen = self.see_call(call.arguments, call.tool)
        tool_work.note_dropped_text(call, self.sightings)
        if call.activity or calls.is_familiar(call.tool, call.arguments):
            self.coverage.understood += 1
        else:
            self.coverage.note("tool", call.tool, call.arguments)
        self.coverage.calls += not calls.leaves_no_work(call.tool)
        self.coverage.work += bool(call.activity)
        for step in tool_work.begun(call, self.counts, awaits_result=bool(name)):
            if call.plan:
                self._supersede(step.key)
            self.keep([step])
        if name:
            self._calls[name], self.ids[name] = call, None

    def open_call(self, name: str) -> Call | None:
        if name not in self._calls:
            self.depend_on(name)
        return self._calls.get(name)

    def end_call(self, name: str, output: str, *, failed: bool, answers: object = None, outcome: str = "") -> str:
        """Return what the person typed into the result, if anything. Give the `outcome` where the agent states it."""
        call = self.open_call(name)
        if not outcomes.goes_on(output):
            self.drop_call(name)
        if watched := self._watched.pop(name, None):
            watched.outputs.append(output)
            self.sightings.add_text(output)
        if call and call.seen:
            call.seen.outputs.append(output)
            self.sightings.add_text(output, is_secret=tool_work.may_show_secrets(call, self.counts, output))
        tool, arguments = (call.tool, call.arguments) if call else ("", None)
        typed = outcomes.typed(tool, arguments, output, failed=failed, answers=answers)
        if call:
            outcome = outcome or outcomes.outcome_of(output, failed=failed)
            is_objection = typed and (failed or call.plan)
            self.keep(tool_work.ended(call, self.counts, output, REFUSAL if is_objection else outcome))
            self.counts.awaits_verdict = bool(call.plan and outcome == REFUSAL and not typed)
        return typed

    def _supersede(self, key: str) -> None:
        """Keep the plan that a new one replaces, since the person's objections answer it."""
        if self.counts.has_open_plan and (earlier := self._plan_under(key)):
            details = earlier.details | {SUPERSEDED: "true"}
            spare = f"{key}@{earlier.parent}"
            self.messages[spare] = replace(earlier, key=spare, details=details)
        self.counts.has_open_plan = True

    def _settle_plan(self, request: str) -> None:
        """Claude Code's "accept and clear context" is a rejection with no reason, and then this request."""
        counts = self.counts
        if request.startswith("Implement the following plan:"):
            if plan := self._plan_under(f"{PLAN}:{counts.approved_plans}"):
                self.keep([tool_work.with_outcome(plan, SUCCESS)])
            counts.approved_plans, counts.has_open_plan = counts.approved_plans + 1, False
        counts.awaits_verdict = False

    def _plan_under(self, key: str) -> Message | None:
        if self.is_partial and key not in self.messages:
            raise NeedsEverythingError
        return self.messages.get(key)

    def drop_call(self, name: str) -> None:
        self._calls.pop(name, None)

    def open_calls(self) -> Set[str]:
        return self._calls.keys()

    @property
    def awaits_results(self) -> bool:
        """Whether a call of the latest turn is open. Earlier ones were abandoned, or run in the background."""
        return bool(self._calls) and next(reversed(self._calls.values())).origin.parent == self.counts.leaf


def _up_to(data: bytes, limit: int) -> bytes | None:
    return data if len(data) <= limit else None


def id_hash(name: str) -> bytes:
    digest = _ID_HASH.copy()  # Quicker than giving the size each time.
    digest.update(name.encode("utf-8", "replace"))
    return digest.digest()


@lru_cache(maxsize=64)
def _short_hash(name: str) -> str:
    return id_hash(name)[:2].hex()
