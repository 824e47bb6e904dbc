"""Work out what applying a snapshot would do. Only the scratch folder is written, unless a base must be fetched."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from contextsync.base.git import GitError
from contextsync.snapshots import capture, files, stashes, trees
from contextsync.snapshots.capture import Uncommitted
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.lineage import holds_any_of
from contextsync.snapshots.merging import ConflictError, merged_tree
from contextsync.snapshots.screening import MAX_SNAPSHOT_BYTES, Screen
from contextsync.snapshots.status import Status, status_of
from contextsync.snapshots.store import Position, Store
from contextsync.snapshots.trees import SUBMODULE, Entry
from sync_protocol.errors import DamageError
from sync_protocol.snapshots import Change, Description

_DEEPER = (100, 1000, 10_000)


@dataclass
class Plan:
    before: Position
    after: Position
    tip: str
    """Where the branch of `after` is now, if it exists."""
    conflicts: list[str] = field(default_factory=list)
    writes: dict[str, Entry | None] = field(default_factory=dict)
    tree: str = ""
    """The checkout as it is, but for the files that stay behind."""
    index: str = ""
    has_diverged: bool = False
    """Whether the branch has commits of its own, so that the snapshot's come as uncommitted changes."""

    def changes_anything(self) -> bool:
        return bool(self.conflicts or self.writes) or self.before != self.after


