"""A version of a file that appeared during a private turn stays behind. That goes by time, and then by content."""

from collections.abc import Sequence

from contextsync.library.device.turns import Turn
from contextsync.snapshots import files, trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.ledger import Workplace
from contextsync.snapshots.screening import MAX_FILE_BYTES
from contextsync.snapshots.status import WITHOUT_LFS, Status
from sync_protocol.snapshots import Description

_MOST_COMMITS = "--max-count=1000"


def note(
    place: Workplace, git: Checkout, status: Status, turns: Sequence[Turn], history: Sequence[Description]
) -> None:
    """Add to the checkout's private versions. One that a snapshot had before the turn was not written by it."""
    first_sent = {change.blob: found.taken for found in reversed(history) for change in (*found.changes, *found.staged)}

    def mark(name: str, path: str, *times: int) -> None:
        writers = (t for t in turns if any(map(t.is_private_at, times)) and first_sent.get(name, t.start) >= t.start)
        session = next((turn.session for turn in writers), None) or place.private.get(name)
        # An edit by hand, or by a formatter, leaves the private text in a file.
        if not (session or any(turn.start <= times[0] <= turn.end for turn in turns)):
            session = place.private_paths.get(path)
        place.private_paths.pop(path, None)
        if session:
            place.private[name] = session
            place.private_paths |= {path: session} if path else {}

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
        path
        for path, times in times_of.items()
        if place.private or any(turn.is_private_at(time) for turn in turns for time in times)
    ]
    for path, version in files.present(git.having(*WITHOUT_LFS), suspects, {})[1].items():
        file = status.files.get(path)
        staged = [file.staged] if file and file.staged and file.staged != file.committed else []
        for entry in (*staged, version):
            mark(entry.blob, path, *times_of[path])
    place.private_paths = {path: session for path, session in place.private_paths.items() if path in on_disk}
