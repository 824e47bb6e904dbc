"""Take a snapshot of each checkout that has changed. Nothing in a checkout is written."""

import hashlib
import logging
from pathlib import Path

import msgspec
from msgspec.structs import replace

from contextsync.base import times
from contextsync.base.git import GitError
from contextsync.base.projects import ProjectId
from contextsync.errors import ContextSyncError
from contextsync.library.changes import judging
from contextsync.library.profile import Profile
from contextsync.snapshots import applying, capture, lineage, parts, pruning, screening, stashes, trees
from contextsync.snapshots.capture import Unpushed
from contextsync.snapshots.checkout import Checkout, opened
from contextsync.snapshots.policy import Policy, are_on
from contextsync.snapshots.screening import MAX_SNAPSHOT_BYTES, Screen
from contextsync.snapshots.status import Status, status_of
from contextsync.snapshots.store import Line, Position, Store, Workplace, changing, workplace_at
from sync_protocol.records import new_id
from sync_protocol.sealing import compress
from sync_protocol.snapshots import Description, LeftBehind

_MOST_COMMITTED_NAMES = 500
_IN_A_COMMIT = "in an unpushed commit, so no commits travel"


def take_all(profile: Profile) -> None:
    with profile.searching() as db:
        if not (are_on(db) or profile.paths.snapshots.exists()):
            return
    with changing(profile.paths) as store:
        policy = enforced_policy(profile, store)
        roots = policy.recent_checkouts()
        for root in roots:
            _attempt(store, policy, root)
        for folder in store.ledger.workplaces.keys() - {root.as_posix() for root in roots}:
            store.ledger.workplaces[folder].position = None
        pruning.expire(store)


def enforced_policy(profile: Profile, store: Store) -> Policy:
    """Read the policy, and delete this device's snapshots that it no longer allows."""
    with profile.library() as db:
        judging.follow_rules(db)
        policy = Policy(db, profile.paths, profile.redactor(), store.ledger)
    pruning.enforce(store, policy)
    return policy


def _attempt(store: Store, policy: Policy, root: Path) -> None:
    place = workplace_at(store.ledger, root, policy.project(root))
    try:
        with opened(root, store.scratch) as checkout:
            _take(store, place, checkout, policy.screen(root))
        place.trouble = ""
    except ContextSyncError as error:
        if place.trouble != str(error):
            logging.getLogger("contextsync").warning("No snapshot of %s was taken. %s", place.project, error)
        place.trouble = str(error)


def _take(store: Store, place: Workplace, checkout: Checkout, screen: Screen) -> None:
    status = status_of(checkout)
    applying.require_no_broken_apply(checkout, place)
    if screen.shown(status.branch) != status.branch:
        raise GitError(f"The name of the branch in {checkout.folder} may not leave this device. Rename it.")
    refs = checkout.text("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes")
    refs_stamp = hashlib.sha256(
        ascii((refs, status.head, str(checkout.folder), store.ledger.policy)).encode()
    ).hexdigest()
    fingerprint, have_refs_moved = f"{refs_stamp} {status.fingerprint()}", refs_stamp != place.refs
    if fingerprint != place.fingerprint:
        place.refs = refs_stamp
        git = checkout.quarantined().having(GIT_NO_LAZY_FETCH="1")
        if place.position and place.position.branch != status.branch:
            _leave(store, place, git, place.position, screen)
        is_finished = not _record(store, place, git, status, screen)
        if have_refs_moved or is_finished:
            pruning.drop_finished(store, place, checkout, status.branch if is_finished else None)
        place.fingerprint = fingerprint
    place.position = Position(status.branch, status.head)
    line = place.lines.get(status.branch)
    if line and not line.is_set_aside and times.now() - line.current_at > times.DAY:
        line.current_at = times.now()


def _leave(store: Store, place: Workplace, checkout: Checkout, left: Position, screen: Screen) -> None:
    """Send a branch's last commits. Its uncommitted changes have been stashed or discarded, or have come along."""
    line, tip = place.lines.get(left.branch), _tip_to_follow(checkout, left.branch, screen)
    if tip and tip != left.head:
        applied = [last.id for last in store.described(*place.history[-1:]) if last.branch != left.branch]
        is_current = _record(store, place, checkout, Status(tip, left.branch, {}, is_checked_out=False), screen)
        # If an apply switched the branch, its snapshot is still the one that the checkout holds.
        for name in applied:
            place.make_latest(name)
    else:
        latest = store.described(*line.kept[-1:]) if line else []
        is_current = bool(tip) and not any(found.changes or found.staged for found in latest)
    if line and not is_current:
        line.is_set_aside = True


