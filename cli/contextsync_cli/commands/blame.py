"""`blame` and `fix`: the conversations behind some code, and behind an error."""

import sys
from textwrap import indent
from typing import Annotated

import typer

from contextsync.base.error_lines import error_lines
from contextsync.base.text import decode_any
from contextsync.library.device import keeping
from contextsync.results import Fix, Origin
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, examples
from contextsync_cli.output import BOLD, DIM, line, safe, styled, when

app = typer.Typer()
Limit = Annotated[int, typer.Option(min=1, help="How many conversations.")]


@app.command(epilog=examples("blame src/cart.py:42", "blame src/cart.py", "blame HEAD~2"))
def blame(
    target: Annotated[str, typer.Argument(metavar="FILE[:LINE]|COMMIT", help="In the checkout that you stand in.")],
    limit: Limit = 5,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Find the conversation behind a line, a file or a commit."""
    found = opening.history().blame(target, limit=limit)
    entries = (_entry(o, f"Asked: {line(o.request, 400)}", f"Evidence: {line(o.evidence, 400)}") for o in found)
    _report(found, "\n\n".join(entries) or "Not found: no conversation in the library wrote this.", as_json=as_json)


@app.command(
    context_settings={"ignore_unknown_options": True},
    epilog=examples('fix "undefined: parseCart"', "fix - < build.log"),
)
def fix(
    text: Annotated[list[str], typer.Argument(help="The error, or - to read it from standard input.")],
    limit: Limit = 5,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Find where an error was met before, and what fixed it."""
    found = opening.history().fix(decode_any(sys.stdin.buffer.read()) if text == ["-"] else " ".join(text), limit=limit)
    _report(found, "\n\n".join(map(_fix, found)) or "Not found: this error has not been met before.", as_json=as_json)


def _report(found: list[Fix] | list[Origin], text: str, *, as_json: bool) -> None:
    with opening.profile().library() as db:
        if not found and keeping.kept(db) == keeping.TALK:
            output.warn(
                "This library keeps only the talk. `contextsync import --keep work` keeps edits and errors too."
            )
    if as_json:
        output.emit({"results": found})
    else:
        output.write(text)


def _fix(met: Fix) -> str:
    lines = [f"$ {line(met.command)}"] if met.command else []
    lines += [line(text) for text in (error_lines(met.error) or met.error.split("\n"))[:4]]
    if not met.resolved:
        return _entry(met, *lines, "Never resolved in this conversation.")
    if met.files:
        lines.append(f"Changed: {line(', '.join(met.files), 400)}")
    lines += [f"Ran: {line(command)}" for command in met.commands[-5:]]
    return _entry(
        met, *lines, "Then it worked." if met.files or met.commands else "It worked when tried again, unchanged."
    )


def _entry(found: Fix | Origin, *lines: str) -> str:
    about = " · ".join(filter(None, [when(found.timestamp), found.provider, found.project, ", ".join(found.devices)]))
    body = indent(safe("\n".join(lines)), "  ")
    link = styled(f"contextsync read {found.record_id}", DIM)
    return f"{styled(line(found.title or 'Untitled', 70), BOLD)}  {styled(line(about), DIM)}\n{body}\n  {link}"
