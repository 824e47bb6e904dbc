"""Read, from a checkout, the code that is asked about."""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from contextsync.base.checkout import ask_git, root_of
from contextsync.base.text import decode_any
from contextsync.errors import NotFoundError, UsageError
from contextsync.redaction import Redactor
from contextsync.search.query import words_of

_POSITION = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-,]L?(\d{1,9})|:\d+)?:?")
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_DATE = re.compile(r"[0-9]{1,11}")
_NEIGHBOURS = 4
_MOST_LINES = 60
_TELLING_LETTERS = 12
_MOST_FILES = 20
_FORMAT = "--format=%H %at %ct %s"
_QUOTES = " \t\r\n\"'`“”"
_RECENT_COMMITS = 3000
"""Every search of several words in a checkout reads this many subjects."""
_MOST_NAMESAKES = 3


class Commit(NamedTuple):
    hash: str
    subject: str = ""
    written: int | None = None
    landed: int | None = None
    """The committer date, which is later than the author date (`written`) after an amend or a rebase."""


class Line(NamedTuple):
    path: str
    text: str
    neighbours: tuple[str, ...]


class Subject(NamedTuple):
    lines: list[Line]
    commit: Commit | None = None
    original: Commit | None = None
    """The commit that first added the line, before it was moved or indented."""
    file: str | None = None
    """Set when a whole file is asked about."""
    is_commit: bool = False
    changed: tuple[str, ...] = ()
    """The files of the commit that is asked about."""


def named(target: str, folder: Path, redactor: Redactor) -> Subject:
    """Read the subject that the user named. Lines are redacted, to match the stored edits."""
    position = None if (folder / target).is_file() else _POSITION.fullmatch(target)
    file = folder / Path(position[1] if position else target).expanduser()
    if file.is_file():
        return _in_file(file.resolve(), position, redactor)
    if not target.startswith("-") and (commit := _commit(folder, target)):
        return of_commit(commit, folder, redactor)
    if _HASH.fullmatch(target):
        return Subject([], Commit(target.lower()), is_commit=True)
    raise NotFoundError(
        f"{target} is neither a file nor a commit here. Inside a checkout, give FILE, FILE:LINE or a commit."
    )


def of_commit(commit: Commit, folder: Path, redactor: Redactor) -> Subject:
    patch = ask_git(
        folder, "show", "--format=", "-U0", "-M", "--no-ext-diff", "--no-textconv", "--no-prefix", commit.hash
    )
    lines, files = [], []
    for path, body in re.findall(r"^\+\+\+ (.*)\n((?:[-+@\\].*\n?)*)", patch or "", re.MULTILINE):
        added = redactor.redact("\n".join(line[1:] for line in body.split("\n") if line.startswith("+"))).split("\n")
        lines += _telling(path.strip(), added, range(len(added)))
        files.append(path.strip())
    return Subject(_sample(lines), commit, is_commit=True, changed=tuple(files[:_MOST_FILES]))


def commits_called(text: str, folder: Path) -> list[Commit]:
    """Return the recent commits that a text gives by hash, by subject or as `git log --oneline` does, newest first."""
    words = text.strip(_QUOTES).split()
    if words and _HASH.fullmatch(words[0]) and (commit := _commit(folder, words[0])):
        is_meant = commit.hash.startswith(words[0].lower()) and words_of(" ".join(words[1:])) in (
            (),
            words_of(commit.subject),
        )
        return [commit] if is_meant else []
    if len(words) < 2 or text.rstrip().endswith("?"):
        return []
    log = ask_git(
        folder, "log", f"--max-count={_RECENT_COMMITS}", "--no-merges", _FORMAT, "--branches", "--remotes", "HEAD", "--"
    )
    wanted = _subject_words(" ".join(words))
    lines = (line for line in (log or "").split("\n") if _subject_words(line.split(" ", 3)[-1]) == wanted)
    return [_parsed(line) for line in islice(lines, _MOST_NAMESAKES)]


def _subject_words(subject: str) -> list[str]:
    return subject.casefold().strip(_QUOTES).rstrip(".").split()


def _in_file(file: Path, position: re.Match[str] | None, redactor: Redactor) -> Subject:
    try:
        texts = decode_any(file.read_bytes()).removesuffix("\n").split("\n")
    except OSError as error:
        raise NotFoundError(f"Cannot read {file.name}: {error.strerror}. Check its permissions.") from error
    root = root_of(file.parent).resolve()
    path = file.relative_to(root).as_posix() if file.is_relative_to(root) else file.name
    if position is None:
        lines = _sample(_telling(path, texts, range(len(texts))))
        return Subject([_redacted(line, redactor) for line in lines], file=path)
    first, last = int(position[2]), int(position[3] or position[2])
    if not 1 <= first <= last or first > len(texts):
        raise UsageError(f"{path} has lines 1 to {len(texts)}. Give one of those.")
    # A line such as "}" matches everywhere, so use its neighbours instead.
    lines = _telling(path, texts, range(first - 1, min(last, len(texts))))
    lines = lines or _telling(path, texts, range(max(first - 3, 0), min(last + 2, len(texts))))[:2]
    commit, original = (_blamed(root, path, first, *options) for options in ((), ("-w", "-M")))
    return Subject([_redacted(line, redactor) for line in _sample(lines)], commit, original)


def _blamed(root: Path, path: str, line: int, *options: str) -> Commit | None:
    name = (
        ask_git(root, "blame", "--no-textconv", "--porcelain", *options, f"-L{line},{line}", "--", path) or ""
    ).partition(" ")[0]
    return _commit(root, name) if name.strip("0") else None


def _commit(folder: Path, name: str) -> Commit | None:
    found = ask_git(folder, "log", "-1", _FORMAT, f"{name}^{{commit}}", "--")
    return _parsed(found) if found else None


def _parsed(line: str) -> Commit:
    """Parse a commit. Converted repositories can have missing or absurd dates."""
    full, *dates, subject = f"{line} ".split(" ", 3)
    written, landed = (int(date) * 1000 if _DATE.fullmatch(date) else None for date in dates)
    return Commit(full, subject.strip(), written, landed)


def _telling(path: str, texts: list[str], places: range) -> list[Line]:
    def is_telling(text: str) -> bool:
        return len("".join(words_of(text[:400]))) >= _TELLING_LETTERS

    def neighbours(place: int) -> tuple[str, ...]:
        around = texts[max(place - _NEIGHBOURS, 0) : place] + texts[place + 1 : place + 1 + _NEIGHBOURS]
        return tuple(text[:400] for text in around if is_telling(text))

    return [Line(path, texts[place].strip()[:400], neighbours(place)) for place in places if is_telling(texts[place])]


def _sample(lines: list[Line]) -> list[Line]:
    return lines[:: len(lines) // _MOST_LINES + 1]


def _redacted(line: Line, redactor: Redactor) -> Line:
    return Line(line.path, redactor.redact(line.text), tuple(map(redactor.redact, line.neighbours)))
