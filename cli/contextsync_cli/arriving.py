"""The last step of `setup`: one question for unfinished code, and for all that waits in the vault."""

from pathlib import Path

from contextsync import ContextSyncError, History
from contextsync.features import arrival
from contextsync.features.arrival import Clone
from contextsync.sources.setups import FOLLOWING
from contextsync_cli import applying, installing, opening, output, prompts
from contextsync_cli.output import line


def offer(history: History, checkouts: list[Path], *, has_snapshots: bool) -> bool:
    """Code is not redacted, and skills can run code, so they get a question even after the recommended plan.

    Return whether snapshots are to be turned on.
    """
    carried, asks_for_code = history.dotfiles, not (has_snapshots or history.snapshots.are_on())
    history.snapshots.pull()
    clones, waiting = arrival.with_unfinished_work(opening.profile(), checkouts), []
    if carried.are_on():
        carried.pull()
        carried.add_checkouts(checkouts)
        waiting = [item for item in carried.items() if item.state in ("new", "changed")]
        waiting = [item for item in waiting if not item.obstacle or (item.project and clones)]
    if waiting:
        output.warn(
            "From your other devices:", *(f"  - {text}" for text in installing.overview(waiting, marks_deleted=True))
        )
        output.warn("Some of these can run code. To read them first, answer no and run `contextsync dotfiles apply`.")
    if clones:
        output.warn(
            "These have unfinished work, and no checkout here:", *(line(f"  - {c.command}", 600) for c in clones)
        )
    if asks_for_code:
        output.warn(
            "Snapshots carry unpushed commits and uncommitted changes, encrypted. Files with secrets stay behind.",
            "As a session starts, a checkout with no work of its own is brought up to date, and you are told.",
        )
    steps = {"install those": waiting, "clone": clones, "bring your unfinished code along": asks_for_code}
    if not (wanted := [step for step, applies in steps.items() if applies]):
        return False
    question = ", and ".join(filter(None, [", ".join(wanted[:-1]), wanted[-1]]))
    ending = "" if waiting or clones else " to your other devices"
    if not prompts.confirm(f"{question.capitalize()}{ending}?", yes=False, default=True):
        return False
    for clone in clones:
        _clone(history, clone)
    if waiting:
        carried.add_checkouts(clone.folder for clone in clones)
        shown = {(item.agent, item.kind, item.name, item.difference) for item in waiting}
        outcome = carried.apply(confirm=lambda now: all(_was_shown(item, shown) for item in now) or _agrees(now))
        output.say(*installing.summary(outcome))
    return asks_for_code


def _was_shown(item: installing.Dotfile, shown: set[tuple[str, str, str, str]]) -> bool:
    return item.kind in FOLLOWING or (item.agent, item.kind, item.name, item.difference) in shown


def _agrees(changes: list[installing.Dotfile]) -> bool:
    output.quote(*installing.differences(changes))
    return prompts.confirm("These have changed meanwhile. Install them?", yes=False)


def _clone(history: History, clone: Clone) -> None:
    """A snapshot with a file that an agent or Git would run is left for `resume`, which shows it."""
    try:
        clone.run()
        output.say(line(f"Cloned {clone.project} into {clone.folder}.", 600))
        for snapshot in history.snapshots.waiting(clone.folder)[:1]:
            outcome = history.snapshots.apply(snapshot.id, folder=clone.folder, confirm=lambda plan: not plan.flagged)
            output.say(*applying.summary(outcome, was_shown=False) if outcome.applied else applying.others([snapshot]))
    except ContextSyncError as error:
        output.warn(str(error))
