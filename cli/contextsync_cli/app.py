"""Assemble the commands. Only the module that holds the chosen one is loaded."""

from importlib import import_module
from typing import Annotated

import typer

from contextsync import __version__
from contextsync_cli.options import Profile, examples

_MODULES = {
    "setting_up": ("setup", "configure", "uninstall"),
    "finding": ("search", "read", "show", "list", "stats", "paths", "save"),
    "importing": ("import", "sources", "export"),
    "syncing": ("sync",),
    "removing": ("remove", "exclusions", "local-only"),
    "tuning": ("embed", "eval"),
    "serving": ("mcp", "serve", "demo"),
    "continuing": ("resume", "handoff", "start"),
    "maintaining": ("daemon", "doctor", "health", "shell-init"),
}


def build(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        help="One searchable history of your AI chats, synced end-to-end encrypted through Git.",
        epilog=examples("demo", "setup", 'search "what did I decide about Kafka retries?"', "sync --help"),
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    chosen = [module for module, commands in _MODULES.items() if arguments[:1] and arguments[0] in commands]
    for module in chosen or _MODULES:
        app.add_typer(import_module(f"contextsync_cli.commands.{module}").app)
    return app


def with_bare_select(arguments: list[str]) -> list[str]:
    """Typer has no optional values, so `import --select` becomes `import --select=`, which asks."""
    following = [*arguments[1:], "--"]
    return [
        "--select=" if argument == "--select" and after.startswith("--") and "import" in arguments else argument
        for argument, after in zip(arguments, following, strict=False)
    ]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"contextsync {__version__}")
        raise typer.Exit


def _options(
    _profile: Profile = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