class Planner:
    def __init__(
        self, checkout: Checkout, store: Store, screen: Screen, incoming: Description, history: Sequence[Description]
    ) -> None:
        self._checkout, self._git = checkout, checkout.quarantined()
        self._store, self._screen, self._incoming, self._history = store, screen, incoming, history

    def plan(self, *, stays_on_branch: bool = False) -> Plan:
        status, incoming = status_of(self._checkout), self._incoming
        branch, tip = (status.branch, status.head) if stays_on_branch else self._branch_and_tip(status)
        bring(self._checkout, self._store, incoming, tip or status.head)
        common = self._git.merge_base(tip, incoming.head)
        head = incoming.head if incoming.head and common == tip else tip
        plan = Plan(Position(status.branch, status.head), Position(branch, head), tip)
        self._require_no_lost_commits(plan)
        plan.has_diverged = bool(incoming.commits) and common not in (tip, incoming.head)

        ours = capture.uncommitted(self._git, status.files, self._screen, (), MAX_SNAPSHOT_BYTES)
        plan.tree = trees.with_entries(self._git, trees.tree_of(self._git, status.head), ours.changes)
        try:
            target = self._target(plan)
        except ConflictError as conflict:
            plan.conflicts = conflict.paths
            return plan
        moves = {
            path: (old, new)
            for path, (old, new) in trees.differences(self._git, plan.tree, target).items()
            if not (old and old.mode == SUBMODULE and (new is None or new.mode == SUBMODULE))
            and not (path in ours.left_behind and self._was_here(path, new))
        }
        plan.writes, plan.conflicts = files.writes_and_collisions(self._git, moves, set(ours.left_behind), target)
        self._plan_index(plan, status, ours)
        return plan

    def _was_here(self, path: str, version: Entry | None) -> bool:
        """A file that now stays behind may come back in a version that this checkout has since moved on from."""
        return any(Change(path, *(version or ())) in earlier.changes for earlier in self._history)

    def _require_no_lost_commits(self, plan: Plan) -> None:
        branch, head = plan.before.branch, plan.before.head
        if branch or not plan.after.branch or any(earlier.head == head for earlier, _ in self._ancestors):
            return
        others = ("--branches", "--remotes", "--tags", *filter(None, [plan.after.head]))
        if self._git.text("rev-list", "-1", head, "--not", *others):
            raise GitError(
                f"{self._checkout.folder} has commits on no branch, and the snapshot is on {plan.after.branch}. "
                "Nothing was changed. Keep them with `git branch NAME`, or pass --worktree."
            )

    def _branch_and_tip(self, status: Status) -> tuple[str, str]:
        branch = self._incoming.branch
        if branch == status.branch:
            return branch, status.head
        if branch and (branch[0] == "-" or self._git.ask("check-ref-format", "--branch", branch) != branch):
            raise DamageError("a snapshot names a branch that Git does not allow")
        tip = branch and self._git.commit_at(f"refs/heads/{branch}")
        if status.head and not (tip or self._incoming.head):
            return status.branch, status.head
        if branch and not tip and (other := branch_in_the_way(self._git, branch)):
            raise GitError(f"Git cannot make the branch {branch} beside {other}. Rename that, or pass --worktree.")
        for worktree in self._git.text("worktree", "list", "--porcelain").split("\n\n"):
            if f"branch refs/heads/{branch}" in (rows := worktree.split("\n")):
                folder = rows[0].removeprefix("worktree ")
                raise GitError(f"The branch {branch} is checked out in {folder}. Give that folder to --folder.")
        return branch, tip

    def _target(self, plan: Plan) -> str:
        git, head = self._git, plan.before.head
        if plan.after.branch == plan.before.branch:
            return self._joined(plan.tree, head)
        target = self._joined(trees.tree_of(git, plan.tip), plan.tip) if plan.tip else self._theirs
        # Uncommitted changes come along to the other branch, unless the snapshot already has them.
        base = trees.tree_of(git, head)
        if plan.tree != base:
            held = self._held_ancestors(plan.tree, head)
            base = next((tree for earlier, tree in held if earlier.head == head or tree == plan.tree), base)
        if plan.tree == base:
            return target
        root = trees.commit(git, base)
        return merged_tree(git, trees.commit(git, plan.tree, root, message="ours"), trees.commit(git, target, root))

    def _joined(self, tree: str, head: str) -> str:
        """Merge the snapshot with a tree that is based on `head`."""
        git, incoming = self._git, self._incoming
        if tree == trees.tree_of(git, head) and git.merge_base(head, incoming.head) == head:
            return self._theirs
        held = list(self._held_ancestors(tree, head))
        if any(earlier_tree == tree for _, earlier_tree in held):
            return self._theirs
        try:
            return self._merged(tree, head, held)
        except ConflictError:
            common = git.merge_base(head, incoming.head)
            updated = [(earlier, self._with_later_commits(earlier, own, common)) for earlier, own in held]
            if updated == held:
                raise
            return self._merged(tree, head, updated)

    def _with_later_commits(self, earlier: Description, tree: str, common: str) -> str:
        """For a file that has been committed since a draft, the commit that both sides have is the better base."""
        if not common or self._git.merge_base(earlier.head, common) != earlier.head:
            return tree
        committed = trees.differences(self._git, earlier.head, common)
        return trees.with_entries(self._git, tree, {path: new for path, (_, new) in committed.items()})

    def _merged(self, tree: str, head: str, held: Sequence[tuple[Description, str]]) -> str:
        git, incoming = self._git, self._incoming
        shared = [trees.commit(git, earlier_tree, earlier.head, message=earlier.id) for earlier, earlier_tree in held]
        has_held_commits = incoming.held_head and git.merge_base(incoming.held_head, head) == incoming.held_head
        if has_held_commits and not held:
            shared = [trees.commit(git, self._without_left_behind(incoming.held_head), incoming.head)]
        ours = trees.commit(git, tree, head, *shared, message="ours")
        return merged_tree(git, ours, trees.commit(git, self._theirs, incoming.head, *shared))

    def _without_left_behind(self, commit: str) -> str:
        staying = {file.path for file in self._incoming.left_behind}
        differing = trees.differences(self._git, self._incoming.head, commit)
        reverted = {path: old for path, (old, _) in differing.items() if path in staying}
        return trees.with_entries(self._git, trees.tree_of(self._git, commit), reverted)

    def _held_ancestors(self, tree: str, head: str) -> Iterator[tuple[Description, str]]:
        """Yield the snapshots that both sides grew from, unless either has since dropped all of their work."""
        git, incoming = self._git, self._incoming
        for earlier, earlier_tree in self._ancestors:
            sides = [(tree, head)]
            # Its author's dropping the work is brought along only if nothing has been built on it here.
            is_replaceable = earlier.line == incoming.line and (tree, head) == (earlier_tree, earlier.head)
            sides += [] if is_replaceable else [(self._theirs, incoming.head)]
            if all(holds_any_of(git, side, earlier_tree, git.merge_base(top, earlier.head)) for side, top in sides):
                yield earlier, earlier_tree

    @cached_property
    def _ancestors(self) -> list[tuple[Description, str]]:
        shared = [found for found in self._history if self._incoming.includes(found) and self._store.is_whole(found)]
        latest = [found for found in shared if not any(o.id != found.id and o.includes(found) for o in shared)]
        # What is stashed there is left out of the base, so that here it counts as this checkout's own, and stays.
        ancestors, stashed = [], stashes.listed_in(self._incoming)
        for earlier in reversed(latest):
            with suppress(GitError, DamageError):  # Its base may be gone. The commits then serve alone.
                trees.write(self._git, self._store.objects(*earlier.parts))
                changes = tuple(change for change in earlier.changes if change.path not in stashed)
                ancestors.append((earlier, _tree_of(self._git, replace(earlier, changes=changes))))
        return ancestors

    @cached_property
    def _theirs(self) -> str:
        """A file that stayed behind there is taken to be unchanged, and not to have lost its earlier changes."""
        staying = {file.path for file in self._incoming.left_behind} - {c.path for c in self._incoming.changes}
        staying -= stashes.listed_in(self._incoming)
        earlier = (change for found, _ in self._ancestors[:1] for change in found.changes) if staying else ()
        unchanged = trees.entries_of(change for change in earlier if change.path in staying)
        return trees.with_entries(self._git, _tree_of(self._git, self._incoming), unchanged)

    def _plan_index(self, plan: Plan, status: Status, ours: Uncommitted) -> None:
        """Stage what was staged there, and keep what is staged here in the files that the snapshot leaves alone."""
        git, incoming = self._git, self._incoming
        theirs = trees.entries_of(incoming.staged) if plan.after.head == incoming.head else {}
        restaged = {*theirs, *trees.differences(git, plan.before.head, plan.after.head)}
        touched = {*restaged, *incoming.files, *plan.writes}
        shared = {
            change for earlier in (incoming, *(found for found, _ in self._ancestors)) for change in earlier.staged
        }
        staged = {}
        for path, file in status.files.items():
            if file.staged != file.committed:
                is_on_disk_too = ours.changes.get(path, file.committed) == file.staged
                is_only_here = not is_on_disk_too and Change(path, *(file.staged or ())) not in shared
                if is_only_here and path in restaged:
                    plan.conflicts = sorted({*plan.conflicts, path})
                elif is_only_here or path not in touched:
                    staged[path] = file.staged
        plan.index = trees.with_entries(git, trees.tree_of(git, plan.after.head), staged | theirs)


