"""Gather the states for a decision, and make a plan of it. But for a fetch, only the scratch folder is written."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from contextsync.base.git import GitError
from contextsync.snapshots import capture, catalogue, fetching, files, screening, trees
from contextsync.snapshots.capture import Uncommitted
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.decision import Decision, Situation, State, changed, decide, overlaid
from contextsync.snapshots.ledger import Position, Workplace
from contextsync.snapshots.merging import GitRepository
from contextsync.snapshots.screening import Screen
from contextsync.snapshots.status import Status, status_of
from contextsync.snapshots.store import Store, as_held
from contextsync.snapshots.trees import SUBMODULE, Entry
from sync_protocol.errors import DamageError
from sync_protocol.snapshots import Description


@dataclass
class Plan:
    decision: Decision
    before: Position
    after: Position
    tip: str
    """Where the branch of `after` is now, if it exists."""
    conflicts: list[str] = field(default_factory=list)
    writes: dict[str, Entry | None] = field(default_factory=dict)
    tree: str = ""
    """The checkout as it is, but for the files that stay behind."""
    index: str = ""
    changes_anything: bool = False
    has_diverged: bool = False
    """Whether the branch has commits of its own, so that the snapshot's come as uncommitted changes."""
    dropped_commits: int = 0
    puts_away: list[str] = field(default_factory=list)
    """The uncommitted files of the branch that is left."""


