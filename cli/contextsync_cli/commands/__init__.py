"""Each module is named after its command, and has a Typer named `app`."""
