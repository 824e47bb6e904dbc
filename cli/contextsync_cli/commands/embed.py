"""`embed`: build the vectors for hybrid search."""

from typing import Annotated

import typer

from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, Yes, examples
from contextsync_cli.output import count

app = typer.Typer()


@app.command(
    epilog=examples("embed", "embed --rerank", "embed --endpoint http://localhost:11434 --model nomic-embed-text")
)
def embed(
    model: Annotated[
        str | None, typer.Option(metavar="NAME|FOLDER", help="By default wordllama, which needs no download.")
    ] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Ollama or an OpenAI-compatible API. It will see your text.")
    ] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Start again from nothing.")] = False,
    rerank: Annotated[
        bool | None,
        typer.Option("--rerank/--no-rerank", help="Have a second model, of 91 MB, reorder the first results. Slower."),
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Delete the vectors, and stop making them.")] = False,
    _yes: Yes = False,
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Build the vectors for hybrid search, newest first. It can be stopped, and goes on where it was."""
    history = opening.history()
    if off:
        history.drop_vectors()
        output.report({"model": None}, "The vectors are deleted, and search is lexical.", as_json=as_json)
        return
    with output.progress_bar("Embedding") as progress:
        done = history.embed(model=model, endpoint=endpoint, rebuild=rebuild, rerank=rerank, progress=progress)
    output.report(done, f"Embedded {count(done.added, 'message')} with {done.model}.", as_json=as_json)
