"""What was asked in each conversation of a period or a project, and how it ended."""

from dataclasses import dataclass

from contextsync.base.kinds import EDIT
from contextsync.library.lookup import continuations, queries, work_steps
from contextsync.library.storage.database import Library
from contextsync.results import Conversation


@dataclass(frozen=True, kw_only=True)
class Summary(Conversation):
    """A conversation with its outcome. The request is in `opening`."""

    ending: str
    """The start of the assistant's last turn."""
    files: tuple[str, ...]
    """The files that the agent changed."""


def summaries(db: Library, rows: list[int]) -> list[Summary]:
    found = queries.describe(db, rows)
    return [
        Summary(
            **vars(found[row]),
            ending=continuations.last_turn(db, row, "assistant"),
            files=tuple(work_steps.files(work_steps.steps(db, row), EDIT)),
        )
        for row in rows
    ]
