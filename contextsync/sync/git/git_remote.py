"""A Git remote: what is fetched into the mirror and pushed from it, and what each failure means."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from contextsync.base.files import file_errors
from contextsync.base.programs import has_terminal
from contextsync.base.urls import without_credentials
from contextsync.errors import RemoteError
from contextsync.sync.git import address, transfer
from contextsync.sync.git.mirror import FETCHED, Mirror
from contextsync.sync.git.pieces import REMOTE, Pieces
from contextsync.sync.git.transfer import quoted
from contextsync.sync.remote import UnreachableError

_UPLOADS = "refs/contextsync-uploads/"
# Git reports no progress while the network drains its buffers, so allow extra time for that.
_BUFFERED_BYTES, _SLOWEST_BYTES_A_SECOND = 4 << 20, 10_000
_SIGNS_OF_A_BREAK = ("disconnect", "hung up", "broken pipe", "connection", "early eof", "rpc failed; curl")
_SIGNS_OF_A_DENIAL = ("permission denied", "authentication failed", "could not read username", "host key verification")
_KEPT = (
    " What has arrived is kept. If it gets no further, run `contextsync sync compact` on a device with a better link, "
    "which cuts large files smaller."
)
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


class RefusedError(RemoteError):
    """The remote was reached, and would not take the push."""


class GitRemote:
    def __init__(self, url: str, branch: str, mirror: Path, timeout: float, device: str = "new") -> None:
        self._url = url
        self._ref = f"refs/heads/{branch}"
        self._mirror = Mirror(mirror)
        self._timeout = max(timeout, _TIME_TO_TYPE_SECONDS) if has_terminal() else timeout
        # A remote on disk is used without the user's Git settings, or it would run their global hooks.
        self._as_user = not address.is_local(url)
        self.is_distant = not address.is_local(url)
        self._upload_ref = f"{_UPLOADS}{branch}/{device[:8]}"
        self._uploads: set[str] = set()
        """The upload refs that the remote has."""
        self._sizes: dict[str, int] = {}
        self._locked_at: Counter[str | None] = Counter()

    def fetch(self) -> str | None:
        self._mirror.prepare()
        head = self._remote_head()
        if head is None or self._mirror.has_tip(head):
            return head
        pieces = Pieces(self._mirror, self._ref, self._fetch_into)
        ways = [self._fetch_at_once, pieces.fetch] if self.is_distant else [self._fetch_at_once]
        for fetch in reversed(ways) if pieces.were_needed() else ways:
            if (outcome := fetch()).ok:
                break
        else:
            kept = _KEPT if pieces.are_begun() else ""
            raise UnreachableError(
                f"Fetching from {without_credentials(self._url)} failed:\n{quoted(outcome.complaint)}\nYour library "
                f"is safe. Check your connection and free disk space, then run the command again.{kept}"
            )
        pieces.discard()
        self._mirror.tidy()
        return self._mirror.fetched()

    def read(self, commit: str, paths: Sequence[str], max_bytes: int) -> Iterator[bytes | None]:
        return self._mirror.read(commit, paths, max_bytes)

    def paths(self, commit: str) -> list[str]:
        return self._mirror.paths(commit)

    def has_changed(self, old: str, new: str, paths: Sequence[str]) -> bool:
        return self._mirror.has_changed(old, new, paths)

    def commit(self, parent: str | None, files: Iterable[tuple[str, bytes]], uploaded: str | None = None) -> str:
        commit, size = self._mirror.commit(parent, files, uploaded)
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
            self._mirror.tidy()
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
                f"The branch at {without_credentials(self._url)} stays locked. Git said:\n{quoted(complaint)}\n"
                "Your library is safe. If no other device is pushing, remove the lock file or rename the branch "
                "that is in the way, then run the `contextsync sync` command again."
            )
        # An empty repository reveals whether it uses SHA-1 or SHA-256 only by refusing a push.
        if head is None and any(sign in complaint for sign in _SIGNS_OF_THE_OTHER_HASH):
            self._mirror.recreate("sha256" if self._mirror.hash_name == "sha1" else "sha1")
            return False
        if not verdicts and any(sign in complaint.lower() for sign in _SIGNS_OF_A_BREAK):
            raise self._broken_off(complaint)
        raise RefusedError(
            f"{without_credentials(self._url)} refused the push, so nothing there has changed. Git said:\n"
            f"{quoted(complaint)}\nYour library is safe. Check that you may write to it, then run "
            "`contextsync sync`."
        )

    def erase_all_but(self, commit: str) -> None:
        self._mirror.erase_all_but(commit)

    def discard_if_broken(self) -> bool:
        return self._mirror.discard_if_broken()

    def _fetch_at_once(self) -> transfer.Outcome:
        # Turn off delta compression in a repository on disk: it takes seconds, and ciphertext has no deltas.
        packing = [] if self.is_distant else ["--upload-pack=git -c pack.window=0 -c pack.compression=0 upload-pack"]
        arguments = (*packing, "--", self._url, f"+{self._ref}:{FETCHED}")
        outcome = self._fetch_into(self._mirror.path, *arguments)
        if not outcome.ok and self.discard_if_broken():
            outcome = self._fetch_into(self._mirror.path, *arguments)
        return outcome

    def _fetch_into(self, git_dir: Path, *arguments: str) -> transfer.Outcome:
        options = ("--progress", "--no-tags", "--no-prune", "--no-recurse-submodules")
        try:
            return self._network("fetch", *options, *arguments, git_dir=git_dir)
        except UnreachableError:  # A link that drops often just goes silent.
            return transfer.Outcome(ok=False, output=b"", complaint=f"No answer for {self._timeout:g} seconds.")

    def _remote_head(self) -> str | None:
        uploads = self._upload_ref.rpartition("/")[0] + "/"
        outcome = self._network("ls-remote", "--", self._url, self._ref, f"{uploads}*")
        if not outcome.ok:
            raise self._unreachable(outcome.complaint)
        refs = [line.partition("\t") for line in outcome.output.decode(errors="replace").splitlines()]
        self._uploads = {name for _, _, name in refs if name.startswith(uploads) and name[len(uploads) :].isalnum()}
        head = next((commit for commit, _, name in refs if name == self._ref), None)
        if head and (hash_name := "sha256" if len(head) == 64 else "sha1") != self._mirror.hash_name:
            self._mirror.recreate(hash_name)
        return head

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

    def _network(self, *arguments: str, patience: float = 0, git_dir: Path | None = None) -> transfer.Outcome:
        # The user's settings may depend on a remote's address, as with `includeIf "hasconfig:remote.*.url:…"`.
        remote, silence = ("-c", f"remote.{REMOTE}.url={self._url}"), self._timeout + patience
        try:
            with file_errors(self._mirror.path):
                outcome = transfer.run(
                    git_dir or self._mirror.path, *remote, *arguments, silence=silence, as_user=self._as_user
                )
        except transfer.StalledError:
            raise self._unreachable(f"No answer for {silence:g} seconds.") from None
        if not outcome.ok and not self._as_user and "dubious ownership" in outcome.complaint:
            self._as_user = True  # Only the user's safe.directory can allow it.
            return self._network(*arguments, patience=patience, git_dir=git_dir)
        return outcome

    def _broken_off(self, complaint: str) -> RemoteError:
        return UnreachableError(
            f"The connection to {without_credentials(self._url)} broke during the push:\n{quoted(complaint)}\n"
            "Your library is safe. Check your connection, then run `contextsync sync`, which goes on from there."
        )

    def _unreachable(self, complaint: str) -> RemoteError:
        advice = "your connection and Git credentials"
        if address.is_local(self._url):
            advice = "that it is mounted, and was made with `git init --bare`"
        is_denied = any(sign in complaint.lower() for sign in _SIGNS_OF_A_DENIAL)
        return (RemoteError if is_denied else UnreachableError)(
            f"Cannot reach {without_credentials(self._url)}:\n{quoted(complaint)}\n"
            f"Your library is safe. Check the address and {advice}, then run the `contextsync sync` command again."
        )
