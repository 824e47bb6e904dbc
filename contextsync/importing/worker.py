"""Read and redact stores. A large batch is read in a second process, while this one writes."""

import os
import queue
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from contextsync.errors import SourceError
from contextsync.importing.consent import NO_PROJECT, Consent
from contextsync.importing.frames import frame, unframe
from contextsync.importing.redacting import Redacted, redacted
from contextsync.library.approvals import Approval
from contextsync.redaction import Redactor
from contextsync.sources import agents
from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.jsonl import unreadable
from contextsync.sources.model import Tally

_QUEUED_CONVERSATIONS = 256


class Job(msgspec.Struct, array_like=True):
    provider: str
    path: bytes
    state: bytes


class Work(msgspec.Struct):
    jobs: list[Job]
    patterns: tuple[str, ...]
    approvals: list[Approval]


class Finished(msgspec.Struct, array_like=True, tag=True):
    """Follows the conversations of each job."""

    state: bytes = b""
    held_back: dict[str, bool] = {}
    """For each project that was left out, whether the user has yet to be asked about it."""
    empty: int = 0
    skipped: dict[str, int] = {}
    warnings: list[str] = []
    failure: str = ""

    def tally(self) -> Tally:
        return Tally(self.empty, Counter(self.skipped), self.warnings)


Event = Redacted | Finished
_EVENTS: msgspec.msgpack.Decoder[Event] = msgspec.msgpack.Decoder(Event)


def read_here(work: Work) -> Iterator[Event]:
    consent, redactor, agent = Consent(work.approvals), Redactor(work.patterns), cache(agents.agent)
    for job in work.jobs:
        path = Path(os.fsdecode(job.path))
        try:
            yield from _read(agent(job.provider), path, Cursor(job.state), consent, redactor)
        except Exception as error:  # noqa: BLE001 - one reader's fault must not cost the other sources.
            yield Finished(failure=describe_failure(path, error))


def describe_failure(path: Path, error: Exception) -> str:
    if isinstance(error, OSError):
        error = unreadable(path, error)
    if not isinstance(error, SourceError):
        # The exception's own words could quote the file.
        error = SourceError(
            f"{path} is damaged, or has a new format ({type(error).__name__}). Upgrading contextsync may help."
        )
    return str(error).encode(errors="replace").decode()


def _read(agent: Agent, path: Path, cursor: Cursor, consent: Consent, redactor: Redactor) -> Iterator[Event]:
    held_back: dict[str, bool] = {}

    def is_approved(folder: str) -> bool:
        verdict = consent.verdict(agent.name, folder)
        if not verdict:
            held_back[redactor.redact(consent.project(folder).name) or NO_PROJECT] = verdict is None
        return bool(verdict)

    tally = Tally()
    folders = agent.working_folders(path) if agent.previews_cheaply and not cursor.state else []
    if not folders or any(map(is_approved, folders)):
        for conversation in agent.read(path, cursor, tally):
            if is_approved(conversation.folder):
                project = conversation.header.project or consent.project(conversation.folder).name
                named = replace(conversation, header=replace(conversation.header, project=project))
                yield redacted(named, redactor, tally)
    yield Finished(cursor.state, held_back, tally.empty, dict(tally.skipped), tally.warnings)


def read_in_subprocess(work: Work) -> Iterator[Event]:
    """Give the same events as read_here. Whatever the other process does not finish is read here."""
    # multiprocessing would run the calling script again, and a thread would share one core with the writer.
    package_parent = str(Path(__file__).parents[2])
    program = f"import sys; sys.path.append({package_parent!r}); from {__name__} import serve; serve()"
    finished = 0
    with subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdin and process.stdout
        try:
            with process.stdin:
                process.stdin.write(msgspec.msgpack.encode(work))
            for event in unframe(process.stdout, _EVENTS):
                finished += isinstance(event, Finished)
                yield event
        except BrokenPipeError:
            pass
        finally:
            process.kill()
    yield from read_here(replace(work, jobs=work.jobs[finished:]))


def serve() -> None:
    work = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Work)
    # Buffered whatever PYTHONUNBUFFERED says, since a signal can cut an unbuffered write short.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A plug-in may print.
    # The queue lets reading go on while the parent commits; the pipe alone would fill up.
    frames: queue.Queue[bytes] = queue.Queue(_QUEUED_CONVERSATIONS)

    def send() -> None:
        try:
            while data := frames.get():
                pipe.write(data)
            pipe.flush()
        finally:
            os._exit(0)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    for event in read_here(work):
        frames.put(frame(event))
    frames.put(b"")
    sender.join()
