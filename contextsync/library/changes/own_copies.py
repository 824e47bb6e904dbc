"""Turn what this device imports into puts of its own copy, holding only what is new."""

from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from contextsync.base.kinds import BY_ITSELF, GOES_ON, PLAN, PROMPTS_ONLY, VOID
from contextsync.base.projects import ProjectId
from contextsync.library.changes.editing import Holding, holdings_of, same_content
from contextsync.library.changes.writer import Writer, allowed, spare_key
from contextsync.library.storage.rows import LOCAL_ONLY, Copy, copies_where, find_conversation
from sync_protocol.merge import REDACTION_MARKER
from sync_protocol.records import TURN, ConversationKey, Header, Message, Put, new_id, record_id


class Outcome(Enum):
    ADDED = "added"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    EXCLUDED = "excluded"


class Stored(NamedTuple):
    outcome: Outcome
    turns: int = 0
    """How many were new or changed."""
    is_stale: bool = False
    """Whether a later state of the conversation had been imported before."""
    is_local: bool = False
    is_realigned: bool = False
    """Whether its turns are stored under other keys than its source gives them."""


def store(
    writer: Writer,
    key: ConversationKey,
    header: Header,
    messages: tuple[Message, ...],
    rules: int,
    *,
    is_local: bool,
    is_log: bool = False,
) -> Stored:
    """Store redacted messages, all or only the latest, under their conversation's whole header."""
    db, digest = writer.db, key.digest()
    cleared = _cleared_forgets(writer, digest)
    conversation = find_conversation(db, digest)
    own = copies_where(db, "conversation = ? AND device = ?", conversation, writer.device) if conversation else []
    alike = (copy for copy in own if copy.cleared == cleared and (copy.marks == LOCAL_ONLY) == is_local)
    copy = next((copy for copy in alike if copy.header is not None), None)
    copy_id = copy.id if copy else new_id()

    bans = writer.bans(digest, copy_id, cleared)
    allowed_header = bans.surviving(header)
    if allowed_header is None:
        return Stored(Outcome.EXCLUDED)
    if bans.messages:
        keyed = (
            replace(m, key=spare_key(m)) if m.kind == PLAN and not bans.allows(record_id(digest, m.key)) else m
            for m in messages
        )
        messages = allowed(tuple(keyed), digest, bans)

    put = Put(copy_id, writer.device, key, rules, allowed_header, messages, cleared)
    is_stale = False
    if copy and copy.header:
        is_stale = header.revision < _imported_revision(copy, copy.header)
        if is_stale and is_log and _has_diverged(writer, digest, messages):
            db.execute("UPDATE copies SET imported_revision = ? WHERE id = ?", (header.revision, copy.row))
            is_stale = False
        put = replace(
            put,
            header=copy.header if is_stale else _next_header(copy.header, allowed_header),
            messages=_news(writer, put, copy, is_stale=is_stale),
        )
        if not put.messages and put.header == copy.header:
            return Stored(Outcome.UNCHANGED, 0, is_stale)

    writer.merge(put, LOCAL_ONLY if is_local else writer.unpublished)
    db.execute(
        "UPDATE copies SET imported_revision = max(ifnull(imported_revision, ?), ?) WHERE copy_id = ?",
        (copy.header.revision if copy and copy.header else 0, header.revision, copy_id),
    )
    turns = sum(message.kind == TURN for message in put.messages)
    return Stored(Outcome.UPDATED if own else Outcome.ADDED, turns, is_stale, is_local)


def _has_diverged(writer: Writer, digest: str, messages: tuple[Message, ...]) -> bool:
    """Whether a log that ends earlier than before was cut and carried on, or is read better, and is no backup."""
    kinds = {record_id(digest, m.key): m.kind for m in messages if m.kind in (TURN, VOID)}
    held = holdings_of(writer.db, kinds)
    return any(name not in held or held[name][0].message.kind != kind for name, kind in kinds.items())


def _cleared_forgets(writer: Writer, digest: str) -> tuple[str, ...]:
    rows = writer.db.execute(
        "SELECT id FROM removals JOIN cleared_forgets USING (id) WHERE subject = ? ORDER BY id", (digest,)
    )
    return tuple(forget for (forget,) in rows)


def _imported_revision(copy: Copy, header: Header) -> int:
    return header.revision if copy.imported_revision is None else copy.imported_revision


def _next_header(old: Header, new: Header) -> Header:
    """Raise the revision of a changed header, since a provider may not update its time."""
    # Keep earlier details: exports, live imports and resumed readings each supply only some of them.
    kept = {name: value for name, value in old.details.items() if name not in (PROMPTS_ONLY, BY_ITSELF, GOES_ON)}
    new = replace(new, details=kept | new.details, project_keys=_next_keys(old, new))
    if new == replace(old, revision=new.revision):
        return old
    if new.revision <= old.revision and _hides_less(new.title, old.title):
        return old
    return replace(new, revision=max(new.revision, old.revision + 1))


def _next_keys(old: Header, new: Header) -> tuple[str, ...]:
    """A checkout keeps its past remotes. Another checkout in the same folder does not inherit them."""
    before, now = ProjectId(old.project_keys), ProjectId(new.project_keys)
    is_same_place = before.checkout & now.checkout or (not now.checkout and new.project == old.project)
    return tuple(now.joined(before)) if is_same_place else tuple(now)


def _news(writer: Writer, put: Put, copy: Copy, *, is_stale: bool) -> tuple[Message, ...]:
    digest = put.conversation.digest()
    offered = {record_id(digest, message.key): message for message in put.messages}
    held = holdings_of(writer.db, offered)
    news = []
    for name, message in offered.items():
        own = next((holding for holding in held.get(name, ()) if holding.copy == copy.row), None)
        if own is None:
            news.append(message)
        elif not is_stale and _is_news(message, own):
            news.append(replace(message, revision=max(message.revision, own.message.revision + 1)))
    return tuple(news)


def _is_news(message: Message, own: Holding) -> bool:
    is_later = message.revision > own.message.revision
    if same_content(message, own.message):
        # Identical text is published again only when another device's variant currently wins.
        return is_later and not own.shown
    return is_later or not _hides_less(message.text, own.message.text)


def _hides_less(new: str, old: str) -> bool:
    """Count markers, so that deleting a pattern from the settings does not bring its secrets back."""
    return new.count(REDACTION_MARKER) < old.count(REDACTION_MARKER)
