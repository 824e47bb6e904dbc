"""Git's objects and trees, read and written in a checkout without touching its files or its index."""

import hashlib
import os
import stat
import struct
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from contextsync.snapshots.checkout import Checkout, separated
from sync_protocol.snapshots import Change, GitObject

SUBMODULE = "160000"
_PACK_TYPES = {"commit": 1, "tree": 2, "blob": 3}


class Entry(NamedTuple):
    mode: str
    blob: str


Entries = Mapping[str, Entry | None]
"""By path. None stands for a file that is not there."""


def entry(mode: str, blob: str) -> Entry | None:
    return Entry(mode, blob) if mode.strip("0") else None


def entries_of(changes: Iterable[Change]) -> dict[str, Entry | None]:
    return {change.path: entry(change.mode, change.blob) for change in changes}


def changes_of(entries: Entries) -> tuple[Change, ...]:
    return tuple(sorted(Change(path, *(found or ())) for path, found in entries.items()))


def tree_of(checkout: Checkout, commit: str) -> str:
    if commit:
        return checkout.text("rev-parse", f"{commit}^{{tree}}")
    return checkout.text("hash-object", "-t", "tree", "--stdin")


def with_entries(checkout: Checkout, tree: str, entries: Entries) -> str:
    """Return a tree that differs from this one, or from nothing, by those entries."""
    if tree and not entries:
        return tree
    index = checkout.with_empty_index()
    if tree:
        index.run("read-tree", tree)
    _enter(index, entries)
    return index.text("write-tree")


def commit(checkout: Checkout, tree: str, *parents: str, message: str = "contextsync") -> str:
    options = [part for parent in dict.fromkeys(parents) if parent for part in ("-p", parent)]
    return checkout.text("commit-tree", "--no-gpg-sign", "-m", message, *options, tree)


