"""Ask before a snapshot is applied, and say what came of it."""

from pathlib import Path

from contextsync import History
from contextsync.base.text import first_few
from contextsync.features.snapshots import Applied, Snapshot
from contextsync_cli import output, prompts
from contextsync_cli.output import count, line, when

_MOST_LISTED = 20


def apply(history: History, snapshot: str | None, folder: Path, *, asks: bool, worktree: bool = False) -> Applied:
    outcome = history.snapshots.apply(snapshot, folder=folder, worktree=worktree, confirm=_agrees if asks else None)
    if outcome.conflicts:
        output.warn(
            f"The snapshot from {outcome.snapshot.device} conflicts with {outcome.folder} in "
            f"{line(first_few(outcome.conflicts), 600)}, so nothing was changed."
        )
        if asks and prompts.confirm("Put it into a new worktree beside this checkout?", yes=False, default=True):
            return history.snapshots.apply(outcome.snapshot.id, folder=folder, worktree=True)
        output.warn(f"`contextsync snapshot apply {outcome.snapshot.id[:8]} --worktree` puts it into a new worktree.")
    return outcome


def summary(outcome: Applied, *, was_shown: bool) -> list[str]:
    source = f"the snapshot from {outcome.snapshot.device}"
    if not outcome.applied:
        is_declined = outcome.files or outcome.conflicts
        return [] if outcome.conflicts else ["Nothing was changed." if is_declined else f"This checkout has {source}."]
    lines = [] if was_shown else [heading(outcome.snapshot), *_files(outcome)]
    lines.append(f"Applied in {outcome.folder}. `contextsync snapshot undo` takes it back.")
    if outcome.unmerged_commit:
        lines.append(
            "This branch has commits that the snapshot lacks, so its commits came as uncommitted changes. "
            f"They end at {outcome.unmerged_commit[:12]}."
        )
    return lines


def heading(snapshot: Snapshot) -> str:
    commits = f", with {count(snapshot.commits, 'unpushed commit')}" if snapshot.commits else ""
    place = f"on {snapshot.branch}" if snapshot.branch else "on a detached head"
    return line(f"Unfinished code from {snapshot.device}, {when(snapshot.taken)}, {place}{commits}:")


def left_behind(snapshot: Snapshot) -> list[str]:
    lines = [f"  Left behind: {line(file.path)}, as {line(file.reason)}" for file in snapshot.left_behind]
    return _shortened(lines)


def _agrees(preview: Applied) -> bool:
    output.warn(heading(preview.snapshot), *_files(preview))
    return prompts.confirm(f"Bring it into {preview.folder}?", yes=False, default=not preview.flagged)


def _files(outcome: Applied) -> list[str]:
    flagged = set(outcome.flagged)
    return [
        *(f"! {line(path)}  (a link, or a file that an agent or Git acts on)" for path in outcome.flagged),
        *_shortened([f"  {line(path)}" for path in outcome.files if path not in flagged]),
        *left_behind(outcome.snapshot),
    ]


def _shortened(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return [*lines[:_MOST_LISTED], *more]
