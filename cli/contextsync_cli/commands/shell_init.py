"""`shell-init`: completion and aliases."""

import os
from pathlib import Path
from typing import Annotated

import typer

from contextsync import UsageError
from contextsync_cli import output

app = typer.Typer()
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
