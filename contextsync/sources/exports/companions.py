"""The files that go with an export's chats: uploads, artifacts and the account. They can be in any of its parts."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from contextsync.errors import SourceError
from contextsync.sources.exports.containers import MAX_ZIP_DEPTH, File, Zips, files_beside, files_in_folder
from contextsync.sources.model import Tally

_ACCOUNT_FILES = ("user.json", "users.json")
_UPLOAD = ("file-", "file_")
# An upload may itself be a ZIP, and the other categories hold what is never read.
_NEVER_OPENED = re.compile(r"file[-_]|(light_metadata|feedback|claude_code_cloud)-\d+\.zip")
_PICTURE_FOLDER = re.compile(r"dalle-generations|user-\w+")
_CLAUDE_EXTRAS = re.compile(r"(projects|memories)(\.json)?")
_SIDE_PART = re.compile(r"(frames|projects|memories)-\d+( ?\(\d+\))?(\.zip)?|(Files|Conversations)__.+")


@dataclass
class Companions:
    """Nothing is searched until a file is asked for. What is found is readable as long as `zips` is open."""

    path: Path
    zips: Zips
    tally: Tally

    def upload(self, file_id: str) -> File | None:
        return self._index.get(file_id)

    def artifact_file(self, artifact_id: str, name: str) -> File | None:
        return self._index.get(f"artifacts/{artifact_id}/{name}")

    def account_file(self, name: str) -> File | None:
        return self._index.get(name)

    def named(self, names: Collection[str]) -> dict[str, File]:
        """Find files by their folder's name and their own, as `folder/name`."""
        return self._find(lambda file: name if (name := short_name(file)) in names else "") if names else {}

    def matching(self, pattern: re.Pattern[str]) -> list[tuple[str, File]]:
        """Find files by their `folder/name`. Return each with the pattern's first group."""
        found = self._find(lambda file: short_name(file) if pattern.search(short_name(file)) else "")
        return [(match[1], file) for name, file in sorted(found.items()) if (match := pattern.search(name))]

    @cached_property
    def _index(self) -> dict[str, File]:
        return self._find(_name_in_index)

    def _find(self, name_of: Callable[[File], str]) -> dict[str, File]:
        found: dict[str, File] = {}
        self._search(list(self._top_files()), name_of, found, depth=0)
        # A neighbouring export may be another account's, so take only its files, whose ids are unique.
        self._search(list(self._beside(_SIDE_PART)), lambda f: "" if _is_account(f) else name_of(f), found, depth=0)
        return found

    def _search(self, files: list[File], name_of: Callable[[File], str], found: dict[str, File], depth: int) -> None:
        for file in files:
            if name := name_of(file):
                found.setdefault(name, file)
                self.zips.keep(file)
            elif depth < MAX_ZIP_DEPTH and self._is_part(file):
                try:
                    with self.zips.files_in(file) as members:
                        self._search(members, name_of, found, depth + 1)
                except SourceError as error:
                    self.tally.warnings.append(f"{error} The chats were read without its files.")

    def _is_part(self, file: File) -> bool:
        if file.source == self.path:
            return file.head(2) == b"PK"
        return file.is_zip and not _NEVER_OPENED.match(file.place.name)

    def _top_files(self) -> Iterator[File]:
        path = self.path
        if path.is_dir():
            yield from files_in_folder(path)
            return
        yield File.alone(path)
        # Search the surrounding files only if this is the chat file of an unpacked export.
        is_unpacked = path.name.startswith("conversations") and path.with_name("user.json").exists()
        if path.suffix == ".json" and (is_unpacked or "Gemini" in path.parent.name):
            yield from (file for file in files_beside(path) if not file.is_zip)
            yield from self._beside(_PICTURE_FOLDER)
        elif path.name.startswith("conversations") and path.with_name("users.json").exists():
            yield from self._beside(_CLAUDE_EXTRAS)

    def _beside(self, pattern: re.Pattern[str]) -> Iterator[File]:
        for file in files_beside(self.path):
            if isinstance(file.source, Path) and file.source != self.path and pattern.fullmatch(file.place.name):
                yield from files_in_folder(file.source) if os.path.isdir(file.source) else [file]  # noqa: PTH112


def short_name(file: File) -> str:
    return "/".join(file.source.parts[-2:] if isinstance(file.source, Path) else file.place.parts[-2:])


def _is_account(file: File) -> bool:
    return file.place.name in _ACCOUNT_FILES


def _name_in_index(file: File) -> str:
    name, parts = file.place.name, file.place.parts
    if name.startswith(_UPLOAD):  # A file's name is its id, followed by "-" or "." and anything.
        return name[:5] + name[5:].replace(".", "-").partition("-")[0]
    if "artifacts" in parts[-4:-2]:
        return "/".join(parts[-3:] if parts[-3] == "artifacts" else parts[-4:])
    return name if _is_account(file) else ""
