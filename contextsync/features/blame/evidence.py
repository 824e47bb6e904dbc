"""Weigh what ties a conversation to some code. Lines are compared by their words, so formatting does not matter."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from contextsync.base.kinds import COMMAND, COMMIT, EDIT, FAILURE, OUTCOME, REFUSAL, REPORT
from contextsync.base.times import DAY
from contextsync.features.blame.code import Commit, Line, Subject
from contextsync.library.fulltext.index_text import split_humps
from contextsync.library.fulltext.matching import Matcher
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.search.query import Term, phrase_of

_CANDIDATES = 200
_MINUTE = 60_000
_CLOCK_SLACK = 10 * _MINUTE
_JUST_BEFORE = 60 * _MINUTE
_LONG_BEFORE = 14 * DAY
_DISTINCTIVE_LETTERS = 28
_SIMILAR = 0.66
_EDITS_IN_PLACE = re.compile(r"\b(?:sed|perl) +-\w*i")
_WITHIN_HOURS = 0.95
_REPORTS_CHANGES = re.compile(
    r"\b(?:files? (?:changed|modified|created)|I (?:have )?(?:added|created|changed|implemented))\b", re.I
)
_WORD = re.compile(r"[^\W_]+")
_WRITES_A_FILE = re.compile(r"<<|\b(?:sed|perl) +-\w*i|\b(?:tee|Set-Content|Add-Content)\b|(?:echo|printf) .*>")


class Clue(NamedTuple):
    step: Passage
    weight: float
    line: Line | None = None
    statement: str = ""

    @property
    def is_edit(self) -> bool:
        return self.step.kind != COMMIT


def gather(db: Library, subject: Subject) -> Iterator[Clue]:
    made = list(_commit_clues(db, subject.commit)) if subject.commit else []
    committers = {conversation_of(clue.step.row) for clue in made}
    wrote = [clue for line in subject.lines for clue in _line_clues(db, line, subject, committers)]
    if subject.is_commit and not made and len({clue.line for clue in wrote}) * 5 < len(subject.lines):
        wrote = []  # A few matching common lines are not evidence that the session made the commit.
    if subject.is_commit and subject.commit:
        yield from _timely_changes(db, subject.changed, subject.commit)
    yield from wrote
    if not wrote and len(subject.lines) == 1 and subject.commit and not subject.is_commit:
        yield from _indirect_clues(db, subject.lines[0], subject.commit, committers)
    authors = {conversation_of(clue.step.row) for clue in wrote}
    yield from (clue for clue in made if subject.is_commit or conversation_of(clue.step.row) in authors)
    if subject.file:
        for step in _steps(db, EDIT, phrase_of(subject.file.rpartition("/")[2])):
            if _path_likeness(subject.file, step) == 1:
                yield Clue(step, 0.01, statement=f"changed {subject.file}")


def worded(clues: list[Clue]) -> str:
    lines = sorted((clue for clue in clues if clue.line), key=lambda clue: -clue.weight)
    statements = list(dict.fromkeys(clue.statement for clue in clues if clue.statement))
    if lines and (best := lines[0]).line:
        where = best.step.text.partition("\n")[0] if best.step.kind == EDIT else "a file, by a command"
        more = f" and {len(lines) - 1} more of the lines compared" if len(lines) > 1 else ""
        statements = [
            f"wrote `{best.line.text}`{more} in {where}",
            *(s for s in statements if not s.startswith("changed")),
        ]
    return "; ".join(statements)


def _commit_clues(db: Library, commit: Commit) -> Iterator[Clue]:
    """A rebase changes the hash, but keeps the subject and the time of writing."""
    for step in _steps(db, COMMIT, Term((commit.hash[:7],), is_prefix=True)):
        if any(commit.hash.startswith(h) or h.startswith(commit.hash) for h in re.findall(r"^\w+", step.text, re.M)):
            yield Clue(step, 3, statement=f"made commit {commit.hash[:7]}")
            return
    for step in _steps(db, COMMIT, phrase_of(commit.subject)):
        is_timely = abs((step.time or 0) - (commit.written or 0)) < DAY
        if commit.subject in (line.partition(" ")[2] for line in step.text.split("\n")) and (
            is_timely or len(commit.subject) > 30
        ):
            yield Clue(step, 2, statement=f"made commit {step.text[:7]}, with the same subject as {commit.hash[:7]}")


def _line_clues(db: Library, line: Line, subject: Subject, committers: set[int]) -> Iterator[Clue]:
    """Yield each conversation's best match for the line.

    If several lines are asked about, yield only the best match.
    """
    phrase = phrase_of(line.text)
    steps = _steps(db, EDIT, phrase) or [s for s in _steps(db, COMMAND, phrase) if _WRITES_A_FILE.search(s.text)]
    best: dict[int, Clue] = {}
    for step in reversed(steps):
        conversation = conversation_of(step.row)
        weight = _weight(line, step, subject, is_committer=conversation in committers, rivals=len(steps))
        if weight > (best[conversation].weight if conversation in best else 0):
            best[conversation] = Clue(step, weight, line)
    ranked = sorted(best.values(), key=lambda clue: -clue.weight)
    yield from ranked[:1] if len(subject.lines) > 2 else ranked


def _weight(line: Line, step: Passage, subject: Subject, *, is_committer: bool, rivals: int) -> float:
    text = _word_string(step.text)
    if _word_string(line.text) not in text:
        return 0
    path = _path_likeness(line.path, step)
    around = sum(_word_string(other) in text for other in line.neighbours) / max(len(line.neighbours), 1)
    is_distinctive = len(_word_string(line.text)) >= _DISTINCTIVE_LETTERS and rivals <= 3
    if not (path or around >= 0.5 or is_distinctive or is_committer):
        return 0
    timing, commit = 0.0, subject.commit
    if commit and commit.written and commit.landed and step.time:
        if step.time > max(commit.landed, commit.written) + _CLOCK_SLACK:
            return 0  # The line was there before this edit.
        timing = max(0.9 * _nearness(step, commit), _nearness(step, subject.original or commit))
        # A common line in an old edit with different neighbours is probably a coincidence.
        if not (is_committer or is_distinctive or around >= 0.5 or (path == 1 and (timing > 0.3 or rivals <= 3))):
            return 0
    return 0.1 + path + around + timing


def _timely_changes(db: Library, files: tuple[str, ...], commit: Commit) -> Iterator[Clue]:
    """Find edits to the commit's files at about its time. A commit that only deletes code has no line to match."""
    written = commit.written or 0
    timely = Filters(since=written - _JUST_BEFORE, until=written + _MINUTE)
    for file in files:
        steps = _steps(db, EDIT, phrase_of(file.rpartition("/")[2]), timely)
        if last := next((step for step in steps if _path_likeness(file, step) == 1), None):
            yield Clue(last, 1 / len(files), statement=f"changed {file} in the hour before the commit")


