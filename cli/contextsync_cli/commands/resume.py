"""`resume`, `start` and `handoff`: carry on, in the same agent or another."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from contextsync import ContextSyncError, Conversation, History
from contextsync.daemon.process import start_detached
from contextsync.features.resume import candidates, launching
from contextsync_cli import opening, output, prompts
from contextsync_cli.options import Id, Json, Profile, Yes, examples
from contextsync_cli.output import when
from contextsync_cli.wording import name_of

app = typer.Typer()
_CHOICES = 9
_PULL_SECONDS = 8


@app.command(epilog=examples("resume", "resume 7c1d5e0a --to codex", "resume 7c1d5e0a --folder ~/code/shop"))
def resume(
    conversation: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="By default, choose among this project's latest.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="AGENT", help="claude-code, codex, gemini-cli, opencode, pi or another.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="PATH", help="By default, this machine's checkout.")] = None,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Carry on a conversation from any device, in any agent.

    With --json, the session is prepared and nothing is launched.
    """
    history = opening.history()
    with suppress(ContextSyncError):
        history.imports.refresh()
    if conversation is None:
        _pull_briefly(history)
        latest = candidates(opening.profile(), (folder or Path.cwd()).expanduser().absolute(), _CHOICES)
        conversation = (_picked(latest) if prompts.has_terminal() and not (yes or as_json) else latest[0]).key
    prepared = history.resume(conversation, to=to, folder=folder)
    output.warn(*prepared.warnings)
    if as_json:
        output.emit(prepared)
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
    budget: Annotated[int, typer.Option("--budget", "--tokens", metavar="TOKENS", help="Its greatest size.")] = 4000,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Write a Markdown brief of a chat, for any agent on any machine."""
    history = opening.history()
    brief = history.handoff(conversation, budget=budget)
    if (verdict := history.show(conversation, limit=1).verdict) and not verdict.may_leave:
        output.warn(f"This conversation stays on this device, so mind where you paste it. {verdict.reason}")
    if as_json:
        output.emit({"markdown": brief})
    else:
        output.write_document(brief)


def _pull_briefly(history: History) -> None:
    """Wait a few seconds for a pull. A slower one finishes in the background."""
    if history.sync.status().configured:
        try:
            failed = start_detached(history.paths, "sync", "pull").wait(_PULL_SECONDS)
        except subprocess.TimeoutExpired:
            failed = True
        if failed:
            output.warn("The vault could not be read just now, so the latest from other devices may be missing.")


def _picked(latest: list[Conversation]) -> Conversation:
    rows = [
        (n, when(c.updated), c.provider, ", ".join(c.devices), c.branch, name_of(c, 60))
        for n, c in enumerate(latest, 1)
    ]
    output.warn(*output.table([("#", "LEFT", "AGENT", "DEVICE", "BRANCH", "TITLE"), *rows]))
    while True:
        answer = prompts.ask("Carry on which? [1]", otherwise="Give its id.") or "1"
        if answer.isdecimal() and 1 <= int(answer) <= len(latest):
            return latest[int(answer) - 1]
        output.warn(f"Give a number from 1 to {len(latest)}.")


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
