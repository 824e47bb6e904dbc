"""`resume`, `start` and `handoff`: carry on, in the same agent or another."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from contextsync import ContextSyncError, History, worker
from contextsync.base.git import load_gitpython
from contextsync.base.text import first_few
from contextsync.features.resume import launching
from contextsync.library.storage import state
from contextsync_cli import opening, output, prompts
from contextsync_cli.options import Force, Id, Json, Profile, Yes, examples
from contextsync_cli.picking import Picker

if TYPE_CHECKING:
    from contextsync.features.snapshots import Applied

app = typer.Typer()
_PULL_SECONDS = 8


@app.command(epilog=examples("resume", "resume kafka retries --to codex", "resume 7c1d5e0a --folder ~/code/shop"))
def resume(
    wanted: Annotated[
        list[str] | None, typer.Argument(metavar="[ID|WORDS]", help="By default, choose among this project's latest.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="AGENT", help="claude-code, codex, gemini-cli, opencode, pi or another.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="PATH", help="By default, this machine's checkout.")] = None,
    apply: Annotated[
        bool | None, typer.Option("--apply/--no-apply", help="Bring another device's unfinished code along.")
    ] = None,
    force: Force = False,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Carry on a conversation from any device, in any agent.

    In a terminal it offers to apply another device's snapshot, which --yes never does.
    With --json, the session is prepared and nothing is launched.
    """
    history = opening.history()
    with _pulling(history), suppress(ContextSyncError):
        history.imports.refresh()
        if apply is not False and history.paths.snapshots.exists():
            _load_snapshot_code()
    picker = Picker(history, (folder or Path.cwd()).expanduser().absolute())
    asks = prompts.has_terminal() and not (yes or as_json)
    conversation = picker.choose(" ".join(wanted or ()), asks=asks)
    code = _Code(None, folder, [])
    if apply is not False and history.paths.snapshots.exists():
        code = _bring_code(history, conversation, to, folder, is_told=bool(apply), asks=asks, force=force)
    if apply and code.outcome and code.outcome.takes_back and not code.outcome.applied:
        if as_json:
            output.emit({"snapshot": code.outcome, "warnings": code.warnings})
        raise typer.Exit(1)
    prepared = history.resume(conversation, to=to, folder=code.folder)
    prepared.warnings.extend(code.warnings)
    if history.paths.dotfiles.exists():
        with suppress(ContextSyncError):  # The next sync reports it.
            history.dotfiles.follow(prepared.folder)
    output.warn(*prepared.warnings)
    if as_json:
        output.emit(vars(prepared) | {"snapshot": code.outcome})
        return
    if prepared.warnings and prompts.has_terminal() and not prompts.confirm("Carry on?", yes=yes, default=True):
        raise typer.Exit(1)
    _run_agent(history, prepared.command, prepared.folder)


@app.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
    epilog=examples("start claude-code", "start codex --model o4"),
)
def start(
    agent: Annotated[str, typer.Argument(help="A provider, such as claude-code.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Passed on to the agent.")] = None,
    _yes: Yes = False,
    _profile: Profile = None,
) -> None:
    """Approve the current project for an agent, and launch the agent in it."""
    history = opening.history(may_create=True)
    provider = launching.provider_named(agent)
    program = launching.installed(launching.program_of(provider))
    history.imports.approve(provider, Path.cwd())
    passed = [argument for argument in arguments or () if argument != "--"]
    _run_agent(history, [program, *passed], str(Path.cwd()))


@app.command(epilog=examples("handoff 7c1d5e0a-3b52-4f0e-9a41-6d2f8b9c0e17 --budget 2000 > brief.md"))
def handoff(
    conversation: Id,
    budget: Annotated[int, typer.Option(metavar="TOKENS", help="Its greatest size.")] = 4000,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Write a Markdown brief of a thread, for any agent on any machine."""
    history = opening.history()
    brief = history.handoff(conversation, budget=budget)
    verdicts = (part.verdict for part in history.thread(conversation))
    if verdict := next((verdict for verdict in verdicts if verdict and not verdict.may_leave), None):
        output.warn(f"This conversation stays on this device, so mind where you paste it. {verdict.reason}")
    if as_json:
        output.emit({"markdown": brief})
    else:
        output.write_document(brief)


class _Code(NamedTuple):
    outcome: "Applied | None"
    folder: Path | None
    warnings: list[str]


def _load_snapshot_code() -> None:
    """It is slow to load, as are the redaction rules that it uses, and waiting for the pull leaves time for that."""
    import_module("contextsync_cli.applying")
    load_gitpython()
    opening.profile().redactor().redact("")


def _bring_code(
    history: History, conversation: str, to: str | None, folder: Path | None, *, is_told: bool, asks: bool, force: bool
) -> _Code:
    """Offer the snapshots of the thread's branch, or else of the one that is checked out there, and name the others."""
    from contextsync.features.resume import folder_for
    from contextsync_cli import applying

    start = place = folder_for(opening.profile(), conversation, to, folder and folder.expanduser().absolute())
    branch, asks = history.thread(conversation)[-1].branch, asks and not is_told
    waiting = history.snapshots.waiting(place, branch=branch)
    first = next((found for found in waiting if found.branch == branch or found.checked_out or found.empty), None)
    offers = [found for found in waiting if first and found.branch == first.branch]
    output.warn(*applying.others(found for found in waiting if found not in offers))
    outcome, warnings = None, []
    for offer in offers:
        unapplied = f"{applying.heading(offer)} It has not been applied."
        if not (is_told or asks):
            warnings.append(f"{unapplied} Pass --apply, or run `contextsync snapshot apply`.")
            continue
        try:
            place = history.snapshots.checkout_for(offer, place)
            outcome = applying.apply(history, offer.id, place, asks=asks, force=force)
        except ContextSyncError as error:  # The conversation can still be carried on.
            warnings.append(f"{unapplied} {error}")
            continue
        if outcome.applied:
            output.warn(*applying.summary(outcome, was_shown=asks))
            place = place if place.resolve().is_relative_to(outcome.folder) else Path(outcome.folder)
        elif applying.is_refused(outcome):
            obstacle = "It would take back changes to" if not outcome.conflicts else "Changes here are in its way:"
            warnings.append(f"{unapplied} {obstacle} {first_few(outcome.conflicts or outcome.takes_back)}.")
            if is_told:
                break
    return _Code(outcome, folder if place == start else place, warnings)


@contextmanager
def _pulling(history: History) -> Iterator[None]:
    """Pull during the block, and wait a few seconds for it. A slower pull finishes in the background."""
    with opening.profile().searching() as db:
        request = worker.wake(str(history.paths.folder), worker.PULL) if state.has_vault(db) else None
    yield
    if request and not worker.wait_for(request, _PULL_SECONDS):
        output.warn("The vault could not be read just now, so the latest from other devices may be missing.")


def _run_agent(history: History, command: list[str], folder: str) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the agent.
    environment = os.environ | {"CONTEXTSYNC_PROFILE": history.paths.profile, "PWD": folder}
    try:
        code = subprocess.call([launching.installed(command[0]), *command[1:]], cwd=folder, env=environment)
    except OSError as error:
        raise ContextSyncError(f"Cannot run {command[0]}: {error.strerror}. Check its installation.") from error
    with suppress(ContextSyncError):
        history.imports.refresh()
    raise typer.Exit(code)
