"""The files that an apply or an undo writes. Git gets an index of only those, so it can touch no others."""

import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Set
from pathlib import Path

from contextsync.base.files import file_errors
from contextsync.base.text import storable
from contextsync.snapshots import trees
from contextsync.snapshots.checkout import Checkout
from contextsync.snapshots.trees import Entries, Entry
from sync_protocol.snapshots import SYMBOLIC_LINK


def writes_and_collisions(
    checkout: Checkout,
    moves: Mapping[str, tuple[Entry | None, Entry | None]],
    protected: Set[str],
    target: Iterable[str],
) -> tuple[dict[str, Entry | None], list[str]]:
    """A file on disk that is not what the plan took it to be is ignored, left behind, or hidden from `git status`."""
    _, on_disk = present(checkout, moves, {path: old for path, (old, _) in moves.items()})
    writes = {path: new for path, (_, new) in moves.items() if on_disk.get(path) != new}
    collisions = [
        path for path in writes if trees.is_among(path, protected) or on_disk.get(path) not in (None, moves[path][0])
    ]
    collisions += in_the_way(checkout.folder, writes, on_disk.keys() & writes.keys())
    if any(new and not old for old, new in moves.values()) and checkout.is_set("core.ignoreCase"):
        spellings = Counter(map(_folded, target))
        collisions += [path for path, new in writes.items() if new and spellings[_folded(path)] > 1]
    return writes, sorted(set(collisions))


def present(checkout: Checkout, paths: Iterable[str], known: Entries) -> tuple[Checkout, dict[str, Entry]]:
    """Return an index of those paths that are files now, and its entries."""
    found = [path for path in paths if trees.file_status(checkout.folder, path)]
    if found and checkout.is_set("core.ignoreCase"):
        found = [path for path in found if _has_that_spelling(checkout.folder / path)]
    return trees.index_of_files(checkout, found, known)


def in_the_way(root: Path, writes: Entries, replaceable: Collection[str]) -> list[str]:
    """List the new files whose place is taken: by a folder with other files, or by a file where a folder must be."""
    spelt = set(map(_folded, replaceable))

    def is_taken(path: str) -> bool:
        if above := next((name for name in trees.folders_above(path) if trees.file_status(root, name)), None):
            return above not in replaceable
        if trees.file_status(root, path):
            return path not in replaceable and _folded(path) not in spelt
        inside = (file for file in (root / path).rglob("*") if file.is_symlink() or not file.is_dir())
        return any(file.relative_to(root).as_posix() not in replaceable for file in inside)

    return [path for path, new in writes.items() if new and is_taken(path)]


def check_out(index: Checkout, tree: str) -> None:
    """Replace the files of an index that `present` made by those of a tree."""
    index.run("read-tree", "--reset", "-u", tree)


def exact_bytes(checkout: Checkout, files: Mapping[str, Entry]) -> str:
    """Return a tree of the files without Git's conversions, which may drop line endings or a notebook's output."""
    with file_errors(checkout.folder):
        paths = [path for path, found in files.items() if found.mode != SYMBOLIC_LINK]
        objects = [trees.blob(checkout, path, (checkout.folder / path).read_bytes()) for path in paths]
    trees.write(checkout, objects)
    return trees.with_entries(checkout, "", {found.path: Entry("100644", found.id) for found in objects})


def permissions(root: Path, paths: Iterable[str]) -> dict[str, int]:
    """Git knows only whether a file is executable."""
    statuses = ((path, trees.file_status(root, path)) for path in paths if storable(path) == path)
    return {path: stat.S_IMODE(status.st_mode) for path, status in statuses if status}


def restore_bytes(checkout: Checkout, tree: str, modes: Mapping[str, int]) -> None:
    blobs = {path: found.blob for path, found in trees.files_in(checkout, tree).items()}
    contents = {found.id: found.data for found in trees.read(checkout, dict.fromkeys(blobs.values(), ""))}
    for path, blob in blobs.items():
        with file_errors(file := checkout.folder / path):
            if file.read_bytes() != contents[blob]:
                file.write_bytes(contents[blob])
            if path in modes:
                file.chmod(modes[path])


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _has_that_spelling(file: Path) -> bool:
    names = (unicodedata.normalize("NFC", name) for name in os.listdir(file.parent))  # noqa: PTH208
    return unicodedata.normalize("NFC", file.name) in names
