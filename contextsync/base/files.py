"""Write our own files: privately, atomically, and with errors that name them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from contextsync.errors import ContextSyncError


def make_private_folder(folder: Path) -> None:
    with file_errors(folder):
        for missing in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
            missing.mkdir(mode=0o700, exist_ok=True)


def write_file(path: Path, data: bytes | Iterable[bytes], *, mode: int = 0o600) -> None:
    """Replace a file in one step, so that a crash leaves either the old content or the new."""
    with file_errors(path):
        path = path.resolve()  # Write through a symbolic link, rather than replacing it.
        if path.exists() and not path.is_file():
            raise ContextSyncError(f"{path} is not a regular file, and was left alone. Name a file to write.")
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.writelines([data] if isinstance(data, bytes) else data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ContextSyncError(
            f"Cannot use {path}: {error.strerror or error}. Check its permissions and the free disk space."
        ) from error
