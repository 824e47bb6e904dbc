"""Where programs keep their files, on all three systems."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from contextsync.base.text import storable
from contextsync.sources.values import text_of

EDITORS = ("Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor", "Windsurf")


@dataclass(frozen=True)
class Home:
    """This user's home folder, or a copy of one. Location variables apply only to the former.

    Each system's places are tried on every system, since the copy may come from any of them.
    """

    path: Path
    is_own: bool = False

    @classmethod
    def own(cls) -> "Home":
        return cls(Path.home(), is_own=True)

    def variable(self, name: str) -> Path | None:
        value = os.environ.get(name) if self.is_own else None
        return Path(value).expanduser().absolute() if value else None

    def folder(self, variable: str, default: str) -> Path:
        return self.variable(variable) or self.path / default

    @property
    def data(self) -> Path:
        return self.folder("XDG_DATA_HOME", ".local/share")

    @property
    def config(self) -> Path:
        return self.folder("XDG_CONFIG_HOME", ".config")

    @property
    def support(self) -> Path:
        return self.path / "Library" / "Application Support"

    @property
    def roaming(self) -> Path:
        return self.folder("APPDATA", "AppData/Roaming")

    @property
    def local(self) -> Path:
        return self.folder("LOCALAPPDATA", "AppData/Local")

    def editors(self, *names: str) -> list[Path]:
        """Return the `User` folders of editors of the VS Code family."""
        folders = [base / name / "User" for base in (self.config, self.support, self.roaming) for name in names]
        servers = {"Code": ".vscode-server", "Code - Insiders": ".vscode-server-insiders", "Cursor": ".cursor-server"}
        return folders + [self.path / servers[name] / "data" / "User" for name in names if name in servers]


def folder_of(uri: object) -> str:
    """Read a path, or a `file:` or remote URI."""
    text = text_of(uri)
    if not re.match(r"[a-z-]{2,}://[^\[\]]*\Z", text):
        return text
    path = storable(unquote(urlsplit(text).path))
    return path[1:].replace("/", "\\") if re.match(r"/[A-Za-z]:", path) else path
