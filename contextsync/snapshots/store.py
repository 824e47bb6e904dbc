"""The snapshots that this device keeps, its own and others', as files beside the library."""

import os
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import repeat
from operator import contains
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from contextsync.base.files import file_errors, make_private_folder, write_file
from contextsync.base.locks import locked
from contextsync.base.paths import Paths
from contextsync.errors import ContextSyncError
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.ledger import FORMAT, Branch, Ledger, Workplace, from_format_1
from contextsync.snapshots.trees import is_among
from sync_protocol.errors import ProtocolError
from sync_protocol.snapshots import Description, GitObject, Kind, read_description, read_part

T = TypeVar("T")

_PATIENCE_SECONDS = 900
_MOST_ENDED = 1000
_read_description = lru_cache(1000)(read_description)
"""One push opens the store several times."""


class Store:
    def __init__(self, paths: Paths, kind: Kind = "snapshots") -> None:
        self.kind, self.folder = kind, paths.folder / kind
        self.scratch = self.folder / "scratch"
        self._file, self._files = self.folder / "ledger.json", self.folder / "files"
        self._descriptions: dict[str, Description] = {}
        with file_errors(self._file):
            self._saved = self._file.read_bytes() if self._file.exists() else msgspec.json.encode(Ledger())
        try:
            fields = msgspec.json.decode(self._saved, type=dict[str, Any])
            if fields["format"] > FORMAT:
                raise ContextSyncError("A later release has kept snapshots here. To use them, upgrade contextsync.")
            self.ledger = msgspec.convert(from_format_1(fields) if fields["format"] == 1 else fields, Ledger)
        except (msgspec.DecodeError, LookupError, TypeError) as error:
            raise ContextSyncError(
                f"{self._file} is damaged. Delete it: the next sync reads the snapshots from the vault again."
            ) from error
        if fields["format"] == 1:
            self._work_out_descent()

    def _work_out_descent(self) -> None:
        """Format 1 kept only a checkout's history. What it had set aside was no longer in the checkout."""
        for place in self.ledger.workplaces.values():
            for found in self.described(*place.history):
                place.branches[found.branch] = Branch(
                    () if found.id in self.ledger.ended else (found.id,),
                    f"{found.ancestors} {found.name}".strip(),
                    is_applied=found.id not in self.ledger.kept,
                    taken=found.id,
                )

    def save(self) -> None:
        if (data := msgspec.json.encode(self.ledger)) != self._saved:
            write_file(self._file, data)
            self._saved = data

    def has(self, name: str) -> bool:
        return (self._files / name).exists()

    def read(self, name: str) -> bytes:
        with file_errors(file := self._files / name):
            return file.read_bytes()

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
                self._descriptions[name] = _read_description(self.read(name))
        return [self._descriptions[name] for name in names if name in self._descriptions]

    def objects(self, *parts: str) -> Iterator[GitObject]:
        return (found for part in parts for found in read_part(self.read(part)))

    def is_whole(self, snapshot: Description) -> bool:
        return all(map(self.has, snapshot.parts))

    def discard_damaged(self, parts: Iterable[str]) -> None:
        """Delete the copies that cannot be read, so that they are fetched or made again."""
        for part in filter(self.has, parts):
            try:
                deque(self.objects(part), 0)
            except ProtocolError:
                (self._files / part).unlink(missing_ok=True)

    def listed(self) -> list[Description]:
        """Return this device's snapshots, and those in the vault."""
        return self.unbanned(name for index in self.ledger.indexes() for name in index.snapshots)

    def everything(self) -> list[Description]:
        names = [name for index in self.ledger.indexes() for name in index.snapshots]
        return self.unbanned([*names, *(name for place in self.ledger.workplaces.values() for name in place.history)])

    def unbanned(self, names: Iterable[str]) -> list[Description]:
        banned = self.ledger.all_banned()
        return [found for found in self.described(*dict.fromkeys(names)) if banned.isdisjoint((found.id, *found.parts))]

    def ends(self) -> list[Description]:
        """Return the listed snapshots from which no other descends, but for those that were ended by other means."""
        ended = {name for index in self.ledger.indexes() for name in (*index.ended, *index.dismissed)}
        return [found for found in latest_of(self.listed()) if found.id not in ended]

    def end_ancestors(self, leaving: Sequence[Description]) -> None:
        """Call it before snapshots are deleted, so that an earlier one is never taken for the end of its line."""
        names = {name for found in leaving for name in found.ancestors.split()}
        earlier = (found.id for found in self.listed() if found.name in names and found not in leaving)
        self.ledger.ended = list(dict.fromkeys([*self.ledger.ended, *earlier]))[-_MOST_ENDED:]

    def delete(self, names: Iterable[str], *, takes_again: bool = False) -> None:
        """Delete some of this device's. With `takes_again`, a branch whose latest goes gets another if it may."""
        if not (names := set(names) & self.ledger.kept.keys()):
            return
        self.end_ancestors(self.described(*names))
        self.ledger.kept = {name: folder for name, folder in self.ledger.kept.items() if name not in names}
        self.ledger.ended = [name for name in self.ledger.ended if name not in names]
        for place in self.ledger.workplaces.values():
            for branch, record in place.branches.items():
                if takes_again and not names.isdisjoint(record.latest):
                    place.branches[branch], place.fingerprint = replace(record, latest=()), ""
                    (place.tips or {}).pop(branch, None)

    def join_worktrees(self, place: Workplace, checkout: Checkout, branch: str) -> None:
        """A branch takes its descent along when another worktree checks it out, or when its own is removed."""
        place.repository = checkout.common_dir.resolve().as_posix()
        for folder, other in self.ledger.workplaces.items():
            if other is not place and other.repository == place.repository:
                is_removed = not os.path.exists(folder)  # noqa: PTH110 - Path's can raise.
                for name in [name for name in other.branches if name and (name == branch or is_removed)]:
                    place.branches[name] = record = other.branches.pop(name)
                    place.history = list(dict.fromkeys([*place.history, *record.latest]))
                    place.stands_for |= {name: other.stands_for[name]} if name in other.stands_for else {}
                    place.private |= other.private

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
def changing(paths: Paths, kind: Kind = "snapshots", *, wait: float = _PATIENCE_SECONDS) -> Iterator[Store]:
    """This lock is not that of sync, so that a large snapshot never holds up the talk."""
    make_private_folder(paths.folder / kind)
    busy = f"Another contextsync process is still busy with {kind}. Try again when it has finished."
    with locked(paths.folder / kind / "lock", wait=wait, busy=busy):
        store = Store(paths, kind)
        store.prepare()
        before = msgspec.json.encode(store.ledger)
        yield store
        store.save()
        if msgspec.json.encode(store.ledger) != before:
            store.sweep()


