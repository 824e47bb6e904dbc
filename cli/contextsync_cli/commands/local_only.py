"""`local-only`: keep history out of the vault."""

from typing import Annotated

import typer

from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples
from contextsync_cli.output import count
from contextsync_cli.wording import AFTER_A_REMOVAL

app = typer.Typer()


@app.command("local-only", epilog=examples("local-only --project payroll", "local-only --provider shell --off"))
def local_only(
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="This provider's conversations.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="This project's conversations.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Sync them again.")] = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Keep a project or a provider out of the vault, or list those that are."""
    history = opening.history()
    moved, lines = 0, []
    if provider or project or off:
        moved = history.removals.set_local_only(provider=provider, project=project, local=not off)
        lines.append(f"{count(moved, 'conversation')} will {'be pushed' if off else 'stay on this device'}.")
        if moved and not off and history.sync.status().configured:
            lines.append(AFTER_A_REMOVAL)
    rules = history.removals.local_only()
    lines += [f"Local-only {kind}: {', '.join(names)}" for kind, names in rules.items() if names]
    output.report(rules | {"moved": moved}, *lines or ["Everything is synced."], as_json=as_json)
