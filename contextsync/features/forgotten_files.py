"""The files outside the library that hold a forgotten text: our own copies, and the originals in the inbox."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from contextsync.base.paths import Paths
from contextsync.features.resume import writing
from contextsync.importing.scan import watched_stores
from contextsync.library.device import written_sessions
from contextsync.library.storage.database import Library

_CHUNK_BYTES = 1 << 22


def delete_unopened(db: Library, paths: Paths, text: str) -> None:
    """Delete the sessions that `resume` wrote, and that are still as it wrote them."""
    (paths.folder / "brief.md").unlink(missing_ok=True)
    written = [found for found in written_sessions.load(db).values() if found.size]
    files = [store.path for store in watched_stores(db, [], [])[0]] if written else []
    for found in written:
        # Gemini CLI's file names hold only the start of a session's id.
        for file in (file for file in files if found.session[:8] in file.name):
            with suppress(OSError):
                if file.stat().st_size == found.size and _file_holds(file, found.session) and _file_holds(file, text):
                    file.unlink()
                    writing.forget(db, found.session)


def in_inbox(paths: Paths, text: str) -> Iterator[str]:
    for file in sorted(paths.inbox.rglob("*")):
        with suppress(OSError, RuntimeError, zipfile.BadZipFile):
            if file.is_file() and _file_holds(file, text):
                yield str(file)


def _file_holds(file: Path, text: str) -> bool:
    if not zipfile.is_zipfile(file):
        with file.open("rb") as stream:
            return _holds(stream, text)
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            with archive.open(member) as content:
                if _holds(content, text):
                    return True
    return False


def _holds(stream: IO[bytes], text: str) -> bool:
    """Look for it as it is, and as JSON spells it."""
    cases = {text, text.lower(), text.upper(), text.title()}
    forms = {
        form.encode().lower()
        for case in cases
        for form in (case, json.dumps(case)[1:-1], json.dumps(case, ensure_ascii=False)[1:-1])
    }
    tail = b""
    for chunk in iter(partial(stream.read, _CHUNK_BYTES), b""):
        data = tail + chunk.lower()
        if any(form in data for form in forms):
            return True
        tail = data[-max(map(len, forms)) :]
    return False
