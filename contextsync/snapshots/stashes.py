"""Read a checkout's latest stashes. They never travel, but show that a change was put aside, not taken back."""

from collections.abc import Iterable, Iterator

from contextsync.snapshots import screening, trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.trees import Entry
from sync_protocol.snapshots import Description

_LATEST = "--max-count=5"


def stashed_among(checkout: Checkout, snapshots: Iterable[Description]) -> list[Description]:
    """Keep those that have any of their changes in a stash."""
    stashed = {(path, version) for _, path, version in _versions(checkout)}
    return [found for found in snapshots if not stashed.isdisjoint(trees.entries_of(found.changes).items())]


def taken_from(checkout: Checkout, earlier: Description, head: str, changed: set[str]) -> set[str]:
    """List a snapshot's files that have gone into a stash, and have not been changed or committed since."""
    gone = {path: version for path, version in trees.entries_of(earlier.changes).items() if path not in changed}
    known = listed_in(earlier) - changed
    by_base: dict[str, set[str]] = {}
    if gone or known:
        for base, path, version in _versions(checkout):
            if path in known or (path, version) in gone.items():
                by_base.setdefault(base, set()).add(path)
    return {path for base, paths in by_base.items() for path in paths - trees.differences(checkout, base, head).keys()}


def listed_in(snapshot: Description) -> set[str]:
    return {file.path for file in snapshot.left_behind if file.reason == screening.STASHED}


def _versions(checkout: Checkout) -> Iterator[tuple[str, str, Entry | None]]:
    """Yield the commit that each stash was made on, with each of its files. A third parent holds the untracked ones."""
    for stash in checkout.ask("rev-list", "--walk-reflogs", _LATEST, "refs/stash", "--").split():
        base, _, *untracked = checkout.text("rev-parse", f"{stash}^@").split()
        for sides in ((base, stash), *(("", commit) for commit in untracked)):
            yield from ((base, path, new) for path, (_, new) in trees.differences(checkout, *sides).items())
