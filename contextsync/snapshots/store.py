"""The snapshots that this device keeps, its own and others', as files beside the library."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from contextsync.base.files import file_errors, make_private_folder, write_file
from contextsync.base.locks import locked
from contextsync.base.paths import Paths
from contextsync.errors import ContextSyncError
from sync_protocol.errors import ProtocolError
from sync_protocol.snapshots import Description, GitObject, Index, read_description, read_part

T = TypeVar("T")

_FORMAT = 1
_PATIENCE_SECONDS = 900


class Line(msgspec.Struct):
    """This device's snapshots of one branch in one checkout."""

    id: str
    number: int = 0
    kept: list[str] = []
    """Those that belong in the vault, the oldest first."""
    is_set_aside: bool = False
    current_at: int = 0
    """When the checkout was last seen in the state of the latest."""


class Position(msgspec.Struct, frozen=True):
    branch: str
    head: str


class Undo(msgspec.Struct):
    """How to take an apply back. Its objects are in the checkout's own repository."""

    before: Position
    after: Position
    tip: str
    """Where the branch of `after` was, if it existed."""
    index: str
    files_before: str
    bytes_before: str
    files_after: str
    history: list[str]
    is_complete: bool = False
    permissions: dict[str, int] = {}
    intended: list[str] = []
    """Those that were added with `git add -N`, which a tree cannot hold."""


class Workplace(msgspec.Struct):
    """One checkout."""

    identity: str
    """Tells it from an earlier checkout in the same folder."""
    project: str
    lines: dict[str, Line] = {}
    history: list[str] = []
    """The latest snapshots that were taken or applied here. Later ones may have grown from them."""
    fingerprint: str = ""
    refs: str = ""
    applied_at: int = 0
    undo: Undo | None = None
    position: Position | None = None
    """At the last look, unless snapshots of it have been off since."""
    trouble: str = ""

    def make_latest(self, snapshot: str) -> None:
        self.history = [*(name for name in self.history if name != snapshot), snapshot]


class Shelf(msgspec.Struct):
    """A device's index, as last seen in the vault."""

    key: str = ""
    index: Index = Index()
    commit: str = ""
    trouble: str = ""
    is_saved: bool = False
    """Whether it is kept only here, since the key or the address of the vault changed."""
    to_reseal: bool = False
    doubtful: list[str] = []
    """First seen under a key that had already been replaced."""


class Ledger(msgspec.Struct):
    format: int = _FORMAT
    workplaces: dict[str, Workplace] = {}
    shelves: dict[str, Shelf] = {}
    version: int = 0
    """The highest that this device's index has had."""
    published: Index = Index()
    sent: dict[str, str] = {}
    """This device's refs, each with its commit."""
    adopted: dict[str, int] = {}
    """Its own snapshots that it knows only from the vault, as after a restored backup, and since when."""
    banned: list[str] = []
    outdated: list[str] = []
    """Snapshots, of any device, whose successors it has banned."""
    policy: str = ""
    """A hash of the rules and patterns that its snapshots have passed."""
    replaced_keys: list[str] = []
    """What was sealed under these has been saved, and may be deleted from the remote."""
    trouble: str = ""

    def own(self) -> Index:
        """Return what this device's index should say, under the version that was last published."""
        lines = [line for place in self.workplaces.values() for line in place.lines.values()]
        kept = tuple(sorted({*self.adopted, *(name for line in lines for name in line.kept)}))
        aside = tuple(sorted({*self.outdated, *(name for line in lines if line.is_set_aside for name in line.kept)}))
        return Index(self.published.version, kept, aside, tuple(self.banned))

    def has_unpublished(self) -> bool:
        return self.own() != self.published

    def all_banned(self) -> set[str]:
        return {*self.banned, *(name for shelf in self.shelves.values() for name in shelf.index.banned)}


