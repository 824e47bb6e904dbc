"""`list`, `stats` and `paths`: what the library holds, and where."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from contextsync import Conversation
from contextsync.base.paths import locate
from contextsync.library.lookup import queries
from contextsync_cli import opening, output
from contextsync_cli.options import Branch, Device, Json, Profile, Project, Provider, Since, Until, examples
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
    branch: Branch = None,
    since: Since = None,
    until: Until = None,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """List conversations, the latest first."""
    limit = limit or (30 if sys.stdout.isatty() and not as_json else None)
    found = opening.history().conversations(
        limit=limit,
        provider=provider,
        device=device,
        project=project,
        since=since,
        until=until,
        branch=branch,
        threads=not as_json,
    )
    with opening.profile().library() as db:
        rows = [_row(chat, partial(queries.short_id, db)) for chat in ([] if as_json else found)]
    lines = (
        output.table([("UPDATED", "PROVIDER", "ID", "MESSAGES", "PROJECT", "BRANCH", "TITLE"), *rows]) if rows else []
    )
    output.report(
        {"conversations": found},
        *lines or ["No conversations. See `contextsync import`."],
        as_json=as_json,
        is_long=True,
    )


def _row(chat: Conversation, short: Callable[[str], str]) -> tuple[object, ...]:
    thread = f" (continues {short(chat.continues)})" if chat.continues else ""
    thread += f" (continued in {', '.join(map(short, chat.continued_by))})" if chat.continued_by else ""
    thread += " (guest)" if chat.guest else ""
    place = output.line(chat.project.rpartition("/")[2], 20), output.line(chat.branch, 20)
    return (
        when(chat.updated),
        chat.provider,
        short(chat.conversation_id),
        chat.message_count,
        *place,
        name_of(chat, 60) + thread,
    )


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
