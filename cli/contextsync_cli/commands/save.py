"""`save`: keep a note."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from contextsync.base.text import decode_any
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples

app = typer.Typer()


@app.command(epilog=examples('save --title "Kafka retries" --content "Five, then the dead-letter topic." --tags kafka'))
def save(
    title: Annotated[str, typer.Option(help="What it is about.")],
    content: Annotated[str, typer.Option(help="The text, or - to read it from standard input.")],
    tags: Annotated[str, typer.Option(metavar="A,B", help="Searched like the title.")] = "",
    project: Annotated[str, typer.Option(metavar="NAME", help="The project that it belongs to.")] = "",
    supersedes: Annotated[str | None, typer.Option(metavar="ID", help="An earlier note that it replaces.")] = None,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Keep a note, such as a decision."""
    text = decode_any(sys.stdin.buffer.read()) if content == "-" else content
    history = opening.history(may_create=True)
    note = history.save(title, text, tags=tags.split(","), project=project, supersedes=supersedes, folder=Path.cwd())
    said = f"Saved note {note.conversation_id}."
    if note.local_only and (verdict := history.show(note.conversation_id).verdict):
        said += f" It is local-only. {verdict.reason}"
    output.report(note, said, as_json=as_json)
