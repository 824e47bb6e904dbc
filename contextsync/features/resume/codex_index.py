"""Tell Codex of sessions that were written or deleted. Its picker reads an index, which only Codex may change."""

import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from contextsync import __version__
from contextsync.base.programs import NO_WINDOW, find_program
from contextsync.sources.agents.codex import settings

_SECONDS = 20


def update(titles: Mapping[str, str], deleted: Sequence[str] = ()) -> bool:
    """Return whether Codex has been told."""
    if not ((titles or deleted) and settings.has_index()):
        return True
    if not (program := find_program("codex")):
        return False
    with (
        suppress(OSError, ValueError, TypeError),
        subprocess.Popen(
            [program, "app-server"],
            cwd=settings.folder(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=NO_WINDOW,
        ) as server,
    ):
        (limit := threading.Timer(_SECONDS, server.kill)).start()
        try:
            _call(server, "initialize", {"clientInfo": {"name": "contextsync", "version": __version__}})
            _send(server, {"method": "initialized"})
            for session in deleted:
                _call(server, "thread/delete", {"threadId": session})
            for session, title in titles.items():
                _call(server, "thread/name/set", {"threadId": session, "name": title})
            return True
        finally:
            limit.cancel()
    return False


def _call(server: "subprocess.Popen[bytes]", method: str, parameters: object) -> None:
    _send(server, {"id": method, "method": method, "params": parameters})
    assert server.stdout
    while dict(json.loads(server.stdout.readline())).get("id") != method:
        continue


def _send(server: "subprocess.Popen[bytes]", message: object) -> None:
    assert server.stdin
    server.stdin.write(json.dumps(message).encode() + b"\n")
    server.stdin.flush()
