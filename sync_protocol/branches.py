"""Which of a conversation's turns are read together."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple


class Turn(NamedTuple):
    """A turn's place in the tree. Turns sort by position, then time."""

    position: int
    time: int
    key: str
    parent: str | None


def path_to(turns: Sequence[Turn], leaf: str | None) -> list[str]:
    """Return the keys from the first turn to the leaf, stepping over turns that were forgotten."""
    ordered = sorted(turns)
    by_key = {turn.key: turn for turn in ordered}
    turn = by_key.get(leaf or "") or _newest_leaf(ordered)
    path: dict[str, None] = {}
    while turn and turn.key not in path:
        path[turn.key] = None
        if turn.parent is None:
            break
        turn = by_key.get(turn.parent) or _last_before(ordered, turn.position - 1)
    return list(reversed(path))


def path_through(turns: Sequence[Turn], key: str) -> list[str]:
    """Return the branch that holds a superseded turn, following its newest replies."""
    newest_child = {turn.parent: turn.key for turn in sorted(turns)}
    while key in newest_child:
        key = newest_child.pop(key)
    return path_to(turns, key)


def _newest_leaf(turns: Sequence[Turn]) -> Turn | None:
    parents = {turn.parent for turn in turns}
    leaves = [turn for turn in turns if turn.key not in parents] or turns
    return max(leaves, key=lambda turn: (turn.time, turn.position, turn.key), default=None)


def _last_before(ordered: Sequence[Turn], position: int) -> Turn | None:
    index = bisect_left(ordered, position, key=lambda turn: turn.position)
    return ordered[index - 1] if index else None
