"""What was forgotten in a conversation is forgotten in its forks, whichever came first."""

from collections.abc import Sequence

from contextsync.library.changes import judging, removal_records
from contextsync.library.changes.writer import Writer
from contextsync.library.device import origins
from contextsync.privacy.verdict import Evidence
from sync_protocol.records import TITLE_KEY, Message, record_id


def note_forgotten(writer: Writer, digest: str, offered: Sequence[Message]) -> None:
    """Mark what a transcript still holds of the forgotten: the forget may be older than this device's reading."""
    if forgotten := {forget.message for forget in removal_records.standing_forgets(writer.db, digest)}:
        marks = {record_id(digest, message.key): origins.mark_of(message) for message in offered}
        marks[record_id(digest, TITLE_KEY)] = origins.TITLE_MARK
        singly = (mark for name, mark in marks.items() if name in forgotten)
        origins.add_forgotten(writer.db, digest, singly, is_late=True, is_whole=False)
        if None in forgotten:
            origins.add_forgotten(writer.db, digest, marks.values(), is_late=True, is_whole=True)


def pass_on_forgets(writer: Writer, digest: str) -> None:
    for fork in (digest, *origins.descendants(writer.db, digest)):
        if not writer.inherit_forgets(fork):
            judging.take_evidence(writer, fork, Evidence(hold="holds turns that were forgotten in its origin"))
