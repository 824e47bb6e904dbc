"""`export`: write history out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from contextsync import Conversation, History, UsageError
from contextsync.base.files import make_private_folder, write_file
from contextsync.features.export import file_stem, markdown_of, write_assets
from contextsync.library.lookup.transcripts import joined
from contextsync.library.storage import assets
from contextsync_cli import opening, output, prompts, sharing
from contextsync_cli.options import Device, Json, Profile, Project, Provider, Since, Until, Yes, examples
from contextsync_cli.output import count

app = typer.Typer()
_BY_ENDING = {".md": "markdown", ".html": "html", ".htm": "html"}


@app.command(epilog=examples("export --output history.jsonl", "export --conversation 3f2a9c1e --output thread.html"))
def export(
    destination: Annotated[str | None, typer.Argument(metavar="[FILE]", help="The same as --output.")] = None,
    to: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE|FOLDER/", help="By default, standard output.")
    ] = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="jsonl|markdown|html", help="By default jsonl, or by the ending.")
    ] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only this conversation's thread.")] = None,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="For html: also the turns that are kept out of sync.")
    ] = False,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="For html: also pictures, which are not redacted.")
    ] = False,
    provider: Provider = None,
    device: Device = None,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Write conversations as JSON Lines or Markdown, or one thread as a web page to share.

    A folder gets a file for each, with its pictures. `import` reads JSON Lines and pages back.
    """
    target_text = to or destination or ""
    target = Path(target_text) if target_text else None
    if as_json and not target:
        raise UsageError("With --json the report takes standard output, so give --output FILE too.")
    form = form or _BY_ENDING.get(target.suffix.lower() if target else "", "jsonl")
    history = opening.history()
    if form == "html":
        if not conversation:
            raise UsageError("A page holds one thread. Name it with --conversation ID.")
        if target and (target.is_dir() or target_text.endswith(("/", "\\"))):
            raise UsageError("A page is one file. Give its name to --output, such as thread.html.")
        sharing.write_page(
            history, conversation, target, private=include_private, pictures=pictures, yes=yes, as_json=as_json
        )
        return
    thread = history.thread(conversation) if conversation else []
    if thread:
        chosen: Sequence[Conversation] = thread
    else:
        chosen = history.conversations(provider=provider, device=device, project=project, since=since, until=until)
    if target and (target.is_dir() or target_text.endswith(("/", "\\"))):
        _to_folder(history, chosen, target, form, yes=yes, as_json=as_json)
        return
    pieces = [markdown_of(joined(thread))] if thread[1:] and form == "markdown" else history.export(chosen, format=form)
    with opening.profile().library() as db:
        if left_out := sum(len(assets.of_conversation(db, chat.key)) for chat in chosen):
            output.warn(f"Pictures and files ({left_out:,}) are left out. Export to a folder to get them too.")
    if target is None:
        for piece in pieces:
            output.write_document(piece)
        return
    prompts.confirm_replacing(target, yes=yes)
    write_file(target, (piece.encode() for piece in pieces))
    written = {"conversations": len(chosen), "path": target}
    output.report(written, f"Wrote {count(len(chosen), 'conversation')} to {target}.", as_json=as_json)


def _to_folder(
    history: History, chosen: Sequence[Conversation], folder: Path, form: str, *, yes: bool, as_json: bool
) -> None:
    pieces = history.export(chosen, format=form)
    files = [folder / f"{file_stem(chat)}.{'md' if form == 'markdown' else 'jsonl'}" for chat in chosen]
    if (present := sum(map(Path.exists, files))) and not prompts.confirm(f"Replace {count(present, 'file')}?", yes=yes):
        raise typer.Exit(1)
    make_private_folder(folder)
    with opening.profile().library() as db:
        for chat, file, text in zip(chosen, files, pieces, strict=False):
            links = "".join(f"![]({file.stem}/{name})\n" for name in write_assets(db, chat, file.with_suffix("")))
            write_file(file, (text + (links if form == "markdown" else "")).encode())
    written = {"conversations": len(chosen), "path": folder}
    output.report(written, f"Wrote {count(len(chosen), 'conversation')} to {folder}.", as_json=as_json)
