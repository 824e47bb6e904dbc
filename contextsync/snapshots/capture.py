"""Gather what a checkout holds that its remotes lack, and decide file by file what may travel."""

import os
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace

import msgspec

from contextsync.snapshots import screening, trees
from contextsync.snapshots.checkout import Checkout, separated
from contextsync.snapshots.screening import MAX_FILE_BYTES, MAX_SNAPSHOT_BYTES, Screen
from contextsync.snapshots.status import WITHOUT_LFS, FileState, Status
from contextsync.snapshots.trees import SUBMODULE, Entry

COMMITS = "(unpushed commits)"
"""Stands for a path where the commits themselves are the reason."""
_MOST_COMMITS = 10_000
_ENTRY_BYTES = 200
"""What a file costs beside its content, so that countless empty ones fill a snapshot too."""


class Unpushed(msgspec.Struct):
    """The commits that no remote has."""

    count: int = 0
    needs: list[str] = []
    paths: list[str] = []
    objects: dict[str, str] = {}
    """Each with its path."""
    size: int = 0
    obstacles: dict[str, str] = {}
    """The files that keep the commits from travelling, with the reasons."""


@dataclass
class Uncommitted:
    changes: dict[str, Entry | None] = field(default_factory=dict)
    staged: dict[str, Entry | None] = field(default_factory=dict)
    left_behind: dict[str, str] = field(default_factory=dict)

    def blobs(self) -> dict[str, str]:
        return {found.blob: path for path, found in (*self.staged.items(), *self.changes.items()) if found}

    def leave(self, path: str, reason: str) -> None:
        self.left_behind[path] = reason
        self.changes.pop(path, None)
        self.staged.pop(path, None)


def unpushed(checkout: Checkout, head: str, screen: Screen, passed: Container[str]) -> Unpushed:
    """The objects in `passed` have been screened before."""
    if not head:
        return Unpushed()
    # A shallow clone's oldest commits came from a remote, and lack their parents.
    tips = separated([head, *(f"^{name}" for name in checkout.shallow_commits())], "\n")
    walk = ("--stdin", "--not", "--remotes")
    listed = checkout.text("rev-list", "--boundary", *walk, given=tips).split()
    commits, needs = [name for name in listed if name[0] != "-"], [name[1:] for name in listed if name[0] == "-"]
    if not commits:
        return Unpushed(needs=[head])
    needs = checkout.text("merge-base", "--independent", *needs).split() if needs[1:] else needs
    if len(commits) > _MOST_COMMITS:
        return Unpushed(len(commits), needs, obstacles={COMMITS: f"there are over {_MOST_COMMITS:,}"})

    versions = list(trees.versions_in(checkout, commits))
    rows = checkout.text("rev-list", "--objects", "--no-object-names", *walk, given=tips).split()
    objects = dict.fromkeys(rows, "")
    objects |= {found.blob: path for path, found in versions if found and found.blob in objects}
    sizes, paths = trees.sizes(checkout, objects), list(dict.fromkeys(path for path, _ in versions))
    size = sum(sizes.values()) + _ENTRY_BYTES * len(sizes)

    obstacles = {path: reason for path in paths if (reason := screen.path(path))}
    obstacles |= {path: screening.IN_SUBMODULE for path, found in versions if found and found.mode == SUBMODULE}
    obstacles |= {objects[name] or COMMITS: screening.TOO_LARGE for name in sizes if sizes[name] > MAX_FILE_BYTES}
    if not obstacles and size > MAX_SNAPSHOT_BYTES:
        obstacles[COMMITS] = screening.NO_ROOM
    if not (obstacles):
        for found in trees.read(checkout, {n: p for n, p in objects.items() if n not in passed}):
            if reason := screen.content(found):
                obstacles[found.path or COMMITS] = reason
    return Unpushed(len(commits), needs, paths, {} if obstacles else objects, size, obstacles)


def as_if_uncommitted(checkout: Checkout, status: Status, base: str) -> dict[str, FileState]:
    """Describe the files as they would be if the commits since `base` were undone, and nothing were staged."""
    files = {
        path: FileState(old, new, is_as_staged=True, is_submodule=any(e and e.mode == SUBMODULE for e in (old, new)))
        for path, (old, new) in trees.differences(checkout, base, status.head).items()
    }
    for path, file in status.files.items():
        files[path] = replace(file, committed=files.get(path, file).committed)
    return files


