"""`doctor`: check the installation."""

from typing import Annotated

import typer

from contextsync.install.doctor import examine
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples

app = typer.Typer()


@app.command("health", hidden=True)
@app.command(epilog=examples("doctor", "doctor --fix"))
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Rebuild the index, and make files private.")] = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Check the installation, and give a remedy for each fault. Also named health."""

    checks = examine(opening.profile(), fix=fix)
    is_sound = all(check.status != "fault" for check in checks)
    lines = [f"{c.status:7}{c.name:12}{c.detail}" + (f"\n{'':19}{c.remedy}" if c.remedy else "") for c in checks]
    output.report({"ok": is_sound, "checks": checks}, *lines, as_json=as_json)
    if not is_sound:
        raise typer.Exit(1)
