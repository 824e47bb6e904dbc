"""A Git remote, reached through a bare local mirror. The mirror is only a cache, and one process uses it."""

import posixpath
import shutil
import stat
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from contextsync.base.files import file_errors
from contextsync.base.urls import without_credentials
from contextsync.errors import ContextSyncError, RemoteError
from contextsync.sync.git import address, transfer

_FETCHED = "refs/vault/fetched"
_DRAFT = "refs/vault/draft"
_UPLOADS = "refs/contextsync-uploads/"
# Git reports nothing while a line drains what it has buffered, so a push gets time for that at a low speed.
_BUFFERED_BYTES, _SLOWEST_BYTES_A_SECOND = 4 << 20, 10_000
_SIGNS_OF_A_BREAK = ("disconnect", "hung up", "broken pipe", "connection", "early eof", "rpc failed; curl")
_IDENTITY = "contextsync <contextsync@localhost>"
_READ_AT_ONCE_BYTES = 8 << 20
_WORTH_A_PACK_BYTES = 1 << 20
_STARTING_SECONDS = 60
_LOCAL_SECONDS = 600
_TIME_TO_TYPE_SECONDS = 120
_SIGNS_OF_A_RACE = (
    "stale info",
    "cannot lock ref",
    "failed to update ref",
    "failed to lock",
    "transaction failed",
)
_LOCKED_ATTEMPTS = 7
_SIGNS_OF_THE_OTHER_HASH = ("hash algorithm", "unexpected capabilities^{}")
_LEFTOVERS = (
    *("*.lock", "gc.pid", "gc.log", "refs/**/*.lock", "objects/info/*.lock"),
    *("objects/pack/*.keep", "objects/**/tmp_*", "objects/pack/.tmp-*", "fast_import_crash_*"),
)


class MirrorError(ContextSyncError):
    pass


class RefusedError(RemoteError):
    """The remote was reached, and would not take the push."""


