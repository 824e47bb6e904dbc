"""The common kind of agent: its stores are the files that match some patterns, in some known places."""

import fnmatch
import logging
import os
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from contextsync.base.text import decode
from contextsync.sources import databases
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.json_files import parse_json
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.timeline import NeedsEverythingError
from contextsync.sources.values import JsonObject, objects_in

_SNIFFED_BYTES = 8 << 20


class LocatedAgent(Agent):
    version = 3
    patterns: tuple[str, ...]
    """Globs for the stores, from any of the places."""

    @abstractmethod
    def places(self, home: Home) -> list[Path]:
        """Return everywhere that the history may be."""

    @abstractmethod
    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        """Like `read`, but it may raise NeedsEverythingError before its first yield."""

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        try:
            yield from self.conversations(store, cursor, tally)
        except NeedsEverythingError:
            cursor.state = b""
            yield from self.conversations(store, cursor, tally)

    def resembles(self, record: JsonObject) -> bool:
        """Tell whether one of a file's first records is this agent's and no other's."""
        return False

    def is_store(self, path: Path) -> bool:
        return True

    def roots(self) -> list[Path]:
        return _existing(self.places(Home.own()))

    def stores(self, root: Path) -> list[Path]:
        if root.is_file():
            return [root]
        places = _existing(self.places(Home(root))) or [root]
        found = [path for place in places for path in self._matching(place, self.patterns)]
        if not found and root not in self.places(Home.own()):
            # The user has named a folder somewhere below the usual place.
            tails = [
                "/".join(parts[n:]) for parts in (p.split("/") for p in self.patterns) for n in range(1, len(parts))
            ]
            found = self._matching(root, tuple(tails))
        return self.choose(found)

    def choose(self, found: list[Path]) -> list[Path]:
        """Leave out the files that repeat others."""
        return found

    def files(self, store: Path) -> list[Path]:
        # Include the WAL, since writes to it do not change the database file's modification time.
        return [store, store.with_name(f"{store.name}-wal")] if store.suffix in databases.SUFFIXES else [store]

    def recognises(self, path: Path) -> bool:
        if path.is_file() and self._resembles_file(path):
            return True
        places = [place for home in (Home.own(), *map(Home, (path, *path.parents))) for place in self.places(home)]
        if path.is_file():
            return any(path.is_relative_to(place) and path in self._matching(place, self.patterns) for place in places)
        is_related = any(path.is_relative_to(place) for place in places) or _existing(self.places(Home(path)))
        stores = self.stores(path)
        return bool(is_related and stores) or any(map(self._resembles_file, stores[:3]))

    def _resembles_file(self, path: Path) -> bool:
        return any(map(self.resembles, _first_records(path, path.stat().st_mtime_ns)))

    def _matching(self, folder: Path, patterns: tuple[str, ...]) -> list[Path]:
        paths = {path for pattern in patterns for path in _files(str(folder), pattern.split("/"))}
        return list(filter(self.is_store, map(Path, sorted(paths))))


class SplitAgent(LocatedAgent):
    """An agent that can spread one conversation over several files. The first stands for them all."""

    @abstractmethod
    def group_of(self, path: Path) -> str: ...

    @abstractmethod
    def root_of(self, store: Path) -> Path: ...

    def choose(self, found: list[Path]) -> list[Path]:
        return [parts[0] for parts in self._grouped(found).values()]

    def parts(self, store: Path) -> list[Path]:
        root = self.root_of(store)
        if root not in self._groups:
            self._groups[root] = self._grouped(self._matching(root, self.patterns))
        parts = self._groups[root].get(self.group_of(store), [])
        return parts if store in parts else [store]

    def files(self, store: Path) -> list[Path]:
        return self.parts(store)

    @cached_property
    def _groups(self) -> dict[Path, dict[str, list[Path]]]:
        return {}

    def _grouped(self, paths: list[Path]) -> dict[str, list[Path]]:
        groups = defaultdict(list)
        for path in sorted(paths, key=lambda path: path.name):
            groups[self.group_of(path)].append(path)
        return groups


def preferring(found: list[Path], ending: str, over: str) -> list[Path]:
    """Where a file exists with both endings, keep one."""
    better = {
        str(path).removesuffix(ending) for path in found if path.name.endswith(ending) and not path.name.endswith(over)
    }
    return [path for path in found if not (path.name.endswith(over) and str(path).removesuffix(over) in better)]


def ancestor(path: Path, generations: int) -> Path:
    return path.parents[min(generations, len(path.parents)) - 1]


def _files(folder: str, pattern: list[str]) -> Iterator[str]:
    """Yield matching files. Path.glob would stat each one again, and would hide an unreadable folder."""
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises when permission is denied.
        return
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing if not entry.name.startswith("._")}
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        logging.getLogger("contextsync").warning("Cannot look in %s. Check its permissions.", folder)
        return
    for entry in map(entries.__getitem__, fnmatch.filter(entries, pattern[0])):
        if len(pattern) > 1:
            yield from _files(entry.path, pattern[1:])
        elif entry.is_file():  # Opening a pipe would hang.
            yield entry.path


def _existing(places: list[Path]) -> list[Path]:
    return list(dict.fromkeys(filter(os.path.isdir, places)))


@lru_cache(maxsize=1)
def _first_records(path: Path, _modified: int) -> list[JsonObject]:
    """Cached, since every agent asks. Only the start is read, as the file may be a huge export."""
    with suppress(OSError), path.open("rb") as file:
        text = decode(file.read(_SNIFFED_BYTES))
        # The first line may be the bad one.
        if not text.lstrip().startswith(("[", "<", "PK")):
            whole = parse_json(text)
            return objects_in(
                [whole] if whole else [parse_json(line) for line in re.split(r"[\r\n]+", text, maxsplit=30)[:30]]
            )
    return []
