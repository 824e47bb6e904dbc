"""Windsurf, whose conversations are encrypted. Early builds may have kept plain ones as Cursor did."""

from collections.abc import Iterator
from pathlib import Path

from contextsync.sources.agent import Cursor
from contextsync.sources.agents.cursor import editor
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally


class Windsurf(LocatedAgent):
    name = "windsurf"
    product = "Windsurf"
    patterns = ("workspaceStorage/*/state.vscdb",)

    def places(self, home: Home) -> list[Path]:
        return home.editors("Windsurf", "Windsurf - Next")

    def notices(self) -> list[str]:
        count = len(list(Path.home().glob(".codeium/windsurf/cascade/*.pb")))
        return [f"Windsurf has {count} conversations here, but they are encrypted and cannot be read."] if count else []

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        return editor.read(self.name, store, cursor, tally)
