"""How a client reaches an HTTP server of ours."""

import secrets
from pathlib import Path

from contextsync.base.files import file_errors, make_private_folder, write_file
from contextsync.base.locks import locked

DEFAULT_PORT = 8765


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}/mcp"


def token(path: Path) -> str:
    """Return the token in a file, making it the first time. Deleting the file revokes it."""
    make_private_folder(path.parent)
    with locked(path.with_suffix(".lock"), wait=10, busy="The token is being created. Try again."), file_errors(path):
        if not (path.exists() and path.read_text().strip()):
            write_file(path, secrets.token_urlsafe(32).encode())
        return path.read_text().strip()
