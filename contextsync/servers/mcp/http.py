"""One Streamable HTTP server for all of a machine's clients."""

from collections.abc import Callable

from mcp.server import MCPServer

from contextsync.base.paths import Paths
from contextsync.servers import access, loopback


def serve(server: MCPServer, paths: Paths, port: int | None, announce: Callable[[str], None]) -> None:
    loopback.serve(
        server.streamable_http_app(json_response=True, stateless_http=True),
        access.DEFAULT_PORT if port is None else port,
        access.token(paths.token),
        lambda bound: announce(f"Serving MCP at {access.url(bound)}\nThe bearer token is in {paths.token}"),
        token_in_query=False,
    )