def uncommitted(
    checkout: Checkout, files: dict[str, FileState], screen: Screen, passed: Container[str], room: int
) -> Uncommitted:
    found = Uncommitted()
    in_lfs = _in_lfs(checkout, files)
    for path, file in files.items():
        if (
            reason := screen.path(path)
            or _obstacle(checkout, path, file)
            or (screening.IN_LFS if path in in_lfs else "")
        ) or (not (file.committed or file.staged) and (reason := screen.untracked(path))):
            found.leave(path, reason)
    wanted = {path: file for path, file in files.items() if path not in found.left_behind}
    found.staged = {path: file.staged for path, file in wanted.items() if file.staged != file.committed}
    _make_fit(checkout, found, wanted, room)

    wanted = {path: file for path, file in wanted.items() if path not in found.left_behind}
    on_disk = [path for path, file in wanted.items() if file.on_disk and not file.is_as_staged]
    _, hashed = trees.index_of_files(checkout.having(*WITHOUT_LFS), on_disk, {p: f.staged for p, f in wanted.items()})
    for path, file in wanted.items():
        if (now := file.staged if file.is_as_staged else hashed.get(path)) != file.committed:
            found.changes[path] = now

    unseen = {blob: path for blob, path in found.blobs().items() if blob not in passed}
    reasons = {
        content.id: screening.TOO_LARGE if len(content.data) > MAX_FILE_BYTES else screen.content(content)
        for content in trees.read(checkout, unseen)
    }
    for path, staged in list(found.staged.items()):
        if staged and reasons.get(staged.blob) and path in found.changes:
            del found.staged[path]
    for path, changed in (*found.staged.items(), *found.changes.items()):
        if changed and (reason := reasons.get(changed.blob, "")):
            found.leave(path, reason)
    return found


def ignored_among(checkout: Checkout, paths: Iterable[str]) -> list[str]:
    """A file that came in a snapshot may be ignored here. It must not pass for deleted on the trip back."""
    present = [path for path in paths if trees.file_status(checkout.folder, path)]
    tracked = set(checkout.fields("ls-files", "-z")) if present else set()
    return [path for path in present if path not in tracked]


def _obstacle(checkout: Checkout, path: str, file: FileState) -> str:
    if file.is_submodule:
        return screening.IN_SUBMODULE
    if not file.on_disk:
        return ""
    if not file.is_listed:
        return screening.IGNORED
    if file.on_disk.st_size > MAX_FILE_BYTES:
        return screening.TOO_LARGE
    return (
        ""
        if os.access(checkout.folder / path, os.R_OK) or (checkout.folder / path).is_symlink()
        else screening.UNREADABLE
    )


def _in_lfs(checkout: Checkout, paths: Iterable[str]) -> set[str]:
    question = separated(paths)
    answer = (
        checkout.with_empty_index().fields("check-attr", "-z", "--stdin", "filter", given=question) if question else []
    )
    return {path for path, value in zip(answer[::3], answer[2::3], strict=True) if value == "lfs"}


def _make_fit(checkout: Checkout, found: Uncommitted, files: dict[str, FileState], room: int) -> None:
    """Changes to tracked files come first, and then the smaller files."""
    staged = {path: entry.blob for path, entry in found.staged.items() if entry}
    sizes = trees.sizes(checkout, staged.values())
    costs = {
        path: sizes.get(staged.get(path, ""), 0)
        + (file.on_disk.st_size if file.on_disk and not file.is_as_staged else 0)
        for path, file in files.items()
    }
    for path in sorted(files, key=lambda path: (not files[path].committed, costs[path], path)):
        if sizes.get(staged.get(path, ""), 0) > MAX_FILE_BYTES:
            found.leave(path, screening.TOO_LARGE)
        elif costs[path] + _ENTRY_BYTES > room:
            found.leave(path, screening.NO_ROOM)
        else:
            room -= costs[path] + _ENTRY_BYTES
