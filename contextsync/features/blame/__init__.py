"""Find the conversations behind a line, a file or a commit."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from contextsync.base.text import both_ends
from contextsync.features.blame import code, evidence
from contextsync.features.blame.evidence import Clue
from contextsync.library.lookup import queries, transcripts, work_steps
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.redaction import Redactor
from contextsync.results import Origin
from contextsync.search.finder import Lead

_REQUEST_BYTES = 600


def blame(db: Library, target: str, folder: Path, limit: int, redactor: Redactor) -> list[Origin]:
    ranked = _authors(db, code.named(target, folder, redactor))[:limit]
    about = queries.describe(db, dict(ranked))
    origins = []
    for row, clues in ranked:
        step, conversation = _clearest(clues), about[row]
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
                evidence=evidence.worded(clues),
            )
        )
    return origins


def behind_commit(db: Library, query: str, folder: Path, redactor: Callable[[], Redactor]) -> Lead | None:
    """If the query names a commit, find the session through the commit's code: its subject is rarely in the chat."""
    for commit in code.commits_called(query, folder):
        if authors := _authors(db, code.of_commit(commit, folder, redactor())):
            name = commit.hash[:7]
            note = f"That is commit {name} here, so its session comes first. `contextsync blame {name}` shows why."
            return Lead(_clearest(authors[0][1]), note)
    return None


def _authors(db: Library, subject: code.Subject) -> list[tuple[int, list[Clue]]]:
    """Return conversations with their clues, the likeliest first."""
    by_conversation: dict[int, list[Clue]] = defaultdict(list)
    for clue in evidence.gather(db, subject):
        by_conversation[conversation_of(clue.step.row)].append(clue)
    return sorted(
        by_conversation.items(),
        key=lambda entry: (sum(clue.weight for clue in entry[1]), -min(clue.step.time or 0 for clue in entry[1])),
        reverse=True,
    )


def _clearest(clues: list[Clue]) -> Passage:
    return max(clues, key=lambda clue: (clue.is_edit, clue.weight)).step
