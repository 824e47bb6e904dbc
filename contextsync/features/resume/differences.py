"""Say how a checkout differs from the one in which a thread was left. Nothing is said without evidence."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zlib import crc32

from contextsync.base.git import ask_git, root_of
from contextsync.base.kinds import COMMAND, COMMIT, EDIT, GOES_ON, SUCCESS
from contextsync.base.projects import without_worktree
from contextsync.base.text import decode_any, first_few
from contextsync.library.lookup.projects import Projects
from contextsync.library.storage.database import Library
from contextsync.results import Transcript, Work
from sync_protocol.merge import REDACTION_MARKER

_MOST_FILES_LOOKED_UP = 200
_FEWEST_TELLING_LETTERS = 40
_CLOCK_SKEW_SECONDS = 86_400
_BRING_EDITS = "Apply its snapshot if `contextsync snapshot list` shows one, or push them from there."
_OUTSIDE = re.compile(r"[/\\~]|[A-Za-z]:|\.\.")
_UNDOING = re.compile(r"(?:^|[\s;&|(])(?:rm|mv|git\s+(?:restore|checkout))\s([^;&|\n]*)")


class Difference(NamedTuple):
    fact: str
    advice: str = ""
    """For the person. The model is told only the fact."""

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}".rstrip()


def fingerprint(found: Sequence[Difference]) -> str:
    return f"{crc32(ascii([difference.fact for difference in found]).encode()):08x}"


def differences(db: Library, thread: Sequence[Transcript], folder: Path) -> list[Difference]:
    last, checkout, found = thread[-1], _Checkout(folder), []
    edits = dict(_standing_edits(thread))
    missing = checkout.lacking(
        {path: step for path, (step, _) in edits.items()}, [s for page in thread for s in page.work if s.kind == EDIT]
    )
    branch = next((page.branch for page in reversed(thread) if page.branch not in ("", "HEAD")), None)
    if branch and (here := ask_git(folder, "branch", "--show-current")) not in (None, branch):
        commits = [step for page in thread for step in page.work if step.kind == COMMIT]
        is_merged = not missing and (checkout.has(commits[-1]) if commits else edits and checkout.contains(branch))
        if not is_merged:
            fact = f"The session was on the branch {branch}, and this checkout is on {here or 'none'}."
            found.append(Difference(fact))
    if GOES_ON in last.labels:
        found.append(
            Difference(f"The session went on privately on {', '.join(last.devices)}, so its later turns are missing.")
        )
    projects = Projects(db)
    if last.project and not projects.of_conversation(last.key).matches(projects.around(str(folder))):
        found.append(
            Difference(f"{folder} is not the session's project, {last.project}.", "Choose its checkout with --folder.")
        )
    if missing:
        # Only a conversation that was imported here has a verdict.
        devices = sorted({name for path in missing if not edits[path][1].verdict for name in edits[path][1].devices})
        found.append(
            Difference(
                f"The session's edits to {first_few(missing)} are missing here.",
                f"They were made on {', '.join(devices)}. {_BRING_EDITS}" if devices else "",
            )
        )
    return found


def _standing_edits(thread: Sequence[Transcript]) -> Iterator[tuple[str, tuple[Work, Transcript]]]:
    """Yield each file's last edit, unless the session went on to delete, move or restore the file."""
    edits: dict[str, tuple[Work, Transcript]] = {}
    for page in thread:
        for step in page.work:
            if step.kind == EDIT and step.path and not _OUTSIDE.match(path := without_worktree(step.path)):
                edits[path] = step, page
            elif step.kind == COMMAND and step.outcome == SUCCESS:
                words = (word.strip("'\"") for found in _UNDOING.findall(step.text) for word in found.split())
                if names := {PurePosixPath(word).name for word in words if not word.startswith("-")}:
                    edits = {path: edit for path, edit in edits.items() if names.isdisjoint(path.split("/"))}
    return ((path, edit) for path, edit in edits.items() if edit[0].text)


