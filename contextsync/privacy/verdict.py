"""The one decision on a conversation: which profile it belongs to, whether it may leave this device, and why.

Evidence and rules meet as hashed keys, so a rule holds whatever redaction hides or a person forgets.
"""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec

from contextsync.results import Verdict

PROVIDER, PROJECT, EVERYTHING = "provider", "project", "everything"
SHARED_PROVIDER, SHARED_PROJECT = "shared provider", "shared project"
"""The exceptions to EVERYTHING."""
CLAIM = "claim"
"""A folder that belongs to a profile."""


def key(kind: str, value: str) -> str:
    return hashlib.sha256(f"{kind}\0{value.casefold()}".encode(errors="replace")).hexdigest()[:12]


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
    resumed_from: str = ""
    """Another profile, if that holds the conversation that this one continues."""
    hold: str = ""
    """A reason to stay that no rule gives, found when the library was upgraded."""
    is_upgraded: bool = False
    """Whether it was imported by a release that gave no verdicts."""
    agents: tuple[str, ...] = ()
    """For a memory file, those whose rules it follows too."""


class Rule(NamedTuple):
    kind: str
    value: str = ""
    profile: str = ""
    own_key: str = ""
    reach: frozenset[str] = frozenset()
    labelled: frozenset[Place] = frozenset()
    """The places whose labels match the value as a pattern."""

    def names(self, place: Place) -> bool:
        return self.own_key in place.names or place in self.labelled

    def covers(self, place: Place) -> bool:
        is_reached = not (self.reach.isdisjoint(place.names) and self.reach.isdisjoint(place.hints))
        return is_reached or self.own_key in place.hints or self.names(place)

    def described(self, places: Collection[Place]) -> str:
        """Say that a covered place is the rule's own only if the rule names it."""
        is_certain = any(self.names(place) or (self.covers(place) and not place.labels) for place in places)
        return self.value if is_certain else f"a folder that may belong to {self.value}"


def judge(evidence: Evidence, origins: Sequence[Evidence], rules: Sequence[Rule], profile: str) -> Verdict:
    """Judge a conversation in a profile's library. `origins` are those that it was forked or resumed from."""
    for subject, facts in (("It", evidence), *(("It continues a conversation that", origin) for origin in origins)):
        owner, why = _owner(facts, rules, profile)
        if why := why or _local_only(facts, rules) or facts.hold:
            return Verdict(profile=owner, may_leave=False, reason=f"{subject} {why}.")
    return Verdict(profile=profile, may_leave=True, reason="No rule keeps it on this device.")


def _owner(evidence: Evidence, rules: Sequence[Rule], profile: str) -> tuple[str, str]:
    if evidence.resumed_from:
        return evidence.resumed_from, f"was resumed from the profile {evidence.resumed_from}"
    claims = [rule for rule in rules if rule.kind == CLAIM]
    if claims:
        for verb, places in (("began in", evidence.homes), ("touched", evidence.touched)):
            for place in sorted(places):
                # The claim to the deepest folder wins, and one to the folder itself beats one to a checkout of it.
                covering = (rule for rule in claims if rule.covers(place))
                claim = max(
                    covering, key=lambda r: (r.names(place), r.value.count("/"), r.profile != profile), default=None
                )
                if claim and claim.profile != profile:
                    return (
                        claim.profile,
                        f"{verb} {claim.described([place])}, which belongs to the profile {claim.profile}",
                    )
    return profile, ""


def _local_only(evidence: Evidence, rules: Sequence[Rule]) -> str:
    providers = (evidence.provider, *evidence.agents)
    for rule in rules:
        if rule.kind == PROVIDER and rule.value in providers:
            return f"is from {rule.value}, which is local-only"
        for verb, places in (("began in", evidence.homes), ("touched", evidence.touched)):
            if rule.kind == PROJECT and any(map(rule.covers, places)):
                return f"{verb} {rule.described(places)}, which is local-only"
    given = {(rule.kind, rule.value) for rule in rules}
    if (EVERYTHING, "") not in given or any((SHARED_PROVIDER, name) in given for name in providers):
        return ""
    shared = [rule for rule in rules if rule.kind == SHARED_PROJECT]
    if not any(rule.names(home) for rule in shared for home in evidence.homes):
        return "is in no shared project, and everything else is local-only"
    if any(place.names and not any(rule.names(place) for rule in shared) for place in evidence.touched):
        return "touched a folder that is not shared, and everything else is local-only"
    return ""
