"""Gather what a checkout holds that its remotes lack, and decide file by file what may travel."""

import os
import posixpath
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec

from contextsync.base.git import GitError
from contextsync.snapshots import screening, trees
from contextsync.snapshots.checkout import Checkout, separated
from contextsync.snapshots.screening import MAX_FILE_BYTES, MAX_SNAPSHOT_BYTES, Screen
from contextsync.snapshots.status import WITHOUT_LFS, FileState, Status
from contextsync.snapshots.trees import SUBMODULE, Entry
from sync_protocol.snapshots import is_safe_path

COMMITS = "(unpushed commits)"
"""Stands for a path where the commits themselves are the reason."""
_MOST_COMMITS = 10_000
_LARGE_SHARE = 10
"""A large folder takes over a tenth of the room."""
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
    if not obstacles:
        pushed = screen.pushed_secrets(checkout, needs, paths)
        for found in trees.read(checkout, {n: p for n, p in objects.items() if n not in passed}):
            if reason := screen.content(found, pushed):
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
    checkout: Checkout, files: dict[str, FileState], screen: Screen, passed: Container[str], commits: Unpushed
) -> Uncommitted:
    found, room = Uncommitted(), MAX_SNAPSHOT_BYTES - (0 if commits.obstacles else commits.size)
    folders = _large_folders(checkout, files, screen, room)
    found.left_behind, edited = dict.fromkeys(folders, screening.NO_ROOM), screen.edited() if folders else set[str]()
    wanted = {path: file for path, file in files.items() if path in edited or not trees.is_among(path, folders)}
    filters = trees.with_attribute(checkout, wanted, "filter")
    for path, file in wanted.items():
        reason = screen.path(path) or _obstacle(checkout, path, file)
        reason = reason or (screening.IN_LFS if filters.get(path) == "lfs" else "")
        if reason := reason or ("" if file.committed or file.staged else screen.untracked(path)):
            found.leave(path, reason)
    wanted = {path: file for path, file in wanted.items() if path not in found.left_behind}
    found.staged = {path: file.staged for path, file in wanted.items() if file.staged != file.committed}
    _make_fit(checkout, found, wanted, screen, room)

    wanted = {path: file for path, file in wanted.items() if path not in found.left_behind}
    for path, now in _on_disk(checkout, wanted).items():
        if now != wanted[path].committed:
            found.changes[path] = now

    unseen = {blob: path for blob, path in found.blobs().items() if blob not in passed}
    pushed = screen.pushed_secrets(checkout, commits.needs, [*commits.paths, *files])
    reasons = {
        content.id: screening.TOO_LARGE if len(content.data) > MAX_FILE_BYTES else screen.content(content, pushed)
        for content in trees.read(checkout, unseen)
    }
    for path, staged in list(found.staged.items()):
        if staged and reasons.get(staged.blob) and path in found.changes:
            del found.staged[path]
    for path, changed in (*found.staged.items(), *found.changes.items()):
        if changed and (reason := reasons.get(changed.blob, "")):
            found.leave(path, reason)
    _keep_renames_whole(checkout, found, files)
    return found


def _on_disk(checkout: Checkout, files: dict[str, FileState]) -> dict[str, Entry | None]:
    unread = [path for path, file in files.items() if file.on_disk and not file.is_as_staged]
    _, read = trees.index_of_files(checkout.having(*WITHOUT_LFS), unread, {p: f.staged for p, f in files.items()})
    return {path: file.staged if file.is_as_staged else read.get(path) for path, file in files.items()}


def _keep_renames_whole(checkout: Checkout, found: Uncommitted, files: dict[str, FileState]) -> None:
    """If one half of a rename stays behind, so does the other."""
    gone = {path: file.committed for path, file in files.items() if file.committed and not file.on_disk}
    gone = {path: old for path, old in gone.items() if old.mode != SUBMODULE}
    if not (gone and found.left_behind):
        return
    # Git pairs files that are half alike. In a large folder, only a file of the same name is tried.
    largest = 2 * max(trees.sizes(checkout, (old.blob for old in gone.values())).values(), default=0)
    names = set(map(posixpath.basename, gone))
    new = {
        path: file
        for path, file in files.items()
        if file.on_disk and not file.committed and file.on_disk.st_size <= largest
        if _obstacle(checkout, path, file) in ("", screening.TOO_LARGE) and is_safe_path(path)
        if path in found.left_behind or path in found.changes or posixpath.basename(path) in names
    }
    for pair in trees.renames(checkout, gone, _on_disk(checkout, new)).items():
        travelling = [path for path in pair if path in found.changes]
        if len(travelling) == 1:
            found.leave(travelling[0], screening.RENAMED)


def _large_folders(checkout: Checkout, files: dict[str, FileState], screen: Screen, room: int) -> set[str]:
    """Pick untracked folders, the largest first, until the rest fits."""
    costs = {path: _cost(file) for path, file in files.items()}
    if (excess := sum(costs.values()) - room) <= 0:
        return set()
    listed = checkout.fields("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    untracked, sizes, edited = {name for name in listed if name.endswith("/")}, Counter[str](), screen.edited()
    for path, cost in costs.items():
        for folder in untracked.intersection(f"{above}/" for above in trees.folders_above(path)):
            sizes[folder] += 0 if path in edited else cost
    chosen = set()
    for folder, size in sizes.most_common():
        if excess > 0 and size > room // _LARGE_SHARE:
            chosen.add(folder)
            excess -= size
    return chosen


def _cost(file: FileState) -> int:
    size = file.on_disk.st_size if file.on_disk else 0
    return _ENTRY_BYTES + (size if size <= MAX_FILE_BYTES else 0)


def ignored_among(checkout: Checkout, paths: Iterable[str]) -> list[str]:
    """Pick the files that exist, and that Git neither tracks nor lists."""
    present = separated(
        f"./{path}" for path in paths if is_safe_path(path) and trees.file_status(checkout.folder, path)
    )
    with suppress(GitError):  # It fails if it finds none.
        found = checkout.fields("check-ignore", "-z", "--stdin", given=present) if present else []
        return [path.removeprefix("./") for path in found]
    return []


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


def _make_fit(checkout: Checkout, found: Uncommitted, files: dict[str, FileState], screen: Screen, room: int) -> None:
    """The files that sessions edited come first, then the tracked ones, and then the smaller."""
    staged = {path: entry.blob for path, entry in found.staged.items() if entry}
    sizes = trees.sizes(checkout, staged.values())
    costs = {
        path: sizes.get(staged.get(path, ""), 0)
        + (file.on_disk.st_size if file.on_disk and not file.is_as_staged else 0)
        for path, file in files.items()
    }
    edited = screen.edited() if sum(costs.values()) + _ENTRY_BYTES * len(costs) > room else set[str]()
    for path in sorted(files, key=lambda path: (path not in edited, not files[path].committed, costs[path], path)):
        if sizes.get(staged.get(path, ""), 0) > MAX_FILE_BYTES:
            found.leave(path, screening.TOO_LARGE)
        elif costs[path] + _ENTRY_BYTES > room:
            found.leave(path, screening.NO_ROOM)
        else:
            room -= costs[path] + _ENTRY_BYTES
