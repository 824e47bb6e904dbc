"""`resume`, `start` and `handoff`: carry on, in the same agent or another."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import Annotated

import typer

from contextsync import ContextSyncError, History
from contextsync.features.resume import Launch, resuming, starting
from contextsync_cli import opening, output
from contextsync_cli.options import Id, Json, Profile, Yes, examples

app = typer.Typer()


@app.command(epilog=examples("resume 7c1d5e0a-3b52-4f0e-9a41-6d2f8b9c0e17"))
def resume(conversation: Id, as_json: Json = False, _profile: Profile = None) -> None:
    """Reopen a chat in its own agent. With --json, only say how."""
    history = opening.history()
    launch = resuming(opening.profile(), history.show(conversation, limit=1))
    if as_json:
        output.emit(launch)
    else:
        run_agent(history, launch)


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
    history = opening.history()
    provider, launch = starting(agent)
    history.imports.approve(provider, launch.folder)
    passed = [argument for argument in arguments or () if argument != "--"]
    run_agent(history, Launch([*launch.command, *passed], launch.folder))


@app.command(epilog=examples("handoff 7c1d5e0a-3b52-4f0e-9a41-6d2f8b9c0e17 --budget 2000 > brief.md"))
def handoff(
    conversation: Id,
    budget: Annotated[int, typer.Option("--budget", "--tokens", metavar="TOKENS", help="Its greatest size.")] = 4000,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Write a Markdown brief of a chat, for any agent on any machine."""
    brief = opening.history().handoff(conversation, budget=budget)
    if as_json:
        output.emit({"markdown": brief})
    else:
        output.write_document(brief)


def run_agent(history: History, launch: Launch) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the agent.
    try:
        code = subprocess.call(
            launch.command, cwd=launch.folder, env=os.environ | {"CONTEXTSYNC_PROFILE": history.paths.profile}
        )
    except OSError as error:
        raise ContextSyncError(f"Cannot run {launch.command[0]}: {error.strerror}. Check its installation.") from error
    with suppress(ContextSyncError):
        history.imports.refresh()
    raise typer.Exit(code)
