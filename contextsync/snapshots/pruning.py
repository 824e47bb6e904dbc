"""Delete this device's snapshots: by count, once the project's remote has them, or when they may no longer leave."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

from contextsync.base.git import GitError
from contextsync.errors import ContextSyncError
from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout, opened, separated
from contextsync.snapshots.ledger import Workplace
from contextsync.snapshots.policy import PATTERNS_DIGITS, Policy
from contextsync.snapshots.screening import Screen
from contextsync.snapshots.status import Refs, hashed
from contextsync.snapshots.store import Store, latest_of
from sync_protocol.errors import ProtocolError
from sync_protocol.snapshots import Description

_KEPT_PER_LINE, _ENDED_LINES, _REMEMBERED = 5, 20, 50
_SEARCH_LIMIT = "--max-count=500"
_Versions = set[tuple[str, trees.Entry | None]]


def enforce(store: Store, policy: Policy) -> None:
    ledger, stamp, by_folder = store.ledger, policy.stamp(), defaultdict(list)
    for name, folder in ledger.kept.items():
        by_folder[folder].append(name)
    # Of one that only the vault knew, no file is here, so a new pattern cannot be tried.
    has_same_patterns = ledger.policy[:PATTERNS_DIGITS] in ("", stamp[:PATTERNS_DIGITS])
    adopted = store.described(*by_folder.pop("", ()))
    barred = [found.id for found in adopted if not (has_same_patterns and policy.allows_adopted(found))]
    for folder, names in by_folder.items():
        if not policy.keeps(Path(folder)):
            barred += names
        elif ledger.policy != stamp:
            barred += _failing(store, policy.screen(Path(folder)), store.described(*names))
    store.delete(barred, takes_again=True)
    if ledger.policy != stamp:
        for place in ledger.workplaces.values():
            place.fingerprint = ""
    ledger.policy = stamp


def drop_project(store: Store, is_meant: Callable[[str], bool]) -> None:
    ledger = store.ledger
    places = {folder: place for folder, place in ledger.workplaces.items() if is_meant(place.project)}
    own = store.described(*ledger.kept)
    store.delete((s.id for s in own if ledger.kept[s.id] in places or is_meant(s.project)), takes_again=True)
    for place in places.values():
        place.applied_at = 0


def prune(store: Store) -> None:
    """Keep a line's last five and its empty snapshot, until twenty later lines of its project have ended."""
    ledger, lines = store.ledger, dict[str, list[Description]]()
    store.delete(name for index in ledger.indexes() for name in index.dismissed)
    for found in store.described(*ledger.kept):
        lines[found.line] = [*lines.pop(found.line, ()), found]
    ends = store.ends()
    open_lines, ended, surplus = {end.line for end in ends if not end.is_empty}, defaultdict(list), []
    for name, line in lines.items():
        surplus += [found for found in line if not found.is_empty][:-_KEPT_PER_LINE]
        surplus += [found for found in line if found.is_empty][:-1]
        if name not in open_lines:
            ended[line[-1].project].append(line)
    surplus = [found for found in surplus if found not in ends]
    surplus += [found for project in ended.values() for line in project[:-_ENDED_LINES] for found in line]
    store.delete(found.id for found in surplus)
    for folder, place in list(ledger.workplaces.items()):
        _shorten_history(store, place, ends)
        if folder not in ledger.kept.values() and not os.path.exists(folder):  # noqa: PTH110 - Path's can raise.
            del ledger.workplaces[folder]


def _shorten_history(store: Store, place: Workplace, ends: list[Description]) -> None:
    """Keep what a branch stands on, and the base of every merge that can be foreseen."""
    if older := place.history[:-_REMEMBERED]:
        history = store.described(*place.history)
        needed = {base.id for end in ends for base in latest_of(list(filter(end.descends_from, history)))}
        branches = {*(place.tips or ()), place.checked_out}
        needed |= {name for branch, record in place.branches.items() if branch in branches for name in record.latest}
        place.history = [*filter(needed.__contains__, older), *place.history[-_REMEMBERED:]]
        place.branches = {
            branch: record
            for branch, record in place.branches.items()
            if branch in branches or not set(record.latest).isdisjoint(place.history)
        }


def delete_landed(store: Store, place: Workplace, checkout: Checkout, refs: Refs) -> None:
    """Delete the snapshots of ended lines whose very contents the project's remote has."""
    folder, open_lines = checkout.folder.as_posix(), {end.line for end in store.ends() if not end.is_empty}
    own = store.described(*(name for name, origin in store.ledger.kept.items() if origin == folder))
    ended = [found for found in own if not found.is_empty and found.line not in open_lines]
    if place.landing_check != (stamp := hashed(refs.remote, [found.id for found in ended])):
        if not checkout.is_partial_clone():  # Most drafts were never committed, which one question shows.
            present = {"", *trees.sizes(checkout, {change.blob for found in ended for change in found.changes} - {""})}
            ended = [found for found in ended if all(change.blob in present for change in found.changes)]
        pushed_since = cache(partial(_pushed_since, checkout))  # A line's snapshots mostly share their base.
        store.delete(found.id for found in ended if _has_landed(checkout, found, pushed_since))
        place.landing_check = stamp


def has_landed(checkout: Checkout, snapshot: Description) -> bool:
    return _has_landed(checkout, snapshot, partial(_pushed_since, checkout))


def _has_landed(
    checkout: Checkout, snapshot: Description, pushed_since: Callable[[tuple[str, ...]], _Versions | None]
) -> bool:
    with suppress(GitError):
        wanted = trees.entries_of(snapshot.changes)
        if snapshot.commits and checkout.text("rev-list", "-1", snapshot.head, "--not", "--remotes"):
            committed = trees.differences(checkout, "".join(snapshot.needs[:1]), snapshot.head)
            if not (wanted := {path: new for path, (_, new) in committed.items()} | wanted):
                return False
        versions = {*wanted.items(), *trees.entries_of(snapshot.staged).items()}
        return (pushed := pushed_since(snapshot.needs)) is not None and versions <= pushed
    return False


def _pushed_since(checkout: Checkout, base: tuple[str, ...]) -> _Versions | None:
    """Return nothing if the remotes have no later commit."""
    excluded = separated((f"^{name}" for name in base), "\n")
    later = checkout.text("rev-list", _SEARCH_LIMIT, "--remotes", "--stdin", given=excluded).split()
    return set(trees.versions_in(checkout, later)) if later else None


def _failing(store: Store, screen: Screen, snapshots: list[Description]) -> list[str]:
    """A part is judged whole, since it also holds earlier versions that its snapshot does not use."""
    passed, checkout = set[str](), None

    def passes(snapshot: Description) -> bool:
        names = (snapshot.project, snapshot.branch, snapshot.successor or "", *(f.path for f in snapshot.left_behind))
        if snapshot.id in screen.banned or any(screen.shown(name) != name for name in names):
            return False
        pushed = screen.pushed_secrets(checkout, snapshot.needs, snapshot.files) if checkout else set[bytes]
        with suppress(ProtocolError, ContextSyncError):
            for part in set(snapshot.parts) - passed:
                objects = store.objects(part)
                if part in screen.banned or any(
                    screen.content(o, pushed) or (o.path and screen.path(o.path)) for o in objects
                ):
                    return False
                passed.add(part)
            return not any(map(screen.path, snapshot.files))
        return False

    with ExitStack() as stack:
        with suppress(ContextSyncError, OSError):
            checkout = stack.enter_context(opened(screen.root, store.scratch)).having(GIT_NO_LAZY_FETCH="1")
        return [snapshot.id for snapshot in snapshots if not passes(snapshot)]