def _tip_to_follow(checkout: Checkout, branch: str, screen: Screen) -> str:
    """Not if another worktree has the branch, or its remote has deleted it, as after a squash merge."""
    if not branch or screen.shown(branch) != branch:
        return ""
    facts = checkout.text("for-each-ref", "--format=%(upstream:track)%00%(worktreepath)", f"refs/heads/{branch}")
    standing, _, worktree = facts.partition("\0")
    return "" if worktree or standing == "[gone]" else checkout.commit_at(f"refs/heads/{branch}")


def _record(store: Store, place: Workplace, checkout: Checkout, status: Status, screen: Screen) -> bool:
    """Return whether the checkout has unfinished work."""
    history = store.described(*place.history)
    line = place.lines.get(status.branch) or Line(new_id())
    listings = parts.of_latest(store, place, history)
    found, objects = _captured(store, place, checkout, status, screen, {n for part in listings.values() for n in part})
    if not (found.commits or found.files or any(file.reason not in screening.LASTING for file in found.left_behind)):
        return False

    latest = store.described(*line.kept[-1:])
    is_as_applied = bool(history) and history[-1].line != line.id and _work_in(history[-1]) == _work_in(found)
    # Going back to the latest state, after an apply, takes the other device's changes back. That is news.
    is_after_apply = any(last.branch == found.branch and not _is_own(place, last) for last in history[-1:])
    if latest and _state_of(latest[0]) == _state_of(found) and (is_as_applied or not is_after_apply):
        snapshot = latest[0]
    elif is_as_applied and not _is_own(place, history[-1]):
        line.is_set_aside = True
        return True
    else:
        line.number += 1
        snapshot = replace(
            found,
            line=line.id,
            number=line.number,
            project_keys=tuple(ProjectId.of_folder(str(checkout.folder))),
            parts=parts.holding(store, checkout, objects, listings),
            grew_from=lineage.grew_from(checkout, found, line, history),
        )
        store.write(snapshot.id, compress(msgspec.json.encode(snapshot)))
        line.kept.append(snapshot.id)
    line.is_set_aside, line.current_at, place.lines[status.branch] = False, times.now(), line
    if snapshot.id not in place.history or _is_own(place, history[-1]):
        place.make_latest(snapshot.id)
    return True


def _captured(
    store: Store, place: Workplace, checkout: Checkout, status: Status, screen: Screen, passed: set[str]
) -> tuple[Description, dict[str, str]]:
    """Describe the checkout, and list the objects that would have to travel."""
    note = f"{place.refs}.{status.head}.commits"
    if (commits := store.noted(note, Unpushed)) is None:
        commits = capture.unpushed(checkout, status.head, screen, passed)
        store.note(note, commits)
    found = Description(new_id(), "", 0, max(times.now(), 0), screen.shown(place.project), status.branch)
    if commits.obstacles:
        base = "".join(commits.needs[:1])
        files = capture.as_if_uncommitted(checkout, status, base)
        work = capture.uncommitted(checkout, files, screen, passed, MAX_SNAPSHOT_BYTES)
        work.staged = {}
        work.left_behind |= {path: f"{reason} ({_IN_A_COMMIT})" for path, reason in commits.obstacles.items()}
        found = replace(found, head=base, needs=tuple(commits.needs[:1]), held_head=status.head)
    else:
        work = capture.uncommitted(checkout, status.files, screen, passed, MAX_SNAPSHOT_BYTES - commits.size)
        names = tuple(commits.paths[:_MOST_COMMITTED_NAMES])
        found = replace(found, head=status.head, needs=tuple(commits.needs), commits=commits.count, committed=names)
    if status.is_checked_out:
        for earlier in store.described(*place.history[-1:]):
            known = {
                *(c.path for c in earlier.changes),
                *(f.path for f in earlier.left_behind if f.reason == screening.IGNORED),
            }
            work.left_behind |= dict.fromkeys(
                capture.ignored_among(checkout, known - set(status.files)), screening.IGNORED
            )
            stashed = stashes.taken_from(
                checkout, earlier, status.head, {*status.files, *work.changes, *work.left_behind}
            )
            work.left_behind |= dict.fromkeys(stashed, screening.STASHED)
    return replace(
        found,
        changes=trees.changes_of(work.changes),
        staged=trees.changes_of(work.staged),
        left_behind=tuple(sorted(LeftBehind(screen.shown(path), why) for path, why in work.left_behind.items())),
    ), commits.objects | work.blobs()


def _work_in(snapshot: Description) -> object:
    return snapshot.branch, snapshot.head, snapshot.changes, snapshot.staged


def _state_of(snapshot: Description) -> object:
    return _work_in(snapshot), snapshot.project, snapshot.needs, snapshot.left_behind


def _is_own(place: Workplace, snapshot: Description) -> bool:
    return any(line.id == snapshot.line for line in place.lines.values())
