"""Carry out a plan, and take it back. Each first saves the checkout's state, as a commit in its own repository."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from contextsync.base import times
from contextsync.base.git import GitError
from contextsync.base.text import first_few, storable
from contextsync.errors import ContextSyncError, NotFoundError
from contextsync.snapshots import fetching, files, planning, trees
from contextsync.snapshots.checkout import Checkout, separated
from contextsync.snapshots.ledger import Branch, Position, Undo, Workplace
from contextsync.snapshots.planning import Plan
from contextsync.snapshots.store import Store
from sync_protocol.snapshots import Description

SAVED = "refs/contextsync/saved"
"""Its reflog lists every saved state, until Git expires them."""
_MOST_NOT_FOLLOWED = 20
_REASON = "contextsync snapshot"
_WRITING_ADVICE = "Check the free disk space and the files' permissions."


def apply(checkout: Checkout, store: Store, place: Workplace, snapshot: Description, plan: Plan) -> None:
    if not plan.changes_anything:
        _note_applied(store, place, snapshot, plan)
        return
    _require_unlocked(checkout)
    try:
        index, undo = _prepared(checkout, place, snapshot, plan)
    except GitError as error:
        raise GitError(f"{error}\n{_WRITING_ADVICE} Nothing was changed.") from error
    place.undo, place.fingerprint = undo, ""
    store.save()
    try:
        files.check_out(index, undo.files_after)
        _set_index(checkout, plan.index)
        _move(checkout, plan.before, plan.after, plan.tip)
    except ContextSyncError as error:
        with suppress(ContextSyncError):
            take_back(checkout, store, place)
        outcome = "The checkout is as it was." if place.undo is None else "Then run `contextsync snapshot undo`."
        raise GitError(f"{error}\n{_WRITING_ADVICE} {outcome}") from error
    undo.is_complete = True
    _note_applied(store, place, snapshot, plan)


def _prepared(checkout: Checkout, place: Workplace, snapshot: Description, plan: Plan) -> tuple[Checkout, Undo]:
    """Save the checkout's state. Return an index of the files to replace, and what an undo needs."""
    git = checkout.quarantined()
    index, on_disk = files.present(git, plan.writes, trees.files_in(git, plan.tree))
    intended = checkout.fields("diff-files", "--name-only", "--diff-filter=A", "-z")
    undo = Undo(
        plan.before,
        plan.after,
        plan.tip,
        index=trees.with_entries(git, _staged_tree(git), dict.fromkeys(intended)),
        files_before=trees.with_entries(git, "", on_disk),
        bytes_before=files.exact_bytes(git, on_disk),
        files_after=trees.with_entries(git, "", plan.writes),
        snapshot=snapshot.id,
        index_after=plan.index,
        branches={name: place.branch(name) for name in (plan.before.branch, plan.after.branch)},
        permissions=files.permissions(checkout.folder, on_disk),
        intended=[path for path in intended if storable(path) == path],
    )
    kept = [trees.commit(git, tree) for tree in (undo.files_before, undo.bytes_before, undo.files_after)]
    saved = _save(git, plan.before.head, plan.tree, undo.index, *kept, snapshot.head, label="before an apply")
    trees.release(git, checkout, [saved, plan.index], [plan.before.head, *snapshot.needs])
    _keep(checkout, saved)
    return index, undo


def _note_applied(store: Store, place: Workplace, snapshot: Description, plan: Plan) -> None:
    branch = plan.after.branch if snapshot.successor is None else snapshot.branch
    if snapshot.successor is None and branch != snapshot.branch:
        place.stands_for[branch] = snapshot.branch
    record, left = place.branch(branch), plan.before.branch
    if plan.puts_away:  # The checkout no longer holds that work, and has not ended it.
        place.branches.pop(left, None)
    if (plan.puts_away or snapshot.successor is not None) and place.tips is not None:
        place.tips[left] = plan.before.head
    place.branches[branch] = record.having_applied(
        snapshot, store.described(*record.latest), is_unmerged=plan.has_diverged
    )
    place.remember(snapshot.id)
    place.checked_out, place.fingerprint = plan.after.branch, ""
    place.applied_at = place.active_at = times.now()


