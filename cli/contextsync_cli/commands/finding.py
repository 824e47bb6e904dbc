"""Look at the library, and add a note to it."""

import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from contextsync import Conversation, History, Hit, Transcript
from contextsync_cli import output
from contextsync_cli.options import Device, Json, Profile, Project, Provider, Since, Until, Yes, examples
from contextsync_cli.output import BOLD, DIM, MARK, count, line, safe, styled, when

app = typer.Typer()

Expect = Annotated[
    str | None, typer.Option(metavar="VERSION", help="The version of an earlier page, to learn of any change since.")
]


@app.command(
    # So that -word and --some-flag can be part of the query.
    context_settings={"ignore_unknown_options": True},
    epilog=examples(
        'search "what did I decide about Kafka retries?"',
        "search '\"dead letter\" -rabbitmq' --project shop --since 3m",
        "search --file src/auth.py",
        "search --commands docker",
    ),
)
def search(
    context: typer.Context,
    query: Annotated[list[str] | None, typer.Argument(help="A question, keywords, an id or a link.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many passages.")] = 10,
    provider: Provider = None,
    device: Device = None,
    project: Project = None,
    role: Annotated[str | None, typer.Option(metavar="user|assistant", help="Only what one side said.")] = None,
    since: Since = None,
    until: Until = None,
    mode: Annotated[
        str | None, typer.Option(metavar="lexical|hybrid", help="Hybrid adds meaning, after `contextsync embed`.")
    ] = None,
    file: Annotated[str | None, typer.Option(metavar="PATH", help="Find the chats that touched this file.")] = None,
    commands: Annotated[bool, typer.Option("--commands", help="Search the shell commands that agents ran.")] = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Find passages in all your conversations."""
    if query is None and not file:
        raise typer.BadParameter("Give something to search for.", param_hint="QUERY")
    found = History().search(
        " ".join(query or ()),
        limit=limit,
        provider=provider,
        device=device,
        project=project,
        role=role,
        since=since,
        until=until,
        mode=mode,
        file=file,
        commands=commands,
    )
    output.warn(*found.notes, *_mistyped_flags(query or (), context))
    if as_json:
        output.emit(found)
    else:
        output.write("\n\n".join(map(_hit, found.results)) or "Nothing found.")


@app.command(epilog=examples("read 3fa94c01d27be8450a6c --context 5"))
def read(
    record_id: Annotated[str, typer.Argument(help="From a search.")],
    context: Annotated[int, typer.Option(min=0, help="How many turns on either side.")] = 3,
    expect: Expect = None,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Print the turns around a passage."""
    page = History().read(record_id, context=context, expect=expect)
    _print_transcript(page, as_json=as_json)
    for direction, centre in (("Earlier", page.earlier), ("Later", page.later)):
        if centre and not as_json:
            command = f"contextsync read {centre} --context {context} --expect {page.version}"
            output.write(styled(f"{direction}: {command}", DIM))


@app.command(epilog=examples("show https://claude.ai/chat/0b1f6c3e-52d7-4a19-9c55-7e2a8d4f1b60"))
def show(
    conversation: Annotated[str, typer.Argument(help="Its id, link or key, or any of its record ids.")],
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Print a whole conversation."""
    _print_transcript(History().show(conversation), as_json=as_json)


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
    found = History().conversations(
        limit=limit, provider=provider, device=device, project=project, since=since, until=until
    )
    rows = [(when(c.updated), c.provider, c.conversation_id, c.message_count, _name(c, 60)) for c in found]
    lines = output.table([("UPDATED", "PROVIDER", "ID", "MESSAGES", "TITLE"), *rows]) if rows else []
    output.report({"conversations": found}, *lines or ["No conversations. See `contextsync import`."], as_json=as_json)


@app.command(epilog=examples("stats --json"))
def stats(as_json: Json = False, _profile: Profile = None) -> None:
    """Count what the library holds."""
    totals = History().stats()
    size = f"{totals.library_bytes / 1e6:.1f} MB"
    lines = [f"{count(totals.conversations, 'conversation')}, {count(totals.messages, 'message')}, {size}"]
    for heading, counts in (("PROVIDER", totals.providers), ("DEVICE", totals.devices), ("PROJECT", totals.projects)):
        if rows := [(name, f"{n.conversations:,}", f"{n.messages:,}") for name, n in counts.items() if name]:
            lines += ["", *output.table([(heading, "CONVERSATIONS", "MESSAGES"), *rows[:20]])]
    output.report(totals, *lines, as_json=as_json)


@app.command(epilog=examples("paths --profile work"))
def paths(as_json: Json = False, _profile: Profile = None) -> None:
    """Say where the library and the settings are."""
    own = History().paths
    places = {
        name: getattr(own, name) for name in ("home", "profile", "settings", "library", "mirror", "inbox", "token")
    }
    output.report(places, *(f"{name:9}{place}" for name, place in places.items()), as_json=as_json)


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
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if content == "-" else content
    note = History().save(title, text, tags=tags.split(","), project=project, supersedes=supersedes)
    output.report(note, f"Saved note {note.conversation_id}.", as_json=as_json)


def _mistyped_flags(words: Sequence[str], context: typer.Context) -> Iterator[str]:
    """An unknown flag is part of the query, so a misspelt filter would go unnoticed."""
    flags = [name for parameter in context.command.params for name in parameter.opts]
    for word in (word.partition("=")[0] for word in words if word.startswith("--")):
        from difflib import get_close_matches

        for flag in get_close_matches(word, flags, n=1, cutoff=0.85):
            if flag != word:
                yield f"{line(word)} was searched for as text. Did you mean {flag}?"


def _name(named: Conversation | Hit, width: int) -> str:
    return line(named.title or named.opening or "Untitled", width)


def _hit(hit: Hit) -> str:
    snippet, position = "", 0
    for start, end in hit.highlights:
        snippet += safe(hit.snippet[position:start]) + styled(hit.snippet[start:end], MARK)
        position = end
    about = [hit.role, when(hit.timestamp), hit.provider, hit.project, ", ".join(hit.devices)]
    if hit.superseded:
        about.append(f"superseded by {hit.superseded_by}" if hit.superseded_by else "superseded")
    link = f"  {hit.citation}" if not hit.citation.endswith(hit.record_id) else ""
    return (
        f"{styled(_name(hit, 70), BOLD)}  {styled(line(' · '.join(filter(None, about))), DIM)}\n"
        f"  {snippet}{safe(hit.snippet[position:])}\n"
        f"  {styled(line(f'contextsync read {hit.record_id}{link}'), DIM)}"
    )


def _print_transcript(page: Transcript, *, as_json: bool) -> None:
    if page.changed:
        output.warn("This conversation has changed since the page that you read before.")
    if as_json:
        output.emit(page)
        return
    about = [page.provider, page.conversation_id, page.project, ", ".join(page.devices), page.url]
    output.write(styled(_name(page, 200), BOLD), styled(line(" · ".join(filter(None, about)), 400), DIM))
    if page.superseded_by:
        output.say(line(f"Superseded by {page.superseded_by}."))
    for message in page.messages:
        facts = f"{when(message.timestamp)} · {message.record_id}" + " · superseded" * message.superseded
        output.write("", f"{styled(line(message.role), BOLD)}  {styled(facts, DIM)}", safe(message.text))