def latest_of(snapshots: Sequence[Description]) -> list[Description]:
    """Keep those from which none of the others descends."""
    # The longest ancestry names nearly all the others, so few searches go beyond it.
    ancestries = sorted((found.ancestors for found in snapshots), key=len, reverse=True)
    return [found for found in snapshots if not any(map(contains, ancestries, repeat(found.name)))]


def workplace_at(ledger: Ledger, root: Path, project: str) -> Workplace:
    with file_errors(root):
        inode, made = (root / ".git").lstat().st_ino, root / ".git/description"
        identity = f"{inode} {made.stat().st_mtime_ns if made.exists() else ''}"  # A new clone may reuse the inode.
    for folder, moved in list(ledger.workplaces.items()):
        if moved.identity == identity and made.exists() and not os.path.exists(folder):  # noqa: PTH110
            ledger.workplaces[root.as_posix()] = ledger.workplaces.pop(folder)
            ledger.kept = {name: root.as_posix() if old == folder else old for name, old in ledger.kept.items()}
    place = ledger.workplaces.get(root.as_posix())
    if not place or place.identity not in (identity, str(inode)):  # Format 1 noted only the inode.
        place = ledger.workplaces[root.as_posix()] = Workplace(identity, project)
    place.identity, place.project = identity, project
    return place


def as_held(snapshot: Description, history: Iterable[Description]) -> Description:
    """An apply leaves alone the files that stayed behind, so a checkout has those as in the snapshot before."""
    held = replace(snapshot, changes=(), staged=())
    for found in (*filter(snapshot.descends_from, history if snapshot.staying else ()), snapshot):
        staying = found.staying
        changes, staged = (
            tuple(sorted({*own, *(change for change in before if is_among(change.path, staying))}))
            for own, before in ((found.changes, held.changes), (found.staged, held.staged))
        )
        held = replace(held, changes=changes, staged=staged)
    return held
