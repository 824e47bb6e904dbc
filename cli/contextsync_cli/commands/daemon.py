"""`daemon`: import and sync in the background."""

import typer

from contextsync.daemon import process
from contextsync.install.autostart import service
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples

app = typer.Typer()
background = typer.Typer(
    no_args_is_help=True, help="Import and sync in the background.", epilog=examples("daemon install")
)
app.add_typer(background, name="daemon")


@background.command(epilog=examples("daemon run"))
def run(_yes: Yes = False, _profile: Profile = None) -> None:
    """Work in the foreground, until interrupted."""
    process.run(opening.history().paths)


@background.command(epilog=examples("daemon start"))
def start(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Start it until the next logout."""
    started = process.start(opening.history().paths)
    output.report(started, f"The daemon is running as process {started.pid}.", as_json=as_json)


@background.command(epilog=examples("daemon stop"))
def stop(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Stop it, and the background worker."""
    stopped = process.stop(opening.history().paths)
    output.report({"stopped": stopped}, "Stopped." if stopped else "Nothing was running.", as_json=as_json)


@background.command(epilog=examples("daemon status"))
def status(as_json: Json = False, _profile: Profile = None) -> None:
    """Say whether it is running and installed."""
    paths = opening.history().paths
    now, is_installed = process.status(paths), service(paths).path.exists()
    rows = {
        "Running": f"yes, as process {now.pid}" if now.running else "no",
        "Starts at login": "yes" if is_installed else "no",
        "Inbox": paths.inbox,
        "Log": now.log,
    }
    notices = opening.history().notices() if paths.library.exists() else ()
    outcome = vars(now) | {"installed": is_installed, "inbox": paths.inbox, "notices": notices}
    output.report(outcome, *output.table(rows.items()), *notices, as_json=as_json)


@background.command(epilog=examples("daemon install"))
def install(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Have the system start it now, and at every login."""
    own = service(opening.history().paths)
    warnings = own.install()
    output.warn(*warnings)
    output.report({"path": own.path, "warnings": warnings}, f"Wrote {own.path}.", as_json=as_json)


@background.command(epilog=examples("daemon uninstall"))
def uninstall(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Stop it, and no longer start it at login."""
    paths = opening.history().paths
    removed = service(paths).uninstall()
    process.stop(paths)
    output.report({"removed": removed}, "Removed." if removed else "It was not installed.", as_json=as_json)
