"""Answer a decision's questions with Git. New objects go to the quarantine."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from contextsync.base.files import file_errors
from contextsync.base.git import WITHOUT_USER_SETTINGS, GitError
from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.decision import ConflictError, Files, State, changed, picked
from contextsync.snapshots.trees import SUBMODULE, Entry
from sync_protocol.records import new_id

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? .*", re.MULTILINE)
_ADDED = re.compile(rb"^\+(.*\w.*|.*[\x80-\xff].*)$", re.MULTILINE)
"""A line of only brackets or blanks shows nothing."""
_MOST_DROPPED = "--max-count=10"


class _Hunk(NamedTuple):
    start: float
    end: float
    """Its old lines. An insertion lies half way between two."""
    added: set[bytes]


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

    def keeps_change(self, base: Entry, own: Entry, new: Entry) -> bool:
        if SUBMODULE in (own.mode, new.mode, base.mode) or base.mode != own.mode == new.mode:
            return True
        ours, theirs = (self._hunks(base.blob, side.blob) for side in (own, new))
        added = {line for hunk in theirs for line in hunk.added}
        if any(not added.isdisjoint(hunk.added) for hunk in ours):
            return True
        met = [[other for other in theirs if hunk.start <= other.end and other.start <= hunk.end] for hunk in ours]
        if any(found and not hunk.added for hunk, found in zip(ours, met, strict=True)):
            return True
        # Two passages that were added at one place, and share no line, are different work.
        is_displaced = any(hunk.start % 1 and len(hunk.added) > 1 for hunk in ours)
        return all(met) and not is_displaced and bool(ours)

    def _hunks(self, old: str, new: str) -> list[_Hunk]:
        options = ("--unified=0", "--inter-hunk-context=0", "--no-ext-diff", "--no-textconv", "--no-color")
        diff = self._git.run("diff", *options, old, new)
        _, *parts = _HUNK.split(diff)
        if diff and not parts:  # A binary file counts as one line.
            return [_Hunk(0, 0, {new.encode()})]
        hunks = []
        for start, count, lines in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            first, size = int(start), int(count or 1)
            begin, end = (first, first + size - 1) if size else (first + 0.5, first + 0.5)
            hunks.append(_Hunk(begin, end, {line.strip() for line in _ADDED.findall(lines)}))
        return hunks

    def parents_of_dropped(self, old: str, new: str) -> list[str]:
        if self.common(old, new) == old:
            return []
        listed = self._git.text(
            "rev-list", "--first-parent", "--parents", _MOST_DROPPED, old, "--not", *filter(None, [new])
        )
        return [parent for row in listed.splitlines() for parent in row.split()[1:2]]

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
