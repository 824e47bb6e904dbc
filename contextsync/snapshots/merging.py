"""Have Git merge two commits, in a repository of our own that checks out nothing.

`git merge-tree --write-tree` would do the same, but only from Git 2.38 on.
"""

import shutil
from dataclasses import replace

from contextsync.base.files import file_errors
from contextsync.base.git import WITHOUT_USER_SETTINGS, GitError
from contextsync.snapshots.checkout import Checkout
from sync_protocol.records import new_id


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = sorted(set(paths))


def merged_tree(quarantined: Checkout, ours: str, theirs: str) -> str:
    """Raises ConflictError."""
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
