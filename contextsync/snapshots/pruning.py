"""Delete this device's snapshots: the old, the finished, and those that may no longer leave."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from contextsync.base import times
from contextsync.base.git import GitError
from contextsync.snapshots import stashes, trees
from contextsync.snapshots.checkout import Checkout, separated
from contextsync.snapshots.policy import PATTERNS_DIGITS, RECENT, Policy
from contextsync.snapshots.screening import Screen
from contextsync.snapshots.store import Store, Workplace
from sync_protocol.errors import ProtocolError
from sync_protocol.snapshots import Description

_KEPT_PER_LINE, _REMEMBERED = 5, 30
_SEARCH_LIMIT = "--max-count=500"


def enforce(store: Store, policy: Policy) -> None:
    ledger = store.ledger
    has_changed = ledger.policy != policy.stamp()
    for folder, place in ledger.workplaces.items():
        if not any(line.kept for line in place.lines.values()):
            continue
        if not policy.allows(Path(folder)):
            _keep_only(store, place, lambda _: False)
        elif has_changed:
            _keep_only(store, place, _passing(store, policy.screen(Path(folder))))
    # Of an adopted one only the description is here, so a new pattern cannot be tried on its files.
    has_same_patterns = ledger.policy[:PATTERNS_DIGITS] in ("", policy.stamp()[:PATTERNS_DIGITS])
    for snapshot in store.described(*ledger.adopted):
        if not (has_same_patterns and policy.allows_adopted(snapshot)):
            del ledger.adopted[snapshot.id]
    ledger.policy = policy.stamp()


def drop_project(store: Store, is_meant: Callable[[str], bool]) -> None:
    ledger = store.ledger
    for place in ledger.workplaces.values():
        if is_meant(place.project):
            _keep_only(store, place, lambda _: False)
            place.applied_at = 0
    for snapshot in store.described(*ledger.adopted):
        if is_meant(snapshot.project):
            del ledger.adopted[snapshot.id]


def drop_finished(store: Store, place: Workplace, checkout: Checkout, clean_branch: str | None) -> None:
    """Delete what the project's own remote has, and set aside what the checkout has lost without pushing it."""
    for branch, line in place.lines.items():
        kept, is_clean = store.described(*line.kept), branch == clean_branch
        if kept and _has_landed(checkout, kept[-1], is_finished=is_clean):
            # A quick fix to the same files must not pass for a later version of what is in a stash.
            line.kept = [
                found.id for found in stashes.stashed_among(checkout, kept) if not _has_landed(checkout, found)
            ]
            line.is_set_aside |= bool(line.kept)
        elif kept:
            line.kept = [found.id for found in kept if found is kept[-1] or not _has_landed(checkout, found)]
            is_deleted = bool(branch and kept[-1].head) and not checkout.commit_at(f"refs/heads/{branch}")
            line.is_set_aside |= is_clean or is_deleted


def expire(store: Store) -> None:
    """Keep in the history whatever another device's snapshot says that it grew from."""
    ledger, now = store.ledger, times.now()
    others = store.described(*(name for shelf in ledger.shelves.values() for name in shelf.index.snapshots))
    ancestors = {pair for snapshot in others for pair in snapshot.grew_from.items()}
    ledger.adopted = {name: since for name, since in ledger.adopted.items() if now - since < RECENT}
    for folder, place in list(ledger.workplaces.items()):
        for line in place.lines.values():
            line.kept = line.kept[-_KEPT_PER_LINE:] if now - line.current_at < RECENT else []
        if older := store.described(*place.history[:-_REMEMBERED]):
            latest = {snapshot.line: snapshot for snapshot in store.described(*place.history)}
            pinned = [
                found.id
                for found in older
                if (found.line, found.number) in ancestors
                or (latest[found.line] is found and now - found.taken < RECENT)
            ]
            place.history = [*pinned, *place.history[-_REMEMBERED:]]
        last_used = max([place.applied_at, *(line.current_at for line in place.lines.values())])
        if now - last_used > RECENT and (last_used or not Path(folder).exists()):
            del ledger.workplaces[folder]


def _keep_only(store: Store, place: Workplace, is_allowed: Callable[[Description], bool]) -> None:
    for line in place.lines.values():
        kept = [snapshot.id for snapshot in store.described(*line.kept) if is_allowed(snapshot)]
        if kept != line.kept:
            # An earlier one must not be taken for the latest state.
            line.is_set_aside |= kept[-1:] != line.kept[-1:]
            line.kept, place.fingerprint = kept, ""


def _passing(store: Store, screen: Screen) -> Callable[[Description], bool]:
    """A part is judged whole, since it also holds earlier versions that its snapshot does not use."""

    @cache
    def part_passes(part: str) -> bool:
        if part in screen.banned or not store.has(part):
            return False
        try:
            return not any(screen.content(o) or (o.path and screen.path(o.path)) for o in store.objects(part))
        except ProtocolError:
            return False

    def passes(snapshot: Description) -> bool:
        names = (snapshot.project, snapshot.branch, *(file.path for file in snapshot.left_behind))
        return (
            snapshot.id not in screen.banned
            and all(screen.shown(name) == name for name in names)
            and not any(map(screen.path, snapshot.files))
            and all(map(part_passes, snapshot.parts))
        )

    return passes


def _has_landed(checkout: Checkout, snapshot: Description, *, is_finished: bool = False) -> bool:
    """Once a checkout is clean and pushed, a later version that was committed in it will do. A colleague's will not."""
    with suppress(GitError):
        unpushed = snapshot.commits and checkout.text("rev-list", "-1", snapshot.head, "--not", "--remotes")
        if unpushed and is_finished:  # A rebase gives commits new ids.
            unpushed = checkout.text(
                "rev-list", "--cherry-pick", "--right-only", "--no-merges", f"HEAD...{snapshot.head}"
            )
        wanted = {} if unpushed else trees.entries_of(snapshot.changes)
        paths = set(snapshot.files if unpushed else wanted)
        if not paths:
            return is_finished or bool(snapshot.commits and not unpushed)
        excluded = separated((f"^{name}" for name in snapshot.needs), "\n")
        later = checkout.text("rev-list", _SEARCH_LIMIT, "--remotes", "--stdin", given=excluded)
        pushed = set(trees.versions_in(checkout, later.split()))
        paths -= {path for path, version in wanted.items() if (path, version) in pushed}
        if paths and is_finished:
            options = ("--walk-reflogs", "--grep-reflog=^commit", f"--max-age={snapshot.taken // 1000}", _SEARCH_LIMIT)
            made_here = set(checkout.text("rev-list", *options, "HEAD").split()) - {snapshot.head, snapshot.held_head}
            paths -= {path for path, _ in trees.versions_in(checkout, made_here)} & {path for path, _ in pushed}
        return not paths
    return False
