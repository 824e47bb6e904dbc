"""Run Git in a user's checkout, with none of its hooks, and by default with new objects kept elsewhere."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from contextsync.base.files import file_errors
from contextsync.base.git import Git, GitError
from contextsync.base.projects import is_home
from sync_protocol.records import new_id

_SETTINGS = (
    "core.splitIndex=false",  # It would write beside the real index.
    "core.safecrlf=false",
    "gc.auto=0",
    "submodule.recurse=false",
)
_IDENTITY = {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (("NAME", "contextsync"), ("EMAIL", "contextsync@localhost"))
}
_REFS_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_FILES_UNDER_WAY = {"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisection"}


@dataclass(frozen=True)
class Checkout(Git):
    git_dir: Path
    common_dir: Path
    """What the repository's worktrees share."""
    hash_name: str
    scratch: Path

    def commit_at(self, name: str) -> str:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def merge_base(self, one: str, other: str) -> str:
        return one if one == other else one and other and self.ask("merge-base", one, other)

    def is_set(self, setting: str) -> bool:
        return self.ask("config", "--type=bool", setting) == "true"

    def own_hooks_folder(self) -> Path:
        """Return where the user's own commands look for hooks. The last value is the one that ours are given."""
        values = self.ask("config", "--type=path", "--get-all", "core.hooksPath").split("\n")[:-1]
        return self.folder / values[-1] if values else self.common_dir / "hooks"

    def shallow_commits(self) -> list[str]:
        shallow = self.common_dir / "shallow"
        return shallow.read_text("ascii").split() if shallow.exists() else []

    def is_partial_clone(self) -> bool:
        """If so, it lacks objects that its remote has, and Git may go there for any that it is asked about."""
        return any(self.common_dir.glob("objects/pack/*.promisor"))

    def require_settled(self) -> None:
        """Git is asked for the refs, since reftable keeps them in no file of their own."""
        answers = self.text("cat-file", "--batch-check", given=separated(_REFS_UNDER_WAY, "\n")).split("\n")
        found = [what for what, answer in zip(_REFS_UNDER_WAY.values(), answers, strict=True) if " commit " in answer]
        found += [what for name, what in _FILES_UNDER_WAY.items() if (self.git_dir / name).exists()]
        if found:
            raise GitError(f"A {found[-1]} is under way in {self.folder}. Finish or abort it first.")

    def was_pushed(self, branch: str, commit: str) -> bool:
        """Whether the branch's upstream has or once had the commit, by its reflog."""
        return (
            bool(branch and commit)
            and self.ask("merge-base", "--fork-point", f"{branch}@{{upstream}}", commit) == commit
        )

    def worktrees(self) -> dict[Path, str]:
        """Return each worktree of the repository, with its branch."""
        blocks = (block.split("\n") for block in self.text("worktree", "list", "--porcelain").split("\n\n"))
        facts = ({name: value for name, _, value in (row.partition(" ") for row in rows)} for rows in blocks)
        return {Path(found["worktree"]): found.get("branch", "").removeprefix("refs/heads/") for found in facts}

    def quarantined(self) -> "Checkout":
        """Read the checkout's objects, and write new ones to the scratch folder."""
        with file_errors(self.scratch):
            (objects := self.scratch / "objects").joinpath("info").mkdir(parents=True, exist_ok=True)
            (objects / "info/alternates").write_bytes(os.fsencode(self.common_dir / "objects") + b"\n")
        return self.having("core.looseCompression=0", GIT_OBJECT_DIRECTORY=str(objects))

    def with_empty_index(self) -> "Checkout":
        settings = ("core.sparseCheckout=false", "index.sparse=false")
        return self.having(*settings, GIT_INDEX_FILE=str(self.scratch / f"index-{new_id()}"))


@contextmanager
def opened(root: Path, scratch_in: Path) -> Iterator[Checkout]:
    with file_errors(scratch_in), tempfile.TemporaryDirectory(dir=scratch_in, ignore_cleanup_errors=True) as folder:
        unknown = Checkout(root, root, root, "", Path(folder), settings=_SETTINGS, variables=_IDENTITY)
        facts = unknown.text("rev-parse", "--git-dir", "--git-common-dir", "--show-object-format", "--show-toplevel")
        git_dir, common_dir, hash_name, top = facts.split("\n", 3)
        if not root.samefile(top):
            raise GitError(f"{root} is not the top of a Git checkout. Check its .git entry.")
        yield replace(unknown, git_dir=root / git_dir, common_dir=root / common_dir, hash_name=hash_name)


def root_around(folder: Path) -> Path | None:
    """A home folder may be a dotfiles repository, which is not a project."""
    if not os.path.isdir(folder):  # noqa: PTH112 - Path's raises when permission is denied.
        return None
    above = (place := folder.resolve(), *place.parents)
    root = next((path for path in above if os.path.lexists(path / ".git")), None)
    return None if root is None or is_home(str(root)) or root == Path.home().resolve() else root


def separated(items: Iterable[str], by: str = "\0") -> bytes:
    return os.fsencode("".join(item + by for item in items))
