"""How a client reaches the HTTP server."""

from contextsync.home import Paths, file_errors, make_private_folder, write_file
from contextsync.library.locks import locked

DEFAULT_PORT = 8765


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}/mcp"


def bearer_token(paths: Paths) -> str:
    """Return the profile's token, making it the first time. Deleting its file revokes it."""
    from contextsync.loopback import new_token

    make_private_folder(paths.folder)
    lock = paths.token.with_suffix(".lock")
    with locked(lock, wait=10, busy="The token is being created. Try again."), file_errors(paths.token):
        if not (paths.token.exists() and paths.token.read_text().strip()):
            write_file(paths.token, new_token().encode())
        return paths.token.read_text().strip()
