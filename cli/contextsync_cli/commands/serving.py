"""The servers, and the demonstration."""

from typing import Annotated

import typer

from contextsync import History
from contextsync_cli import output
from contextsync_cli.options import Json, Profile, examples

app = typer.Typer()


@app.command(epilog=examples("mcp", "mcp --http --port 8765"))
def mcp(
    read_only: Annotated[bool, typer.Option("--read-only", help="Hide context_save.")] = False,
    no_sync: Annotated[bool, typer.Option("--no-sync", help="Do not pull or push in the background.")] = False,
    http: Annotated[bool, typer.Option("--http", help="Serve all clients over HTTP, on loopback only.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="For --http. By default, 8765.")] = None,
    _profile: Profile = None,
) -> None:
    """Serve the history to an assistant, over MCP."""
    from contextsync.mcp.server import build
    from contextsync.system.daemon import companion

    history = History()
    server = build(history, read_only=read_only)
    with companion(history.paths, sync=not no_sync):
        if http:
            from contextsync.mcp import http as over_http

            over_http.serve(server, history.paths, port, announce=output.warn)
        else:
            server.run()


@app.command(epilog=examples("serve --open"))
def serve(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, 8766.")] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Also open it in your browser.")] = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Browse and search the history in a local web page."""
    from contextsync.viewer import app as viewer

    def announce(link: str) -> None:
        output.report({"url": link}, link, as_json=as_json)
        if open_browser:
            typer.launch(link)

    viewer.serve(History(), port, announce)


@app.command(epilog=examples("demo"))
def demo(as_json: Json = False) -> None:
    """Watch two throwaway devices share one history. No real data is touched."""
    from contextsync_cli.demonstration import run

    outcome = run(output.warn if as_json else output.say)
    if as_json:
        output.emit(outcome)
