"""Match turns that are keyed by their place against those stored, since a source may drop or insert some.

A stored turn keeps its key and stays in the conversation, and a forgotten one stays out, wherever they now stand.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import count, takewhile

from msgspec.structs import replace

from contextsync.base.kinds import PROMPT_KEY
from contextsync.library.changes import fingerprints
from sync_protocol.merge import REDACTION_MARKER
from sync_protocol.records import TURN, Forget, Message, record_id

_Pair = tuple[Message | None, Message | None]
"""A stored turn and an offered one. Either may lack the other."""

_SAME_MOMENT_MS = 5000


def aligned(
    digest: str,
    stored: Sequence[Message],
    offered: Sequence[Message],
    forgets: Sequence[Forget],
    taken: set[str],
    gone: set[str],
) -> tuple[Message, ...] | None:
    """Return the messages to store, or nothing if the offered ones can be taken as they are."""
    pairs = list(_paired(stored, [message for message in offered if message.kind == TURN]))
    # A log that was cut, and goes on from an earlier time, leaves its stored ending as a superseded branch.
    ending = list(takewhile(lambda pair: not all(pair), reversed(pairs)))
    cut_at = max((old.time or 0 for old, _ in ending if old), default=0)
    if len(ending) < len(pairs) and any(new and 0 < (new.time or 0) < cut_at for _, new in ending):
        pairs[-len(ending) :] = [pair for pair in pairs[-len(ending) :] if pair[1]]
    banned = {forget.message for forget in forgets}
    forgotten = _forgotten(digest, [new for old, new in pairs if new and not old], forgets)
    forgotten |= {new.key for old, new in pairs if new and not old and new.key in gone}
    keys: dict[str, str] = {}
    turns: list[Message] = []
    for old, new in pairs:
        if new and new.key in forgotten:
            continue
        turn = new or old
        assert turn
        spellings = (turn.key + (f"+{n}" if n else "") for n in count())
        key = old.key if old else next(k for k in spellings if k not in taken and record_id(digest, k) not in banned)
        taken.add(key)
        keys |= {new.key: key} if new else {}
        turns.append(replace(turn, key=key, position=len(turns), parent=turns[-1].key if turns else None))
    is_in_place = len(keys) == len(turns) and all(natural == key for natural, key in keys.items())
    if is_in_place and all(record_id(digest, key) in banned for key in forgotten):
        return None
    return (*turns, *_moved_work(offered, keys, {turn.key: turn.position for turn in turns}))


def _paired(stored: Sequence[Message], offered: Sequence[Message]) -> Iterator[_Pair]:
    olds, news = ([(turn.role, turn.text) for turn in turns] for turns in (stored, offered))
    # Nearly always the source has only grown, and comparing the rest would be slow.
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(olds, news, strict=False)))
    yield from zip(stored[:same], offered[:same], strict=True)
    for tag, a, b, c, d in SequenceMatcher(None, olds[same:], news[same:], autojunk=False).get_opcodes():
        left, right = list(stored[same + a : same + b]), list(offered[same + c : same + d])
        yield from zip(left, right, strict=True) if tag == "equal" else _paired_despite_changes(left, right)


def _paired_despite_changes(stored: list[Message], offered: list[Message]) -> Iterator[_Pair]:
    for old in stored:
        partner = next((place for place, new in enumerate(offered) if _is_same_turn(old, new)), None)
        earlier = sum(0 < (new.time or 0) < (old.time or 0) for new in offered)
        for _ in range(earlier if partner is None else partner):
            yield None, offered.pop(0)
        yield old, None if partner is None else offered.pop(0)
    yield from ((None, new) for new in offered)


def _is_same_turn(old: Message, new: Message) -> bool:
    """Whether two versions are one turn. Its text may have grown, been redacted differently, or been abbreviated."""
    if old.role != new.role:
        return False
    if old.key == new.key and (not fingerprints.has_unstable_key(new) or (new.time and new.time == old.time)):
        return True
    if old.key.startswith(PROMPT_KEY) and ("[Pasted" in old.text or "[Image" in old.text):
        return abs((old.time or 0) - (new.time or 0)) < _SAME_MOMENT_MS
    if REDACTION_MARKER in old.text or REDACTION_MARKER in new.text:
        before = [turn.text.partition(REDACTION_MARKER)[0] for turn in (old, new)]
        return max(before).startswith(min(before)) and bool(min(before) or old.key == new.key)
    is_cut_down = old.role == "assistant" and "<think>" in old.text and new.text[:40] in old.text
    return old.key == new.key and (new.text.startswith(old.text) or is_cut_down or old.text.endswith(f">\n{new.text}"))


def _forgotten(digest: str, unknown: Sequence[Message], forgets: Sequence[Forget]) -> set[str]:
    """Return the keys of forgotten turns. Each forget matches only one, so the same words said later are kept."""
    by_record = {record_id(digest, turn.key): turn for turn in unknown} if forgets else {}
    marked = {forget.message: forget.id for forget in forgets if fingerprints.is_fingerprint(forget.id)}
    keys = {by_record[f.message].key for f in forgets if f.message in by_record and f.message not in marked}
    for record, forget in marked.items():
        in_place = by_record.get(record or "")
        candidates = (turn for turn in (in_place, *unknown) if turn and turn.key not in keys)
        found = next((turn for turn in candidates if fingerprints.matches(forget, turn)), None)
        if not found and in_place:
            is_doubtful = REDACTION_MARKER in in_place.text or in_place.time
            found = in_place if is_doubtful or fingerprints.matches(forget, in_place, or_grown=True) else None
        keys |= {found.key} if found else set()
    return keys


def _moved_work(offered: Sequence[Message], keys: dict[str, str], positions: dict[str, int]) -> Iterator[Message]:
    """Re-key and re-parent tool calls to follow their aligned turns. A call's key begins with its turn's."""
    for step in offered:
        if step.kind != TURN and (step.parent is None or step.parent in keys):
            turn, sign, rest = step.key.rpartition("#")
            parent = step.parent and keys[step.parent]
            yield replace(
                step, key=keys.get(turn, turn) + sign + rest, parent=parent, position=positions.get(parent or "", 0)
            )
