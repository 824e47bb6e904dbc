"""Find the files that hold an export's conversations, however it is packaged."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from contextsync.base.text import storable
from contextsync.errors import SourceError
from contextsync.results import Progress
from contextsync.sources.exports.containers import MAX_ZIP_DEPTH, File, Zips, files_in_folder
from contextsync.sources.exports.parts import (
    MANIFEST_NAME,
    is_one_of_several,
    listed_parts,
    missing_parts,
    unpacked_name,
)
from contextsync.sources.model import Tally

_CHAT_FILE = re.compile(r"conversations(-\d+)?( ?\(\d+\))?\.json", re.IGNORECASE)
# Uploads and other categories. They can be huge, or broken, or somebody else's export.
_ZIP_WITHOUT_CHATS = re.compile(
    r"file[-_]|Files__|(projects|memories|light_metadata|frames|feedback|claude_code_cloud)-\d+\.zip"
)
_SNIFFED_BYTES = 1 << 20
_LOOKS_LIKE_CHATS = {
    (".json", ".jsonl", ".ndjson"): re.compile(
        r'"(?:mapping|chat_messages|contextsync)"\s*:|"(?:header|products)"\s*:[\s\[]*"[^"]*(?:Gemini|Bard)'
        r'|\A(?=.*?"conversation_id"\s*:)(?=.*?"messages"\s*:)'
    ),
    (".html", ".htm"): re.compile(r"header-cell.{0,300}(?:Gemini|Bard)", re.DOTALL),
}


class ChatFile(NamedTuple):
    """A file of conversations. It and its neighbours are readable until the next one is requested."""

    file: File
    chunks: Iterator[bytes]
    """The file's bytes. Reading them reports progress."""
    neighbours: Sequence[File]
    """The files in the same folder."""


def chat_files(path: Path, zips: Zips, tally: Tally, progress: Progress) -> Iterator[ChatFile]:
    """Yield at least one file, parts in order, and warn of parts that are missing."""
    label = storable(str(path))
    search = _Search(zips, tally)
    yield from search.in_path(path, progress)

    missing = missing_parts(search.listed, search.present)
    if missing and not search.found:
        raise SourceError(
            f"{label} lacks the files that its manifest lists: {', '.join(missing)}. "
            "Download them in your signed-in browser, put them beside the manifest and import again."
        )
    if search.too_deep and not search.found:
        raise SourceError(f"{label} has ZIPs nested more than {MAX_ZIP_DEPTH} deep. Unpack it and import the folder.")
    if not search.found:
        raise NotAnExportError(
            f"{label} holds no conversations.json and no Gemini activity, so it is not an export that is known. "
            "Give the downloaded ZIP, its unpacked folder or the conversations file itself."
        )
    if is_one_of_several(path):
        tally.partial = True
        tally.warnings.append(f"{label} is one part of an export. Give the folder of all its parts to import the rest.")
    # If the manifest lists only one part, what was found is that part, unpacked or renamed.
    elif missing and search.listed != {"conversations-000.zip"}:
        tally.partial = True
        tally.warnings.append(
            f"{label} is a partial export: it lacks {', '.join(missing)}. Import the rest when you have it."
        )


@dataclass
class _Search:
    zips: Zips
    tally: Tally
    listed: set[str] = field(default_factory=set)
    """The parts that manifests name. They may turn up in any ZIP of the export."""
    present: set[str] = field(default_factory=set)
    """The names of the parts seen, and of the folders that hold them."""
    found: bool = False
    too_deep: bool = False

    def in_path(self, path: Path, progress: Progress) -> Iterator[ChatFile]:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises when permission is denied.
            return self._in_files(files_in_folder(path), progress, depth=0)
        file = File.alone(path)
        if file.size() and file.head(2) == b"PK":
            return self._in_zip(file, progress, depth=1)
        if parts := listed_parts(file):
            self.listed.update(parts)
            return self._in_files(_files_beside(path, parts), progress, depth=0)
        return iter([self._opened(file, [], progress)])

    def _in_zip(self, file: File, progress: Progress, depth: int) -> Iterator[ChatFile]:
        with self.zips.files_in(file) as members:
            yield from self._in_files(members, progress, depth)

    def _in_files(self, files: list[File], progress: Progress, depth: int) -> Iterator[ChatFile]:
        parts = list(self._select_parts(files, depth))
        if all(part.is_zip for part in parts):
            parts += _by_content(files)
        done, total = 0, sum(part.size() for part in parts)
        for part in sorted(parts, key=_natural_order):
            self.present.update(part.place.parts)
            size = part.size()
            share = _share_of(progress, done, size, total)
            if part.is_zip:
                yield from self._in_zip(part, share, depth + 1)
            else:
                yield self._opened(part, [file for file in files if file.place.parent == part.place.parent], share)
            done += size
            progress(done, total)

    def _opened(self, file: File, neighbours: Sequence[File], progress: Progress) -> ChatFile:
        self.found = True
        return ChatFile(file, _reported_chunks(file, progress), neighbours)

    def _select_parts(self, files: list[File], depth: int) -> Iterator[File]:
        for file in files:
            name = file.place.name
            if _CHAT_FILE.fullmatch(name):
                yield file
            elif file.is_zip and not _ZIP_WITHOUT_CHATS.match(name):
                self.too_deep |= depth >= MAX_ZIP_DEPTH
                if depth < MAX_ZIP_DEPTH:
                    yield file
            elif MANIFEST_NAME.fullmatch(name):
                self.listed.update(listed_parts(file))
            elif file.place.parent.name == "design_chats" and name.endswith(".json"):
                self.tally.skipped["Claude Design chat"] += 1


def _by_content(files: list[File]) -> list[File]:
    """People rename files, and Takeout translates its names. JSON is preferred to a web page."""
    for endings, pattern in _LOOKS_LIKE_CHATS.items():
        found = []
        for file in files:
            with suppress(SourceError):
                if file.place.suffix.lower() in endings and not file.place.name.startswith(("file-", "file_")):
                    head = file.head(min(file.size(), _SNIFFED_BYTES)).replace(b"\0", b"")
                    found += [file] if pattern.search(head.decode(errors="replace")) else []
        if found:
            return found
    return []


def _files_beside(manifest: Path, parts: list[str]) -> list[File]:
    folder = manifest.parent
    files = []
    for part in parts:
        places = (folder / part, folder / unpacked_name(part) / "conversations.json")
        if place := next(filter(os.path.isfile, places), None):
            files.append(File.on_disk(place, folder))
    return files


def _natural_order(file: File) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(file.place))


def _share_of(progress: Progress, start: int, size: int, total: int) -> Progress:
    """Scale a part's progress to its share of the whole: a ZIP's unpacked size is unknown until opened."""
    return lambda done, part_total: progress(start + size * done // max(part_total, 1), total)


def _reported_chunks(file: File, progress: Progress) -> Iterator[bytes]:
    done, total = 0, file.size()
    for chunk in file.chunks():
        done += len(chunk)
        progress(min(done, total), total)
        yield chunk


class NotAnExportError(SourceError):
    """The file or folder holds nothing that looks like an export."""
