"""A checkout's changed files and its refs. Only `git status` costs more in a larger checkout."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from contextsync.base.git import Git, GitError
from contextsync.snapshots import trees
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
    is_included: bool = False
    """Whether it is listed only because of the setting `include`."""


@dataclass(frozen=True)
class Status:
    head: str
    branch: str
    files: dict[str, FileState]


class Tip(NamedTuple):
    commit: str
    upstream: str
    worktree: str


@dataclass(frozen=True)
class Refs:
    branches: dict[str, Tip]
    remote: dict[str, str]
    """Each remote-tracking ref's commit."""
    default: str
    """The remote-tracking ref of a remote's default branch, if one is known."""

    def is_gone(self, branch: str) -> bool:
        upstream = self.branches[branch].upstream
        return upstream.startswith("refs/remotes/") and upstream not in self.remote


def fingerprint(status: Status, refs: Refs) -> str:
    facts = [
        (path, file.committed, file.staged, (s := file.on_disk) and (s.st_size, s.st_mtime_ns, s.st_ctime_ns))
        for path, file in status.files.items()
    ]
    return hashed(status.head, status.branch, facts, refs)


def hashed(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def refs_of(checkout: Git) -> Refs:
    columns = "".join(f"%({name})%00" for name in ("refname", "objectname", "symref", "upstream", "worktreepath"))
    branches, remote, default = {}, {}, ""
    for row in checkout.text("for-each-ref", f"--format={columns}", "refs/heads", "refs/remotes").split("\0\n"):
        match row.split("\0"):
            case [name, commit, _, upstream, worktree, *_] if name.startswith("refs/heads/"):
                branches[name.removeprefix("refs/heads/")] = Tip(commit, upstream, worktree)
            case [name, commit, target, *_]:
                remote[name], default = commit, default or target
    return Refs(branches, remote, default)


def status_of(checkout: Git, include: Sequence[str] = ()) -> Status:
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
    if include:
        for path in checkout.fields("ls-files", "-z", "--others", "--ignored", *(f"--exclude={g}" for g in include)):
            files.setdefault(path.rstrip("/"), FileState(is_included=True, is_submodule=path.endswith("/")))
    head, branch = headers["branch.oid"], headers["branch.head"]
    return Status(
        "" if head == "(initial)" else head,
        "" if branch == "(detached)" else branch,
        {path: replace(file, on_disk=trees.file_status(checkout.folder, path)) for path, file in files.items()},
    )
