"""`secrets`: what was redacted, so that it can be revoked."""

from typing import Annotated

import typer

from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Project, Since, Yes, examples
from contextsync_cli.output import count, line, when

app = typer.Typer()
_ADVICE = (
    "None of these values is in the library. The agents' own files, and their providers, still have them: revoke "
    "those that are real. `contextsync read RECORD` shows the place."
)


@app.command(epilog=examples("secrets --since 30d"))
def secrets(
    project: Project = None,
    since: Since = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Apply your patterns to stored text, however much they match.")
    ] = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """List the secrets that were redacted or read, by kind and place."""
    if apply:
        from contextsync.library.changes import erasure
        from contextsync.library.upgrades.stored_text import apply_patterns

        profile = opening.profile()
        with profile.library() as db:
            changed = apply_patterns(db, profile.patterns(), however_many=True)
            erasure.purge(db)
        output.warn(f"Redacted {count(changed, 'more message')}.")
    found = opening.history().secrets(project=project, since=since)
    rows = [
        (
            when(s.timestamp),
            line(f"{s.kind} {s.place}", 50),
            s.count,
            line(", ".join(s.devices), 30),
            s.record_id,
            s.conversation_id,
            line(s.title, 40),
        )
        for s in found
    ]
    lines = [
        *output.table([("WHEN", "KIND", "TIMES", "DEVICE", "RECORD", "CONVERSATION", "TITLE"), *rows]),
        "",
        _ADVICE,
    ]
    output.report(
        {"secrets": found}, *(lines if rows else ["Nothing has been redacted."]), as_json=as_json, is_long=True
    )
