"""Notes: one-turn conversations that a person or an assistant saves on purpose."""

import os
from collections.abc import Iterable
from uuid import uuid4

from msgspec.structs import replace

from contextsync.base import times
from contextsync.base.projects import ProjectId, is_path, portable_path, project_of, repository_of
from contextsync.base.text import storable
from contextsync.errors import UsageError
from contextsync.importing import storing
from contextsync.importing.redacting import redacted
from contextsync.importing.reports import ImportReport
from contextsync.library.changes.writer import writing
from contextsync.library.device import origins, rules, turns
from contextsync.library.fulltext.index import TAGS
from contextsync.library.lookup import queries, transcripts
from contextsync.library.lookup.queries import NOTE, SUPERSEDES
from contextsync.library.storage.database import Library
from contextsync.privacy.placing import Placer, without_folder
from contextsync.privacy.verdict import Place
from contextsync.privacy.verdict import key as place_key
from contextsync.redaction import Redactor
from contextsync.results import Note
from contextsync.sources.model import Conversation, Tally
from sync_protocol.records import ConversationKey, Header, Message, record_id

_BODY = "body"


def save(
    db: Library,
    redactor: Redactor,
    *,
    title: str,
    content: str,
    tags: Iterable[str],
    project: str,
    role: str,
    supersedes: str | None,
    folder: str,
) -> Note:
    """A note is local-only if its project is, or the folder that it was saved from, or the turn that saved it."""
    if not content.strip():
        raise UsageError("A note needs some content. Say what should be remembered.")
    details = {TAGS: ",".join(dict.fromkeys(filter(None, (storable(tag).strip() for tag in tags))))}
    if supersedes:
        details[SUPERSEDES] = _note_id(db, supersedes)
    keys: tuple[str, ...] = ()
    placer = Placer(redactor.redact, rules.patterns_in(rules.in_force(db)))
    here = placer.home(folder)
    homes, unlabelled = [here], placer.unlabelled(here)
    # With another project, the folder can keep the note here, but not let it out.
    saved_from = Place(hints=unlabelled.names + unlabelled.hints)
    if is_path(project):
        named = os.path.expanduser(project)  # noqa: PTH111
        project, keys = project_of(named).name, tuple(ProjectId.of_folder(named))
        homes = [saved_from, placer.home(named)]
    elif project and project != project_of(folder).name:
        homes = [saved_from, without_folder(project, redactor.redact(storable(project)))]
    now = times.now()
    key = ConversationKey(NOTE, str(uuid4()))
    header = Header(
        title=storable(title).strip(),
        project=storable(project),
        created_at=now,
        updated_at=now,
        leaf=_BODY,
        revision=now,
        project_keys=keys,
        details={name: value for name, value in details.items() if value},
    )
    message = Message(_BODY, role, storable(content), position=0, time=now, revision=now)
    safe = redacted(Conversation(key, header, (message,)), redactor, Tally(), homes)
    if not safe.messages:
        raise UsageError("This note is too long to sync. Split it into several.")
    with writing(db) as writer:
        if folder:
            for turn in turns.in_places(db, [place_key("under", portable_path(repository_of(folder)[0]))], now):
                if turn.start <= now:
                    origins.add(db, key.digest(), turn.session, origins.Basis.QUOTED, now)
            safe = replace(safe, evidence=replace(safe.evidence, written_at=now))
        stored = storing.store(writer, safe, ImportReport())
    record = record_id(key.digest(), _BODY)
    return Note(
        conversation_id=key.id, record_id=record, citation=transcripts.RECORD_URN + record, local_only=stored.is_local
    )


def _note_id(db: Library, name: str) -> str:
    row = transcripts.one_conversation(db, name)
    old = queries.describe(db, [row])[row]
    if old.provider != NOTE:
        raise UsageError(f"Only a note can be superseded, and {name!r} is a {old.provider} conversation.")
    return old.conversation_id