def _indirect_clues(db: Library, line: Line, commit: Commit, committers: set[int]) -> Iterator[Clue]:
    """Find sessions that, shortly before the commit, wrote a similar line or changed the file through a command."""
    name = line.path.rpartition("/")[2]
    timely = Filters(since=(commit.written or 0) - DAY, until=(commit.landed or 0) + _CLOCK_SLACK)
    words = _word_string(split_humps(line.text)).split()
    for step in _steps(db, EDIT, phrase_of(name), timely):
        for text in step.text.split("\n")[1:] if _path_likeness(line.path, step) else ():
            if SequenceMatcher(None, words, _word_string(split_humps(text[:400])).split()).ratio() >= _SIMILAR:
                yield Clue(
                    step, _nearness(step, commit), statement=f"wrote the similar line `{text.strip()}` in {name}"
                )
                return
    for step in _steps(db, REPORT, phrase_of(name), timely):
        if _REPORTS_CHANGES.search(step.text) and _nearness(step, commit) > _WITHIN_HOURS:
            yield Clue(step, 0.4, statement=f"had a sub-agent change {name} just before; its edits were not recorded")
            return
    for step in _steps(db, COMMAND, phrase_of(name), timely):
        if _EDITS_IN_PLACE.search(step.text) and _nearness(step, commit) > _WITHIN_HOURS:
            yield Clue(step, 0.3, statement=f"changed {name} with a command just before: `{step.text[:200]}`")
            return
    for step in _steps(db, EDIT, phrase_of(name), timely):
        if conversation_of(step.row) in committers and _path_likeness(line.path, step) == 1:
            yield Clue(
                step,
                0.2,
                statement=f"changed {name} and made commit {commit.hash[:7]}; this line's edit was not recorded",
            )
            return


def _nearness(step: Passage, commit: Commit) -> float:
    return max(1 - abs((commit.written or 0) - (step.time or 0)) / _LONG_BEFORE, 0) ** 4


def _steps(db: Library, kind: str, term: Term, filters: Filters | None = None) -> list[Passage]:
    rows = Matcher(db, filters or Filters(), kind).newest(term.expression, _CANDIDATES) if term.words else []
    found = queries.passages(db, rows)
    return [found[row] for row in rows if found[row].details.get(OUTCOME) not in (REFUSAL, FAILURE)]


def _path_likeness(path: str, step: Passage) -> float:
    """Score how well two paths match. The session may have run in another folder, or on another system."""
    written = step.text.partition("\n")[0].replace("\\", "/") if step.kind == EDIT else ""
    if written and (f"/{written}".endswith(f"/{path}") or f"/{path}".endswith(f"/{written}")):
        return 1
    name = path.rpartition("/")[2]
    return 0.5 if (written.endswith(f"/{name}") if written else name in step.text) else 0


@lru_cache(maxsize=512)
def _word_string(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.lower()))} "
