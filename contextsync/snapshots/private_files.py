"""A version of a file that appeared during a private turn stays behind. That goes by time, and then by content."""

from collections.abc import Sequence

from contextsync.library.device.turns import Turn
from contextsync.snapshots import files, trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.ledger import PrivateVersion, Workplace
from contextsync.snapshots.screening import MAX_FILE_BYTES
from contextsync.snapshots.status import WITHOUT_LFS, Status
from sync_protocol.snapshots import Description

_MOST_COMMITS = "--max-count=1000"


def note(
    place: Workplace, git: Checkout, status: Status, turns: Sequence[Turn], history: Sequence[Description]
) -> None:
    """Add to the checkout's private versions. One that a snapshot had before the turn was not written by it."""
    first_sent = {change.blob: found.taken for found in reversed(history) for change in (*found.changes, *found.staged)}
    tainted = {version.path: version.session for version in place.private.values() if version.path}

    def mark(name: str, path: str, *times: int) -> None:
        writers = (t for t in turns if any(map(t.is_private_at, times)) and first_sent.get(name, t.start) >= t.start)
        if writer := next(writers, None):
            place.private[name] = PrivateVersion(path, writer.session)
        elif path in tainted and name not in place.private:
            if any(turn.start <= time <= turn.end for turn in turns for time in times[:1]):
                _release_path(place, path)
            else:  # An edit by hand, or by a formatter, leaves the private text in it.
                place.private[name] = PrivateVersion(path, tainted[path])

    commits = (
        git.text("log", _MOST_COMMITS, "--format=%H %ct", status.head, "--not", "--remotes") if status.head else ""
    )
    committed = {path for path, _ in trees.versions_in(git, commits.split()[::2])}
    for commit, seconds in map(str.split, reversed(commits.splitlines())):
        times = int(seconds) * 1000, int(seconds) * 1000 + 999
        mark(commit, "", *times)
        if commit in place.private:
            for path, version in trees.versions_in(git, [commit]):
                if version:
                    mark(version.blob, path, *times)
    on_disk = {path: found for path in {*status.files, *committed} if (found := trees.file_status(git.folder, path))}
    times_of = {
        path: (found.st_mtime_ns // 1_000_000, found.st_ctime_ns // 1_000_000)
        for path, found in on_disk.items()
        if 0 < found.st_size <= MAX_FILE_BYTES
    }
    suspects = [
        p for p, times in times_of.items() if p in tainted or any(t.is_private_at(at) for t in turns for at in times)
    ]
    for path, version in files.present(git.having(*WITHOUT_LFS), suspects, {})[1].items():
        file = status.files.get(path)
        staged = [file.staged] if file and file.staged and file.staged != file.committed else []
        for entry in {version, *staged}:
            mark(entry.blob, path, *times_of[path])
    for path in tainted.keys() - on_disk.keys():
        _release_path(place, path)


def _release_path(place: Workplace, path: str) -> None:
    """Its private versions stay so, under any name."""
    for name, version in place.private.items():
        if version.path == path:
            place.private[name] = PrivateVersion("", version.session)
