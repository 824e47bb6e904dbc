"""`search`: find passages."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from contextsync import Hit
from contextsync.base.kinds import label_of
from contextsync.base.text import first_few
from contextsync_cli import opening, output
from contextsync_cli.options import Branch, Device, Json, Profile, Project, Provider, Since, Until, examples
from contextsync_cli.output import BOLD, DIM, MARK, line, safe, styled, when
from contextsync_cli.wording import devices_of, name_of, sync_notices

app = typer.Typer()


@app.command(
    # So that -word and --some-flag can be part of the query.
    context_settings={"ignore_unknown_options": True},
    epilog=examples(
        'search "what did I decide about Kafka retries?"',
        "search '\"dead letter\" -rabbitmq' --project shop --since 3m",
        "search --file src/auth.py",
        "search --role user --since 7d",
    ),
)
def search(
    context: typer.Context,
    query: Annotated[list[str] | None, typer.Argument(help="A question, keywords, an id or a link.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many passages.")] = 10,
    provider: Provider = None,
    device: Device = None,
    project: Project = None,
    branch: Branch = None,
    role: Annotated[str | None, typer.Option(metavar="user|assistant", help="Only what one side said.")] = None,
    since: Since = None,
    until: Until = None,
    mode: Annotated[
        str | None, typer.Option(metavar="lexical|hybrid", help="Hybrid adds meaning, after `contextsync embed`.")
    ] = None,
    file: Annotated[str | None, typer.Option(metavar="PATH", help="Find the chats that touched this file.")] = None,
    commands: Annotated[bool, typer.Option("--commands", help="Search the shell commands that agents ran.")] = False,
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="Only turn, error, plan, report, commit, edit, removed, attempt, command or path."
        ),
    ] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only within this conversation.")] = None,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Find passages in all your conversations. With only filters, list the newest."""
    if query is None and not any(
        (file, provider, device, project, branch, role, since, until, commands, kind, conversation)
    ):
        raise typer.BadParameter("Give something to search for, or a filter to list by.", param_hint="QUERY")
    found = opening.history().search(
        " ".join(query or ()),
        limit=limit,
        provider=provider,
        device=device,
        project=project,
        branch=branch,
        role=role,
        since=since,
        until=until,
        mode=mode,
        file=file,
        commands=commands,
        kind=kind,
        conversation=conversation,
        folder=Path.cwd(),
    )
    output.warn(*sync_notices(), *found.notes, *_mistyped_flags(query or (), context))
    if as_json:
        output.emit(found)
    else:
        output.page("\n\n".join(map(_hit, found.results)) or "Nothing found.")


def _mistyped_flags(words: Sequence[str], context: typer.Context) -> Iterator[str]:
    """Warn of words that look like misspelt flags, which would otherwise be searched for silently."""
    flags = [name for parameter in context.command.params for name in parameter.opts]
    for word in (word.partition("=")[0] for word in words if word.startswith("--")):
        from difflib import get_close_matches

        for flag in get_close_matches(word, flags, n=1, cutoff=0.85):
            if flag != word:
                yield f"{line(word)} was searched for as text. Did you mean {flag}?"


def _hit(hit: Hit) -> str:
    snippet, position = "", 0
    for start, end in hit.highlights:
        snippet += safe(hit.snippet[position:start]) + styled(hit.snippet[start:end], MARK)
        position = end
    about = [
        hit.role if hit.kind == "turn" else label_of(hit.kind, hit.outcome),
        when(hit.timestamp),
        hit.provider,
        hit.project,
        devices_of(hit),
    ]
    if hit.superseded:
        about.append(f"superseded by {hit.superseded_by}" if hit.superseded_by else "superseded")
    link = f"  {hit.citation}" if not hit.citation.endswith(hit.record_id) else ""
    caution = ""
    if later := hit.changed_later:
        names = first_few([posixpath.basename(path) for path in later.files], 3)
        caution = f"Later sessions changed {names}; see {later.conversation_id[:36]} ({when(later.timestamp)})"
        caution = f"  {styled(line(caution), DIM)}\n"
    return (
        f"{styled(name_of(hit, 70), BOLD)}  {styled(line(' · '.join(filter(None, about))), DIM)}\n"
        f"  {snippet}{safe(hit.snippet[position:])}\n{caution}"
        f"  {styled(line(f'contextsync read {hit.record_id}{link}'), DIM)}"
    )