def _forget_apply(store: Store, place: Workplace, undo: Undo) -> None:
    """The snapshots that were taken since would claim to hold the applied one, so they go without ending it."""
    applied, record = store.described(undo.snapshot), place.branch(undo.after.branch)
    before = undo.branches.get(undo.after.branch, Branch())
    since = [s.id for s in store.described(*store.ledger.kept) if record.holds(s) and not before.holds(s)]
    since = [s.id for s in store.described(*since) if any(map(s.descends_from, applied))]
    store.ledger.kept = {name: folder for name, folder in store.ledger.kept.items() if name not in since}
    place.branches.pop(undo.after.branch, None)
    for name, earlier in undo.branches.items():
        is_listed = set(earlier.latest) <= {found.id for found in store.listed()}
        place.branches[name] = earlier if is_listed or earlier.is_applied else replace(earlier, latest=())
    place.not_followed = [*place.not_followed[-_MOST_NOT_FOLLOWED:], undo.snapshot]
    place.undo, place.checked_out, place.fingerprint = None, undo.before.branch, ""


def require_no_broken_apply(checkout: Checkout, place: Workplace) -> None:
    undo = place.undo
    if undo and not undo.is_complete and checkout.commit_at("HEAD") in (undo.before.head, undo.after.head):
        raise GitError(f"An apply was interrupted in {checkout.folder}. Run `contextsync snapshot undo` there.")


