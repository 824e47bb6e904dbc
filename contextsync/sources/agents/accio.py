"""Accio Work. No real file has been seen, so the reader assumes as little as it can."""

import re
from collections.abc import Iterator
from pathlib import Path

from contextsync.errors import SourceError
from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.json_files import modified, parse_json, side_text
from contextsync.sources.located import LocatedAgent
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import dig

_ENDING = ".messages.jsonl"
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


class Accio(LocatedAgent):
    name = "accio"
    product = "Accio Work"
    patterns = (f"accounts/*/agents/*/sessions/*{_ENDING}",)

    def places(self, home: Home) -> list[Path]:
        return [home.path / ".accio"]

    def is_store(self, path: Path) -> bool:
        return path.parts[-6:-4] != ("accounts", "guest")

    def files(self, store: Path) -> list[Path]:
        stem = store.name.removesuffix(_ENDING)
        return [store, store.with_name(f"{stem}.meta.jsonc"), store.with_name(f"{stem}.messages.meta.jsonc")]

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        described = next(filter(None, map(side_text, self.files(store)[1:])), "")
        meta = parse_json(_STRING_OR_COMMENT.sub(lambda match: match[1] or "", described))
        chat = Chat(self.name, store.name.removesuffix(_ENDING), title=dig(meta, "title"))
        chat.updated = dig(meta, "updatedAt") or modified(store)
        has_role = set()
        for line in resuming.records(store, chat, cursor, tally):
            has_role.add("role" in line)
            chat.take(line.get("role"), line.get("content"))
        if has_role == {False}:
            raise SourceError(
                f"{store} does not say who spoke, so its format is unknown. Upgrading contextsync may help."
            )
        return chat.finish(tally)
