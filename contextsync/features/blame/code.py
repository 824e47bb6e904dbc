"""Read, from a checkout, the code that is asked about."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from contextsync.base.git import ask_git
from contextsync.base.text import decode_any
from contextsync.errors import NotFoundError, UsageError
from contextsync.features.blame.repository import FORMAT, Commit, Repository, parsed
from contextsync.redaction import Redactor
from contextsync.search.query import words_of

T = TypeVar("T")

_POSITION = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:(?:[-,]|\.\.)L?(\d{1,9})|:\d+)?:?")
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_FILE_PATCH = re.compile(r"^--- (.*)\n\+\+\+ (.*)\n((?:[-+@\\].*\n?)*)", re.MULTILINE)
_NEIGHBOURS = 4
_MOST_LINES, _FEWEST_LINES_OF_A_FILE = 60, 3
_TELLING_LETTERS, _FEWEST_LETTERS = 12, 4
_MOST_FILES, MOST_COMMITS = 60, 100
_QUOTES = " \t\r\n\"'`“”"
_RECENT_COMMITS = 3000
"""Every search of several words in a checkout reads this many subjects."""
_MOST_NAMESAKES = 3


class Line(NamedTuple):
    path: str
    text: str
    neighbours: tuple[str, ...]
    commit: Commit | None = None
    """The one that added or removed it."""
    is_removed: bool = False


class Subject(NamedTuple):
    lines: list[Line]
    commit: Commit | None = None
    """Set when a commit is asked about."""
    changed: tuple[str, ...] = ()
    """The files of that commit, or the one file that is asked about whole."""


def named(target: str, folder: Path, redactor: Redactor) -> tuple[Repository, list[Subject]]:
    """Read what the user named: one subject, or one for each commit of a range, the newest first."""
    # Unlike pathlib, os.path does not raise for an unknown user or an overlong name.
    position = None if os.path.isfile(folder / target) else _POSITION.fullmatch(target)  # noqa: PTH113
    file = folder / os.path.expanduser(position[1] if position else target)  # noqa: PTH111
    if os.path.isfile(file):  # noqa: PTH113
        repository = Repository(file.resolve().parent)
        return repository, [_in_file(repository, file.resolve(), position, redactor)]
    repository = Repository(folder)
    if not target.startswith("-") and (commits := _commits_of(repository, target)) is not None:
        return repository, [of_commit(repository, commit, redactor) for commit in commits]
    if _HASH.fullmatch(target):
        return repository, [Subject([], Commit(target.lower()))]
    raise NotFoundError(
        f"{target} is neither a file nor a commit here. Inside a checkout, give FILE, FILE:LINE, FILE:FIRST-LAST, a "
        "commit, or a range such as main..HEAD."
    )


def of_commit(repository: Repository, commit: Commit, redactor: Redactor) -> Subject:
    options = ("--format=", "-U0", "-M", "--no-ext-diff", "--no-textconv", "--no-prefix")
    by_file: dict[str, list[Line]] = {}
    for old, new, body in _FILE_PATCH.findall(ask_git(repository.root, "show", *options, commit.hash) or "")[
        :_MOST_FILES
    ]:
        path = (old if new == "/dev/null" else new).strip()
        by_file[path] = [line._replace(commit=commit) for line in _changed_lines(old.strip(), path, body, redactor)]
    total = sum(map(len, by_file.values())) or 1
    shares = (_sample(own, max(_MOST_LINES * len(own) // total, _FEWEST_LINES_OF_A_FILE)) for own in by_file.values())
    return Subject([line for share in shares for line in share], commit, tuple(by_file))


def _changed_lines(old: str, new: str, patch: str, redactor: Redactor) -> list[Line]:
    """A change of only short lines is known by those."""
    added, removed = (
        redactor.redact("\n".join(line[1:] for line in patch.split("\n") if line.startswith(sign))).split("\n")
        for sign in "+-"
    )
    kept = {words_of(text[:400]) for text in added}
    for letters in (_TELLING_LETTERS, _FEWEST_LETTERS):
        gone = (
            line
            for line in _telling(old, removed, range(len(removed)), letters).values()
            if words_of(line.text) not in kept
        )
        if lines := [
            *_telling(new, added, range(len(added)), letters).values(),
            *(g._replace(is_removed=True) for g in gone),
        ]:
            return lines
    return []


def commits_called(text: str, folder: Path) -> list[Commit]:
    """Return the recent commits that a text gives by hash, by subject or as `git log --oneline` does, newest first."""
    words = text.strip(_QUOTES).split()
    if words and _HASH.fullmatch(words[0]) and (commit := Repository(folder).commit(words[0])):
        has_its_subject = words_of(" ".join(words[1:])) in ((), words_of(commit.subject))
        return [commit] if commit.hash.startswith(words[0].lower()) and has_its_subject else []
    if len(words) < 2 or text.rstrip().endswith("?"):
        return []
    log = ask_git(
        folder, "log", f"--max-count={_RECENT_COMMITS}", "--no-merges", FORMAT, "--branches", "--remotes", "HEAD", "--"
    )
    wanted = _subject_words(" ".join(words))
    lines = (line for line in (log or "").split("\n") if _subject_words(line.split(" ", 3)[-1]) == wanted)
    return [parsed(line) for line in islice(lines, _MOST_NAMESAKES)]


def _subject_words(subject: str) -> list[str]:
    return subject.casefold().strip(_QUOTES).rstrip(".").split()


def _commits_of(repository: Repository, target: str) -> list[Commit] | None:
    """A merge stands for the commits that it brought in."""
    if ".." in target:
        if not all(repository.commit(end or "HEAD") for end in re.split(r"\.{2,3}", target, maxsplit=1)):
            return None
    elif not (commit := repository.commit(target)):
        return None
    elif repository.commit(f"{commit.hash}^2"):
        target = f"{commit.hash}^..{commit.hash}"
    else:
        return [commit]
    commits = repository.commits("--no-merges", f"--max-count={MOST_COMMITS + 1}", target, "--")
    if len(commits) > MOST_COMMITS:
        raise UsageError(f"That is over {MOST_COMMITS} commits. Give a shorter range.")
    return commits


def _in_file(repository: Repository, file: Path, position: re.Match[str] | None, redactor: Redactor) -> Subject:
    try:
        texts = decode_any(file.read_bytes()).removesuffix("\n").split("\n")
    except OSError as error:
        raise NotFoundError(f"Cannot read {file.name}: {error.strerror}. Check its permissions.") from error
    path = file.relative_to(repository.root).as_posix() if file.is_relative_to(repository.root) else file.name
    first, last = (int(position[2]), int(position[3] or position[2])) if position else (1, len(texts))
    if not 1 <= first <= last or first > len(texts):
        raise UsageError(f"{path} has lines 1 to {len(texts)}. Give one of those.")
    lines = _telling(path, texts, range(first - 1, min(last, len(texts))))
    if not lines:
        # A line such as "}" matches everywhere, so its neighbours from the same commit stand in for it.
        near = _telling(path, texts, range(max(first - 3, 0), min(last + 2, len(texts))))
        commits = repository.blamed(path, [first, *near])
        lines = dict([(n, line) for n, line in near.items() if commits.get(n) == commits.get(first)][:2])
    commits = repository.blamed(path, numbers := _sample(list(lines), _MOST_LINES))
    found = []
    for number in numbers:
        commit, then = commits.get(number) or (None, path)
        texts = [redactor.redact(text) for text in (lines[number].text, *lines[number].neighbours)]
        found.append(Line(then, texts[0], tuple(texts[1:]), commit))
    return Subject(found, changed=() if position else (path,))


def _telling(path: str, texts: list[str], places: Iterable[int], letters: int = _TELLING_LETTERS) -> dict[int, Line]:
    """Return, by their numbers, the lines that are long enough to be recognised."""

    def is_telling(text: str) -> bool:
        return len("".join(words_of(text[:400]))) >= letters

    def neighbours(place: int) -> tuple[str, ...]:
        around = texts[max(place - _NEIGHBOURS, 0) : place] + texts[place + 1 : place + 1 + _NEIGHBOURS]
        return tuple(text[:400] for text in around if is_telling(text))

    return {n + 1: Line(path, texts[n].strip()[:400], neighbours(n)) for n in places if is_telling(texts[n])}


def _sample(items: list[T], most: int) -> list[T]:
    return items[:: (len(items) - 1) // most + 1] if items else []
