"""Where contextsync keeps its state."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from contextsync.errors import ContextSyncError, UsageError

DEFAULT_PROFILE = "default"
_PROFILE_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class Paths:
    """The files of one profile. Asking for them creates nothing."""

    home: Path
    profile: str

    @property
    def settings(self) -> Path:
        return self.home / "settings.toml"

    @property
    def models(self) -> Path:
        return self.home / "models"

    @property
    def folder(self) -> Path:
        return self.home / "profiles" / self.profile

    @property
    def library(self) -> Path:
        return self.folder / "library.db"

    @property
    def mirror(self) -> Path:
        return self.folder / "mirror.git"

    @property
    def key(self) -> Path:
        return self.folder / "key"

    @property
    def token(self) -> Path:
        return self.folder / "mcp-token"

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"


def locate(profile: str | None, home: str | os.PathLike[str] | None) -> Paths:
    profile = profile or os.environ.get("CONTEXTSYNC_PROFILE") or DEFAULT_PROFILE
    if not _PROFILE_NAME.fullmatch(profile):
        raise UsageError(f"{profile!r} cannot name a profile. Use up to 64 letters, digits, '.', '-' or '_'.")
    home = home or os.environ.get("CONTEXTSYNC_HOME") or _default_home()
    return Paths(Path(home).expanduser().absolute(), profile)


def _default_home() -> Path:
    import platformdirs

    return platformdirs.user_data_path("contextsync", appauthor=False)


def make_private_folder(folder: Path) -> None:
    with file_errors(folder):
        for missing in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
            missing.mkdir(mode=0o700, exist_ok=True)


def write_file(path: Path, data: bytes | Iterable[bytes], *, mode: int = 0o600) -> None:
    """Replace a file in one step, so that a crash leaves either the old content or the new."""
    with file_errors(path):
        path = path.resolve()  # A link stays a link.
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
