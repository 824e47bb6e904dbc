"""`remove` and `exclusions`: forget or withdraw history, and allow it back."""

from typing import Annotated

import typer

from contextsync import UsageError
from contextsync.features.removals import Removed
from contextsync_cli import opening, output, prompts
from contextsync_cli.options import Json, Profile, Yes, examples
from contextsync_cli.output import count, line
from contextsync_cli.wording import AFTER_A_REMOVAL

app = typer.Typer()
exclusions = typer.Typer(no_args_is_help=True, help="What has been forgotten.")
app.add_typer(exclusions, name="exclusions")
_PREVIEWED = 20


@app.command(epilog=examples("remove --conversation ID", "remove --matching -  < leaked.txt", "remove --project shop"))
def remove(
    conversation: Annotated[str | None, typer.Option(metavar="ID|URL", help="Forget it on every device.")] = None,
    message: Annotated[str | None, typer.Option(metavar="RECORD_ID", help="Forget it on every device.")] = None,
    matching: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="Forget the messages, work and snapshots that hold it. - reads standard input."
        ),
    ] = None,
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="Withdraw this device's copies.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Withdraw this device's copies.")] = None,
    yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Remove history, after a preview. The agents' own files stay as they are."""
    if sum(choice is not None for choice in (conversation, message, matching, provider, project)) != 1:
        raise UsageError("Give exactly one of --conversation, --message, --matching, --provider and --project.")
    withdraws = provider is not None or project is not None
    secret = prompts.secret_text() if matching == "-" else matching

    def confirm(removed: Removed) -> bool:
        for found in removed.conversations[:_PREVIEWED]:
            name = (
                "" if secret and (removed.titles or found.title_is_derived) else found.title
            )  # The title may hold the very text that is being forgotten.
            output.warn(f"  {line(found.provider)}  {line(found.conversation_id)}  {line(name, 70)}")
        output.warn(f"This takes {_extent(removed)}.")
        question = "Withdraw this device's copies?" if withdraws else "Forget on every device, for good?"
        if not prompts.confirm(question, yes=yes):
            output.warn("Nothing was changed.")
            raise typer.Exit(1)
        return True

    history = opening.history()
    if conversation is not None:
        removed = history.removals.forget_conversation(conversation, confirm=confirm)
    elif message is not None:
        removed = history.removals.forget_message(message, confirm=confirm)
    elif secret is not None:
        removed = history.removals.forget_matching(secret, confirm=confirm)
    else:
        removed = history.removals.withdraw(provider=provider, project=project, confirm=confirm)
    lines = [f"Removed {_extent(removed)}." if removed.conversations or removed.snapshots else "Nothing matched."]
    if (removed.conversations or removed.snapshots) and history.sync.status().configured:
        lines.append(AFTER_A_REMOVAL)
    if secret is not None:
        lines.append("Those words are hidden from now on, on every device, until `contextsync exclusions clear`.")
    lines += [f"This original holds them, and was not changed: {output.line(file, 600)}" for file in removed.originals]
    counts: dict[str, object] = {
        "conversations": len(removed.conversations),
        "messages": removed.messages,
        "titles": removed.titles,
    }
    counts |= {"labels": removed.labels} if removed.labels else {}
    counts |= {"snapshots": removed.snapshots} if removed.snapshots else {}
    counts |= {"originals": removed.originals} if removed.originals else {}
    output.report(counts, *lines, as_json=as_json)


@exclusions.command("list", epilog=examples("exclusions list"))
def list_exclusions(as_json: Json = False, _profile: Profile = None) -> None:
    """List what no import may bring back. Only digests are kept."""
    found = opening.history().removals.exclusions()
    rows = [(exclusion.kind, exclusion.conversation_key, exclusion.record_id or "") for exclusion in found]
    lines = output.table([("KIND", "CONVERSATION", "RECORD"), *rows]) if rows else ["Nothing is excluded."]
    output.report({"exclusions": found}, *lines, as_json=as_json)


@exclusions.command(epilog=examples("exclusions clear --conversation ID"))
def clear(
    conversation: Annotated[str | None, typer.Option(metavar="ID|URL", help="By default, everything.")] = None,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Allow forgotten history to be imported again. It restores nothing by itself."""
    cleared = opening.history().removals.clear_exclusions(conversation)
    output.report({"cleared": len(cleared)}, f"Cleared {count(len(cleared), 'exclusion')}.", as_json=as_json)


def _extent(removed: Removed) -> str:
    titles = f" and {count(removed.titles, 'title')}" if removed.titles else ""
    titles += f" and {count(removed.labels, 'label')}" if removed.labels else ""
    talk = f"{count(removed.messages, 'message')}{titles} in {count(len(removed.conversations), 'conversation')}"
    return f"{talk}, and {count(removed.snapshots, 'snapshot')}" if removed.snapshots else talk
