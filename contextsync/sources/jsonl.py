"""JSON Lines that another program may still be writing, read from where the last reading stopped.

Wherever a file is cut, reading up to the cut and then on from the bookmark gives the same records,
offsets and numbers as reading it at once.
"""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import msgspec

from contextsync.errors import SourceError
from contextsync.sources.compressed import Landmarks
from contextsync.sources.logs import fingerprint, open_log

T = TypeVar("T")

ANY_OBJECT = msgspec.json.Decoder(dict[str, Any])

_HEAD_BYTES = 4096
_REFUSALS = (msgspec.DecodeError, ValueError, RecursionError)
_MOST_GUESSES = 200
# Editors add byte-order marks, and a power cut can leave a run of NULs.
_PADDING = re.compile("[ \t\r\n\0\ufeff]*")
_LENIENT_JSON = json.JSONDecoder(strict=False)


class Bookmark(msgspec.Struct, frozen=True, array_like=True):
    """Where a reading stopped. It holds nothing of the file's text."""

    offset: int = 0
    number: int = 0
    """How many lines, good or bad, lie before the offset. Blank ones do not count."""
    fingerprint: bytes = b""


class JsonLines(Generic[T]):
    """An open file of JSON objects, each decoded as the decoder's struct."""

    def __init__(self, path: Path, file: BinaryIO, decoder: msgspec.json.Decoder[T]) -> None:
        self.skipped: Counter[str] = Counter()
        """Bad lines, by reason."""
        self.has_gap = False
        """Whether it has a run of NULs, as a network file system shows for what has yet to arrive."""
        self._path = path
        self._file = file
        self._decoder = decoder
        self._offset = 0
        self._number = 0

    def records(self, after: Bookmark | None = None) -> Iterator[tuple[int, int, T]]:
        """Yield each record with its byte offset and line number, but leave an unfinished last line."""
        after = after or Bookmark()
        self._offset, self._number = after.offset, after.number
        self._file.seek(after.offset)
        decode_line = self._decoder.decode
        for line in self._file:
            try:
                record = decode_line(line)
            except _REFUSALS:
                yield from self._salvaged_records(line)
            else:
                offset = self._offset
                self._offset += len(line)
                self._number += 1
                yield offset, self._number, record
            if not line.endswith(b"\n"):
                break  # Bytes appended meanwhile would continue this line, so stop here.
        if self._number == self.skipped.total() and not self._is_just_begun():
            raise SourceError(
                f"{self._path} is not a transcript: none of its lines is a JSON object. "
                "Restore it from a backup, or move it out of the folder."
            )

    def record_at(self, offset: int) -> T:
        """Read an earlier record again. Raises LookupError if it is no longer there."""
        self._file.seek(offset)
        line = self._file.readline()
        with suppress(*_REFUSALS):
            return self._decoder.decode(line)
        for _, record in self._salvage(line):
            if record is not None and not isinstance(record, str):
                return record
        raise LookupError(offset)

    def bookmark(self) -> Bookmark:
        return Bookmark(self._offset, self._number, fingerprint(self._file, self._offset))

    def continues(self, bookmark: Bookmark) -> bool:
        """Tell a file that has only grown from one that shrank or was replaced."""
        return bookmark.fingerprint == fingerprint(self._file, bookmark.offset)

    def _salvaged_records(self, line: bytes) -> Iterator[tuple[int, int, T]]:
        self.has_gap |= b"\0" in line
        for size, record in self._salvage(line):
            offset = self._offset
            self._offset += size
            self._number += record is not None
            if isinstance(record, str):
                self.skipped[record] += 1
            elif record is not None:
                yield offset, self._number, record

    def _salvage(self, line: bytes) -> Iterator[tuple[int, T | str | None]]:
        """Read what msgspec refuses: lone surrogates, NaN, bad UTF-8, and records with no newline between.

        The line is cut into sized parts: a record, the reason why it is none, or None for blank space.
        A complete record counts even without its newline, so that resuming gives the same records.
        """
        text = line.decode(errors="surrogateescape")
        start = 0
        while text.startswith("{", brace := _skip_padding(text, start)):
            try:
                fields, end = _LENIENT_JSON.raw_decode(text, brace)
            except (ValueError, RecursionError):
                break
            yield _size(text[start:end]), self._convert(fields)
            start = end
        if text.endswith("\n") and (whole := _whole_after_cut(text, brace)):
            yield _size(text[start : whole[0]]), "cut off"
            yield _size(text[whole[0] :]), self._convert(whole[1])
        elif text.endswith("\n"):
            yield _size(text[start:]), None if brace == len(text) else "not a JSON object"

    def _convert(self, fields: object) -> T | str:
        try:
            record: T = msgspec.convert(fields, self._decoder.type)
        except (msgspec.ValidationError, ValueError):
            return "unexpected shape"
        return record

    def _is_just_begun(self) -> bool:
        """An empty file, or half a first record, is a transcript that is still being written."""
        self._file.seek(0)
        head = self._file.read(_HEAD_BYTES).lstrip(codecs.BOM_UTF8).lstrip()
        return not self.skipped and head[:1] in (b"", b"{")


@contextmanager
def open_lines(
    path: Path, decoder: msgspec.json.Decoder[T], landmarks: Landmarks | None = None
) -> Iterator[JsonLines[T]]:
    with open_log(path, landmarks) as file:
        yield JsonLines(path, file, decoder)


def _whole_after_cut(text: str, start: int) -> tuple[int, object] | None:
    """Find a whole record after a truncated one on the same line, as a writer that crashed leaves it."""
    end = len(text.rstrip())
    for opening in islice(re.compile(r'\{\s?"').finditer(text, start + 1), _MOST_GUESSES):
        with suppress(ValueError, RecursionError):
            fields, stop = _LENIENT_JSON.raw_decode(text, opening.start())
            # An object after a colon belongs to the truncated record, unless it has a timestamp of its own.
            if stop == end and (not text.endswith((":", ": "), 0, opening.start()) or "timestamp" in fields):
                return opening.start(), fields
    return None


def _skip_padding(text: str, start: int) -> int:
    padding = _PADDING.match(text, start)
    return padding.end() if padding else start


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
