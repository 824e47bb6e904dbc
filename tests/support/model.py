"""The merge rules, stated as plainly as possible over sets of facts."""

from typing import NamedTuple


class Copy(NamedTuple):
    id: str
    device: str
    chat: str
    cleared: frozenset


class Put(NamedTuple):
    copy: Copy
    message: int
    edit: int


class Drop(NamedTuple):
    copy: str
    messages: frozenset


class Forget(NamedTuple):
    id: str
    chat: str
    message: int | None


class Clear(NamedTuple):
    forgets: frozenset


def only(kind, facts):
    return [fact for fact in facts if type(fact) is kind]


def binds(forget, copy, message):
    return forget.chat == copy.chat and forget.message in (None, message) and forget.id not in copy.cleared


def live(facts):
    """Leave out what is dropped, forgotten, or replaced by a later edit."""
    drops, forgets, puts = only(Drop, facts), only(Forget, facts), only(Put, facts)

    def is_dead(fact):
        if type(fact) is Copy:
            return any(drop.copy == fact.id for drop in drops) or any(binds(f, fact, None) for f in forgets)
        return type(fact) is Put and (
            any(drop.copy == fact.copy.id and fact.message in drop.messages for drop in drops)
            or any(binds(forget, fact.copy, fact.message) for forget in forgets)
            or any(other[:2] == fact[:2] and other.edit > fact.edit for other in puts)
        )

    return {fact for fact in facts if not is_dead(fact)}


def view(facts):
    """Map (chat, message) to the edit that is shown."""
    return {(put.copy.chat, put.message): put.edit for put in sorted(only(Put, live(facts)), key=lambda put: put.edit)}


def cleared_ids(facts):
    return {forget for clear in only(Clear, facts) for forget in clear.forgets}


def standing(facts):
    return [forget for forget in only(Forget, facts) if forget.id not in cleared_ids(facts)]


def drops_of(facts, device):
    alive = live(facts)
    copies = {*only(Copy, alive), *(put.copy for put in only(Put, alive))}
    return {
        Drop(copy.id, frozenset(put.message for put in only(Put, alive) if put.copy == copy))
        for copy in copies
        if copy.device == device
    }
