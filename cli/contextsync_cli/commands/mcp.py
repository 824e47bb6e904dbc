"""`mcp`: serve assistants."""

import gc
import threading
from pathlib import Path
from typing import Annotated

import typer

from contextsync_cli import opening, output
from contextsync_cli.options import Profile, examples

app = typer.Typer()


@app.command(epilog=examples("mcp", "mcp --http --port 8765"))
def mcp(
    read_only: Annotated[bool, typer.Option("--read-only", help="Hide context_save.")] = False,
    no_sync: Annotated[bool, typer.Option("--no-sync", help="Do not pull or push in the background.")] = False,
    own_folders: Annotated[
        bool, typer.Option("--own-folders", help="Offer nothing outside this profile's folders.")
    ] = False,
    private: Annotated[bool, typer.Option("--private", help="Also answer from what may not leave, marked.")] = False,
    http: Annotated[bool, typer.Option("--http", help="Serve all clients over HTTP, on loopback only.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="For --http. By default, 8765.")] = None,
    _profile: Profile = None,
) -> None:
    """Serve the history to an assistant, over MCP."""
    from contextsync.features import profiles
    from contextsync.servers.mcp.server import build, serve_http
    from contextsync.worker import leases

    history = opening.history(may_create=True)
    if own_folders and http:
        raise typer.BadParameter("Over HTTP a client's folder is not known.", param_hint="--own-folders")
    with opening.profile().searching() as db:
        is_limited = own_folders or (profiles.has_folders(db) and not private)
        is_out_of_scope = is_limited and (http or not profiles.serves(db, history.paths, str(Path.cwd())))
    server = build(
        history, read_only=read_only, is_out_of_scope=is_out_of_scope, has_folder=not http, shows_private=private
    )
    gc.freeze()  # The SDK has made so many objects that a full collection would outlast a search.
    done, kind = threading.Event(), leases.WITHOUT_SYNC if no_sync else leases.WITH_SYNC
    (holder := threading.Thread(target=leases.hold, args=(history.paths.folder, kind, done.wait))).start()
    try:
        if http:
            serve_http(server, history.paths, port, announce=output.warn)
        else:
            server.run()
    finally:
        done.set()
        holder.join()
