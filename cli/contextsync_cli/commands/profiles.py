"""`profiles`: keep work and personal apart."""

from pathlib import Path
from typing import Annotated

import typer

from contextsync.base.paths import locate
from contextsync.features import profiles
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples

app = typer.Typer()


@app.command("profiles", epilog=examples("profiles", "profiles --profile work --release ~/work/oss"))
def list_profiles(
    release: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Give up this profile's claim to it.")] = None,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """List the profiles, with their folders and vaults."""
    if release:
        profiles.release(opening.profile(), release)
    found = profiles.summaries(locate(opening.chosen_profile, None))
    rows = [
        (
            p.name + (" *" if p.current else ""),
            p.conversations,
            p.vault or "none",
            ", ".join(
                [*p.folders, *(p.projects if not p.folders else ()), *(["all future projects"] if p.all_future else [])]
            ),
        )
        for p in found
    ]
    lines = output.table([("PROFILE", "CHATS", "VAULT", "TAKES"), *rows]) if rows else ["There is no library yet."]
    output.report({"profiles": found}, *lines, as_json=as_json)
