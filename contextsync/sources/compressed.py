"""zstandard, as agents use it: for one value, or for a log that gains a frame with each write."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from contextsync.errors import SourceError

SUFFIXES = (".zst", ".zstd")
Landmarks = dict[int, int]
"""Where some of a log's frames begin: the offset in the file, by the offset in its expanded bytes."""

_MAX_EXPANDED_BYTES = 1 << 30
"""For one line of a log, or one value."""
_LANDMARK_BYTES = 256 << 10
_FED_BYTES = 2048
"""Feed little at a time: a byte can expand to 32 KiB, and the decompressor has no output limit."""


def expand(data: bytes) -> bytes:
    """Return nothing for damaged data."""
    import zstandard

    with suppress(zstandard.ZstdError):
        reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
        pieces = iter(lambda: reader.read(1 << 20), b"")
        return b"".join(piece for _, piece in zip(range(_MAX_EXPANDED_BYTES >> 20), pieces, strict=False))
    return b""


class ExpandedLog(io.RawIOBase):
    """A log's bytes, up to a frame that is torn or damaged. It notes landmarks as it reads, and seeks from them."""

    def __init__(self, file: BinaryIO, landmarks: Landmarks) -> None:
        self._file, self._landmarks = file, landmarks
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, _whence: int = io.SEEK_SET, /) -> int:
        self._position, self._unread = offset, memoryview(b"")
        self._pieces = self._pieces_from(offset)
        return offset

    def readinto(self, buffer: Any, /) -> int:
        self._unread = self._unread or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        self._position += size
        return size

    def _pieces_from(self, offset: int) -> Iterator[bytes]:
        position = max((landmark for landmark in self._landmarks if landmark <= offset), default=0)
        line_bytes = 0
        for piece in self._frames_from(position):
            line_bytes = 0 if b"\n" in piece else line_bytes + len(piece)
            if line_bytes > _MAX_EXPANDED_BYTES:
                raise SourceError(
                    f"{self._file.name} expands to a line of over 1 GiB, so it is no transcript. Move it away."
                )
            if wanted := piece[max(offset - position, 0) :]:
                yield wanted
            position += len(piece)

    def _frames_from(self, position: int) -> Iterator[bytes]:
        import zstandard

        self._file.seek(self._landmarks.get(position, 0))
        decompressor, noted = zstandard.ZstdDecompressor(), max(self._landmarks, default=0)
        frame, data = decompressor.decompressobj(), b""
        while data := data or self._file.read(_FED_BYTES):
            try:
                piece = frame.decompress(data)
            except zstandard.ZstdError:
                if position:
                    return
                raise SourceError(
                    f"{self._file.name} is not a transcript: it is damaged, or is not compressed as its name says. "
                    "Restore it from a backup, or move it out of the folder."
                ) from None
            position, data = position + len(piece), frame.unused_data
            if frame.eof:
                frame = decompressor.decompressobj()
                if position >= noted + _LANDMARK_BYTES:
                    self._landmarks[position], noted = self._file.tell() - len(data), position
            yield piece
