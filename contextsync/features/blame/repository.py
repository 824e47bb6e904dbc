"""What `blame` asks of a checkout's history."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from contextsync.base.git import ask_git, root_of

FORMAT = "--format=%H %at %ct %s"
_DATE = re.compile(r"[0-9]{1,11}")
_WORD = re.compile(r"[^\W_]+")


class Commit(NamedTuple):
    hash: str
    subject: str = ""
    written: int | None = None
    landed: int | None = None
    """The committer date, which is later than the author date (`written`) after an amend or a rebase."""


class Repository:
    """Remembers its answers, so make one for each question."""

    def __init__(self, folder: Path) -> None:
        self.root = root_of(folder).resolve()
        self.commit, self.words_in, self.last_change = (
            cache(self._commit),
            cache(self._words_in),
            cache(self._last_change),
        )
        self.files = cache(self._files)

    def commits(self, *arguments: str) -> list[Commit]:
        return [parsed(line) for line in (ask_git(self.root, "log", FORMAT, *arguments) or "").split("\n") if line]

    def blamed(self, path: str, lines: list[int]) -> dict[int, tuple[Commit, str]]:
        """Map each committed line's number to its commit, and to the path that its file had then."""
        ranges = (f"-L{number},{number}" for number in lines)
        output = (
            ask_git(self.root, "blame", "--no-textconv", "--line-porcelain", "-w", *ranges, "--", path) if lines else ""
        )
        found = re.findall(r"^([0-9a-f]{40,64}) \d+ (\d+).*?^filename ([^\n]*)", output or "", re.MULTILINE | re.DOTALL)
        return {int(n): (commit, then) for name, n, then in found if name.strip("0") and (commit := self.commit(name))}

    def file_called(self, revision: str, written: str) -> str | None:
        """Find the file that an edit's path means. The session may have run in another folder, or on another system."""
        return max((path for path in self.files(revision) if is_same_file(path, written)), key=len, default=None)

    def _commit(self, name: str) -> Commit | None:
        return next(iter(self.commits("-1", f"{name}^{{commit}}", "--")), None)

    def _words_in(self, revision: str, path: str) -> str:
        return word_string(ask_git(self.root, "cat-file", "blob", f"{revision}:{path}") or "")

    def _last_change(self, revision: str, path: str) -> int:
        return next((commit.written or 0 for commit in self.commits("-1", revision, "--", path)), 0)

    def _files(self, revision: str) -> set[str]:
        return set((ask_git(self.root, "ls-tree", "-r", "-z", "--name-only", revision) or "").split("\0")[:-1])


def parsed(line: str) -> Commit:
    """Converted repositories can have missing or absurd dates."""
    full, *dates, subject = f"{line} ".split(" ", 3)
    written, landed = (int(date) * 1000 if _DATE.fullmatch(date) else None for date in dates)
    return Commit(full, subject.strip(), written, landed)


def is_same_file(one: str, other: str) -> bool:
    return bool(one and other) and (f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}"))


def word_string(text: str) -> str:
    """Code is compared by its words, so that formatting does not matter."""
    return f" {' '.join(_WORD.findall(text.lower()))} "
