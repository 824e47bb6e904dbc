"""Have Git merge two commits, in a repository of our own that checks out nothing.

`git merge-tree --write-tree` would do the same, but only from Git 2.38 on.
"""

import os
import shutil
from dataclasses import replace

from contextsync.base.files import file_errors
from contextsync.snapshots.checkout import Checkout, CheckoutError
from sync_protocol.records import new_id

_WITHOUT_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = sorted(set(paths))


def merged_tree(quarantined: Checkout, ours: str, theirs: str) -> str:
    """Raises ConflictError."""
    folder = quarantined.scratch / f"merge-{new_id()}"
    own = replace(quarantined, root=folder).having("core.sparseCheckout=true", **_WITHOUT_USER_SETTINGS)
    with file_errors(folder):
        folder.mkdir()
        own.git("init", "--quiet", "--template=", f"--object-format={own.hash_name}")
        (folder / ".git/info").mkdir()
        (folder / ".git/info/sparse-checkout").write_text("!/*\n", "ascii")
        if quarantined.shallow_commits():
            shutil.copy(quarantined.common_dir / "shallow", folder / ".git")
    own = own.having("core.sparseCheckoutCone=false")
    own.git("checkout", "--quiet", "--detach", ours)
    try:
        own.git("merge", "--quiet", "--no-commit", "--no-ff", "--allow-unrelated-histories", theirs)
    except CheckoutError:
        if unmerged := own.fields("ls-files", "--unmerged", "-z"):
            raise ConflictError([row.split("\t", 1)[1] for row in unmerged]) from None
        raise
    return own.text("write-tree")
