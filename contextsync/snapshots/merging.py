"""Answer a decision's questions with Git. New objects go to the quarantine."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from contextsync.base.files import file_errors
from contextsync.base.git import WITHOUT_USER_SETTINGS, GitError
from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.decision import ConflictError, Files, State, changed, picked
from contextsync.snapshots.trees import SUBMODULE, Entry
from sync_protocol.records import new_id

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)
_ADDED = re.compile(rb"^\+(?!\+\+ )\s*?(\S.*)$", re.MULTILINE)


class GitRepository:
    def __init__(self, quarantined: Checkout) -> None:
        self._git = quarantined
        self._files = cache(lambda commit: trees.files_in(quarantined, commit))
        self._common = cache(quarantined.merge_base)

    def files(self, commit: str) -> Files:
        return self._files(commit)

    def common(self, one: str, other: str) -> str:
        return self._common(one, other)

    def tree(self, head: str, files: Files) -> str:
        differences = picked(files, changed(self.files(head), files))
        return trees.with_entries(self._git, trees.tree_of(self._git, head), differences)

    def merge(self, ours: State, theirs: State, bases: Sequence[State]) -> Files:
        def commit(state: State, *parents: str) -> str:
            return trees.commit(self._git, self.tree(state.head, state.files), state.head, *parents, message=new_id())

        shared = [commit(base) for base in bases]
        return trees.files_in(self._git, _merged_tree(self._git, commit(ours, *shared), commit(theirs, *shared)))

    def renames(self, old: Files, new: Files) -> dict[str, str]:
        return trees.renames(self._git, picked(old, old.keys() - new.keys()), picked(new, new.keys() - old.keys()))

    def changes_meet(self, base: Entry, one: Entry, other: Entry) -> bool:
        if base.mode != one.mode == other.mode or SUBMODULE in (base.mode, one.mode, other.mode):
            return True
        if base.blob in (one.blob, other.blob):
            return False
        options = ("--unified=0", "--inter-hunk-context=0", "--text", "--no-ext-diff", "--no-textconv", "--no-color")
        first, second = (self._git.run("diff", *options, base.blob, side.blob) for side in (one, other))
        # Git may place the same new lines differently in the two diffs.
        if (added := set(_ADDED.findall(first))) and added <= set(_ADDED.findall(second)):
            return True
        spans = _spans(second)
        return any(start <= last and begin <= end for start, end in _spans(first) for begin, last in spans)

    def filtered(self, paths: Iterable[str]) -> set[str]:
        root = self._git.folder
        on_disk = (path for path in paths if trees.file_status(root, path) and not (root / path).is_symlink())
        with_filter = [
            path for path, name in trees.with_attribute(self._git, on_disk, "filter").items() if name != "lfs"
        ]
        with file_errors(root):
            return {
                path
                for path, stored in trees.index_of_files(self._git, with_filter, {})[1].items()
                if self._git.run("cat-file", "--filters", f"--path={path}", stored.blob).splitlines()
                != (root / path).read_bytes().splitlines()
            }


def _spans(diff: bytes) -> list[tuple[int, int]]:
    """List the first and last old line of each hunk. An insertion lies between two lines, and touches both."""
    hunks = ((int(start), int(count or 1)) for start, count in _HUNK.findall(diff))
    return [(start, start + count - 1) if count else (start, start + 1) for start, count in hunks]


def _merged_tree(quarantined: Checkout, ours: str, theirs: str) -> str:
    """Merge in a repository that checks out nothing. `git merge-tree --write-tree` needs Git 2.38."""
    folder = quarantined.scratch / f"merge-{new_id()}"
    own = replace(quarantined, folder=folder).having("core.sparseCheckout=true", **WITHOUT_USER_SETTINGS)
    with file_errors(folder):
        folder.mkdir()
        own.run("init", "--quiet", "--template=", f"--object-format={own.hash_name}")
        (folder / ".git/info").mkdir()
        (folder / ".git/info/sparse-checkout").write_text("!/*\n", "ascii")
        if quarantined.shallow_commits():
            shutil.copy(quarantined.common_dir / "shallow", folder / ".git")
    own = own.having("core.sparseCheckoutCone=false")
    own.run("checkout", "--quiet", "--detach", ours)
    try:
        own.run("merge", "--quiet", "--no-commit", "--no-ff", "--allow-unrelated-histories", theirs)
    except GitError:
        if unmerged := own.fields("ls-files", "--unmerged", "-z"):
            raise ConflictError([row.split("\t", 1)[1] for row in unmerged]) from None
        raise
    return own.text("write-tree")