class GitRemote:
    def __init__(self, url: str, branch: str, mirror: Path, timeout: float, device: str = "new") -> None:
        self._url = url
        self._ref = f"refs/heads/{branch}"
        self._mirror = mirror
        self._timeout = max(timeout, _TIME_TO_TYPE_SECONDS) if transfer.is_interactive() else timeout
        # A remote on disk is used without the user's Git settings, or it would run their global hooks.
        self._as_user = not address.is_local(url)
        self.is_distant = not address.is_local(url)
        self._upload_ref = f"{_UPLOADS}{branch}/{device[:8]}"
        self._uploads: set[str] = set()
        """The upload refs that the remote has."""
        self._sizes: dict[str, int] = {}
        self._hash = ""
        self._locked_at: Counter[str | None] = Counter()

    def fetch(self) -> str | None:
        self._prepare()
        head = self._remote_head()
        if head is None or head in self._tips():
            return head
        # Turn off delta compression in a repository on disk: it takes seconds, and ciphertext has no deltas.
        packing = (
            ["--upload-pack=git -c pack.window=0 -c pack.compression=0 upload-pack"]
            if address.is_local(self._url)
            else []
        )
        fetch = ("fetch", "--progress", "--no-tags", "--no-prune", "--no-recurse-submodules", *packing, "--", self._url)
        outcome = self._network(*fetch, f"+{self._ref}:{_FETCHED}")
        if not outcome.ok and self.discard_if_broken():
            outcome = self._network(*fetch, f"+{self._ref}:{_FETCHED}")
        if not outcome.ok:
            raise RemoteError(
                f"Fetching from {without_credentials(self._url)} failed:\n{_quoted(outcome.complaint)}\n"
                "Your library is safe. Check your connection and free disk space, then run `contextsync sync`."
            )
        self._local("gc", "--auto", "--quiet")
        return self._local("rev-parse", "--verify", _FETCHED).decode().strip()

    def read(self, commit: str, paths: Sequence[str], max_bytes: int) -> Iterator[bytes | None]:
        """Check sizes before reading, since the remote is not trusted."""
        group: list[tuple[str, int] | None] = []
        size = 0
        for line in self._ask("--batch-check", [f"{commit}:{path}" for path in paths]).decode().splitlines():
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
        listing = self._local("rev-list", "--objects", "--no-walk", "--filter=tree:5", commit, "--")
        return [line.partition(b" ")[2].decode(errors="replace") for line in listing.splitlines()]

    def has_changed(self, old: str, new: str, paths: Sequence[str]) -> bool:
        """Compare folders first, so that the cost follows the change."""
        folders = self._differing(old, new, sorted(set(map(posixpath.dirname, paths))))
        return bool(self._differing(old, new, [path for path in paths if posixpath.dirname(path) in folders]))

    def commit(self, parent: str | None, files: Iterable[tuple[str, bytes]], uploaded: str | None = None) -> str:
        opening = f"commit {_DRAFT}\nmark :1\ncommitter {_IDENTITY} {max(int(time.time()), 0)} +0000\ndata 5\nsync\n"
        with file_errors(self._mirror), tempfile.TemporaryFile(dir=self._mirror) as script:
            script.write(
                (
                    opening + (f"from {parent}\n" if parent else "") + (f"merge {uploaded}\n" if uploaded else "")
                ).encode()
            )
            for path, data in files:
                script.writelines([f"M 100644 inline {path}\ndata {len(data)}\n".encode(), data, b"\n"])
            script.write(b"\nget-mark :1\ndone\n")
            size = script.tell()
            script.seek(0)
            # Git would write a few large files a second time, to unpack them.
            keeping = ("-c", "fastimport.unpackLimit=1") if size > _WORTH_A_PACK_BYTES else ()
            answer = self._local(*keeping, "fast-import", "--quiet", "--force", "--done", stdin=script)
        commit = answer.decode().strip()
        self._sizes[commit] = 0 if uploaded else size
        return commit

    def upload(self, files: Iterable[tuple[str, bytes]]) -> str | None:
        commit = self.commit(None, files)
        outcome = self._push(commit, "--", self._url, f"+{commit}:{self._upload_ref}")
        if outcome.ok:
            self._uploads.add(self._upload_ref)
        elif b"\t" not in outcome.output and any(sign in outcome.complaint.lower() for sign in _SIGNS_OF_A_BREAK):
            raise self._broken_off(outcome.complaint)
        return commit if outcome.ok else None

    def drop_uploads(self, *, of_others: bool) -> None:
        if refs := self._uploads if of_others else self._uploads & {self._upload_ref}:
            with suppress(RemoteError):  # The next push tries again.
                if self._push("", "--", self._url, *(f":{ref}" for ref in refs)).ok:
                    self._uploads = self._uploads - refs

    def publish(self, commit: str, expected: str | None) -> bool:
        lease = f"--force-with-lease={self._ref}:{expected or ''}"
        outcome = self._push(commit, lease, "--", self._url, f"{commit}:{self._ref}")
        if outcome.ok:
            self._local("gc", "--auto", "--quiet")
            return True
        verdicts = [
            line.split("\t")[-1] for line in outcome.output.decode(errors="replace").splitlines() if "\t" in line
        ]
        complaint = "\n".join([*verdicts, outcome.complaint])
        # Hosts word a lost race in many ways, and a push can land although its answer is lost.
        head = self._remote_head()
        if head != expected:
            return head == commit
        if any(sign in complaint for sign in _SIGNS_OF_A_RACE):
            self._locked_at[head] += 1
            if self._locked_at[head] < _LOCKED_ATTEMPTS:
                return False
            raise RemoteError(
                f"The branch at {without_credentials(self._url)} stays locked. Git said:\n{_quoted(complaint)}\n"
                "Your library is safe. If no other device is pushing, remove the lock file or rename the branch "
                "that is in the way, then run the `contextsync sync` command again."
            )
        # An empty repository reveals whether it uses SHA-1 or SHA-256 only by refusing a push.
        if head is None and any(sign in complaint for sign in _SIGNS_OF_THE_OTHER_HASH):
            self._create("sha256" if self._hash == "sha1" else "sha1")
            return False
        if not verdicts and any(sign in complaint.lower() for sign in _SIGNS_OF_A_BREAK):
            raise self._broken_off(complaint)
        raise RefusedError(
            f"{without_credentials(self._url)} refused the push, so nothing there has changed. Git said:\n"
            f"{_quoted(complaint)}\nYour library is safe. Check that you may write to it, then run "
            "`contextsync sync`."
        )

    def erase_all_but(self, commit: str) -> None:
        self._local("update-ref", _FETCHED, commit)
        self._local("update-ref", "-d", _DRAFT)
        self._local("gc", "--quiet", "--prune=now")

    def discard_if_broken(self) -> bool:
        self._sweep()
        try:
            self._local("fsck", "--no-dangling", "--no-progress")
        except MirrorError:
            self._create(self._hash or "sha1")
            return True
        return False

    def _prepare(self) -> None:
        self._sweep()
        try:
            with file_errors(self._mirror):
                asked = transfer.run(self._mirror, "rev-parse", "--show-object-format", silence=_STARTING_SECONDS)
        except transfer.StalledError:
            raise ContextSyncError(
                "Git does not start. Your library is safe. Check that `git version` answers."
            ) from None
        found = asked.output.decode().strip() if asked.ok else ""
        # During a move, a SHA-1 and a SHA-256 remote may share the mirror, which is then made anew.
        self._hash = self._hash or found or "sha1"
        if found != self._hash:
            self._create(self._hash)

    def _sweep(self) -> None:
        """We hold the sync lock, so any lock or half-written file of Git's was left by a process that failed."""
        for pattern in _LEFTOVERS:
            for stale in self._mirror.glob(pattern):
                with suppress(OSError):  # If it matters, Git will name it.
                    stale.unlink()

    def _create(self, hash_name: str) -> None:
        with file_errors(self._mirror):
            if self._mirror.exists():
                for path in self._mirror.rglob("*"):
                    path.chmod(stat.S_IRWXU)  # Windows will not delete Git's read-only objects.
                shutil.rmtree(self._mirror)
        self._local("init", "--quiet", "--bare", "--template=", f"--object-format={hash_name}")
        self._hash = hash_name

    def _remote_head(self) -> str | None:
        uploads = self._upload_ref.rpartition("/")[0] + "/"
        outcome = self._network("ls-remote", "--", self._url, self._ref, f"{uploads}*")
        if not outcome.ok:
            raise self._unreachable(outcome.complaint)
        refs = [line.partition("\t") for line in outcome.output.decode(errors="replace").splitlines()]
        self._uploads = {name for _, _, name in refs if name.startswith(uploads) and name[len(uploads) :].isalnum()}
        head = next((commit for commit, _, name in refs if name == self._ref), None)
        if head and (hash_name := "sha256" if len(head) == 64 else "sha1") != self._hash:
            self._create(hash_name)
        return head

    def _tips(self) -> list[str]:
        try:
            return self._local("for-each-ref", "--format=%(objectname) %(objecttype)").decode().split()
        except MirrorError:
            self._create(self._hash)
            return []

    def _differing(self, old: str, new: str, paths: list[str]) -> set[str]:
        """cat-file prints `<name> missing`, so a missing path counts as changed."""
        names = [f"{commit}:{path}" for path in paths for commit in (old, new)]
        ids = self._ask("--batch-check=%(objectname)", names).splitlines()
        return {path for path, before, after in zip(paths, ids[::2], ids[1::2], strict=True) if before != after}

    def _blobs(self, group: list[tuple[str, int] | None]) -> Iterator[bytes | None]:
        output = self._ask("--batch", [blob[0] for blob in group if blob])
        end = -1
        for blob in group:
            if blob is None:
                yield None
                continue
            start = output.find(b"\n", end + 1) + 1
            end = start + blob[1]
            yield output[start:end]

    def _ask(self, mode: str, names: list[str]) -> bytes:
        if not names:
            return b""
        with file_errors(self._mirror), tempfile.TemporaryFile(dir=self._mirror) as questions:
            questions.write("".join(f"{name}\n" for name in names).encode())
            questions.seek(0)
            return self._local("cat-file", mode, "--buffer", stdin=questions)

    def _local(self, *arguments: str, stdin: IO[bytes] | None = None) -> bytes:
        try:
            with file_errors(self._mirror):
                outcome = transfer.run(self._mirror, *arguments, silence=_LOCAL_SECONDS, stdin=stdin)
        except transfer.StalledError:
            outcome = transfer.Outcome(False, b"", "It took too long.")
        if not outcome.ok:
            raise MirrorError(
                f"Git failed in the local mirror {self._mirror}:\n{_quoted(outcome.complaint)}\n"
                "Your library is safe. Check the free disk space, then run `contextsync sync`."
            )
        return outcome.output

    def _push(self, commit: str, *arguments: str) -> transfer.Outcome:
        options = (
            "--porcelain",
            "--progress",
            "--no-signed",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
        )
        # A repository on disk would try to compress the ciphertext.
        storing = ["--receive-pack=git -c core.looseCompression=0 receive-pack"] if not self.is_distant else []
        draining = min(self._sizes.get(commit, 0), _BUFFERED_BYTES) // _SLOWEST_BYTES_A_SECOND if self.is_distant else 0
        return self._network("push", *options, *storing, *arguments, patience=draining)

    def _network(self, *arguments: str, patience: float = 0) -> transfer.Outcome:
        # The user's settings may depend on a remote's address, as with `includeIf "hasconfig:remote.*.url:…"`.
        remote, silence = ("-c", f"remote.contextsync-vault.url={self._url}"), self._timeout + patience
        try:
            with file_errors(self._mirror):
                outcome = transfer.run(self._mirror, *remote, *arguments, silence=silence, as_user=self._as_user)
        except transfer.StalledError:
            raise self._unreachable(f"No answer for {silence:g} seconds.") from None
        if not outcome.ok and not self._as_user and "dubious ownership" in outcome.complaint:
            self._as_user = True  # Only the user's safe.directory can allow it.
            return self._network(*arguments, patience=patience)
        return outcome

    def _broken_off(self, complaint: str) -> RemoteError:
        return RemoteError(
            f"The connection to {without_credentials(self._url)} broke during the push:\n{_quoted(complaint)}\n"
            "Your library is safe. Check your connection, then run `contextsync sync`, which goes on from there."
        )

    def _unreachable(self, complaint: str) -> RemoteError:
        advice = "your connection and Git credentials"
        if address.is_local(self._url):
            advice = "that it is mounted, and was made with `git init --bare`"
        return RemoteError(
            f"Cannot reach {without_credentials(self._url)}:\n{_quoted(complaint)}\n"
            f"Your library is safe. Check the address and {advice}, then run the `contextsync sync` command again."
        )


def _quoted(complaint: str) -> str:
    return "\n".join(f"  {line}" for line in without_credentials(complaint).splitlines())
