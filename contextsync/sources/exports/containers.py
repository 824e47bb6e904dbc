"""The files in a folder or a ZIP, behind one interface. Read-only; every failure names its file."""

import lzma
import os
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn

from contextsync.base.text import storable
from contextsync.errors import SourceError

CHUNK_BYTES = 1 << 20
MAX_ZIP_DEPTH = 3
DOWNLOAD_AGAIN = "Download the export again."

_MAX_MEMBER_BYTES = 64 << 30
_MAX_EXPANSION = 800
_ANY_EXPANSION_BYTES = 256 << 20
_UNPACK = "Unpack it with another tool and import the folder."
_ENCRYPTED_FLAG = 0x1
# Besides BadZipFile, zipfile passes on whatever damaged offsets, names and streams cause.
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OverflowError, OSError)


@dataclass(frozen=True)
class File:
    place: PurePosixPath
    """The path within its folder or ZIP. Used only for matching, and never written to."""
    label: str
    """The name used in error messages."""
    source: Path | tuple[zipfile.ZipFile, zipfile.ZipInfo]

    @classmethod
    def on_disk(cls, path: Path, folder: Path) -> "File":
        return cls(PurePosixPath(path.relative_to(folder).as_posix()), storable(str(path)), path)

    @classmethod
    def alone(cls, path: Path) -> "File":
        return cls.on_disk(path, path.parent)

    @property
    def is_zip(self) -> bool:
        return self.place.suffix.lower() == ".zip"

    def size(self) -> int:
        if not isinstance(self.source, Path):
            return self.source[1].file_size
        with _disk_errors(self.label):
            status = self.source.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SourceError(f"{self.label} is not a regular file. Save the export to disk and import that.")
        return status.st_size

    def chunks(self) -> Iterator[bytes]:
        if not isinstance(self.source, Path):
            # zipfile stops at the declared size, so checking that is enough.
            size, packed = self.source[1].file_size, self.source[1].compress_size
            if size > _MAX_MEMBER_BYTES or size > max(packed * _MAX_EXPANSION, _ANY_EXPANSION_BYTES):
                raise SourceError(
                    f"{self.label} expands from {packed:,} to {size:,} bytes, which no export does. "
                    "If it is one, unpack the ZIP and import the folder."
                )
        with self._open() as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")

    def head(self, length: int) -> bytes:
        with self._open() as stream:
            return stream.read(length)

    def contents(self, limit: int) -> bytes | None:
        """Return nothing if it is unreadable or over the limit."""
        with suppress(SourceError):
            return self.head(limit) if self.size() <= limit else None
        return None

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if isinstance(self.source, Path):
            with _disk_errors(self.label), self.source.open("rb") as stream:
                yield stream
            return
        archive, member = self.source
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise SourceError(f"{self.label} is encrypted. Unpack the ZIP with its password and import the folder.")
        with _zip_errors(self.label), archive.open(member) as stream:
            yield stream


class Zips(ExitStack):
    """The open ZIPs of one export. An inner one is copied out to be opened, so it should be opened only once."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[tuple[str, int], list[File]] = {}
        self._kept: set[zipfile.ZipFile] = set()

    @contextmanager
    def files_in(self, file: File) -> Iterator[list[File]]:
        """List a ZIP's files, which can be read until the block ends, unless one is kept."""
        name = file.label, 0 if isinstance(file.source, Path) else file.source[1].header_offset
        if name in self._open:
            yield self._open[name]
            return
        with ExitStack() as opened:
            archive = opened.enter_context(_opened_zip(file))
            members = (_member(archive, info, file) for info in archive.infolist() if not info.filename.endswith("/"))
            self._open[name] = list(filter(_is_content, members))
            opened.callback(self._open.pop, name)
            yield self._open[name]
            if archive in self._kept:
                self.push(opened.pop_all())

    def keep(self, file: File) -> None:
        if not isinstance(file.source, Path):
            self._kept.add(file.source[0])


def files_beside(path: Path) -> list[File]:
    """List the folder that holds a path, with the path itself and any subfolders, if it can be listed."""
    with suppress(OSError):
        return list(filter(_is_content, map(File.alone, sorted(path.parent.iterdir()))))
    return [File.alone(path)]


def files_in_folder(folder: Path) -> list[File]:
    def refuse(error: OSError) -> NoReturn:
        raise _unreadable(storable(str(error.filename)), error) from error

    walk = os.walk(folder, onerror=refuse)
    files = (File.on_disk(Path(parent, name), folder) for parent, _, names in walk for name in names)
    return list(filter(_is_content, files))


def _is_content(file: File) -> bool:
    """macOS adds a file of attributes for each real one."""
    return "__MACOSX" not in file.place.parts and not file.place.name.startswith("._")


@contextmanager
def _opened_zip(file: File) -> Iterator[zipfile.ZipFile]:
    if file.head(512).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        raise SourceError(f"{file.label} is a web page, not a ZIP. Sign in, then download the export again.")
    with _seekable(file) as source:
        with _zip_errors(file.label):
            archive = zipfile.ZipFile(source)
        with archive:
            yield archive


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, parent: File) -> File:
    name = info.filename.replace("\\", "/")  # Some Windows tools write backslashes.
    printable = "".join(filter(str.isprintable, name))
    return File(PurePosixPath(name), f"{printable} in {parent.label}", (archive, info))


@contextmanager
def _seekable(file: File) -> Iterator[Path | IO[bytes]]:
    if isinstance(file.source, Path):
        yield file.source
        return
    with tempfile.TemporaryFile() as spool:
        try:
            spool.writelines(file.chunks())
            spool.flush()
        except OSError as error:
            raise SourceError(
                f"{file.label} cannot be copied to {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or unpack the outer ZIP and import the folder."
            ) from error
        yield spool


@contextmanager
def _disk_errors(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unreadable(label, error) from error


def _unreadable(label: str, error: OSError) -> SourceError:
    return SourceError(f"{label} cannot be read: {error.strerror}. Check the path and its permissions.")


@contextmanager
def _zip_errors(label: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise SourceError(f"{label} uses an unsupported kind of ZIP compression. {_UNPACK}") from error
    except _ZIP_DAMAGE as error:
        raise SourceError(
            f"{label} is cut off or damaged. {DOWNLOAD_AGAIN} "
            "If that does not help, unpack it with another tool and import the folder."
        ) from error
