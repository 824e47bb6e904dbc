"""A source plug-in, for an imaginary agent that keeps `me:` and `bot:` lines in ~/.journal/*.txt.

Name it in your package's pyproject.toml, and `contextsync import` finds it:

    [project.entry-points."contextsync.sources"]
    journal = "custom_source:Journal"
"""

from collections.abc import Iterator
from pathlib import Path

from contextsync.plugin import Agent, Chat, Conversation, Cursor, Tally

ROLES = {"me": "user", "bot": "assistant"}


class Journal(Agent):
    name = "journal"
    product = "Journal"

    def roots(self) -> list[Path]:
        return [folder for folder in [Path.home() / ".journal"] if folder.is_dir()]

    def stores(self, root: Path) -> list[Path]:
        return [root] if root.is_file() else sorted(root.glob("*.txt"))

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        chat = Chat(self.name, store.stem, updated=store.stat().st_mtime)
        for line in store.read_text(encoding="utf-8").splitlines():
            speaker, _, text = line.partition(": ")
            chat.say(ROLES.get(speaker), text)
        return chat.finish(tally)
