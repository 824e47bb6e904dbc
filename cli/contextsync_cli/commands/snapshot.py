"""`snapshot` and its subcommands: bring unfinished code along."""

from pathlib import Path
from typing import Annotated

import typer

from contextsync import History
from contextsync.base.text import first_few
from contextsync.features.snapshots import Snapshot
from contextsync_cli import applying, opening, output, prompts
from contextsync_cli.options import Force, Json, Profile, Yes, examples
from contextsync_cli.output import when

app = typer.Typer()
snapshot = typer.Typer(no_args_is_help=True, help="Bring unpushed commits and uncommitted changes along.")
app.add_typer(snapshot, name="snapshot")

Folder = Annotated[Path, typer.Option(metavar="PATH", show_default=False, help="By default, the current checkout.")]


@snapshot.command(epilog=examples("snapshot on", "snapshot on --follow"))
def on(
    follow: Annotated[
        bool | None, typer.Option("--follow/--no-follow", help="Bring checkouts up to date as sessions start.")
    ] = None,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Take snapshots on this device, of each checkout with a recent session."""
    history = opening.history(may_create=True)
    history.snapshots.turn(on=True, follow=follow)
    when_sent = "From the next sync on" if _is_joined(history) else "Once you have run `contextsync sync init`"
    done = f"Snapshots are on. {when_sent}, unfinished code goes into the vault, encrypted and not redacted."
    lines = [done, "A file that holds a secret stays behind."]
    if follows := history.snapshots.are_followed():
        lines.append("The agents' hooks bring a checkout up to date while it has no work of its own.")
    output.report({"snapshots": True, "follow": follows}, *lines, as_json=as_json)


@snapshot.command(epilog=examples("snapshot off"))
def off(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Stop taking snapshots, and delete this device's."""
    history = opening.history()
    history.snapshots.turn(on=False)
    later = ["They leave the vault at the next `contextsync sync`."] if _is_joined(history) else []
    output.report({"snapshots": False}, "Snapshots are off, and this device's are deleted.", *later, as_json=as_json)


@snapshot.command("list", epilog=examples("snapshot list", "snapshot list --all"))
def list_snapshots(
    folder: Folder = Path(),
    everywhere: Annotated[bool, typer.Option("--all", help="Those of every project.")] = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """List this project's snapshots, from every device, the latest first."""
    snapshots = opening.history().snapshots
    snapshots.pull()
    found = snapshots.known(None if everywhere else folder)
    rows = [
        (s.id[:8], when(s.taken), s.device, s.project, s.branch, s.commits, first_few(s.files, 3), _note(s))
        for s in found
    ]
    header, *table = output.table([("ID", "TAKEN", "DEVICE", "PROJECT", "BRANCH", "COMMITS", "FILES", ""), *rows])
    lines, seen = [header], set()
    for row, shown in zip(table, found, strict=True):
        series = shown.device, shown.project, shown.branch
        lines += [row, *(applying.left_behind(shown) if series not in seen else ())]
        seen.add(series)
    state = "" if snapshots.are_on() else " This device takes none until you run `contextsync snapshot on`."
    empty = f"There is no snapshot{'' if everywhere else ' of this project'}.{state}"
    output.report({"snapshots": found}, *(lines if found else [empty]), as_json=as_json)


@snapshot.command(epilog=examples("snapshot apply", "snapshot apply 3f9c2ab1 --worktree"))
def apply(
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, the first that waits.")] = None,
    folder: Folder = Path(),
    worktree: Annotated[bool, typer.Option("--worktree", help="Into a new worktree beside the checkout.")] = False,
    force: Force = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep what it would take back, and get the rest.")] = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Bring a snapshot into this checkout. If it conflicts, or would take work back, nothing is changed."""
    asks = prompts.has_terminal() and not (yes or as_json)
    history = opening.history()
    outcome = applying.apply(history, name, folder, asks=asks, worktree=worktree, force=force, keep=keep)
    if as_json or (lines := applying.summary(outcome, was_shown=asks and not worktree)):
        output.report(outcome, *([] if as_json else lines), as_json=as_json)
    if applying.is_refused(outcome):
        raise typer.Exit(1)
    output.warn(*applying.others(history.snapshots.waiting(folder), outcome.snapshot))


@snapshot.command(epilog=examples("snapshot dismiss 3f9c2ab1"))
def dismiss(
    name: Annotated[str, typer.Argument(metavar="ID", help="From `snapshot list`.")],
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """End a line of work by hand, and delete its last snapshot. No checkout is changed."""
    dismissed = opening.history().snapshots.dismiss(name)
    done = f"The snapshot from {output.line(dismissed.device)} is dismissed, on every device after the next sync."
    output.report({"dismissed": dismissed}, done, as_json=as_json)


@snapshot.command(epilog=examples("snapshot undo"))
def undo(folder: Folder = Path(), _yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Put the checkout back as it was before the last apply."""
    undone = opening.history().snapshots.undo(folder)
    saved = f"Your edits since are saved: `git restore --source={(undone.saved or '')[:12]} FILE` brings one back."
    output.report(
        undone, f"The apply in {undone.folder} is undone.", *([saved] if undone.saved else []), as_json=as_json
    )


def _note(snapshot: Snapshot) -> str:
    return "ends the draft that is here" if snapshot.empty else snapshot.caveat


def _is_joined(history: History) -> bool:
    return history.sync.status().configured
