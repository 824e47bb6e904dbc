"""Work out how to start an agent: afresh, or in one of its own conversations."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from contextsync.errors import ContextSyncError, UsageError
from contextsync.importing.scan import watched_stores
from contextsync.library import cursors
from contextsync.library.profile import Profile
from contextsync.results import Conversation
from contextsync.sources import agents, prompt_lists
from contextsync.sources.agent import Cursor
from contextsync.sources.model import Tally

_PROGRAMS = {"claude-code": "claude", "gemini-cli": "gemini", "cursor": "cursor-agent", "factory": "droid"}
_PROGRAMS |= {"continue": "cn", "deepseek": "dsh"}
_WITHOUT_A_PROGRAM = ("shell", "roo", "accio", "windsurf")


@dataclass(frozen=True)
class Launch:
    command: list[str]
    folder: str


def starting(agent: str) -> tuple[str, Launch]:
    """Accept a provider's name or its program's. Return the provider too."""
    provider = next((name for name, program in _PROGRAMS.items() if program == agent), agent)
    if provider in _WITHOUT_A_PROGRAM:
        raise UsageError(f"{provider} has no command to start. Approve its projects with `contextsync import`.")
    return agents.agent(provider).name, Launch([_installed(_PROGRAMS.get(provider, provider))], str(Path.cwd()))


def resuming(profile: Profile, conversation: Conversation) -> Launch:
    instead = f"For a brief that any agent can take up, run `contextsync handoff {conversation.key}`."
    if conversation.url:
        raise ContextSyncError(f"This is a web chat: open {conversation.url} in a browser. {instead}")
    with profile.library() as db:
        holding = cursors.stores_holding(db, conversation.key)
        stores = [store for store in watched_stores(db, [], [])[0] if store.name in holding]
    for store in (store for store in stores if store.path.name != prompt_lists.NAME):
        command = store.agent.resume_command(conversation.conversation_id)
        # An id comes from a file, and must not be able to pass for a flag.
        if command is None or not re.fullmatch(r"\w[\w.-]*", conversation.conversation_id):
            raise ContextSyncError(f"{store.agent.product} has no command that reopens this chat. {instead}")
        for found in store.agent.read(store.path, Cursor(), Tally()):
            if found.key.digest() == conversation.key:
                folder = found.folder if os.path.isdir(found.folder) else str(Path.cwd())  # noqa: PTH112
                return Launch([_installed(command[0]), *command[1:]], folder)
    raise ContextSyncError(f"Its transcript is not on this machine. {instead}")


def _installed(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise ContextSyncError(f"The program {program} was not found. Install it, or add it to PATH.")
