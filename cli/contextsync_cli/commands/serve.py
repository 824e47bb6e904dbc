"""`serve`: the viewer."""

from typing import Annotated

import typer

from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, examples

app = typer.Typer()


@app.command(epilog=examples("serve --open"))
def serve(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, 8766.")] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Also open it in your browser.")] = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Browse and search the history in a local web page."""
    from contextsync.servers.viewer import app as viewer

    def announce(link: str) -> None:
        output.report({"url": link}, link, as_json=as_json)
        if open_browser:
            typer.launch(link)

    viewer.serve(opening.history(), port, announce)