def differences(checkout: Checkout, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
    """Compare two trees or commits. An empty name is the empty tree."""
    if old == new:
        return {}
    sides = (name or tree_of(checkout, "") for name in (old, new))
    fields = checkout.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", *sides)
    facts = (header.lstrip(":").split() for header in fields[::2])
    return {path: (entry(f[0], f[2]), entry(f[1], f[3])) for path, f in zip(fields[1::2], facts, strict=True)}


def versions_in(checkout: Checkout, commits: Iterable[str]) -> Iterator[tuple[str, Entry | None]]:
    """Yield each file as each commit leaves it. A merge counts only for what none of its parents had."""
    options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-commit-id", "--no-renames")
    fields = checkout.fields("diff-tree", *options, "--ignore-submodules=none", given=separated(commits, "\n"))
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        parents, facts = header.count(":"), header.lstrip(":").split()
        yield path, entry(facts[parents], facts[2 * parents + 1])


def files_in(checkout: Checkout, tree: str) -> dict[str, Entry]:
    rows = (row.split("\t", 1) for row in (checkout.fields("ls-tree", "-r", "-z", tree) if tree else ()))
    return {path: Entry(*facts.split()[::2]) for facts, path in rows}


def index_of_files(checkout: Checkout, paths: Iterable[str], known: Entries) -> tuple[Checkout, dict[str, Entry]]:
    """Add files to a new index as `git add` would. That goes by what was `known` for line endings and modes."""
    index, paths = checkout.with_empty_index(), list(paths)
    if not paths:
        return index, {}
    _enter(index, {path: found for path in paths if (found := known.get(path))})
    index.run("update-index", "--add", "--replace", "-z", "--stdin", given=separated(paths))
    rows = (row.split("\t", 1) for row in index.fields("ls-files", "--stage", "-z"))
    return index, {path: Entry(*facts.split()[:2]) for facts, path in rows}


def file_status(root: Path, path: str) -> os.stat_result | None:
    """Return nothing unless it is a file or a link, with only real folders above it."""
    with suppress(OSError, ValueError):
        status = os.lstat(root / path)
        if not (stat.S_ISDIR(status.st_mode) or any((root / above).is_symlink() for above in folders_above(path))):
            return status
    return None


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def sizes(checkout: Checkout, names: Iterable[str]) -> dict[str, int]:
    """Leave out the objects that are missing."""
    if not (question := separated(names, "\n")):
        return {}
    rows = map(str.split, checkout.text("cat-file", "--batch-check", "--buffer", given=question).splitlines())
    return {row[0]: int(row[2]) for row in rows if row[1] != "missing"}


def read(checkout: Checkout, paths: Mapping[str, str]) -> Iterator[GitObject]:
    """Read objects, given with a path for each."""
    output = checkout.run("cat-file", "--batch", "--buffer", given=separated(paths, "\n")) if paths else b""
    end = -1
    for name, path in paths.items():
        start = output.index(b"\n", end + 1) + 1
        _, kind, size = output[end + 1 : start].split()
        end = start + int(size)
        yield GitObject(kind.decode(), name, path, output[start:end])


def blob(checkout: Checkout, path: str, data: bytes) -> GitObject:
    return GitObject(
        "blob", hashlib.new(checkout.hash_name, b"blob %d\0%b" % (len(data), data)).hexdigest(), path, data
    )


def with_attribute(checkout: Checkout, paths: Iterable[str], name: str) -> dict[str, str]:
    """Return a Git attribute's value for the files that have it."""
    if not (question := separated(paths)):
        return {}
    answer = checkout.with_empty_index().fields("check-attr", "-z", "--stdin", name, given=question)
    return {path: value for path, value in zip(answer[::3], answer[2::3], strict=True) if value != "unspecified"}


def write(checkout: Checkout, objects: Iterable[GitObject]) -> None:
    """Hand objects to Git as a pack (see gitformat-pack), so that it checks each and works out its id itself."""
    packed = [_pack_entry(found) for found in {found.id: found for found in objects}.values()]
    if packed:
        pack = b"".join([struct.pack("!4sII", b"PACK", 2, len(packed)), *packed])
        checksum = hashlib.new(checkout.hash_name, pack).digest()
        checkout.run("index-pack", "--stdin", "--fsck-objects", given=pack + checksum)


def release(quarantined: Checkout, checkout: Checkout, wanted: Iterable[str], present: Iterable[str]) -> None:
    """Copy into the checkout the objects that the `wanted` ones need."""
    names = [*filter(None, wanted), *(f"^{name}" for name in present if name)]
    pack = quarantined.run("pack-objects", "--revs", "--local", "--stdout", "-q", given=separated(names, "\n"))
    checkout.run("unpack-objects", "-q", given=pack)


def _enter(index: Checkout, entries: Entries) -> None:
    gone = Entry("0", "0" * 2 * hashlib.new(index.hash_name).digest_size)
    rows = (
        "{} {}\t{}".format(*(entries[path] or gone), path) for path in sorted(entries, key=lambda p: bool(entries[p]))
    )
    if entries:
        index.run("update-index", "-z", "--index-info", given=separated(rows))


def _pack_entry(found: GitObject) -> bytes:
    size = len(found.data)
    header, size = bytearray([_PACK_TYPES[found.kind] << 4 | size & 15]), size >> 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header) + zlib.compress(found.data, 1)


def is_among(path: str, names: Container[str]) -> bool:
    """A name that ends with a slash stands for a folder."""
    return path in names or any(f"{folder}/" in names for folder in folders_above(path))


def renames(checkout: Checkout, gone: Entries, new: Entries) -> dict[str, str]:
    """Have Git pair the files that are gone with the new ones."""
    if not (gone and new):
        return {}
    sides = (with_entries(checkout, "", side) for side in (gone, new))
    fields = checkout.fields("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", *sides)
    return dict(zip(fields[1::3], fields[2::3], strict=True))
