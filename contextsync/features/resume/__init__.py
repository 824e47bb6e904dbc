"""Carry a conversation on: in its own transcript, in a session written for an agent, or from a brief."""

import hashlib
import os
import re
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

from contextsync.base.files import write_file
from contextsync.base.kinds import QUOTE_TAG
from contextsync.base.programs import find_program
from contextsync.base.projects import project_of
from contextsync.errors import NotFoundError, UsageError
from contextsync.features import handoff
from contextsync.features.resume import launching, script, workplace
from contextsync.features.resume.sessions import WRITERS, Session
from contextsync.importing.scan import remembered_form, watched_stores
from contextsync.library.device import approvals, cursors
from contextsync.library.device.approvals import SESSION, USUAL_ROOTS, Approval
from contextsync.library.lookup import continuations, queries, transcripts, work_steps
from contextsync.library.lookup.filters import Filters
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction
from contextsync.results import Conversation, Transcript
from contextsync.sources import agents, prompt_lists
from contextsync.sources.agent import Cursor
from contextsync.sources.model import Tally

_BRIEF_TOKENS = 6000


@dataclass(frozen=True, kw_only=True)
class Resumption:
    command: list[str]
    folder: str
    provider: str
    session_id: str | None
    """None if the agent starts from a brief."""
    continues: str | None
    """The id of the continued conversation, or None if its own transcript is reopened."""
    warnings: list[str]


def candidates(profile: Profile, folder: Path, limit: int) -> list[Conversation]:
    """List the latest conversations of the folder's project, from all devices. A thread appears as its last part."""
    here = project_of(str(folder)).name
    with profile.library() as db:
        names = [name for name in queries.counts_by(db, "project") if name and workplace.is_same_project(name, here)]
        rows = [row for name in names for row in queries.newest_conversations(db, Filters(project=name), limit * 3, 0)]
        found = queries.describe(db, (row for row in rows if continuations.descendants(db, row)[0] == row)).values()
    chats = [chat for chat in found if chat.provider not in (queries.NOTE, "shell") and chat.project in names]
    if not chats:
        raise NotFoundError(
            f"No conversation is known in the project {here}. Go to the project's folder, or give an id from "
            "`contextsync list`."
        )
    return sorted(chats, key=lambda chat: chat.updated.timestamp() if chat.updated else 0, reverse=True)[:limit]


def prepare(profile: Profile, name: str, to: str | None, folder: Path | None) -> Resumption:
    target = to and launching.provider_named(to)
    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give the checkout to carry on in.")
    with profile.library() as db:
        asked = transcripts.one_conversation(db, name)
        row = continuations.descendants(db, asked)[0]
        thread = script.thread_of(db, row)
        last = thread[-1]
        if not last.messages:
            raise NotFoundError(f"Every turn of {name!r} has been forgotten, so there is nothing to carry on.")
        warnings = []
        if row != asked:
            devices = ", ".join(last.devices)
            warnings.append(f"It was continued as {last.conversation_id} on {devices}, and goes on from there.")
        if target in (None, last.provider) and (own := _own_transcript(db, last, folder)):
            command, place = own
            warnings += workplace.differences(thread[-1:], place)
            return Resumption(
                command=command,
                folder=str(place),
                provider=last.provider,
                session_id=last.conversation_id,
                continues=None,
                warnings=warnings,
            )
        place = (folder or (last.project and workplace.checkout_of(db, last.project)) or Path.cwd()).resolve()
        warnings += workplace.differences(thread, place)
        target = target or _usual_target(db, last.provider)
        if target in WRITERS:
            session = _write_session(db, target, thread, place)
            command = agents.agent(target).resume_command(session) or []
        else:
            brief = script.defused(handoff.brief(last, work_steps.steps(db, row), _BRIEF_TOKENS))
            session, command = None, _with_brief(profile, target, f"{script.opening(last)}\n{brief}</{QUOTE_TAG}>")
    if not (program := find_program(command[0])):
        warnings.append(f"The program {command[0]} was not found. Install it, or choose another agent with --to.")
    return Resumption(
        command=[program or command[0], *command[1:]],
        folder=str(place),
        provider=target,
        session_id=session,
        continues=last.conversation_id,
        warnings=warnings,
    )


def _own_transcript(db: Library, conversation: Conversation, folder: Path | None) -> tuple[list[str], Path] | None:
    holding = cursors.stores_holding(db, conversation.key)
    stores = [store for store in watched_stores(db, [], [])[0] if store.name in holding] if holding else []
    for store in (store for store in stores if store.path.name != prompt_lists.NAME):
        command = store.agent.resume_command(conversation.conversation_id)
        # An id comes from a file, and must not be able to pass for a flag.
        if command is None or not re.fullmatch(r"\w[\w.-]*", conversation.conversation_id):
            continue
        for found in store.agent.read(store.path, Cursor(), Tally()):
            if found.key.digest() == conversation.key:
                is_there = os.path.isdir(found.folder)  # noqa: PTH112
                if folder and not (is_there and folder.samefile(found.folder)):
                    return None
                return [launching.installed(command[0]), *command[1:]], Path(found.folder) if is_there else Path.cwd()
    return None


def _usual_target(db: Library, provider: str) -> str:
    """The conversation's own agent, or else the installed one that was used last."""
    present = [name for name in WRITERS if find_program(launching.program_of(name))]
    if provider in present or (provider in WRITERS and not present):
        return provider
    if not present:
        raise UsageError(f"No agent to carry on in was found. Install one, or name it with --to: {', '.join(WRITERS)}.")
    return max(present, key=lambda name: queries.latest_update(db, name) or 0)


def _write_session(db: Library, target: str, thread: list[Transcript], folder: Path) -> str:
    """Derive the id from the content and the device: asking twice reuses a session, but two devices get their own."""
    turns = script.turns_of(thread)
    with transaction(db):
        device = state.this_device(db)
    digest = hashlib.sha256(ascii((device, target, str(folder), turns)).encode()).digest()
    session = WRITERS[target](Session(str(uuid.UUID(bytes=digest[:16], version=4)), folder, turns))
    # Approve just this session for import, and not the agent's other history in the project.
    with transaction(db):
        approvals.save(db, [Approval(target, SESSION + session, "", allowed=True)])
        approvals.watch(db, target, [USUAL_ROOTS, *map(remembered_form, agents.agent(target).roots())])
    return session


def _with_brief(profile: Profile, target: str, brief: str) -> list[str]:
    if sys.platform != "win32":
        return launching.with_prompt(target, brief)
    # On Windows an agent is often a batch file, whose arguments cannot be quoted safely.
    write_file(file := profile.paths.folder / "brief.md", brief.encode())
    return launching.with_prompt(target, f"Read {file} and carry on from there.")