class Store:
    def __init__(self, paths: Paths) -> None:
        self.folder = paths.snapshots
        self.scratch = self.folder / "scratch"
        self._file, self._files = self.folder / "ledger.json", self.folder / "files"
        self._descriptions: dict[str, Description] = {}
        with file_errors(self._file):
            self._saved = self._file.read_bytes() if self._file.exists() else msgspec.json.encode(Ledger())
        try:
            self.ledger = msgspec.json.decode(self._saved, type=Ledger)
        except msgspec.DecodeError as error:
            raise ContextSyncError(
                f"{self._file} is damaged. Delete it: the next sync reads the snapshots from the vault again."
            ) from error
        if self.ledger.format > _FORMAT:
            raise ContextSyncError("A later release has kept snapshots here. To use them, upgrade contextsync.")

    def save(self) -> None:
        if (data := msgspec.json.encode(self.ledger)) != self._saved:
            write_file(self._file, data)
            self._saved = data

    def has(self, name: str) -> bool:
        return (self._files / name).exists()

    def read(self, name: str) -> bytes:
        with file_errors(self._files / name):
            return (self._files / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
        write_file(self._files / name, data)

    def noted(self, name: str, kind: type[T]) -> T | None:
        """Read a note that only saves work."""
        with suppress(ContextSyncError, msgspec.DecodeError):
            return msgspec.json.decode(self.read(name), type=kind)
        return None

    def note(self, name: str, value: object) -> None:
        with file_errors(self._files), suppress(UnicodeEncodeError):
            (self._files / name).write_bytes(msgspec.json.encode(value))

    def described(self, *names: str) -> list[Description]:
        """Leave out those that are not here."""
        for name in set(names) - set(self._descriptions):
            with suppress(ContextSyncError, ProtocolError):
                self._descriptions[name] = read_description(self.read(name))
        return [self._descriptions[name] for name in names if name in self._descriptions]

    def objects(self, *parts: str) -> Iterator[GitObject]:
        return (found for part in parts for found in read_part(self.read(part)))

    def is_whole(self, snapshot: Description) -> bool:
        return all(map(self.has, snapshot.parts))

    def everything(self) -> list[Description]:
        ledger = self.ledger
        names = [
            *ledger.own().snapshots,
            *(name for shelf in ledger.shelves.values() for name in shelf.index.snapshots),
        ]
        for place in ledger.workplaces.values():
            names += [*place.history, *(place.undo.history if place.undo else ())]
        banned = ledger.all_banned()
        return [found for found in self.described(*dict.fromkeys(names)) if banned.isdisjoint((found.id, *found.parts))]

    def sweep(self) -> None:
        """Delete the files that nothing refers to. A note's name begins with that of its subject."""
        wanted = {name for found in self.everything() for name in (found.id, *found.parts)}
        wanted |= {place.refs for place in self.ledger.workplaces.values()}
        with file_errors(self._files):
            for file in self._files.iterdir():
                if file.name.partition(".")[0] not in wanted - {""}:
                    file.unlink()

    def prepare(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)  # A process that was killed may have left files.
        for folder in (self.scratch, self._files):
            make_private_folder(folder)


@contextmanager
def changing(paths: Paths, *, may_wait: bool = True) -> Iterator[Store]:
    """This lock is not that of sync, so that a large snapshot never holds up the talk."""
    make_private_folder(paths.snapshots)
    busy = "Another contextsync process is still busy with snapshots. Try again when it has finished."
    with locked(paths.snapshots / "lock", wait=_PATIENCE_SECONDS if may_wait else 0, busy=busy):
        store = Store(paths)
        store.prepare()
        before = msgspec.json.encode(store.ledger)
        yield store
        store.save()
        if msgspec.json.encode(store.ledger) != before:
            store.sweep()


def workplace_at(ledger: Ledger, root: Path, project: str) -> Workplace:
    with file_errors(root):
        identity = str((root / ".git").lstat().st_ino)
    place = ledger.workplaces.setdefault(root.as_posix(), Workplace(identity, project))
    if place.identity != identity:
        # The earlier checkout's snapshots may be all that is left of it, so they stay, but nothing grows from them.
        earlier = {f"former {line.id}": replace(line, is_set_aside=True) for line in place.lines.values() if line.kept}
        place = ledger.workplaces[root.as_posix()] = Workplace(identity, project, earlier)
    place.project = project
    return place
