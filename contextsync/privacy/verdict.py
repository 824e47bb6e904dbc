"""The two pure decisions on a conversation: how much of it may leave this device, and whom it may be told to.

Evidence and rules meet as hashed keys, so a rule holds whatever redaction hides or a person forgets.
"""

import hashlib
import hmac
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import msgspec

from contextsync.base.projects import is_path
from contextsync.results import Verdict

PROVIDER, PROJECT, EVERYTHING = "provider", "project", "everything"
SHARED_PROVIDER, SHARED_PROJECT = "shared provider", "shared project"
"""The exceptions to EVERYTHING."""
CONVERSATION = "conversation"
CLAIM = "claim"
"""A folder that belongs to a profile."""


def key(kind: str, value: str) -> str:
    return key_as_spelt(kind, unicodedata.normalize("NFC", value))


def key_as_spelt(kind: str, value: str) -> str:
    """Evidence from before library version 5 has keys in any Unicode form."""
    return hashlib.sha256(f"{kind}\0{value.casefold()}".encode(errors="replace")).hexdigest()[:12]


def exact_key(path: str) -> str:
    return key("exactly", unicodedata.normalize("NFC", path).encode(errors="replace").hex())


@lru_cache(100_000)
def keyed(salt: str, plain_key: str) -> str:
    """The form in which a rule's keys go into the vault."""
    return hmac.digest(salt.encode(), plain_key.encode(), "sha256").hex()[:16]


UNREADABLE = key("unreadable", "")


class Place(msgspec.Struct, frozen=True, array_like=True, order=True):
    labels: tuple[str, ...] = ()
    """The project's name and folder, redacted. A place that was only touched has none."""
    names: tuple[str, ...] = ()
    """Keys that surely mean this project. A place without any, such as /usr/bin, needs no permission to leave."""
    hints: tuple[str, ...] = ()
    """Keys that may mean it. They can keep a conversation here, but never let it out."""
    reach: tuple[str, ...] = ()
    """A rule that covers this place also covers every place that has one of these keys, such as its worktrees."""


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True):
    provider: str = ""
    homes: frozenset[Place] = frozenset()
    """Where it began. A folder that gains a remote or another name adds a place."""
    touched: frozenset[Place] = frozenset()
    """Places that count from its very start, since no time is known for them."""
    touches: frozenset[tuple[Place, int]] = frozenset()
    """Each other place, with the time when it was first touched."""
    resumed_from: str = ""
    """Another profile, if that holds the conversation that this one continues."""
    hold: str = ""
    """A reason to stay that no rule gives, found when the library was upgraded."""
    is_upgraded: bool = False
    """Whether it was imported by a release that gave no verdicts."""
    agents: tuple[str, ...] = ()
    """For a memory file, those whose rules it follows too."""
    written_at: int = 0
    """For a memory file, the time of its latest version."""
    span: tuple[int, int] = (0, 0)
    """For a session that is not imported, when it began and ended."""
    is_unreadable: bool = False
    """Whether its checkout's remotes could not be read at the latest import."""
    digest: str = ""
    released: frozenset[str] = frozenset()
    released_until: int = 0
    """The keys of the reasons that the person has overruled, for what it held up to that time."""

    def with_touches(self, new: Iterable[tuple[Place, int]]) -> frozenset[tuple[Place, int]]:
        """Keep each place's first touch, and its first since a release."""
        latest_first = sorted((*self.touches, *new), key=itemgetter(1), reverse=True)
        return frozenset({(place, time > self.released_until): (place, time) for place, time in latest_first}.values())

    @property
    def places(self) -> list[tuple[str, Place, int]]:
        """List what it did where, and when. Time 0 is before its first turn."""
        touches = sorted([*((place, 0) for place in self.touched), *self.touches], key=itemgetter(1, 0))
        return [*(("began in", home, 0) for home in sorted(self.homes)), *(("touched", *touch) for touch in touches)]


class Rule(NamedTuple):
    kind: str
    value: str = ""
    profile: str = ""
    own_key: str = ""
    reach: frozenset[str] = frozenset()
    labelled: frozenset[Place] = frozenset()
    """The places whose labels match the value as a pattern."""
    salt: str = ""
    keys: frozenset[str] = frozenset()
    """Another device's rule has no value, but only these keyed hashes."""

    @property
    def is_for_remotes(self) -> bool:
        return self.kind == PROJECT and not is_path(self.value)

    def names(self, place: Place) -> bool:
        if self.kind == SHARED_PROJECT and key("twin", self.value) in place.hints:
            return exact_key(self.value) in place.hints
        return self.own_key in place.names or place in self.labelled

    def covers(self, place: Place) -> bool:
        if self.salt and any(keyed(self.salt, mark) in self.keys for mark in (*place.names, *place.hints)):
            return True
        if UNREADABLE in place.hints and self.is_for_remotes:
            return True
        is_reached = not (self.reach.isdisjoint(place.names) and self.reach.isdisjoint(place.hints))
        return is_reached or self.own_key in place.hints or self.names(place)

    def described(self, places: Collection[Place]) -> str:
        """Say that a covered place is the rule's own only if the rule names it."""
        if self.salt:
            return "a project that another device has a rule for"
        is_certain = any(self.names(place) or (self.covers(place) and not place.labels) for place in places)
        return self.value if is_certain else f"a folder that may belong to {self.value}"


