"""Run Git in a user's checkout, with none of its hooks, and by default with new objects kept elsewhere."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from contextsync.base.files import file_errors
from contextsync.base.programs import has_terminal, require_git
from contextsync.base.projects import is_home
from contextsync.base.urls import without_credentials
from contextsync.errors import ContextSyncError
from sync_protocol.records import new_id

_SECONDS = 300
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",  # It would write beside the real index.
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "color.ui=false",
)
_IDENTITY = {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (("NAME", "contextsync"), ("EMAIL", "contextsync@localhost"))
}
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisection",
}


class CheckoutError(ContextSyncError):
    """Git failed in the checkout, or the checkout's state rules the operation out."""


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_dir: Path
    common_dir: Path
    """What the repository's worktrees share."""
    hash_name: str
    scratch: Path
    settings: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)

    def git(self, *arguments: str, given: bytes = b"") -> bytes:
        program = require_git()
        from contextsync.base.git import Git, GitError

        options = [part for setting in (*_SETTINGS, *self.settings) for part in ("-c", setting)]
        environment = {name: "" for name in os.environ if name.startswith("CONTEXTSYNC_")}
        environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", **_IDENTITY, **self.environment}
        environment |= {} if has_terminal() else {"GIT_TERMINAL_PROMPT": "0"}
        try:
            with file_errors(self.scratch), tempfile.TemporaryFile(dir=self.scratch) as stream:
                stream.write(given)
                stream.seek(0)
                git = Git(program, self.root, _SECONDS)
                return git.execute(["git", *options, *arguments], istream=stream, env=environment)
        except GitError as error:
            raise CheckoutError(f"Git failed in {self.root}: {without_credentials(str(error))}") from None

    def text(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self.git(*arguments, given=given)).rstrip("\n")

    def fields(self, *arguments: str, given: bytes = b"") -> list[str]:
        """Split the output of a command that was given `-z`."""
        return os.fsdecode(self.git(*arguments, given=given)).split("\0")[:-1]

    def ask(self, *arguments: str) -> str:
        """For the commands that answer "none" by failing."""
        with suppress(CheckoutError):
            return self.text(*arguments)
        return ""

    def commit_at(self, name: str) -> str:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def merge_base(self, one: str, other: str) -> str:
        return one if one == other else one and other and self.ask("merge-base", one, other)

    def is_set(self, setting: str) -> bool:
        return self.ask("config", "--type=bool", setting) == "true"

    def own_hooks_folder(self) -> Path:
        """Return where the user's own commands look for hooks. The last value is the one that ours are given."""
        values = self.ask("config", "--type=path", "--get-all", "core.hooksPath").split("\n")[:-1]
        return self.root / values[-1] if values else self.common_dir / "hooks"

    def shallow_commits(self) -> list[str]:
        shallow = self.common_dir / "shallow"
        return shallow.read_text("ascii").split() if shallow.exists() else []

    def require_settled(self) -> None:
        for name, operation in _UNDER_WAY.items():
            if (self.git_dir / name).exists():
                raise CheckoutError(f"A {operation} is under way in {self.root}. Finish or abort it first.")

    def having(self, *settings: str, **environment: str) -> "Checkout":
        return replace(self, settings=(*self.settings, *settings), environment=self.environment | environment)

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
        unknown = Checkout(root, root, root, "", Path(folder))
        facts = unknown.text("rev-parse", "--git-dir", "--git-common-dir", "--show-object-format", "--show-toplevel")
        git_dir, common_dir, hash_name, top = facts.split("\n", 3)
        if not root.samefile(top):
            raise CheckoutError(f"{root} is not the top of a Git checkout. Check its .git entry.")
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
