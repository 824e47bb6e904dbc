"""Turn on search by meaning during `setup`, without a long wait and without failing for want of a download."""

import subprocess
import sys

from contextsync import ContextSyncError, History, worker
from contextsync.base.settings import prefer_hybrid
from contextsync.search.semantic import choice
from contextsync_cli import opening, output
from contextsync_cli.output import count

Download = subprocess.Popen[bytes]


def begin_download(history: History) -> Download | None:
    """Fetch the model while the rest of `setup` goes on. If that fails, `set_up` tries again and says why."""
    if not choice.has_extra() or _own_choice():
        return None
    program = "import pathlib, sys; from contextsync.search.semantic.models import download"
    program += "; download(sys.argv[1], pathlib.Path(sys.argv[2]))"
    command = [sys.executable, "-P", "-c", program, choice.RECOMMENDED_MODEL, str(history.paths.models)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def set_up(history: History, download: Download | None) -> None:
    choice.require_extra()
    if download and download.poll() is None:
        output.warn("Search by words works now. The model for search by meaning is still being downloaded…")
        download.wait()
    own_choice = _own_choice()
    try:
        _embed(history, None if own_choice else choice.RECOMMENDED_MODEL)
    except ContextSyncError as error:
        if own_choice:
            raise
        later = f"Later, run `contextsync embed --model {choice.RECOMMENDED_MODEL}`"
        if choice.default_model() == choice.RECOMMENDED_MODEL:
            output.warn(str(error), f"Search goes by words alone. {later}, and `setup` again.")
            return
        output.warn(str(error), f"The built-in model, which finds less, is used instead. {later}.")
        _embed(history, None)
    prefer_hybrid(history.paths.settings)


def _own_choice() -> choice.Choice | None:
    with opening.profile().library() as db:
        return choice.recall(db)


def _embed(history: History, model: str | None) -> None:
    """Only the download is waited for, since the person must hear if it fails."""
    if remaining := history.embed(model=model, seconds=0).remaining:
        worker.wake(str(history.paths.folder), worker.TURN)
        output.warn(
            f"Search by words works now. Search by meaning reads {count(remaining, 'older message')} in the "
            "background, and `contextsync sync status` shows how far it is."
        )
