"""The daemon, the doctor and the shell."""

import os
from pathlib import Path
from typing import Annotated

import typer

from contextsync import History, UsageError
from contextsync.system import daemon
from contextsync.system.services import service
from contextsync_cli import output
from contextsync_cli.options import Json, Profile, Yes, examples

app = typer.Typer()
background = typer.Typer(
    no_args_is_help=True, help="Import and sync in the background.", epilog=examples("daemon install")
)
app.add_typer(background, name="daemon")

_ALIASES = {"cs": "contextsync", "css": "contextsync search", "csy": "contextsync sync"}
_SHELLS = {
    "bash": ("alias {}='{}'", 'eval "$(_CONTEXTSYNC_COMPLETE=source_bash contextsync)"'),
    "zsh": (
        "alias {}='{}'",
        # Zsh has no completion until it is loaded, and macOS does not load it.
        "(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }\n"
        'eval "$(_CONTEXTSYNC_COMPLETE=source_zsh contextsync)"',
    ),
    "fish": ("alias {} '{}'", "env _CONTEXTSYNC_COMPLETE=source_fish contextsync | source"),
    "powershell": ("function {} {{ {} @args }}", "contextsync --show-completion | Out-String | Invoke-Expression"),
}


@background.command(epilog=examples("daemon run"))
def run(_yes: Yes = False, _profile: Profile = None) -> None:
    """Work in the foreground, until interrupted."""
    daemon.run(History().paths)


@background.command(epilog=examples("daemon start"))
def start(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Start it until the next logout."""
    started = daemon.start(History().paths)
    output.report(started, f"The daemon is running as process {started.pid}.", as_json=as_json)


@background.command(epilog=examples("daemon stop"))
def stop(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Stop it when its current job is done."""
    stopped = daemon.stop(History().paths)
    output.report({"stopped": stopped}, "Stopped." if stopped else "The daemon was not running.", as_json=as_json)


@background.command(epilog=examples("daemon status"))
def status(as_json: Json = False, _profile: Profile = None) -> None:
    """Say whether it is running and installed."""
    paths = History().paths
    now, is_installed = daemon.status(paths), service(paths).path.exists()
    rows = {
        "Running": f"yes, as process {now.pid}" if now.running else "no",
        "Starts at login": "yes" if is_installed else "no",
        "Inbox": paths.inbox,
        "Log": now.log,
    }
    output.report(
        vars(now) | {"installed": is_installed, "inbox": paths.inbox}, *output.table(rows.items()), as_json=as_json
    )


@background.command(epilog=examples("daemon install"))
def install(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Have the system start it now, and at every login."""
    own = service(History().paths)
    warnings = own.install()
    output.warn(*warnings)
    output.report({"path": own.path, "warnings": warnings}, f"Wrote {own.path}.", as_json=as_json)


@background.command(epilog=examples("daemon uninstall"))
def uninstall(_yes: Yes = False, as_json: Json = False, _profile: Profile = None) -> None:
    """Stop it, and no longer start it at login."""
    paths = History().paths
    removed = service(paths).uninstall()
    daemon.stop(paths)
    output.report({"removed": removed}, "Removed." if removed else "It was not installed.", as_json=as_json)


@app.command("health", hidden=True)
@app.command(epilog=examples("doctor", "doctor --fix"))
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Rebuild the index, and make files private.")] = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Check the installation, and give a remedy for each fault. Also named health."""
    from contextsync.system.doctor import examine

    checks = examine(History(), fix=fix)
    is_sound = all(check.status != "fault" for check in checks)
    lines = [f"{c.status:7}{c.name:12}{c.detail}" + f"\n{'':19}{c.remedy}" * bool(c.remedy) for c in checks]
    output.report({"ok": is_sound, "checks": checks}, *lines, as_json=as_json)
    if not is_sound:
        raise typer.Exit(1)


@app.command("shell-init", epilog='\b\nExample, for ~/.bashrc:\n  eval "$(contextsync shell-init bash)"')
def shell_init(
    shell: Annotated[str | None, typer.Argument(help="bash, zsh, fish or powershell. By default, $SHELL.")] = None,
) -> None:
    """Print completion and the aliases cs, css and csy, for your shell's start-up file."""
    name = shell or Path(os.environ.get("SHELL", "bash")).name
    if name not in _SHELLS:
        raise UsageError(f"{name!r} is not supported. Choose from: {', '.join(_SHELLS)}.")
    alias, completion = _SHELLS[name]
    output.say(*(alias.format(*pair) for pair in _ALIASES.items()), completion)
