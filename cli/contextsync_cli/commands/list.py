"""`list`, `stats` and `paths`: what the library holds, and where."""

import sys
from typing import Annotated

import typer

from contextsync.base.paths import locate
from contextsync_cli import opening, output
from contextsync_cli.options import Device, Json, Profile, Project, Provider, Since, Until, examples
from contextsync_cli.output import count, when
from contextsync_cli.wording import count_table, name_of

app = typer.Typer()


@app.command("list", epilog=examples("list --device laptop --since 7d"))
def list_conversations(
    limit: Annotated[
        int | None, typer.Option(min=1, help="How many. By default 30 in a terminal, and otherwise all.")
    ] = None,
    provider: Provider = None,
    device: Device = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """List conversations, the latest first."""
    limit = limit or (30 if sys.stdout.isatty() and not as_json else None)
    found = opening.history().conversations(
        limit=limit, provider=provider, device=device, project=project, since=since, until=until
    )
    rows = [(when(c.updated), c.provider, c.conversation_id, c.message_count, name_of(c, 60)) for c in found]
    lines = output.table([("UPDATED", "PROVIDER", "ID", "MESSAGES", "TITLE"), *rows]) if rows else []
    output.report({"conversations": found}, *lines or ["No conversations. See `contextsync import`."], as_json=as_json)


@app.command(epilog=examples("stats --json"))
def stats(as_json: Json = False, _profile: Profile = None) -> None:
    """Count what the library holds."""
    totals = opening.history().stats()
    size = f"{totals.library_bytes / 1e6:.1f} MB"
    lines = [f"{count(totals.conversations, 'conversation')}, {count(totals.messages, 'message')}, {size}"]
    for heading, counts in (("PROVIDER", totals.providers), ("DEVICE", totals.devices), ("PROJECT", totals.projects)):
        if rows := count_table(heading, counts):
            lines += ["", *rows[:21]]
    output.report(totals, *lines, as_json=as_json)


@app.command(epilog=examples("paths --profile work"))
def paths(as_json: Json = False, _profile: Profile = None) -> None:
    """Say where the library and the settings are."""
    own = locate(opening.chosen_profile, None)
    places = {
        name: getattr(own, name) for name in ("home", "profile", "settings", "library", "mirror", "inbox", "token")
    }
    output.report(places, *(f"{name:9}{place}" for name, place in places.items()), as_json=as_json)