def take_back(checkout: Checkout, store: Store, place: Workplace) -> str | None:
    """Restore the files that the apply wrote. Return the commit that saves later edits to them, if there are any."""
    if not (undo := place.undo):
        raise NotFoundError(f"No snapshot has been applied in {checkout.folder} since the last undo.")
    checkout.require_settled()
    _require_unlocked(checkout)
    now = Position(checkout.ask("branch", "--show-current"), checkout.commit_at("HEAD"))
    tips = {
        position.branch: checkout.commit_at(f"refs/heads/{position.branch}") for position in (undo.before, undo.after)
    }
    is_in_place = now == undo.after if undo.is_complete else now.head in (undo.before.head, undo.after.head)
    has_left_branch_moved = (
        undo.before.branch not in ("", undo.after.branch) and tips[undo.before.branch] != undo.before.head
    )
    if not is_in_place or has_left_branch_moved or tips[undo.after.branch] not in ("", undo.tip, undo.after.head):
        raise GitError(
            f"{checkout.folder} has had commits or a change of branch since the apply, so nothing was changed. "
            f"`git reflog {SAVED}` lists the earlier states."
        )

    before, after = (trees.files_in(checkout, tree) for tree in (undo.files_before, undo.files_after))
    index, on_disk = files.present(checkout, before | after, before | after)
    if blocked := files.in_the_way(checkout.folder, before, on_disk):
        raise GitError(f"Other files are where {first_few(blocked)} must go. Move them, and try again.")
    written = {path: on_disk.get(path) for path in before | after}
    tree, staged = trees.with_entries(checkout, trees.tree_of(checkout, now.head), written), _staged_tree(checkout)
    exact = trees.commit(checkout, files.exact_bytes(checkout, on_disk))
    _keep(checkout, saved := _save(checkout, now.head, tree, staged, exact, label="before an undo"))
    if undo.is_complete and undo.index_after:  # What has been staged since, in other files, stays.
        applied = trees.differences(checkout, undo.index, undo.index_after).keys() | written.keys()
        since = trees.differences(checkout, undo.index_after, staged)
        kept = {path: new for path, (_, new) in since.items() if path not in applied and path not in undo.intended}
        undo.index = trees.with_entries(checkout, undo.index, kept)
    undo.is_complete = False
    store.save()
    files.check_out(index, undo.files_before)
    files.restore_bytes(checkout, undo.bytes_before, undo.permissions)
    _set_index(checkout, undo.index)
    if intended := separated(path for path in undo.intended if trees.file_status(checkout.folder, path)):
        options = ("--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
        checkout.run("--literal-pathspecs", "add", *options, given=intended)
    if undo.before.branch != undo.after.branch:
        _move_head(checkout, undo.before)
    if undo.after.branch and tips[undo.after.branch] != undo.tip:
        target = (
            (f"refs/heads/{undo.after.branch}", undo.tip) if undo.tip else ("-d", f"refs/heads/{undo.after.branch}")
        )
        checkout.run("update-ref", "-m", _REASON, *target)
        if not undo.tip:
            checkout.ask("config", "--local", "--remove-section", f"branch.{undo.after.branch}")
    elif not (undo.before.branch or undo.after.branch):
        _move_head(checkout, undo.before)
    _forget_apply(store, place, undo)
    store.save()
    return (
        saved
        if any(found not in (None, before.get(path), after.get(path)) for path, found in written.items())
        else None
    )


def add_worktree(checkout: Checkout, store: Store, snapshot: Description) -> Path:
    """Make a worktree beside the checkout, on which the snapshot cannot conflict. It gets the branch if it can."""
    folder = checkout.folder.with_name(f"{checkout.folder.name}-{snapshot.id[:8]}")
    if not snapshot.head:
        raise GitError("This snapshot has no commit for a worktree to start from. Apply it in a new repository.")
    if folder.exists():
        raise GitError(f"{folder} exists already. Carry on there, or remove it with `git worktree remove`.")
    fetching.bring(checkout, store, snapshot, "")
    trees.release(checkout.quarantined(), checkout, [snapshot.head], snapshot.needs)
    branch = snapshot.branch
    tip = branch and checkout.commit_at(f"refs/heads/{branch}")
    if tip and branch not in checkout.worktrees().values() and checkout.merge_base(tip, snapshot.head) == tip:
        checkout.run("worktree", "add", "--quiet", "--", str(folder), branch)
        return folder
    if not branch or planning.branch_in_the_way(checkout, branch):
        branch = f"{branch.replace('/', '-') or 'snapshot'}-{snapshot.id[:8]}"
    checkout.run("worktree", "add", "--quiet", "-b", branch, "--", str(folder), snapshot.head)
    return folder


def _require_unlocked(checkout: Checkout) -> None:
    if (lock := checkout.git_dir / "index.lock").exists():
        raise GitError(f"Git is busy in {checkout.folder}. If no Git command is running there, delete {lock}.")


def _staged_tree(checkout: Checkout) -> str:
    """`git write-tree` would also update the real index, so it gets a copy."""
    copy = checkout.with_empty_index()
    copy.run("update-index", "-z", "--index-info", given=checkout.run("ls-files", "--stage", "-z"))
    return copy.text("write-tree")


def _save(git: Checkout, head: str, tree: str, index: str, *kept: str, label: str) -> str:
    return trees.commit(git, tree, head, trees.commit(git, index, head, message="index"), *kept, message=label)


def _keep(checkout: Checkout, saved: str) -> None:
    checkout.run("update-ref", "--create-reflog", "-m", _REASON, SAVED, saved)


def _set_index(checkout: Checkout, tree: str) -> None:
    # Without -i, Git 2.34 refuses a file that has been written outside a sparse checkout's patterns.
    checkout.run("read-tree", "--reset", "-i", tree)
    if checkout.is_set("core.sparseCheckout"):
        checkout.ask("sparse-checkout", "reapply")
    checkout.ask("update-index", "-q", "--refresh")


def _move(checkout: Checkout, before: Position, after: Position, tip: str) -> None:
    if after.branch and after.head != tip:
        checkout.run("update-ref", "-m", _REASON, f"refs/heads/{after.branch}", after.head, tip)
    if after.branch and not tip:
        upstreams = checkout.text("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{after.branch}").split()
        if len(upstreams) == 1:  # As `git switch` would.
            checkout.ask("branch", "--quiet", f"--set-upstream-to={upstreams[0]}", after.branch)
    if after.branch != before.branch or not after.branch:
        _move_head(checkout, after)


def _move_head(checkout: Checkout, to: Position) -> None:
    if to.branch:
        checkout.run("symbolic-ref", "-m", _REASON, "HEAD", f"refs/heads/{to.branch}")
    else:
        checkout.run("update-ref", "-m", _REASON, "--no-deref", "HEAD", to.head)
