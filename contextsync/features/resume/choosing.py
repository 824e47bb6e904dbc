"""List the threads that a person may want to carry on, each as its most recently active part."""

import re
from collections.abc import Iterable
from pathlib import Path

from contextsync.base.kinds import MEMORY
from contextsync.base.projects import is_same_project, project_of
from contextsync.errors import NotFoundError
from contextsync.library.lookup import continuations, queries, transcripts
from contextsync.library.profile import Profile
from contextsync.library.storage.database import Library
from contextsync.results import Conversation, Hit

_MOST_OF_GUESTS = 3


def latest(profile: Profile, folder: Path, limit: int, *, with_guests: bool = False) -> list[Conversation]:
    """List those of the folder's project, from all devices. A guest's is resumed only when it is chosen."""
    here = project_of(str(folder)).name
    with profile.library() as db:
        names = [name for name in queries.counts_by(db, "project") if name and is_same_project(name, here)]
        found = [left for name in names for left in continuations.latest(db, name, limit * 3)]
        for name in names if with_guests else ():
            found += continuations.latest(db, name, _MOST_OF_GUESTS, of_guests=True)
        chats = _threads(db, (left.row for left in found))
    if not chats:
        raise NotFoundError(
            f"No conversation of yours is known in the project {here}. Go to the project's folder, or give some "
            "words, or an id from `contextsync list`."
        )
    return sorted(chats, key=lambda chat: chat.updated.timestamp() if chat.updated else 0, reverse=True)[:limit]


def of_hits(profile: Profile, hits: Iterable[Hit]) -> list[Conversation]:
    with profile.library() as db:
        return _threads(db, (transcripts.one_conversation(db, hit.record_id) for hit in hits))


def could_be_words(text: str) -> bool:
    """A mistyped id must be an error, and not a search that opens some other conversation."""
    return " " in text.strip() or not re.search(r"[\d_:/-]", text)


def _threads(db: Library, rows: Iterable[int]) -> list[Conversation]:
    ends = list(dict.fromkeys(continuations.all_parts(db, row)[0] for row in rows))
    found = queries.describe(db, ends)
    return [found[row] for row in ends if found[row].provider not in (queries.NOTE, MEMORY, "shell")]
