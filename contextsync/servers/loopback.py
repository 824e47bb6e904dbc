"""What both HTTP servers share: loopback only, and a token on every request."""

import hmac
import socket
import sys
from collections.abc import Callable

import uvicorn
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from contextsync.errors import ContextSyncError

HOST = "127.0.0.1"


def serve(app: ASGIApp, port: int, token: str, announce: Callable[[int], None], *, token_in_query: bool) -> None:
    """Serve until interrupted. `announce` gets the port once connections are accepted."""
    with socket.socket() as listener:
        if sys.platform != "win32":  # On Windows, SO_REUSEADDR would let another program take over the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((HOST, port))
            listener.listen()
        except OSError as error:
            raise ContextSyncError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from error
        port = listener.getsockname()[1]
        announce(port)
        # No access log: it would hold queries and the token.
        config = uvicorn.Config(
            _guarded(app, port, token, token_in_query=token_in_query),
            log_level="warning",
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run(sockets=[listener])


def _guarded(app: ASGIApp, port: int, token: str, *, token_in_query: bool) -> ASGIApp:
    """Check the token, Host and Origin, since a web page can reach loopback by DNS rebinding or across origins."""
    hosts = {f"{HOST}:{port}", f"localhost:{port}"}
    origins = {None, *(f"http://{host}" for host in hosts)}

    def refusal(request: HTTPConnection) -> PlainTextResponse | None:
        if request.headers.get("host") not in hosts or request.headers.get("origin") not in origins:
            return PlainTextResponse("Only this machine's own programs may ask.", 403)
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("token", "") if token_in_query else ""
        if not hmac.compare_digest(given.encode(), token.encode()):
            return PlainTextResponse("The token is missing or wrong.", 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        refused = None if scope["type"] == "lifespan" else refusal(HTTPConnection(scope))
        await (refused or app)(scope, receive, send)

    return guard
