"""settings.toml, which all profiles share. A change takes effect with the next operation."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from contextsync.base.files import file_errors, write_file
from contextsync.base.text import decode
from contextsync.errors import ContextSyncError

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]
Days = Annotated[int, msgspec.Meta(ge=0)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt name is refused: ignoring a redaction pattern would store a secret."""


class Redaction(_Section, frozen=True):
    patterns: tuple[str, ...] = ()


class Sync(_Section, frozen=True):
    timeout: Seconds = 30


class Assets(_Section, frozen=True):
    max_mib: Annotated[int, msgspec.Meta(ge=0, le=500)] = 10


class Background(_Section, frozen=True):
    sync: bool = True
    sync_interval: Annotated[int, msgspec.Meta(ge=60)] = 60


class Notices(_Section, frozen=True):
    stale_device_days: Days = 14
    old_export_days: Days = 30


class ChatGptLive(_Section, frozen=True):
    transport: Literal["browser", "direct"] = "browser"
    browser: str = ""
    pause: Annotated[float, msgspec.Meta(ge=0, le=600)] = 1
    timeout: Seconds = 20
    daemon_minutes: Annotated[int, msgspec.Meta(ge=0)] = 0


class Search(_Section, frozen=True):
    mode: Literal["lexical", "hybrid"] = "lexical"


class Snapshots(_Section, frozen=True):
    include: tuple[str, ...] = ()


class Settings(_Section, frozen=True):
    redaction: Redaction = Redaction()
    search: Search = Search()
    sync: Sync = Sync()
    assets: Assets = Assets()
    background: Background = Background()
    snapshots: Snapshots = Snapshots()
    notices: Notices = Notices()
    chatgpt_live: ChatGptLive = ChatGptLive()


_DEFAULTS = Settings()


def load_settings(path: Path) -> Settings:
    with file_errors(path):
        if not path.exists():
            return _DEFAULTS
        data = path.read_bytes()
    try:
        return _parsed(data)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ContextSyncError(f"{path} is not valid: {error}. Correct that line, or remove it.") from error


@lru_cache(maxsize=1)
def _parsed(data: bytes) -> Settings:
    return msgspec.toml.decode(decode(data, "strict"), type=Settings)


def prefer_hybrid(path: Path) -> None:
    """Set the search mode, keeping all else in the file as it is."""
    import tomlkit

    load_settings(path)  # Raise for a faulty file, instead of overwriting it.
    document = tomlkit.parse(decode(path.read_bytes()) if path.exists() else "")
    document.setdefault("search", {})["mode"] = "hybrid"
    write_file(path, tomlkit.dumps(document).encode())
