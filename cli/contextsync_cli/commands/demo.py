"""`demo`: two throwaway devices."""

import typer

from contextsync_cli import output
from contextsync_cli.options import Json, examples

app = typer.Typer()


@app.command(epilog=examples("demo"))
def demo(as_json: Json = False) -> None:
    """Watch two throwaway devices share one history. No real data is touched."""
    from contextsync_cli.demonstration import run

    outcome = run(output.warn if as_json else output.say)
    if as_json:
        output.emit(outcome)
