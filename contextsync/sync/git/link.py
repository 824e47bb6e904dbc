"""The way to one Git remote: listing, fetching and pushing, and what a failure of the connection means."""

from pathlib import Path

from contextsync.base.files import file_errors
from contextsync.base.programs import has_terminal
from contextsync.base.urls import without_credentials
from contextsync.errors import RemoteError
from contextsync.sync.git import address, transfer
from contextsync.sync.git.mirror import MirrorGit
from contextsync.sync.git.pieces import REMOTE
from contextsync.sync.git.transfer import Outcome, quoted
from contextsync.sync.remote import UnreachableError

# Git reports no progress while the network drains its buffers, so allow extra time for that.
_BUFFERED_BYTES, _SLOWEST_BYTES_A_SECOND = 4 << 20, 10_000
_TIME_TO_TYPE_SECONDS = 120
_SIGNS_OF_A_BREAK = ("disconnect", "hung up", "broken pipe", "connection", "early eof", "rpc failed; curl")
_SIGNS_OF_A_DENIAL = ("permission denied", "authentication failed", "could not read username", "host key verification")
_SIGNS_OF_THE_OTHER_HASH = ("hash algorithm", "unexpected capabilities^{}")


class RefusedError(RemoteError):
    """The remote was reached, and would not take the push."""


class Link:
    def __init__(self, url: str, timeout: float) -> None:
        self.url, self.shown = url, without_credentials(url)
        self.is_distant = not address.is_local(url)
        self._timeout = max(timeout, _TIME_TO_TYPE_SECONDS) if has_terminal() else timeout
        # A remote on disk is used without the user's Git settings, or it would run their global hooks.
        self._as_user = self.is_distant

    def refs(self, git_dir: Path, *patterns: str) -> dict[str, str]:
        outcome = self._run(git_dir, "ls-remote", "--", self.url, *patterns)
        if not outcome.ok:
            raise self._unreachable(outcome.complaint)
        rows = (line.partition("\t") for line in outcome.output.decode(errors="replace").splitlines())
        return {name: commit for commit, _, name in rows}

    def fetch(self, git_dir: Path, *arguments: str) -> Outcome:
        options = ("--progress", "--no-tags", "--no-prune", "--no-recurse-submodules")
        try:
            return self._run(git_dir, "fetch", *options, *arguments)
        except UnreachableError:  # A link that drops often just goes silent.
            return Outcome(ok=False, output=b"", complaint=f"No answer for {self._timeout:g} seconds.")

    def fetch_whole(self, git_dir: Path, *refspecs: str) -> Outcome:
        # Turn off delta compression in a repository on disk: it takes seconds, and ciphertext has no deltas.
        packing = [] if self.is_distant else ["--upload-pack=git -c pack.window=0 -c pack.compression=0 upload-pack"]
        return self.fetch(git_dir, *packing, "--", self.url, *refspecs)

    def push(self, git_dir: Path, refspecs: list[str], *leases: str, size: int = 0) -> Outcome:
        options = ("--porcelain", "--progress", "--no-signed", "--no-verify", "--no-follow-tags")
        # A repository on disk would try to compress the ciphertext.
        storing = ["--receive-pack=git -c core.looseCompression=0 receive-pack"] if not self.is_distant else []
        draining = min(size, _BUFFERED_BYTES) // _SLOWEST_BYTES_A_SECOND if self.is_distant else 0
        conditions = (f"--force-with-lease={lease}" for lease in leases)
        arguments = (*options, "--recurse-submodules=no", *storing, *conditions, "--", self.url, *refspecs)
        return self._run(git_dir, "push", *arguments, patience=draining)

    def failure_of(self, push: Outcome) -> RemoteError:
        if was_broken_off(push):
            return UnreachableError(
                f"The connection to {self.shown} broke during the push:\n{quoted(push.complaint)}\n"
                "Your library is safe. Check your connection, then run `contextsync sync`, which goes on from there."
            )
        return RefusedError(
            f"{self.shown} refused the push, so nothing there has changed. Git said:\n{quoted(complaint_of(push))}\n"
            "Your library is safe. Check that you may write to it, then run `contextsync sync`."
        )

    def fetch_failure(self, fetch: Outcome, more: str = "") -> RemoteError:
        return UnreachableError(
            f"Fetching from {self.shown} failed:\n{quoted(fetch.complaint)}\nYour library "
            f"is safe. Check your connection and free disk space, then run the command again.{more}"
        )

    def _run(self, git_dir: Path, *arguments: str, patience: float = 0) -> Outcome:
        # The user's settings may depend on a remote's address, as with `includeIf "hasconfig:remote.*.url:…"`.
        git = MirrorGit.at(git_dir, as_user=self._as_user).having(f"remote.{REMOTE}.url={self.url}")
        silence = self._timeout + patience
        try:
            with file_errors(git_dir):
                outcome = transfer.run(git, *arguments, silence=silence, can_prompt=self._as_user and has_terminal())
        except transfer.StalledError:
            raise self._unreachable(f"No answer for {silence:g} seconds.") from None
        if not outcome.ok and not self._as_user and "dubious ownership" in outcome.complaint:
            self._as_user = True  # Only the user's safe.directory can allow it.
            return self._run(git_dir, *arguments, patience=patience)
        return outcome

    def _unreachable(self, complaint: str) -> RemoteError:
        advice = "your connection and Git credentials"
        if not self.is_distant:
            advice = "that it is mounted, and was made with `git init --bare`"
        is_denied = any(sign in complaint.lower() for sign in _SIGNS_OF_A_DENIAL)
        return (RemoteError if is_denied else UnreachableError)(
            f"Cannot reach {self.shown}:\n{quoted(complaint)}\n"
            f"Your library is safe. Check the address and {advice}, then run the `contextsync sync` command again."
        )


def complaint_of(push: Outcome) -> str:
    lines = push.output.decode(errors="replace").splitlines()
    return "\n".join([*dict.fromkeys(line.split("\t")[-1] for line in lines if "\t" in line), push.complaint])


def was_broken_off(push: Outcome) -> bool:
    return b"\t" not in push.output and any(sign in push.complaint.lower() for sign in _SIGNS_OF_A_BREAK)


def wants_other_hash(push: Outcome) -> bool:
    """An empty repository reveals whether it uses SHA-1 or SHA-256 only by refusing a push."""
    return any(sign in push.complaint for sign in _SIGNS_OF_THE_OTHER_HASH)


def hash_of(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"