class _Commit(NamedTuple):
    time: int
    paths: set[str]
    added: str


class _Checkout:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def lacking(self, edits: dict[str, Work], earlier: Sequence[Work]) -> list[str]:
        """An edit is here if the file holds it or once did, or was committed later with the session's other work."""
        missing = [path for path, step in edits.items() if not _holds(_text_of(self._folder / path), step.text)]
        if not missing:
            return []
        places = {path: self._places_of(path) for path in [*missing, *edits][:_MOST_FILES_LOOKED_UP]}
        commits = self._commits([place for path in places for place in places[path]], _since(list(edits.values())))
        telling = [step.text for step in earlier if len(_letters_of(step.text)) >= _FEWEST_TELLING_LETTERS]
        theirs = [commit for commit in commits if any(_holds(commit.added, text) for text in telling)]

        def is_here(path: str, step: Work) -> bool:
            own, made = set(places.get(path, ())), step.timestamp.timestamp() if step.timestamp else math.inf
            touching = [commit for commit in commits if own & commit.paths]
            return (
                any(_holds(_text_of(self._root / place), step.text) for place in own)
                or _holds("".join(commit.added for commit in touching), step.text)
                or any(commit.time >= made for commit in theirs if commit in touching)
            )

        missing = [path for path in missing if not is_here(path, edits[path])]
        # No push would bring an ignored file.
        ignored = ask_git(self._root, "check-ignore", "--", *missing, literal_paths=False) if missing else ""
        return [path for path in missing if path not in (ignored or "").split("\n")]

    def _commits(self, paths: list[str], since: list[str]) -> list[_Commit]:
        options = ("--patch", "--unified=0", "--no-prefix", "--no-ext-diff", "--no-textconv", "--full-history")
        log = ask_git(self._root, "log", "--format=%x00%at", *options, *since, "--", *paths) or ""
        return [
            _Commit(
                int(time),
                {line[4:].rstrip("\t") for line in lines if line.startswith("+++ ")},
                _letters_of("".join(line for line in lines if line.startswith("+"))),
            )
            for time, *lines in (entry.split("\n") for entry in f"\n{log}".split("\n\0")[1:])
        ]

    def has(self, commit: Work) -> bool:
        """Go by the subject, which a rebase keeps."""
        subject = commit.text.partition(" ")[2]
        options = ("-1", "--format=%h", "--fixed-strings", f"--grep={subject}", *_since([commit]))
        return bool(subject and ask_git(self._root, "log", *options))

    def contains(self, branch: str) -> bool:
        """Whether the branch is merged, or is not here at all, as after it was merged and deleted."""
        refs = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
        return not ask_git(self._root, "for-each-ref", "--no-merged=HEAD", *refs)

    def _places_of(self, path: str) -> list[str]:
        """A path is relative to where the session stood, which may have been a subfolder."""
        return [path, *(tracked for tracked in self._tracked if tracked.endswith(f"/{path}"))]

    @cached_property
    def _root(self) -> Path:
        return root_of(self._folder)

    @cached_property
    def _tracked(self) -> list[str]:
        return (ask_git(self._root, "ls-files", "-z") or "").split("\0")


def _since(steps: Sequence[Work]) -> list[str]:
    times = [int(step.timestamp.timestamp()) for step in steps if step.timestamp]
    return [f"--max-age={max(min(times) - _CLOCK_SKEW_SECONDS, 0)}"] if times else []


def _text_of(file: Path) -> str:
    with suppress(OSError, ValueError):
        return _letters_of(decode_any(file.read_bytes())) if file.is_file() else ""
    return ""


def _holds(text: str, added: str) -> bool:
    """Whether a text has most of an edit's lines. A formatter or a later change may have altered some."""
    lines = [spelt for line in added.split("\n") if REDACTION_MARKER not in line and (spelt := _letters_of(line))]
    return 2 * sum(len(line) for line in lines if line in text) >= sum(map(len, lines))


def _letters_of(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
