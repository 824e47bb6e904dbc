"""A thread is a conversation with those that carry it on. Read it as one."""

from collections.abc import Sequence
from dataclasses import replace

from contextsync.base.kinds import CONTINUES_AFTER
from contextsync.library.lookup import continuations, glancing, transcripts
from contextsync.library.storage.database import Library
from contextsync.results import Transcript


def through(db: Library, conversation: int) -> dict[int, Transcript]:
    """Return a thread with all of this conversation's turns, stopping short of a part that is more private than it."""
    is_held = _is_held(db, conversation)
    end = next(
        row
        for row in continuations.descendants(db, conversation)
        if row == conversation
        or (
            conversation not in continuations.parts_unknown_to(db, row)
            and (is_held or not any(_is_held(db, part) for part in continuations.ancestry(db, row)))
        )
    )
    return parts_up_to(db, end)


def _is_held(db: Library, conversation: int) -> bool:
    return glancing.is_held(db, glancing.digest_of(db, conversation))


def parts_up_to(db: Library, conversation: int) -> dict[int, Transcript]:
    """Return each conversation of the thread by its row, up to the turn from which the next went on."""
    pages: list[tuple[int, Transcript]] = []
    for row in reversed(continuations.ancestry(db, conversation)):
        page = transcripts.whole(db, row, 0, None, None)
        if pages:
            ids, later = [message.record_id for message in page.messages], pages[0][1]
            if (after := later.labels.get(CONTINUES_AFTER)) in ids:
                count = ids.index(str(after)) + 1
            else:  # That turn has been forgotten.
                count = sum(not (m.timestamp and later.created) or m.timestamp <= later.created for m in page.messages)
            page = transcripts.whole(db, row, 0, count, None)
        pages.insert(0, (row, transcripts.with_work(db, row, page)))
    return dict(pages)


def joined(parts: Sequence[Transcript]) -> Transcript:
    """Return the last part, with every part's turns and devices."""
    return replace(
        parts[-1],
        messages=tuple(message for part in parts for message in part.messages),
        devices=tuple(dict.fromkeys(device for part in parts for device in part.devices)),
    )
