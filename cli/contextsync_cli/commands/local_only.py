"""`local-only`: keep history out of the vault."""

from typing import Annotated

import typer

from contextsync.errors import UsageError
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples
from contextsync_cli.output import count
from contextsync_cli.wording import AFTER_A_REMOVAL, count_table

app = typer.Typer()


@app.command(
    "local-only",
    epilog=examples(
        "local-only --project ~/work/payroll", "local-only --by-default", "local-only --off --project shop"
    ),
)
def local_only(
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="This provider's conversations.")] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME|PATH|GLOB", help="This project's, with its worktrees and notes.")
    ] = None,
    by_default: Annotated[bool, typer.Option("--by-default", help="Everything, except what --off lets out.")] = False,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="This conversation, or memory file.")] = None,
    this_device: Annotated[bool, typer.Option("--this-device", help="Do not bind your other devices.")] = False,
    off: Annotated[bool, typer.Option("--off", help="Sync them again.")] = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Keep history out of the vault, or list what is."""
    if by_default and (provider or project or conversation):
        raise UsageError("Give --by-default alone, and then let things out with `--off --project NAME`.")
    changes = bool(provider or project or conversation or off or by_default)
    history = opening.history(may_create=changes)
    removals, moved, lines = history.removals, 0, []
    if by_default:
        moved = removals.set_local_by_default(local=not off)
    elif changes:
        moved = removals.set_local_only(
            provider=provider, project=project, conversation=conversation, local=not off, this_device=this_device
        )
    if changes:
        lines.append(f"{count(moved, 'conversation')} will {'be pushed' if off else 'stay on this device'}.")
    if moved and not off and history.sync.status().configured:
        lines.append(AFTER_A_REMOVAL)
    now = removals.sharing()
    rules = {"Local-only providers": now.providers, "Local-only projects": now.projects}
    if now.by_default:
        rules["Everything is local-only, except"] = (*now.shared_projects, *now.shared_providers) or ("nothing",)
    lines += [f"{kind}: {', '.join(names)}" for kind, names in rules.items() if names]
    if now.from_other_devices:
        lines.append(f"Your other devices have {count(now.from_other_devices, 'rule')}, which stop new turns here too.")
    lines += count_table("STAYS HERE", now.staying)
    caveat = [now.still_in_vault] if now.still_in_vault and not changes else []
    output.report(vars(now) | {"moved": moved}, *lines or ["Nothing is kept back."], *caveat, as_json=as_json)