class Planner:
    def __init__(
        self, checkout: Checkout, store: Store, place: Workplace, screen: Screen, incoming: Description
    ) -> None:
        self._checkout, self._git = checkout, checkout.quarantined()
        self._store, self._place, self._screen, self._incoming = store, place, screen, incoming
        self._repository, self._history = GitRepository(self._git), store.unbanned(place.history)

    def plan(self, *, is_named: bool, keeps: bool, may_fetch: bool, stays_on_branch: bool) -> Plan:
        """A snapshot that `is_named` by its id is applied whole, even if this checkout has gone on from it."""
        self._checkout.require_settled()
        git, incoming, status = self._git, self._incoming, status_of(self._checkout, self._screen.include)
        self._store.join_worktrees(self._place, self._checkout, status.branch)
        branch, tip = (status.branch, status.head) if stays_on_branch else self._branch_and_tip(status)
        fetching.bring(self._checkout, self._store, incoming, tip or status.head, may_fetch=may_fetch)
        commits = capture.unpushed(git, tip, self._screen, ())
        if may_fetch and any(self._repository.common(name, incoming.head) != name for name in commits.needs):
            fetching.refresh(self._checkout)
            commits = capture.unpushed(git, tip, self._screen, ())
        work = self._work(
            status, commits if branch == status.branch else capture.unpushed(git, status.head, self._screen, ())
        )
        here = replace(self._here(status, work), has_held_commits=bool(commits.obstacles))
        situation = Situation(
            here,
            self._theirs(branch, tip),
            tip,
            *self._ancestors(branch, tip, is_named=is_named),
            unmerged=[name for name in incoming.unmerged if git.commit_at(name) and git.merge_base(name, tip) == name],
            pushed=commits.needs,
            was_pushed=bool(commits.count) and git.was_pushed(branch, tip),
            uncommitted=self._origin_of(here) if branch != status.branch else "own",
            ends_branch=incoming.successor is not None,
        )
        decision = decide(situation, self._repository, keeps=keeps)
        if branch != status.branch and (unsent := _unsent_work(status, work)):
            decision = Decision(
                "worktree", here, obstacles=sorted({*decision.obstacles, *unsent}), is_on_another_branch=True
            )
        plan = Plan(decision, Position(status.branch, status.head), Position(branch, decision.result.head), tip)
        plan.conflicts = decision.obstacles
        if not plan.conflicts:
            self._require_no_lost_commits(plan)
            self._plan_writes(plan, here, situation.incoming)
        return plan

    def _plan_writes(self, plan: Plan, here: State, theirs: State) -> None:
        git, repository, result = self._git, self._repository, plan.decision.result
        pairs = ((path, here.files.get(path), result.files.get(path)) for path in changed(here.files, result.files))
        moves = {
            path: (old, new)
            for path, old, new in pairs
            if not (old and old.mode == SUBMODULE and (new is None or new.mode == SUBMODULE))
        }
        plan.writes, plan.conflicts = files.writes_and_collisions(git, moves, here.staying, result.files)
        # Git skips, without failing, a path that this system does not allow.
        written = trees.files_in(git, trees.with_entries(git, "", plan.writes)) if plan.writes else {}
        if not plan.conflicts and (skipped := overlaid({}, plan.writes).keys() - written.keys()):
            raise GitError(f"This system does not allow the file name {min(skipped)}. Rename it where it was made.")
        plan.changes_anything = bool(plan.writes) or plan.before != plan.after or here.index != result.index
        plan.tree, plan.index = repository.tree(here.head, here.files), repository.tree(result.head, result.index)
        plan.has_diverged = bool(self._incoming.commits) and repository.common(result.head, theirs.head) != theirs.head
        if repository.common(plan.tip, result.head) != plan.tip:
            plan.dropped_commits = int(git.text("rev-list", "--count", plan.tip, "--not", *filter(None, [result.head])))
        if here.branch != result.branch:
            committed = repository.files(here.head)
            plan.puts_away = sorted(changed(committed, here.files) | changed(committed, here.index))

    def _work(self, status: Status, commits: capture.Unpushed) -> Uncommitted:
        """An ignored file counts only if the snapshot has it too, or while it is exactly as a snapshot brought it."""
        incoming = set(self._incoming.files)
        listed = {path: file for path, file in status.files.items() if not file.is_included or path in incoming}
        work = capture.uncommitted(self._git, listed, self._screen, (), commits)
        latest = [as_held(s, self._history) for s in self._store.unbanned(self._place.branch(status.branch).latest)]
        brought = {path: new for found in latest for path, new in trees.entries_of(found.changes).items()}
        ignored = capture.ignored_among(self._git, brought.keys() & incoming - listed.keys())
        work.changes |= {
            p: now for p, now in files.present(self._git, ignored, brought)[1].items() if now == brought[p]
        }
        return work

    def _here(self, status: Status, work: Uncommitted) -> State:
        committed = self._repository.files(status.head)
        staged = {path: file.staged for path, file in status.files.items() if file.staged != file.committed}
        on_disk, index = overlaid(committed, work.changes), overlaid(committed, staged)
        return State(status.branch, status.head, on_disk, index, work.left_behind.keys() - work.changes.keys())

    def _theirs(self, branch: str, tip: str) -> State:
        """After a deleted branch, its successor is only fast-forwarded."""
        incoming = self._incoming
        if incoming.successor is not None and self._repository.common(tip, incoming.head) != tip:
            return State(branch, tip, self._repository.files(tip), self._repository.files(tip))
        return replace(self._state(incoming), branch=branch)

    def _state(self, snapshot: Description) -> State:
        committed = self._repository.files(snapshot.head)
        on_disk, index = (overlaid(committed, trees.entries_of(each)) for each in (snapshot.changes, snapshot.staged))
        return State(snapshot.branch, snapshot.head, on_disk, index, snapshot.staying, bool(snapshot.held_head))

    def _ancestors(self, branch: str, tip: str, *, is_named: bool) -> tuple[list[State], list[State]]:
        """Return the earlier snapshots that the checkout could equal, and the bases of a merge."""
        store, incoming, record = self._store, self._incoming, self._place.branch(branch)
        if incoming.successor is not None:
            return [], []
        known = store.everything()
        earlier = list(filter(incoming.descends_from, known))
        bases = catalogue.shared(filter(store.is_whole, known), self._place, branch, incoming)
        if is_named and record.holds(incoming):
            earlier, bases = [*earlier, *store.unbanned(record.latest)], []
        shared = []
        for base in bases:
            with suppress(GitError, DamageError):  # Its own base may be gone. The commits then serve alone.
                if base.successor is None:
                    held = as_held(base, self._history)
                    sources = [base] if held == base else [*filter(base.descends_from, self._history), base]
                    trees.write(self._git, store.objects(*{p for s in sources for p in s.parts if store.has(p)}))
                    shared.append(self._state(held))
        same_head = (found for found in earlier if found.head == tip and found.successor is None)
        distinct = {(s.changes, s.staged): s for s in (as_held(found, self._history) for found in same_head)}
        return [self._state(found) for found in distinct.values()], shared

    def _origin_of(self, here: State) -> Literal["own", "applied", "handed over"]:
        record = self._place.branch(here.branch)
        for found in self._store.unbanned(record.latest):
            if found.head == here.head and (state := self._state(as_held(found, self._history))):
                differences = changed(here.files, state.files) | changed(here.index, state.index)
                if all(trees.is_among(path, here.staying) for path in differences):
                    if record.is_applied and found.id == record.latest[-1]:
                        return "applied"
                    if any(other.descends_from(found) for other in self._store.listed()):
                        return "handed over"
        return "own"

    def _require_no_lost_commits(self, plan: Plan) -> None:
        branch, head = plan.before.branch, plan.before.head
        latest = self._store.described(*self._place.branch(branch).latest)
        if (
            branch
            or not plan.after.branch
            or any(s.head == head and s.id not in self._store.ledger.kept for s in latest)
        ):
            return
        others = ("--branches", "--remotes", "--tags", *filter(None, [plan.after.head]))
        if self._git.text("rev-list", "-1", head, "--not", *others):
            raise GitError(
                f"{self._checkout.folder} has commits on no branch, and the snapshot is on {plan.after.branch}. "
                "Nothing was changed. Keep them with `git branch NAME`, or pass --worktree."
            )

    def _branch_and_tip(self, status: Status) -> tuple[str, str]:
        incoming = self._incoming
        branch = incoming.branch if incoming.successor is None else incoming.successor
        if branch in (status.branch, self._place.stands_for.get(status.branch)):
            return status.branch, status.head
        if branch and (branch[0] == "-" or self._git.ask("check-ref-format", "--branch", branch) != branch):
            raise DamageError("a snapshot names a branch that Git does not allow")
        tip = branch and self._git.commit_at(f"refs/heads/{branch}")
        if status.head and not (tip or incoming.head):
            return status.branch, status.head
        if branch and not tip and (other := branch_in_the_way(self._git, branch)):
            raise GitError(f"Git cannot make the branch {branch} beside {other}. Rename that, or pass --worktree.")
        folder = next((folder for folder, name in self._git.worktrees().items() if branch and name == branch), None)
        if folder and incoming.successor is None:
            raise GitError(f"The branch {branch} is checked out in {folder}. Give that folder to --folder.")
        return ("", "") if folder else (branch, tip)


def branch_in_the_way(checkout: Checkout, branch: str) -> str:
    """Refs are paths, so `fix` rules `fix/cart` out, and the other way round."""
    names = checkout.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")
    return next((name for name in names if f"{name}/".startswith(f"{branch}/") or branch.startswith(f"{name}/")), "")


def _unsent_work(status: Status, work: Uncommitted) -> list[str]:
    """List the changes that stay behind, and that a switch would carry to the other branch."""
    return [
        path
        for path, reason in work.left_behind.items()
        if reason not in screening.LASTING or (reason != screening.IN_SUBMODULE and status.files[path].committed)
    ]
