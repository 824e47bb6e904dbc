"""GitPython, with a time limit on every command. It is slow to import: call `programs.require_git` first.

Its command interface is used, and not its object model, which knows only SHA-1 repositories.
"""

import os
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import git

# Git sets these for its hooks. They would point a command at another repository than the one it was given.
_REDIRECTING_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_ENVIRONMENT_LOCK = threading.Lock()


class GitError(Exception):
    """A command failed or ran out of time. The message is what Git said."""


class Git(git.Git):
    """Each command returns its output as bytes, or raises GitError."""

    def __init__(self, program: str, folder: Path, seconds: float) -> None:
        super().__init__(folder)
        self._program, self._seconds = program, seconds

    def execute(self, command: Sequence[Any], **options: Any) -> bytes:  # type: ignore[override]
        try:
            with _without_redirection():
                process = super().execute([self._program, *command[1:]], as_process=True, **options)
            # GitPython's own `kill_after_timeout` is not available on Windows.
            output, complaint = process.communicate(timeout=self._seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            raise GitError("It took too long.") from None
        except (git.GitCommandNotFound, OSError, ValueError) as error:
            raise GitError(str(error)) from error
        if process.returncode:
            raise GitError(complaint.decode(errors="replace").strip()[-2000:])
        return bytes(output)


@contextmanager
def _without_redirection() -> Iterator[None]:
    """GitPython can add variables for a command but not remove any, so they are unset while it starts."""
    with _ENVIRONMENT_LOCK:
        removed = {name: os.environ.pop(name) for name in _REDIRECTING_VARIABLES if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(removed)
