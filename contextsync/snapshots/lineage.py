"""Tell work that went on from a snapshot from work that began afresh after the snapshot was stashed or discarded."""

from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.merging import ConflictError, merged_tree
from contextsync.snapshots.trees import SUBMODULE, Entry

_MOST_FILES_READ = 50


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
    try:
        merged = merged_tree(git, trees.commit(git, tree, fork), trees.commit(git, earlier, fork))
    except ConflictError:
        return True
    # Had every change been dropped, the merge would have brought each one back.
    return len(trees.differences(git, tree, merged)) < len(brought)


def _lines(git: Checkout, file: Entry | None) -> set[bytes]:
    contents = trees.read(git, {file.blob: ""} if file and file.mode != SUBMODULE else {})
    return {line.strip() for found in contents for line in found.data.splitlines()} - {b""}
