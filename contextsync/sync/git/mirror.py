"""The bare local mirror: its objects and refs, through GitPython. It is only a cache, and one process uses it."""

import os
import posixpath
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from contextsync.base.files import file_errors
from contextsync.base.programs import require_git
from contextsync.errors import ContextSyncError
from contextsync.sync.git.transfer import SETTINGS, WITHOUT_USER_SETTINGS, quoted

if TYPE_CHECKING:
    from contextsync.base.git import Git

FETCHED = "refs/vault/fetched"
_DRAFT = "refs/vault/draft"
_IDENTITY = "contextsync <contextsync@localhost>"
_READ_AT_ONCE_BYTES = 8 << 20
_WORTH_A_PACK_BYTES = 1 << 20
_SECONDS = 600
_LEFTOVERS = (
    *("*.lock", "gc.pid", "gc.log", "refs/**/*.lock", "objects/info/*.lock"),
    *("objects/pack/*.keep", "objects/**/tmp_*", "objects/pack/.tmp-*", "fast_import_crash_*"),
)


class MirrorError(ContextSyncError):
    pass


class Mirror:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.hash_name = ""
        """`sha1` or `sha256`, once the mirror is prepared."""

    def prepare(self) -> None:
        self._remove_leftovers()
        found = ""
        with suppress(MirrorError), self._using() as git:
            found = git.rev_parse(show_object_format=True).decode().strip()
        # During a move, a SHA-1 and a SHA-256 remote may share the mirror, which is then made anew.
        self.hash_name = self.hash_name or found or "sha1"
        if found != self.hash_name:
            self.recreate(self.hash_name)

    def recreate(self, hash_name: str) -> None:
        self.delete()
        with self._using() as git:
            git.init(quiet=True, bare=True, template="", object_format=hash_name)
        self.hash_name = hash_name

    def delete(self) -> None:
        with file_errors(self.path):
            if self.path.exists():
                for path in self.path.rglob("*"):
                    path.chmod(stat.S_IRWXU)  # Windows will not delete Git's read-only objects.
                shutil.rmtree(self.path)

    def borrow_from(self, other: "Mirror") -> None:
        """Prepare this repository so that the other's objects count as present."""
        self.hash_name = other.hash_name
        self.prepare()
        with self._using() as git:
            (self.path / "objects/info/alternates").write_bytes(f"../../{other.path.name}/objects\n".encode())
            git.config("fetch.negotiationAlgorithm", "noop")

    def missing(self) -> list[str]:
        """List the objects that the fetched commit is known to lack. A missing tree may hide more."""
        with self._using() as git:
            listing = git.rev_list(FETCHED, "--", objects=True, no_walk=True, missing="print")
        return [line[1:].decode() for line in listing.splitlines() if line.startswith(b"?")]

    def take_head_of(self, other: "Mirror") -> None:
        """Copy its fetched commit, without the history, which sync never reads."""
        with self._using() as git:
            git.fetch("--", str(other.path), f"+{FETCHED}:{FETCHED}", depth=1, quiet=True, no_tags=True)

    def has_fetched(self) -> bool:
        with self._using() as git:
            return bool(git.for_each_ref(FETCHED).strip())

    def has_tip(self, commit: str) -> bool:
        """Whether a ref points to the commit, which shows that all of its objects are here."""
        try:
            with self._using() as git:
                # Asking for the type makes Git read each object, and so notice a damaged one.
                return commit in git.for_each_ref(format="%(objectname) %(objecttype)").decode().split()
        except MirrorError:
            self.recreate(self.hash_name)
            return False

    def fetched(self) -> str:
        with self._using() as git:
            return str(git.rev_parse(FETCHED, verify=True).decode().strip())

    def read(self, commit: str, paths: Sequence[str], max_bytes: int) -> Iterator[bytes | None]:
        """Check sizes before reading, since the remote is not trusted."""
        group: list[tuple[str, int] | None] = []
        size = 0
        for line in self._cat_file("--batch-check", [f"{commit}:{path}" for path in paths]).decode().splitlines():
            name, *facts = line.split()
            is_fit = facts[0] == "blob" and int(facts[1]) <= max_bytes
            group.append((name, int(facts[1])) if is_fit else None)
            size += int(facts[1]) if is_fit else 0
            if size >= _READ_AT_ONCE_BYTES:
                yield from self._blobs(group)
                group, size = [], 0
        yield from self._blobs(group)

    def paths(self, commit: str) -> list[str]:
        """Visit each object once: a few trees that repeat one another can name billions of files."""
        with self._using() as git:
            listing = git.rev_list(commit, "--", objects=True, no_walk=True, filter="tree:5")
        return [line.partition(b" ")[2].decode(errors="replace") for line in listing.splitlines()]

    def has_changed(self, old: str, new: str, paths: Sequence[str]) -> bool:
        """Compare folders first, so that the cost follows the change."""
        folders = self._differing(old, new, sorted(set(map(posixpath.dirname, paths))))
        return bool(self._differing(old, new, [path for path in paths if posixpath.dirname(path) in folders]))

    def commit(self, parent: str | None, files: Iterable[tuple[str, bytes]], merged: str | None) -> tuple[str, int]:
        """Return the new commit, and about how many bytes it adds."""
        opening = f"commit {_DRAFT}\nmark :1\ncommitter {_IDENTITY} {max(int(time.time()), 0)} +0000\ndata 5\nsync\n"
        if parent:
            opening += f"from {parent}\n"
        if merged:
            opening += f"merge {merged}\n"
        with self._using() as git, tempfile.TemporaryFile(dir=self.path) as script:
            script.write(opening.encode())
            for path, data in files:
                script.writelines([f"M 100644 inline {path}\ndata {len(data)}\n".encode(), data, b"\n"])
            script.write(b"\nget-mark :1\ndone\n")
            size = script.tell()
            script.seek(0)
            # Git would write a few large files a second time, to unpack them.
            importer = git(c="fastimport.unpackLimit=1") if size > _WORTH_A_PACK_BYTES else git
            return importer.fast_import(quiet=True, force=True, done=True, istream=script).decode().strip(), size

    def tidy(self) -> None:
        with self._using() as git:
            git.gc(auto=True, quiet=True)

    def erase_all_but(self, commit: str) -> None:
        with self._using() as git:
            git.update_ref(FETCHED, commit)
            git.update_ref("-d", _DRAFT)
            git.gc(quiet=True, prune="now")

    def discard_if_broken(self) -> bool:
        self._remove_leftovers()
        try:
            with self._using() as git:
                git.fsck(no_dangling=True, no_progress=True)
        except MirrorError:
            self.recreate(self.hash_name or "sha1")
            return True
        return False

    def _remove_leftovers(self) -> None:
        """We hold the sync lock, so any lock or half-written file of Git's was left by a process that failed."""
        for pattern in _LEFTOVERS:
            for stale in self.path.glob(pattern):
                with suppress(OSError):  # If it matters, Git will name it.
                    stale.unlink()

    def _differing(self, old: str, new: str, paths: list[str]) -> set[str]:
        """cat-file prints `<name> missing`, so a missing path counts as changed."""
        names = [f"{commit}:{path}" for path in paths for commit in (old, new)]
        ids = self._cat_file("--batch-check=%(objectname)", names).splitlines()
        return {path for path, before, after in zip(paths, ids[::2], ids[1::2], strict=True) if before != after}

    def _blobs(self, group: list[tuple[str, int] | None]) -> Iterator[bytes | None]:
        output = self._cat_file("--batch", [blob[0] for blob in group if blob])
        end = -1
        for blob in group:
            if blob is None:
                yield None
                continue
            start = output.find(b"\n", end + 1) + 1
            end = start + blob[1]
            yield output[start:end]

    def _cat_file(self, mode: str, names: list[str]) -> bytes:
        if not names:
            return b""
        with self._using() as git, tempfile.TemporaryFile(dir=self.path) as questions:
            questions.write("".join(f"{name}\n" for name in names).encode())
            questions.seek(0)
            return bytes(git.cat_file(mode, buffer=True, istream=questions))

    @contextmanager
    def _using(self) -> Iterator["Git"]:
        git = self._git
        from contextsync.base.git import GitError

        try:
            with file_errors(self.path):
                yield git
        except GitError as error:
            raise MirrorError(
                f"Git failed in the local mirror {self.path}:\n{quoted(str(error))}\n"
                "Your library is safe. Check the free disk space, then run `contextsync sync`."
            ) from None

    @cached_property
    def _git(self) -> "Git":
        program = require_git()
        from contextsync.base.git import Git

        git = Git(program, self.path.parent, _SECONDS)
        git.set_persistent_git_options(git_dir=str(self.path), c=SETTINGS)
        passphrases = {name: "" for name in os.environ if name.startswith("CONTEXTSYNC_")}
        git.update_environment(**WITHOUT_USER_SETTINGS, **passphrases, GIT_NO_REPLACE_OBJECTS="1")
        return git
