"""Work out what applying a snapshot would do. Only the scratch folder is written, unless a base must be fetched."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from contextsync.snapshots import capture, files, trees
from contextsync.snapshots.checkout import Checkout, CheckoutError
from contextsync.snapshots.merging import ConflictError, merged_tree
from contextsync.snapshots.screening import MAX_SNAPSHOT_BYTES, Screen
from contextsync.snapshots.status import Status, status_of
from contextsync.snapshots.store import Position, Store
from contextsync.snapshots.trees import SUBMODULE, Entry
from sync_protocol.errors import DamageError
from sync_protocol.snapshots import Description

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
        }
        plan.writes, plan.conflicts = files.writes_and_collisions(self._git, moves, set(ours.left_behind), target)
        plan.index = self._index(plan, status)
        return plan

    def _branch_and_tip(self, status: Status) -> tuple[str, str]:
        branch = self._incoming.branch
        if branch == status.branch:
            return branch, status.head
        if branch and (branch[0] == "-" or self._git.ask("check-ref-format", "--branch", branch) != branch):
            raise DamageError("a snapshot names a branch that Git does not allow")
        tip = branch and self._git.commit_at(f"refs/heads/{branch}")
        if status.head and not (tip or self._incoming.head):
            return status.branch, status.head
        for worktree in self._git.text("worktree", "list", "--porcelain").split("\n\n"):
            if f"branch refs/heads/{branch}" in (rows := worktree.split("\n")):
                folder = rows[0].removeprefix("worktree ")
                raise CheckoutError(f"The branch {branch} is checked out in {folder}. Give that folder to --folder.")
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
        """Yield the snapshots that both sides grew from, unless this side has since dropped all of their work."""
        for earlier, earlier_tree in self._ancestors:
            fork = self._git.merge_base(head, earlier.head)
            brought = trees.differences(self._git, fork, earlier_tree)
            if not brought or not brought.keys().isdisjoint(trees.differences(self._git, fork, tree)):
                yield earlier, earlier_tree

    @cached_property
    def _ancestors(self) -> list[tuple[Description, str]]:
        shared = [found for found in self._history if self._incoming.includes(found) and self._store.is_whole(found)]
        latest = [found for found in shared if not any(o.id != found.id and o.includes(found) for o in shared)]
        ancestors = []
        for earlier in reversed(latest):
            with suppress(CheckoutError, DamageError):  # Its base may be gone. The commits then serve alone.
                trees.write(self._git, self._store.objects(*earlier.parts))
                ancestors.append((earlier, _tree_of(self._git, earlier)))
        return ancestors

    @cached_property
    def _theirs(self) -> str:
        """A file that stayed behind there is taken to be unchanged, and not to have lost its earlier changes."""
        staying = {file.path for file in self._incoming.left_behind} - {c.path for c in self._incoming.changes}
        earlier = (change for found, _ in self._ancestors[:1] for change in found.changes) if staying else ()
        unchanged = trees.entries_of(change for change in earlier if change.path in staying)
        return trees.with_entries(self._git, _tree_of(self._git, self._incoming), unchanged)

    def _index(self, plan: Plan, status: Status) -> str:
        """Stage what was staged there, and keep what is staged here in the files that the snapshot leaves alone."""
        git, incoming = self._git, self._incoming
        theirs = {*incoming.files, *plan.writes, *trees.differences(git, plan.before.head, plan.after.head)}
        staged = {path: f.staged for path, f in status.files.items() if f.staged != f.committed and path not in theirs}
        if plan.after.head == incoming.head:
            staged |= trees.entries_of(incoming.staged)
        return trees.with_entries(git, trees.tree_of(git, plan.after.head), staged)


def bring(checkout: Checkout, store: Store, snapshot: Description, local_head: str) -> None:
    """Fetch a snapshot's base if the checkout lacks it, and put its own objects into quarantine."""
    ids = (snapshot.head, *(change.blob for change in snapshot.changes))
    if any(name and (len(name) == 64) != (checkout.hash_name == "sha256") for name in ids):
        raise CheckoutError(
            "One checkout uses SHA-1 and the other SHA-256. Clone the project again, into a new folder."
        )

    def missing() -> bool:
        return not all(map(checkout.commit_at, snapshot.needs))

    def is_cut_off() -> bool:
        related = (checkout.merge_base(local_head, name) for name in snapshot.needs)
        return bool(local_head and checkout.shallow_commits()) and not all(related)

    fetch, complaint = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"), ""
    for remote in checkout.text("remote").split() if missing() or is_cut_off() else ():
        by_name = ("--", remote, *snapshot.needs)
        attempts = [(missing, ("--", remote)), (missing, by_name)]
        for is_needed, arguments in (*attempts, *((is_cut_off, (f"--deepen={n}", *by_name)) for n in _DEEPER)):
            try:
                if is_needed():
                    checkout.git(*fetch, *arguments)
            except CheckoutError as error:
                complaint = complaint or f" {error}"
    if missing():
        raise CheckoutError(
            f"The snapshot builds on the commit {snapshot.needs[0][:12]}, which is not in {checkout.root} and "
            f"could not be fetched, so nothing was changed. Fetch it, and try again.{complaint}"
        )
    if is_cut_off():
        raise CheckoutError(f"{checkout.root} is too shallow for this snapshot. Run `git fetch --unshallow` there.")
    trees.write(checkout.quarantined(), store.objects(*snapshot.parts))


def _tree_of(git: Checkout, snapshot: Description) -> str:
    base, changes = trees.tree_of(git, snapshot.head), trees.entries_of(snapshot.changes)
    tree = trees.with_entries(git, base, changes)
    # Git skips, without failing, a path that this system does not allow.
    if skipped := {path for path in changes if changes[path]} - set(trees.differences(git, base, tree)):
        raise CheckoutError(f"This system does not allow the file name {min(skipped)}. Rename it where it was made.")
    return tree
