"""What this device remembers about its checkouts and about the vault's snapshots."""

from collections.abc import Iterable
from typing import Any

import msgspec

from sync_protocol.snapshots import Description, Index

FORMAT = 2
_MOST_UNMERGED = 10


class Branch(msgspec.Struct, frozen=True):
    """Where one branch of one checkout stands."""

    latest: tuple[str, ...] = ()
    """The ids of the last snapshots that were taken or applied on it. There are several after a merge."""
    ancestors: str = ""
    """The names of those and of all that they descend from, the oldest first. The next snapshot descends from them."""
    is_applied: bool = False
    taken: str = ""
    """The last that was taken here."""
    unmerged: tuple[str, ...] = ()

    def holds(self, snapshot: Description) -> bool:
        return snapshot.name in self.ancestors

    def having_applied(self, snapshot: Description, latest: Iterable[Description], *, is_unmerged: bool) -> "Branch":
        if self.holds(snapshot):
            return self
        others = (earlier.id for earlier in latest if not snapshot.descends_from(earlier))
        names = dict.fromkeys([*self.ancestors.split(), *snapshot.ancestors.split(), snapshot.name])
        unmerged = dict.fromkeys([*self.unmerged, *snapshot.unmerged, *([snapshot.head] if is_unmerged else [])])
        return Branch((*others, snapshot.id), " ".join(names), True, self.taken, tuple(unmerged)[-_MOST_UNMERGED:])


class Position(msgspec.Struct, frozen=True):
    branch: str
    head: str


class Undo(msgspec.Struct):
    """How to take an apply back. Its objects are in the checkout's own repository."""

    before: Position
    after: Position
    tip: str
    """Where the branch of `after` was, if it existed."""
    index: str
    files_before: str
    bytes_before: str
    files_after: str
    is_complete: bool = False
    permissions: dict[str, int] = {}
    intended: list[str] = []
    """Those that were added with `git add -N`, which a tree cannot hold."""
    snapshot: str = ""
    index_after: str = ""
    branches: dict[str, Branch] = {}
    """The records that the apply changed, as they were."""


class Workplace(msgspec.Struct):
    """One checkout."""

    identity: str
    """Tells it from an earlier checkout in the same folder."""
    project: str
    repository: str = ""
    """The Git folder that it shares with its other worktrees."""
    branches: dict[str, Branch] = {}
    checked_out: str | None = None
    tips: dict[str, str] | None = None
    """Each branch's commit at the last look."""
    elsewhere: list[str] = []
    """The branches that were last seen checked out in another worktree."""
    stands_for: dict[str, str] = {}
    """For a branch that was made up for a worktree, the one whose snapshot it was given."""
    private: dict[str, str] = {}
    """The ids of the blobs and commits that appeared during a private turn, each with its session."""
    private_paths: dict[str, str] = {}
    """Likewise, the files whose later versions are private too."""
    history: list[str] = []
    """The latest snapshots that were taken or applied here. They are the bases of merges."""
    not_followed: list[str] = []
    """Snapshots whose apply was undone, or instead of which an earlier one was applied."""
    fetched_for: list[str] = []
    fingerprint: str = ""
    refs: str = ""
    landing_check: str = ""
    applied_at: int = 0
    active_at: int = 0
    """The time of its last change or session."""
    undo: Undo | None = None
    trouble: str = ""

    def branch(self, name: str) -> Branch:
        return self.branches.get(name, Branch())

    def remember(self, snapshot: str) -> None:
        self.history = [*(name for name in self.history if name != snapshot), snapshot]


class Shelf(msgspec.Struct):
    """A device's index, as last seen in the vault."""

    key: str = ""
    index: Index = Index()
    commit: str = ""
    trouble: str = ""
    is_saved: bool = False
    """Whether it is kept only here, since the key or the address of the vault changed."""
    to_reseal: bool = False
    doubtful: list[str] = []
    """First seen under a key that had already been replaced."""


class Ledger(msgspec.Struct):
    format: int = FORMAT
    workplaces: dict[str, Workplace] = {}
    shelves: dict[str, Shelf] = {}
    kept: dict[str, str] = {}
    """This device's snapshots, the oldest first, each with its checkout. One that only the vault knew has none."""
    on_since: int = 0
    version: int = 0
    """The highest that this device's index has had."""
    published: Index = Index()
    sent: dict[str, str] = {}
    """This device's refs, each with its commit."""
    banned: list[str] = []
    ended: list[str] = []
    dismissed: list[str] = []
    policy: str = ""
    """A hash of the rules and patterns that its snapshots have passed."""
    replaced_keys: list[str] = []
    """What was sealed under these has been saved, and may be deleted from the remote."""
    trouble: str = ""

    def own(self) -> Index:
        """Return what this device's index should say, under the version that was last published."""
        current = {place.branch(place.checked_out or "").taken for place in self.workplaces.values()}
        return Index(
            self.published.version,
            tuple(sorted(self.kept)),
            tuple(self.ended),
            tuple(self.banned),
            tuple(self.dismissed),
            tuple(sorted(current & self.kept.keys())),
        )

    def indexes(self) -> list[Index]:
        return [self.own(), *(shelf.index for shelf in self.shelves.values())]

    def has_unpublished(self) -> bool:
        return self.own() != self.published

    def all_banned(self) -> set[str]:
        return {*self.banned, *(name for shelf in self.shelves.values() for name in shelf.index.banned)}


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 listed this device's snapshots by checkout and branch. The store works out each branch's descent."""
    kept, ended = dict.fromkeys(fields.get("adopted", ()), ""), fields.get("outdated", [])
    for folder, place in fields.get("workplaces", {}).items():
        place["fingerprint"], place["checked_out"] = "", (place.get("position") or {}).get("branch")
        for line in place.get("lines", {}).values():
            kept |= dict.fromkeys(line["kept"], folder)
            ended += line["kept"] if line["is_set_aside"] else []
    return fields | {"format": FORMAT, "kept": kept, "ended": ended}
