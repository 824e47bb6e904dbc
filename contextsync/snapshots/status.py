"""What `git status` says of a checkout: the one step of a snapshot whose cost follows the checkout's size."""

import hashlib
import os
from dataclasses import dataclass, replace

from contextsync.base.git import GitError
from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.trees import Entry

WITHOUT_LFS = ("filter.lfs.process=", "filter.lfs.clean=", "filter.lfs.required=false")
"""Its filter would copy files into the checkout's repository."""


@dataclass(frozen=True)
class FileState:
    committed: Entry | None = None
    staged: Entry | None = None
    is_as_staged: bool = False
    """Whether the file on disk needs no reading."""
    is_submodule: bool = False
    is_listed: bool = True
    """False for a file that was taken out of the index, and is now ignored or gone."""
    on_disk: os.stat_result | None = None


@dataclass(frozen=True)
class Status:
    head: str
    branch: str
    files: dict[str, FileState]
    is_checked_out: bool = True

    def fingerprint(self) -> str:
        facts = [
            (path, file.committed, file.staged, (s := file.on_disk) and (s.st_size, s.st_mtime_ns, s.st_ctime_ns))
            for path, file in self.files.items()
        ]
        return hashlib.sha256(ascii((self.head, self.branch, facts)).encode()).hexdigest()


def status_of(checkout: Checkout) -> Status:
    checkout.require_settled()
    options = ("--branch", "--no-ahead-behind", "--untracked-files=all", "--no-renames", "--ignore-submodules=none")
    headers, files = {}, dict[str, FileState]()
    for row in checkout.having(*WITHOUT_LFS).fields("status", "--porcelain=v2", "-z", *options):
        if row[0] == "#":
            name, _, headers[name] = row[2:].partition(" ")
        elif row[0] == "u":
            raise GitError(f"{checkout.folder} has unresolved conflicts. Resolve them first.")
        elif row[0] == "?":
            # Only a repository inside the checkout is listed as a folder.
            path = row[2:].rstrip("/")
            known = files.get(path, FileState())
            files[path] = replace(known, is_as_staged=False, is_listed=True, is_submodule=row.endswith("/"))
        else:
            _, letters, submodule, head_mode, index_mode, _, head_blob, index_blob, path = row.split(" ", 8)
            files[path] = FileState(
                trees.entry(head_mode, head_blob),
                trees.entry(index_mode, index_blob),
                is_as_staged=letters[1] == ".",
                is_submodule=submodule[0] == "S",
                is_listed=letters[0] != "D",
            )
    head, branch = headers["branch.oid"], headers["branch.head"]
    return Status(
        "" if head == "(initial)" else head,
        "" if branch == "(detached)" else branch,
        {path: replace(file, on_disk=trees.file_status(checkout.folder, path)) for path, file in files.items()},
    )