def branch_in_the_way(checkout: Checkout, branch: str) -> str:
    """Refs are paths, so `fix` rules `fix/cart` out, and the other way round."""
    names = checkout.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")
    return next((name for name in names if f"{name}/".startswith(f"{branch}/") or branch.startswith(f"{name}/")), "")


def bring(checkout: Checkout, store: Store, snapshot: Description, local_head: str) -> None:
    """Fetch a snapshot's base if the checkout lacks it, and put its own objects into quarantine."""
    ids = (snapshot.head, *(change.blob for change in snapshot.changes))
    if any(name and (len(name) == 64) != (checkout.hash_name == "sha256") for name in ids):
        raise GitError("One checkout uses SHA-1 and the other SHA-256. Clone the project again, into a new folder.")

    def missing() -> bool:
        return not all(map(checkout.having(GIT_NO_LAZY_FETCH="1").commit_at, snapshot.needs))

    def is_cut_off() -> bool:
        related = (checkout.merge_base(local_head, name) for name in snapshot.needs)
        return bool(local_head and checkout.shallow_commits()) and not all(related)

    fetch, complaint = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"), ""
    if missing() or is_cut_off():
        for remote in checkout.text("remote").split():
            # Newer Git deepens only the history of what is asked for, and either side may be the one that is cut off.
            wants = ("--", remote), ("--", remote, *snapshot.needs)
            deeper = [(is_cut_off, (f"--deepen={n}", *wanted)) for n in _DEEPER for wanted in wants]
            for is_needed, arguments in (*((missing, wanted) for wanted in wants), *deeper):
                try:
                    if is_needed():
                        checkout.run(*fetch, *arguments)
                except GitError as error:
                    complaint = complaint or f" {error}"
    if missing():
        raise GitError(
            f"The snapshot builds on the commit {snapshot.needs[0][:12]}, which is not in {checkout.folder} and "
            f"could not be fetched, so nothing was changed. Fetch it, and try again.{complaint}"
        )
    if is_cut_off():
        raise GitError(f"{checkout.folder} is too shallow for this snapshot. Run `git fetch --unshallow` there.")
    trees.write(checkout.quarantined(), store.objects(*snapshot.parts))


def _tree_of(git: Checkout, snapshot: Description) -> str:
    base, changes = trees.tree_of(git, snapshot.head), trees.entries_of(snapshot.changes)
    tree = trees.with_entries(git, base, changes)
    # Git skips, without failing, a path that this system does not allow.
    if skipped := {path for path in changes if changes[path]} - set(trees.differences(git, base, tree)):
        raise GitError(f"This system does not allow the file name {min(skipped)}. Rename it where it was made.")
    return tree
