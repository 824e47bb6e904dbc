"""Find the JSON files that hold an export's conversations, however it is packaged."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from contextsync.errors import SourceError
from contextsync.sources.exports.containers import File, files_in_folder, files_in_zip
from contextsync.sources.exports.errors import NotAnExportError
from contextsync.sources.exports.parts import MANIFEST_NAME, listed_parts, missing_parts, unpacked_name
from contextsync.sources.model import Progress, Tally
from contextsync.sources.values import clean

_CHAT_FILE = re.compile(r"conversations(-\d+)?\.json")
# Uploads and other categories. They can be huge, or broken, or somebody else's export.
_ZIP_WITHOUT_CHATS = re.compile(
    r"file[-_]|Files__|(projects|memories|light_metadata|frames|feedback|claude_code_cloud)-\d+\.zip"
)
_MAX_ZIP_DEPTH = 2


class ChatFile(NamedTuple):
    label: str
    chunks: Iterator[bytes]
    """Readable until the next file is asked for. Reading reports progress."""


def chat_files(path: Path, tally: Tally, progress: Progress) -> Iterator[ChatFile]:
    """Yield at least one file, parts in order, and warn of parts that are missing."""
    label = clean(str(path))
    search = _Search(tally)
    found = False
    for chat_file in search.in_path(path, progress):
        found = True
        yield chat_file

    missing = missing_parts(search.listed, search.present)
    if missing and not found:
        raise SourceError(
            f"{label} lacks the files that its manifest lists: {', '.join(missing)}. "
            "Download them in your signed-in browser, put them beside the manifest and import again."
        )
    if not found:
        raise NotAnExportError(
            f"{label} holds no conversations.json, so it is not a ChatGPT or claude.ai export. "
            "Give the downloaded ZIP, its unpacked folder or the conversations file itself."
        )
    # The only part of an export may have been unpacked or renamed; what was found must be it.
    if missing and search.listed != {"conversations-000.zip"}:
        tally.warnings.append(
            f"{label} is a partial export: it lacks {', '.join(missing)}. Import the rest when you have it."
        )


@dataclass
class _Search:
    tally: Tally
    listed: set[str] = field(default_factory=set)
    """The parts that manifests name. They may turn up in any ZIP of the export."""
    present: set[str] = field(default_factory=set)
    """The names of the parts seen, and of the folders that hold them."""

    def in_path(self, path: Path, progress: Progress) -> Iterator[ChatFile]:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises when permission is denied.
            return self._in_files(files_in_folder(path), progress, depth=0)
        file = File.on_disk(path, path.parent)
        if file.size() and file.head(2) == b"PK":
            return self._in_zip(file, progress, depth=1)
        if parts := listed_parts(file):
            self.listed.update(parts)
            return self._in_files(_files_beside(path, parts), progress, depth=0)
        return iter([ChatFile(file.label, _reported_chunks(file, progress))])

    def _in_zip(self, file: File, progress: Progress, depth: int) -> Iterator[ChatFile]:
        with files_in_zip(file) as members:
            yield from self._in_files(members, progress, depth)

    def _in_files(self, files: list[File], progress: Progress, depth: int) -> Iterator[ChatFile]:
        parts = sorted(self._select_parts(files, depth), key=_natural_order)
        done, total = 0, sum(part.size() for part in parts)
        for part in parts:
            self.present.update(part.place.parts)
            size = part.size()
            share = _share_of(progress, done, size, total)
            if _is_zip(part):
                yield from self._in_zip(part, share, depth + 1)
            else:
                yield ChatFile(part.label, _reported_chunks(part, share))
            done += size
            progress(done, total)

    def _select_parts(self, files: list[File], depth: int) -> Iterator[File]:
        for file in files:
            name = file.place.name
            if "__MACOSX" in file.place.parts or name.startswith("._"):
                continue
            if _CHAT_FILE.fullmatch(name):
                yield file
            elif _is_zip(file):
                if depth < _MAX_ZIP_DEPTH and not _ZIP_WITHOUT_CHATS.match(name):
                    yield file
            elif MANIFEST_NAME.fullmatch(name):
                self.listed.update(listed_parts(file))
            elif file.place.parent.name == "design_chats" and name.endswith(".json"):
                self.tally.skipped["Claude Design chat"] += 1


def _files_beside(manifest: Path, parts: list[str]) -> list[File]:
    folder = manifest.parent
    files = []
    for part in parts:
        places = (folder / part, folder / unpacked_name(part) / "conversations.json")
        if place := next(filter(os.path.isfile, places), None):
            files.append(File.on_disk(place, folder))
    return files


def _is_zip(file: File) -> bool:
    return file.place.suffix.lower() == ".zip"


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
