"""The viewer's routes. They only read, and are private to its page."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from contextsync.errors import ContextSyncError, NotFoundError, UsageError
from contextsync.history import History
from contextsync.servers import access, loopback
from contextsync.servers.viewer.markup import render

DEFAULT_PORT = 8766

_TURNS_AROUND = 40
_FILTERS = ("provider", "device", "project", "since")
_STATIC = {"app.js": "text/javascript", "style.css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}


def serve(history: History, port: int | None, announce: Callable[[str], None]) -> None:
    # The token stays in the address. A cookie would be sent to every other port of this machine too.
    token = access.token(history.paths.folder / "viewer-token")
    loopback.serve(
        build(history, token),
        DEFAULT_PORT if port is None else port,
        token,
        lambda bound: announce(f"http://{loopback.HOST}:{bound}/?token={token}"),
        token_in_query=True,
    )


def build(history: History, token: str) -> Starlette:
    def page(_: Request) -> Response:
        return Response(_static("index.html").replace("TOKEN", token), headers=_HEADERS, media_type="text/html")

    def static(request: Request) -> Response:
        name = request.url.path.removeprefix("/")
        return Response(_static(name), headers=_HEADERS, media_type=_STATIC[name])

    def overview(_: Request) -> Response:
        return _json({"stats": history.stats(), "activity": history.activity(), "sync": history.sync.status()})

    def search(request: Request) -> Response:
        asked, limit = request.query_params, _number(request, "limit", 30)
        filters: dict[str, Any] = {name: asked.get(name) for name in _FILTERS}
        if query := asked.get("q", "").strip():
            return _json(history.search(query, limit=limit, role=asked.get("role"), **filters))
        return _json({"conversations": history.conversations(limit=limit, **filters)})

    def read(request: Request) -> Response:
        asked = request.query_params
        if record := asked.get("record"):
            transcript = history.read(record, context=_TURNS_AROUND)
        else:
            transcript = history.show(asked.get("conversation", ""), limit=2 * _TURNS_AROUND)
        turns = [vars(message) | {"text": None, "html": render(message.text)} for message in transcript.messages]
        return _json(vars(transcript) | {"messages": turns})

    def asset(request: Request) -> Response:
        found = history.asset(request.query_params.get("id", ""))
        manner = "inline" if found.media_type.startswith("image/") else "attachment"
        disposition = {"Content-Disposition": f"{manner}; filename*=UTF-8''{quote(found.name, safe='')}"}
        return Response(found.data, headers=_HEADERS | disposition, media_type=found.media_type)

    def failure(_: Request, error: Exception) -> Response:
        status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UsageError) else 500
        return _json({"error": str(error)}, status)

    routes = [Route("/", page), *(Route(f"/{name}", static) for name in _STATIC)]
    routes += [Route(f"/api/{handler.__name__}", handler) for handler in (overview, search, read, asset)]
    return Starlette(routes=routes, exception_handlers={ContextSyncError: failure})


def _static(name: str) -> str:
    return (files("contextsync.servers.viewer") / "static" / name).read_text(encoding="utf-8")


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS, media_type="application/json")


def _number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, "")
    return min(int(text[:6]), 1000) if text.isdecimal() else default
