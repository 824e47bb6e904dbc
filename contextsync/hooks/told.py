"""What a session has been told, as small marker files, since a hook writes nothing to the library."""

from __future__ import annotations

import os
from zlib import crc32

TOLD_FOLDER = "told"


class Told:
    def __init__(self, profile_folder: str, session: str) -> None:
        self._folder, self._session = os.path.join(profile_folder, TOLD_FOLDER), session

    def is_first(self, matter: str) -> bool:
        """Whether the session has yet to be told of this matter. From now on it has been."""
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        try:
            os.close(os.open(self.file_of(matter), os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            return False
        return True

    def number(self, matter: str) -> int | None:
        return read_number(self.file_of(matter))

    def record(self, matter: str, number: int) -> None:
        self.is_first(matter)
        with open(self.file_of(matter), "w", encoding="ascii") as file:
            file.write(str(number))

    def erase(self, matter: str) -> bool:
        """Return whether it was recorded."""
        try:
            os.unlink(self.file_of(matter))
        except FileNotFoundError:
            return False
        return True

    def file_of(self, matter: str) -> str:
        name = "".join(f"{crc32(ascii(part).encode()):08x}" for part in (self._session, matter))
        return os.path.join(self._folder, name)


def read_number(path: str) -> int | None:
    try:
        with open(path, encoding="ascii") as file:
            return int(file.read())
    except (OSError, ValueError):
        return None
