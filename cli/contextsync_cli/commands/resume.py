"""`resume`, `start` and `handoff`: carry on, in the same agent or another."""

import os
import queue
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from contextsync import ContextSyncError, History
from contextsync.base.programs import NO_WINDOW
from contextsync.features.resume import launching
from contextsync.hooks import workers
from contextsync.library.storage import state
from contextsync_cli import opening, output, prompts
from contextsync_cli.options import Id, Json, Profile, Yes, examples
from contextsync_cli.picking import Picker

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
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Carry on a conversation from any device, in any agent.

    With --json, the session is prepared and nothing is launched.
    """
    history = opening.history()
    with _pulling(history), suppress(ContextSyncError):
        history.imports.refresh()
    picker = Picker(history, (folder or Path.cwd()).expanduser().absolute())
    conversation = picker.choose(" ".join(wanted or ()), asks=prompts.has_terminal() and not (yes or as_json))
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


@contextmanager
def _pulling(history: History) -> Iterator[None]:
    """Pull during the block, and wait a few seconds for it. A slower pull finishes in the background."""
    with opening.profile().searching() as db:
        is_joined = state.has(db, "vault")
    if not is_joined:
        yield
        return
    worker = subprocess.Popen(
        workers.command_of("background", str(history.paths.folder), "pull-now"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
        creationflags=NO_WINDOW,
    )
    said: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        with worker:
            said.put(worker.stdout.readline().strip() if worker.stdout else b"")

    threading.Thread(target=listen, daemon=True).start()
    yield
    with suppress(queue.Empty):
        if said.get(timeout=_PULL_SECONDS):
            return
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
