"""`export`: write history out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from contextsync import Conversation, UsageError
from contextsync_cli import opening, output, prompts
from contextsync_cli.options import Device, Json, Profile, Project, Provider, Since, Until, Yes, examples
from contextsync_cli.output import count

app = typer.Typer()


@app.command(epilog=examples("export --output history.jsonl", "export --format markdown --project shop"))
def export(
    destination: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The same as --output.")] = None,
    to: Annotated[Path | None, typer.Option("--output", "-o", help="By default, standard output.")] = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="jsonl|markdown", help="By default jsonl, or by a .md ending.")
    ] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only this conversation.")] = None,
    provider: Provider = None,
    device: Device = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Write conversations as JSON Lines, which `import` reads back, or as Markdown."""
    target = to or destination
    if as_json and not target:
        raise UsageError("With --json the report takes standard output, so give --output FILE too.")
    form = form or ("markdown" if target and target.suffix.lower() == ".md" else "jsonl")
    history = opening.history()
    if conversation:
        chosen: Sequence[Conversation] = [history.show(conversation, limit=1)]
    else:
        chosen = history.conversations(provider=provider, device=device, project=project, since=since, until=until)
    pieces = history.export(chosen, format=form)
    if target is None:
        for piece in pieces:
            output.write_document(piece)
        return
    if target.is_file() and target.stat().st_size and not prompts.confirm(f"Replace {target}?", yes=yes):
        raise typer.Exit(1)
    from contextsync.base.files import write_file

    write_file(target, (piece.encode() for piece in pieces))
    written = {"conversations": len(chosen), "path": target}
    output.report(written, f"Wrote {count(len(chosen), 'conversation')} to {target}.", as_json=as_json)
