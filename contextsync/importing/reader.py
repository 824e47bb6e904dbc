"""Read and redact stores."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from contextsync.base.kinds import BY_ITSELF
from contextsync.base.projects import Project, ProjectId
from contextsync.base.sightings import Lineage
from contextsync.base.text import storable
from contextsync.errors import SourceError
from contextsync.importing.inherited import own_part
from contextsync.importing.redacting import Picture, Redacted, bare_secrets_of, redacted
from contextsync.importing.trimming import talk_only
from contextsync.library.device.approvals import ALL, NAMED_FILE, SESSION, TALK, Approval
from contextsync.privacy.consent import NO_PROJECT, Consent
from contextsync.privacy.placing import Placer, evidence_of
from contextsync.privacy.traces import Traces, traces_in, traces_of
from contextsync.privacy.verdict import Evidence
from contextsync.redaction import Redactor
from contextsync.sources import agents
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.logs import unreadable
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.tool_work import keeps_output
from sync_protocol.records import ConversationKey


class Job(msgspec.Struct, array_like=True):
    provider: str
    path: bytes
    state: bytes


class Batch(msgspec.Struct):
    jobs: list[Job]
    patterns: tuple[str, ...]
    approvals: list[Approval]
    others: dict[str, list[Approval]]
    """The approvals of the other profiles."""
    kept: str
    """One of the levels in `approvals`."""
    has_rules: bool
    rule_patterns: list[str]
    max_picture_bytes: int
    known_projects: list[tuple[str, ...]]


class Unapproved(msgspec.Struct, array_like=True, tag=True):
    """Only the hashed evidence on a conversation that is not imported, since a fork of it may be."""

    key: ConversationKey
    evidence: Evidence
    lineage: Lineage


class Finished(msgspec.Struct, array_like=True, tag=True):
    """The last event of each job."""

    state: bytes = b""
    held_back: dict[str, bool | str] = {}
    """For each project that was left out, whether it waits for the user, or the profile that claims it too."""
    empty: int = 0
    skipped: dict[str, int] = {}
    warnings: list[str] = []
    failure: str = ""

    def tally(self) -> Tally:
        return Tally(self.empty, Counter(self.skipped), self.warnings)


Event = Redacted | Unapproved | Finished
EVENTS: msgspec.msgpack.Decoder[Event] = msgspec.msgpack.Decoder(Event, strict=False)
"""Not strict, so that a plug-in may give a time as 1700000000000.0."""


class Encoded(msgspec.Struct, array_like=True):
    """An event, with what must be known of it before it is stored."""

    data: bytes
    bare_secrets: frozenset[str]
    ends_job: bool


def read_here(batch: Batch) -> Iterator[Encoded]:
    reader, agent = _Reader(batch), cache(agents.agent)
    for job in batch.jobs:
        path = Path(os.fsdecode(job.path))
        try:
            yield from map(_encoded, reader.read(agent(job.provider), path, Cursor(job.state)))
        except Exception as error:  # noqa: BLE001 - one reader's fault must not cost the other sources.
            yield _encoded(Finished(failure=describe_failure(path, error)))


def _encoded(event: Event) -> Encoded:
    EVENTS.decode(data := msgspec.msgpack.encode(event))  # A value of the wrong type is then this store's fault.
    return Encoded(data, bare_secrets_of(event), isinstance(event, Finished))


def describe_failure(path: Path, error: Exception) -> str:
    if isinstance(error, OSError):
        error = unreadable(path, error)
    if not isinstance(error, SourceError):
        # The exception's message could quote the file.
        error = SourceError(
            f"{path} is damaged, or has a new format ({type(error).__name__}). Upgrading contextsync may help."
        )
    return str(error).encode(errors="replace").decode()


class _Reader:
    def __init__(self, batch: Batch) -> None:
        self._consent, self._redactor = Consent(batch.approvals, batch.others), Redactor(batch.patterns)
        self._keeps_work, self._has_rules = batch.kept != TALK, batch.has_rules
        keeps_output.set(batch.kept == ALL)
        self._is_named_file = NAMED_FILE in batch.approvals
        self._max_picture_bytes = batch.max_picture_bytes
        self._resumed = {
            row.identity.removeprefix(SESSION)
            for row in batch.approvals
            if row.identity.startswith(SESSION) and row.allowed
        }
        self._project_id = cache(self._identified)
        self._known_projects = list(map(ProjectId, batch.known_projects))
        self._allows, self._placer = cache(self._consent.may_import), Placer(self._redactor.redact, batch.rule_patterns)

    def read(self, agent: Agent, path: Path, cursor: Cursor) -> Iterator[Event]:
        held_back: dict[str, bool | str] = {}

        def is_approved(folder: str) -> bool:
            if not (allowed := self._allows(agent.name, folder)):
                name = self._redactor.redact(storable(self._consent.project(folder).name)) or NO_PROJECT
                # A named file does not wait, but is read again once its project is approved.
                waits = allowed is None and not self._is_named_file
                held_back[name] = waits and (self._consent.rival(agent.name, folder) or True)
            return bool(allowed) or self._is_named_file

        tally = Tally()
        may_skip = agent.previews_cheaply and not (cursor.state or self._has_rules)
        folders = agent.working_folders(path) if may_skip else []
        self._consent.learn(agent.remotes(path) if folders else {})
        if not folders or any(session in path.name for session in self._resumed) or any(map(is_approved, folders)):
            must_start_over = False
            for conversation in map(own_part, agent.read(path, cursor, tally)):
                self._consent.learn({conversation.folder: conversation.remote})
                if not (conversation.messages or conversation.is_partial):
                    must_start_over = True  # Every turn so far is inherited, and only the first names the origin.
                elif conversation.key.id in self._resumed or is_approved(conversation.folder):
                    yield self._prepared(conversation, tally)
                elif self._has_rules:
                    yield self._unapproved(conversation)
            cursor.state = b"" if must_start_over else cursor.state
        skipped = {storable(reason): count for reason, count in tally.skipped.items()}
        yield Finished(cursor.state, held_back, tally.empty, skipped, list(map(storable, tally.warnings)))

    def _prepared(self, conversation: Conversation, tally: Tally) -> Redacted:
        header, folder = conversation.header, conversation.folder
        traces = traces_of(conversation.sightings, folder)
        conversation = replace(conversation, lineage=replace(conversation.lineage, quoted=traces.quoted))
        if traces == Traces():  # A plug-in or a reader of plain commands may give steps and no sightings.
            traces = traces_in(conversation.messages)
        touched = self._placer.touched(traces, folder, header.branch)
        if folder and not header.project:
            project = self._consent.project(folder)
            header = replace(header, project=project.name, project_keys=tuple(self._project_id(project)))
        conversation = replace(
            conversation,
            header=header,
            messages=conversation.messages if self._keeps_work else talk_only(conversation.messages),
        )
        if (
            self._is_named_file
            and "/" in conversation.header.project
            and not self._allows(conversation.key.provider, folder)
        ):
            marked = replace(conversation.header, details=header.details | {BY_ITSELF: ""})
            conversation = replace(conversation, header=marked)
        homes = [self._placer.home(folder, header.branch, conversation.remote)] if folder else []
        safe = redacted(conversation, self._redactor, tally, homes, touched)
        pictures = (
            Picture(a.message, a.id, data) for a in conversation.assets if (data := a.read(self._max_picture_bytes))
        )
        is_gone = bool(folder) and not os.path.isdir(folder)  # noqa: PTH112
        return replace(safe, is_placed_by_guess=is_gone, is_log=True, pictures=tuple(pictures))

    def _identified(self, project: Project) -> ProjectId:
        """Git is asked for a checkout's root commit only once."""
        found = ProjectId.of(project, asks_git=False)
        earlier = (known.repository for known in self._known_projects if known.checkout & found.checkout)
        repository = None if project.remote else next(filter(None, earlier), None)
        return found.joined(tuple(repository)) if repository else ProjectId.of(project)

    def _unapproved(self, conversation: Conversation) -> Unapproved:
        placer, folder = self._placer, conversation.folder
        home = placer.unlabelled(placer.home(folder, conversation.header.branch))
        traces = traces_of(conversation.sightings, folder)
        evidence = evidence_of(conversation.key.provider, [home], placer.touched(traces, folder))
        evidence = replace(evidence, span=(conversation.header.created_at or 0, conversation.header.updated_at or 0))
        return Unapproved(conversation.key, evidence, replace(conversation.lineage, quoted=traces.quoted))
