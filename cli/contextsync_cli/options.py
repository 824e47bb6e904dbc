"""The options that many commands share."""

import os
from typing import Annotated

import typer


def _use_profile(name: str | None) -> None:
    # Through the environment, the choice holds wherever it stands in the command, and in child processes.
    if name:
        os.environ["CONTEXTSYNC_PROFILE"] = name


Profile = Annotated[
    str | None,
    typer.Option("--profile", metavar="NAME", callback=_use_profile, help="A separate library with its own vault."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]

Provider = Annotated[str | None, typer.Option(metavar="NAME", help="Only this provider, such as claude-code.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="Only what this device imported.")]
Project = Annotated[str | None, typer.Option(metavar="NAME", help="Only this project: shop, or acme/shop.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="From this date or span: 2026-03-14, 7d.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to and including this date or span.")]


def examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  contextsync {command}" for command in commands)
