"""Sum up a period or a project: each conversation, and across them the commits, the open work and the corrections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from contextsync.base.kinds import ATTEMPT, COMMAND, COMMIT, EDIT, IN_LIST, PLAN, REFUSAL
from contextsync.base.times import to_datetime
from contextsync.library.lookup import listing, queries, threads, work_steps
from contextsync.library.lookup.filters import Filters
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.results import Conversation
from sync_protocol.records import TURN

_MOST_OF_A_KIND, _MOST_REQUESTS_READ = 300, 5000
_OPEN_ITEM = re.compile(r"^- \[[ ~]\] (.+)", re.MULTILINE)
_LONGEST_CORRECTION = 500
# These only pick candidates, and only in English. Whoever reads them judges.
_CORRECTS = re.compile(
    r"\A\W*(?:(?:oh|ah|hmm+|um+|sorry|but|and|ok(?:ay)?|please)\W+)*"
    r"(?:no(?:pe)?|not|stop|wait|hang on|wrong|undo|revert|actually)\b"
    r"|(?:\A|[.!,;:]\s+|\b(?:please|and|but|let'?s|you|we) )"
    r"(?:do ?n[o']?t(?! (?:know|think|have|see|get|understand))|never|always)\b"
    r"|\b(?:I (?:said|told you|asked|meant)|not what I|you (?:forgot|missed|keep|should(?:n't| not| have)|did ?n[o']?t)"
    r"|why (?:did|are|do) you|remember(?: to| that|:)|instead of|from now on|no need)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Summary(Conversation):
    """A conversation with its outcome. The request is in `opening`."""

    ending: str
    """The start of the assistant's last turn."""
    files: tuple[str, ...]
    """The files that the agent changed."""


@dataclass(frozen=True, kw_only=True)
class Item:
    text: str
    record_id: str
    conversation_id: str
    key: str
    """Its conversation's."""
    title: str
    project: str
    timestamp: datetime | None
    refused: str = ""
    """For a correction: the command or the edit that the person had just refused."""


@dataclass(frozen=True, kw_only=True)
class Review:
    """Each list has the latest first."""

    to_do: list[Item]
    """Items that an agent's list still had open when its thread ended. They may have been done since."""
    commits: list[Item]
    """Those that agents made, each as its hash and subject."""
    corrections: list[Item]
    """Refusals, and requests that read like a correction. A guest's are left out."""


def summaries(db: Library, rows: list[int]) -> list[Summary]:
    found = queries.describe(db, rows)
    return [
        Summary(
            **vars(found[row]),
            ending=threads.last_turn(db, row, "assistant"),
            files=tuple(work_steps.files(work_steps.steps(db, row), EDIT)),
        )
        for row in rows
    ]


def review(db: Library, filters: Filters) -> Review:
    commits = [
        (step, line, "")
        for step in listing.newest(db, filters, COMMIT, _MOST_OF_A_KIND)
        for line in step.text.split("\n")
    ]
    return Review(
        to_do=open_items(db, filters), commits=_items(db, commits), corrections=_items(db, _corrections(db, filters))
    )


def open_items(db: Library, filters: Filters) -> list[Item]:
    return _items(db, [(step, text, "") for step in _last_lists(db, filters) for text in _OPEN_ITEM.findall(step.text)])


def _last_lists(db: Library, filters: Filters) -> Iterator[Passage]:
    """A plan's boxes are never ticked, so only to-do lists count. A continuation's list replaces its origin's."""
    steps = listing.newest(db, filters, PLAN, _MOST_REQUESTS_READ)
    lists = [step for step in steps if step.key.startswith("todo:") or IN_LIST in step.details]
    continued = {row for step in lists for row in threads.ancestry(db, conversation_of(step.row))[:-1]}
    return (step for step in lists if conversation_of(step.row) not in continued)


def _corrections(db: Library, filters: Filters) -> list[tuple[Passage, str, str]]:
    own = replace(filters, with_guests=False)
    refused = {}
    for step in (
        s for kind in (ATTEMPT, COMMAND) for s in listing.newest(db, own, kind, _MOST_OF_A_KIND, outcome=REFUSAL)
    ):
        what = step.text if step.kind == COMMAND else "an edit to " + step.text.partition("\n")[0]
        refused[conversation_of(step.row), step.parent] = step, what
    found = []
    for turn in listing.newest(db, replace(own, role="user"), TURN, _MOST_REQUESTS_READ):
        if refusal := refused.pop((conversation_of(turn.row), turn.parent), None):
            found.append((turn, turn.text, refusal[1]))
        elif turn.parent and len(turn.text) <= _LONGEST_CORRECTION and _CORRECTS.search(turn.text):
            found.append((turn, turn.text, ""))
    found += [(step, "", what) for step, what in refused.values()]
    return sorted(found, key=lambda entry: -(entry[0].time or 0))[:_MOST_OF_A_KIND]


def _items(db: Library, found: list[tuple[Passage, str, str]]) -> list[Item]:
    about = queries.describe(db, {conversation_of(passage.row) for passage, _, _ in found})
    return [
        Item(
            text=text,
            record_id=passage.record_id,
            conversation_id=chat.conversation_id,
            key=chat.key,
            title=chat.title or chat.opening,
            project=chat.project,
            timestamp=to_datetime(passage.time) or chat.updated,
            refused=refused,
        )
        for passage, text, refused in found
        for chat in [about[conversation_of(passage.row)]]
    ]
