"""Tell work that went on from a snapshot from work that began afresh after the snapshot was stashed or discarded."""

from contextlib import suppress
from functools import cache

from contextsync.base.git import GitError
from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.merging import ConflictError, merged_tree
from contextsync.snapshots.store import Line
from contextsync.snapshots.trees import SUBMODULE, Entries, Entry
from sync_protocol.snapshots import Description

_MOST_FILES_READ, _MOST_LINES_REMEMBERED = 50, 50


def holds_any_of(git: Checkout, tree: str, earlier: str, fork: str) -> bool:
    """Whether a tree has kept or rewritten any of the changes that `earlier` made to the commit `fork`."""
    brought, changed = trees.differences(git, fork, earlier), trees.differences(git, fork, tree)
    both = [(old, new, changed[path][1]) for path, (old, new) in brought.items() if path in changed]
    if not brought or any(new == now for _, new, now in both):
        return True
    if not changed:
        return False
    if any(_lines(git, new) & _lines(git, now) - _lines(git, old) for old, new, now in both[:_MOST_FILES_READ]):
        return True
    added = [{path: new for path, (old, new) in side.items() if not old} for side in (brought, changed)]
    if has_renamed(git, *added):
        return True
    try:
        merged = merged_tree(git, trees.commit(git, tree, fork), trees.commit(git, earlier, fork))
    except ConflictError:
        return True
    # Had every change been dropped, the merge would have brought each one back.
    return len(trees.differences(git, tree, merged)) < len(brought)


def has_renamed(git: Checkout, earlier: Entries, now: Entries) -> bool:
    """Whether Git takes any of the files for an earlier one under a new name."""
    sides = [{path: file for path, file in files.items() if file} for files in (earlier, now)]
    if not all(sides):
        return False
    options = ("-r", "-M", "--no-rename-empty", "--diff-filter=R", "--name-only")
    return bool(git.text("diff-tree", *options, *(trees.with_entries(git, "", side) for side in sides)))


def _lines(git: Checkout, file: Entry | None) -> set[bytes]:
    contents = trees.read(git, {file.blob: ""} if file and file.mode != SUBMODULE else {})
    return {line.strip() for found in contents for line in found.data.splitlines()} - {b""}


def grew_from(checkout: Checkout, new: Description, line: Line, history: list[Description]) -> dict[str, int]:
    """Claim an earlier snapshot only while some of its work is here, since the claim lets an apply replace it."""
    head = new.held_head or new.head

    @cache
    def committed_since(commit: str) -> dict[str, Entry | None]:
        moves = trees.differences(checkout, commit, head) if not commit or checkout.commit_at(commit) else {}
        return {path: file for path, (_, file) in moves.items()}

    def is_still_here(earlier: Description) -> bool:
        if earlier.branch != new.branch and checkout.merge_base(earlier.head, head) != earlier.head:
            return False
        files = set(earlier.files)
        here = (*new.files, *(file.path for file in new.left_behind))
        if not (files.isdisjoint(here) and files.isdisjoint(committed_since(earlier.head))):
            return True
        with suppress(GitError):  # Its files may be gone from the repository.
            now = committed_since(earlier.head) | trees.entries_of(new.changes)
            return earlier is history[-1] and has_renamed(checkout, trees.entries_of(earlier.changes), now)
        return False

    lineage: dict[str, int] = {}
    latest_of_each_line = {earlier.line: earlier for earlier in history}
    for earlier in reversed(history):
        is_claimed = earlier.line != line.id and lineage.get(earlier.line, 0) >= earlier.number
        if latest_of_each_line[earlier.line] is earlier and not is_claimed and is_still_here(earlier):
            for name, number in ({earlier.line: earlier.number} | earlier.grew_from).items():
                lineage[name] = max(number, lineage.get(name, 0))
    lineage.pop(line.id, None)
    return dict(list(lineage.items())[:_MOST_LINES_REMEMBERED])
