"""Send a search to the finder that suits it, with what the person's folder adds."""

from collections.abc import Callable
from pathlib import Path

from contextsync.base.kinds import COMMAND, PATH, WORK
from contextsync.base.projects import project_of
from contextsync.errors import UsageError
from contextsync.library.storage.database import Library
from contextsync.redaction import Redactor
from contextsync.results import SearchResults
from contextsync.search import finder
from contextsync.search.finder import Request
from sync_protocol.records import TURN

_KINDS = (TURN, *WORK, COMMAND, PATH)


def search(
    db: Library, request: Request, kind: str, file: str, folder: Path | None, redactor: Callable[[], Redactor]
) -> SearchResults:
    if kind and kind not in _KINDS:
        raise UsageError(f"{kind!r} is not a kind. Choose from: {', '.join(_KINDS)}.")
    if file and kind not in ("", TURN):
        raise UsageError("Search either by file or among commands and other work, not both.")
    project = project_of(str(folder)) if folder else None
    request = request._replace(with_findings=not kind, nearby=project.name if project else "")
    if file:
        return finder.find_file(db, file, request)
    if kind == COMMAND:
        return finder.find_commands(db, request)
    if kind not in ("", TURN):
        return finder.find_kind(db, request, kind)
    if folder and project and not kind and Path(project.folder, ".git").exists():
        from contextsync.features.blame import behind_commit

        return finder.find_turns(db, request, behind_commit(db, request.text, folder, redactor))
    return finder.find_turns(db, request)
