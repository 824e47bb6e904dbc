"""Ask before a snapshot is applied, and say what came of it."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from contextsync import History
from contextsync.base import times
from contextsync.base.text import first_few
from contextsync.features.snapshots import Applied, Snapshot
from contextsync_cli import output, prompts
from contextsync_cli.output import count, line

_MOST_LISTED = 20


def apply(
    history: History,
    snapshot: str | None,
    folder: Path,
    *,
    asks: bool,
    worktree: bool = False,
    force: bool = False,
    keep: bool = False,
) -> Applied:
    confirm = _agrees if asks else None
    outcome = history.snapshots.apply(
        snapshot, folder=folder, worktree=worktree, confirm=confirm, force=force, keep=keep
    )
    again = partial(history.snapshots.apply, outcome.snapshot.id, folder=outcome.folder)
    command = f"contextsync snapshot apply {outcome.snapshot.id[:8]}"
    if outcome.takes_back and not (outcome.applied or outcome.conflicts or force):
        output.warn(*_preview(outcome))
        question = "Take those back (t), keep them and get the rest (k), or do nothing? [t/k/N]"
        answer, shown = prompts.ask(question, otherwise="").lower() if asks else "", outcome.takes_back
        if answer in ("t", "take"):
            outcome = again(force=True, confirm=lambda now: now.takes_back == shown or _agrees(now))
        elif answer in ("k", "keep"):
            outcome = again(keep=True)
        else:
            output.warn(f"Nothing was changed. `{command} --force` takes those back, and `--keep` gets only the rest.")
    if outcome.conflicts:
        names = line(first_few(outcome.conflicts), 600)
        obstacle = f"It conflicts with {outcome.folder} in {names}"
        if outcome.on_another_branch:
            obstacle = f"{outcome.folder} is {_on(outcome.previous_branch)}, with changes of its own to {names}"
        output.warn(heading(outcome.snapshot), *left_behind(outcome.snapshot), f"{obstacle}, so nothing was changed.")
        if outcome.snapshot.empty:
            output.warn(f"Stash or commit what is yours, and run `{command}` again.")
            return outcome
        if asks and prompts.confirm("Put it into a new worktree beside this checkout?", yes=False, default=True):
            return apply(history, outcome.snapshot.id, folder, asks=asks, worktree=True)
        output.warn(f"`{command} --worktree` puts it into a new worktree.")
    return outcome


def is_refused(outcome: Applied) -> bool:
    return bool(outcome.conflicts or outcome.takes_back) and not outcome.applied


def summary(outcome: Applied, *, was_shown: bool) -> list[str]:
    source = f"snapshot from {line(outcome.snapshot.device)}"
    if is_refused(outcome):
        return []
    if not outcome.applied:
        if outcome.action == "same":
            return [f"This checkout has the {source}."]
        return [
            "Nothing was changed." if outcome.files else f"Nothing was changed, and the {source} changes no file here."
        ]
    lines = [] if was_shown else _preview(outcome)
    undo = "" if outcome.action == "same" else " `contextsync snapshot undo` takes it back."
    return [*lines, f"Applied in {outcome.folder}.{undo}"]


def heading(snapshot: Snapshot) -> str:
    age = f", {times.age(snapshot.taken)}" if snapshot.taken else ""
    if snapshot.empty:
        return line(f"The draft {_on(snapshot.branch)} was finished or dropped on {snapshot.device}{age}.")
    commits = f", with {count(snapshot.commits, 'unpushed commit')}" if snapshot.commits else ""
    return line(f"Unfinished code from {snapshot.device}{age}, {_on(snapshot.branch)}{commits}.")


def others(waiting: Iterable[Snapshot], dealt_with: Snapshot | None = None) -> list[str]:
    return _shortened(
        [
            f"{heading(found)} `contextsync snapshot apply {found.id[:8]}` brings it."
            for found in waiting
            if not (dealt_with and found.id == dealt_with.id)
        ]
    )


def left_behind(snapshot: Snapshot) -> list[str]:
    return _shortened([f"  Left behind: {line(file.path)}, as {line(file.reason)}" for file in snapshot.left_behind])


def _agrees(preview: Applied) -> bool:
    output.warn(*_preview(preview))
    return prompts.confirm(f"Bring it into {preview.folder}?", yes=False, default=not preview.flagged)


def _preview(outcome: Applied) -> list[str]:
    lines = [heading(outcome.snapshot), *left_behind(outcome.snapshot)]
    if outcome.branch != outcome.previous_branch:
        lines.append(f"  Switches from {_name(outcome.previous_branch)} to {_name(outcome.branch)}")
    if outcome.put_away:
        lines.append(f"  Puts away the changes to {line(first_few(outcome.put_away), 600)}, which are in a snapshot")
    if outcome.dropped_commits:
        lines.append(f"  Takes {count(outcome.dropped_commits, 'commit')} off the branch, as was done there")
    if outcome.unmerged_commit:
        lines.append(
            f"  Both sides have commits, so those up to {outcome.unmerged_commit[:12]} come as uncommitted changes"
        )
    deleted, flagged = set(outcome.deleted), set(outcome.flagged)
    steps = {path: f"{'Deletes' if path in deleted else 'Writes'} {line(path)}" for path in outcome.files}
    return [
        *lines,
        *(f"! {steps[path]}  (a link, or a file that an agent or Git acts on)" for path in outcome.flagged),
        *_shortened([f"  {step}" for path, step in steps.items() if path not in flagged]),
        *(f"! Takes back your unpushed change to {line(path)}" for path in outcome.takes_back),
    ]


def _name(branch: str) -> str:
    return line(branch) or "a detached head"


def _on(branch: str) -> str:
    return f"on {_name(branch)}"


def _shortened(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return [*lines[:_MOST_LISTED], *more]