class Reason(NamedTuple):
    """Why a conversation stays, from some time on."""

    time: int
    words: str
    profile: str = ""
    """Another profile, if it belongs there."""
    withdraws: bool = True
    """Whether it also takes back what had left. Another device's rule, or mere doubt, only stops what is new."""

    @property
    def key(self) -> str:
        return key("reason", self.words)


class Ruling(NamedTuple):
    verdict: Verdict
    stays_from: int | None = None
    withdrawn_from: int | None = None
    """None is never, and 0 is the whole conversation."""


class Origin(NamedTuple):
    evidence: Evidence
    shown_at: int
    """When it was shown to the conversation, or 0 for a fork or a continuation, which has it from the start."""
    until: int
    """What the origin touched after this time is not in the conversation."""


def may_leave(evidence: Evidence, origins: Sequence[Origin], rules: Sequence[Rule], profile: str) -> Ruling:
    """One that began in a private place stays whole. Any other stays from the turn that first touched one."""
    if not (found := reasons(evidence, origins, rules, profile)):
        return Ruling(Verdict(profile=profile, may_leave=True, reason="No rule keeps it on this device."))
    first = min(found, key=lambda reason: (reason.time, not reason.withdraws))
    withdrawn_from = min((reason.time for reason in found if reason.withdraws), default=None)
    verdict = Verdict(profile=first.profile or profile, may_leave=False, reason=first.words, is_cut=withdrawn_from != 0)
    return Ruling(verdict, first.time, withdrawn_from)


def may_tell(evidence: Evidence, listener: Verdict, checkout: str) -> bool:
    """What may not leave is told only in the checkout where it began, to a session that could not leave either."""
    return not listener.may_leave and any(key("under", checkout) in home.reach for home in evidence.homes)


def reasons(evidence: Evidence, origins: Sequence[Origin], rules: Sequence[Rule], profile: str) -> list[Reason]:
    found = [reason._replace(words=f"It {reason.words}.") for reason in _own_reasons(evidence, rules, profile)]
    for facts, shown_at, until in origins:
        for reason in _own_reasons(facts, rules, profile):
            is_released = _is_released(reason._replace(words=f"It {reason.words}."), facts)
            if not is_released and reason.time <= until:
                time = evidence.written_at or shown_at or reason.time
                found.append(reason._replace(time=time, words=f"It continues a conversation that {reason.words}."))
    return [reason for reason in found if not _is_released(reason, evidence)]


def _is_released(reason: Reason, evidence: Evidence) -> bool:
    return reason.time <= evidence.released_until and reason.key in evidence.released


def _own_reasons(evidence: Evidence, rules: Sequence[Rule], profile: str) -> Iterator[Reason]:
    if evidence.resumed_from:
        yield Reason(0, f"was resumed from the profile {evidence.resumed_from}", evidence.resumed_from)
    if rules:
        yield from _of_claims(evidence, [rule for rule in rules if rule.kind == CLAIM], profile)
        yield from _of_rules(evidence, rules)
    if evidence.hold:
        yield Reason(evidence.written_at, evidence.hold)


def _of_claims(evidence: Evidence, claims: Sequence[Rule], profile: str) -> Iterator[Reason]:
    if not claims:
        return
    for verb, place, time in evidence.places:
        # The claim to the deepest folder wins, and one to the folder itself beats one to a checkout of it.
        covering = (rule for rule in claims if rule.covers(place))
        claim = max(covering, key=lambda r: (r.names(place), r.value.count("/"), r.profile != profile), default=None)
        if claim and claim.profile != profile:
            words = f"{verb} {claim.described([place])}, which belongs to the profile {claim.profile}"
            yield Reason(time, words, claim.profile)


def _of_rules(evidence: Evidence, rules: Sequence[Rule]) -> Iterator[Reason]:
    providers, places = (evidence.provider, *evidence.agents), evidence.places
    for rule in rules:
        if rule.kind == PROVIDER and rule.value in providers:
            yield Reason(0, f"is from {rule.value}, which is local-only")
        elif (rule.kind, rule.value) == (CONVERSATION, evidence.digest):
            yield Reason(0, "was made local-only by itself")
        elif rule.kind == PROJECT:
            covered = [(verb, place, time) for verb, place, time in places if rule.covers(place)]
            for verb, _, time in covered:
                named = rule.described([place for did, place, _ in covered if did == verb])
                yield Reason(time, f"{verb} {named}{'' if rule.salt else ', which is local-only'}", "", not rule.salt)
    if evidence.is_unreadable and any(rule.is_for_remotes for rule in rules):
        yield Reason(0, "began in a checkout whose remotes cannot be read", withdraws=False)
    given = {(rule.kind, rule.value) for rule in rules}
    if (EVERYTHING, "") in given and not any((SHARED_PROVIDER, name) in given for name in providers):
        shared = [rule for rule in rules if rule.kind == SHARED_PROJECT]
        if not any(rule.names(home) for rule in shared for home in evidence.homes):
            yield Reason(0, "is in no shared project, and everything else is local-only")
        for verb, place, time in places:
            if verb == "touched" and place.names and not any(rule.names(place) for rule in shared):
                yield Reason(time, "touched a folder that is not shared, and everything else is local-only")
