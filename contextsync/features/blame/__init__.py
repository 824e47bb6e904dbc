"""Find the conversations behind lines, a file, a commit or a range of commits."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from contextsync.base.text import both_ends
from contextsync.features.blame import code
from contextsync.features.blame.code import Subject
from contextsync.features.blame.evidence import Clue, Witness
from contextsync.features.blame.repository import Repository
from contextsync.library.lookup import queries, transcripts, work_steps
from contextsync.library.storage.database import Library
from contextsync.redaction import Redactor
from contextsync.results import Origin, Story
from contextsync.search.finder import Lead

_REQUEST_BYTES = 600
_USUAL_LIMIT, _MOST_POSSIBLE = 5, 3
_SMALLEST_SHARE = 0.2
"""Of a commit's lines. A few of them may be common ones that match by chance."""

Authors = dict[int, list[Clue]]
"""By conversation, the likeliest first."""


def story(db: Library, target: str, folder: Path, limit: int | None, redactor: Redactor) -> Story:
    repository, subjects = code.named(target, folder, redactor)
    witness, certain, doubtful = Witness(db, repository), list[Clue](), list[Clue]()
    commits, unexplained = defaultdict(list), []
    for subject in reversed(subjects):
        authors, others = _judged(subject, witness.clues(subject))
        certain += (clue for clues in authors.values() for clue in clues)
        doubtful += others
        if subject.commit:
            label = f"{subject.commit.hash[:7]} {subject.commit.subject}".strip()
            unexplained += [] if authors else [label]
            for conversation in authors:
                commits[conversation].append(label)
    is_range = len(subjects) > 1
    authors = _by_conversation(certain)
    if is_range:
        authors = dict(sorted(authors.items(), key=lambda entry: min(clue.step.time or 0 for clue in entry[1])))
    possible = _by_conversation(clue for clue in doubtful if clue.conversation not in authors)
    return Story(
        results=_origins(db, authors, commits, limit or (None if is_range else _USUAL_LIMIT)),
        possible=_origins(db, possible, {}, _MOST_POSSIBLE),
        unexplained=unexplained if is_range else [],
        is_range=is_range,
    )


def behind_commit(db: Library, query: str, folder: Path, redactor: Callable[[], Redactor]) -> Lead | None:
    """If the query names a commit, find the session through the commit's code: its subject is rarely in the chat."""
    for commit in code.commits_called(query, folder):
        subject = code.of_commit(repository := Repository(folder), commit, redactor())
        for clues in _judged(subject, Witness(db, repository).clues(subject))[0].values():
            name = commit.hash[:7]
            note = f"That is commit {name} here, so its session comes first. `contextsync blame {name}` shows why."
            return Lead(_clearest(clues).step, note)
    return None


def _judged(subject: Subject, clues: list[Clue]) -> tuple[Authors, list[Clue]]:
    """Return the sessions that the evidence names, and the clues that are left."""
    authors = _by_conversation(clue for clue in clues if clue.is_certain)
    if subject.commit:
        authors = {row: own for row, own in authors.items() if _explains_part_of(subject, own)}
    return authors, [clue for clue in clues if clue.conversation not in authors]


def _explains_part_of(subject: Subject, clues: list[Clue]) -> bool:
    lines = [clue.line for clue in clues if clue.line]
    return len(lines) < len(clues) or len(lines) >= _SMALLEST_SHARE * len(subject.lines)


def _by_conversation(clues: Iterable[Clue]) -> Authors:
    found: Authors = defaultdict(list)
    for clue in clues:
        found[clue.conversation].append(clue)
    return dict(sorted(found.items(), key=lambda entry: sum(clue.weight for clue in entry[1]), reverse=True))


def _origins(db: Library, authors: Authors, commits: dict[int, list[str]], limit: int | None) -> list[Origin]:
    about, origins = queries.describe(db, list(authors)[:limit]), []
    for row in list(authors)[:limit]:
        step, conversation = _clearest(authors[row]).step, about[row]
        origins.append(
            Origin(
                conversation_id=conversation.conversation_id,
                record_id=step.record_id,
                provider=conversation.provider,
                title=conversation.title,
                project=conversation.project,
                timestamp=transcripts.time_of(conversation, step),
                devices=conversation.devices,
                guest=conversation.guest,
                citation=transcripts.citation(conversation, step.record_id),
                request=both_ends(work_steps.request_before(db, step), _REQUEST_BYTES),
                evidence=_worded(authors[row]),
                files=tuple(dict.fromkeys(clue.line.path for clue in authors[row] if clue.line and clue.is_certain)),
                commits=tuple(commits.get(row, ())),
            )
        )
    return origins


def _worded(clues: list[Clue]) -> str:
    lines, others = [clue for clue in clues if clue.line], [clue.statement for clue in clues if not clue.line]
    if lines:
        more = f", and {len(lines) - 1} more of the lines compared" if len(lines) > 1 else ""
        others = [_clearest(lines).statement + more, *(text for text in others if not text.startswith("changed"))]
    return "; ".join(list(dict.fromkeys(others))[:4])


def _clearest(clues: list[Clue]) -> Clue:
    return max(clues, key=lambda clue: (bool(clue.line), bool(clue.line and not clue.line.is_removed), clue.weight))
