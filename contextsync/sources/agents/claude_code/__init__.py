"""Claude Code, which appends each session to `~/.claude/projects/<slug>/<session>.jsonl`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.agents.claude_code.cursor import State, pack, unpack
from contextsync.sources.agents.claude_code.reading import Reading
from contextsync.sources.agents.claude_code.records import DECODER, Record
from contextsync.sources.jsonl import JsonLines, open_lines, unreadable
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import clean
from sync_protocol.records import ConversationKey

PROVIDER = "claude-code"


class ClaudeCode(Agent):
    name = PROVIDER
    product = "Claude Code"

    def roots(self) -> list[Path]:
        return default_roots()

    def stores(self, root: Path) -> list[Path]:
        return transcripts(root)

    def working_folders(self, store: Path) -> list[str]:
        return [working_folder(store)]

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        conversation, cursor.state = read(store, cursor.state, tally)
        if conversation:
            yield conversation


def default_roots() -> list[Path]:
    """Return this user's `projects` folders, those that exist."""
    if chosen := os.environ.get("CLAUDE_CONFIG_DIR"):
        return _projects_in(Path(chosen).expanduser())
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    return _projects_in(home / ".claude", config / "claude")


def transcripts(root: Path) -> list[Path]:
    """List the transcripts in a home, `.claude`, `projects` or slug folder, or the one that root is.

    A slug folder that cannot be listed is returned itself: reading it then fails by name, and costs no other.
    """
    try:
        if root.is_file():
            return [root] if _may_be_transcript(root) else []
        files, folders = _list(root)
        # A home folder comes first, as it may well have a `projects` folder of source code.
        if stores := _projects_in(root / ".claude", root / ".config" / "claude") or _projects_in(root):
            files, folders = [], [slug for store in stores for slug in _list(store)[1]]
        elif root.name == ".claude":
            return []
        elif files and root.name != "projects":
            folders = []  # Below a slug folder are only sub-agents and saved tool output.
    except OSError as error:
        raise unreadable(Path(error.filename or root), error) from error
    for slug in folders:
        try:
            files += _list(slug)[0]
        except OSError:
            files.append(slug)
    return sorted(files)


def working_folder(path: Path) -> str:
    """Return the folder in which the session began, or nothing if the file names none."""
    with open_lines(path, DECODER) as lines:
        return next((cwd for _, _, record in lines.records() if (cwd := record.label("cwd"))), "")


def read(path: Path, cursor: bytes | None, tally: Tally) -> tuple[Conversation | None, bytes]:
    """Return the whole header with the messages that are new or changed since the cursor, and the next one.

    There is no conversation until the transcript has a turn.
    """
    with open_lines(path, DECODER) as lines:
        reading = _resume(lines, cursor)
        reading.read_on()
    tally.skipped.update(lines.skipped)
    if not reading.cursor.turns:
        tally.empty += 1
        # Activity cannot be handed over without a conversation, so the cursor must not pass it.
        return None, pack(State() if reading.messages else reading.cursor)
    key = ConversationKey(PROVIDER, clean(path.stem))
    return Conversation(key, reading.header(), tuple(reading.messages.values()), reading.folder), pack(reading.cursor)


def _resume(lines: JsonLines[Record], packed: bytes | None) -> Reading:
    cursor = unpack(packed)
    if cursor and lines.continues(cursor.bookmark):
        with suppress(LookupError):
            return Reading(lines, cursor)
    return Reading(lines, State())


def _projects_in(*config_folders: Path) -> list[Path]:
    """Return the `projects` folders that exist, once each even if one links to another."""
    found: dict[Path, Path] = {}
    for projects in (folder / "projects" for folder in config_folders):
        try:
            if projects.is_dir():
                found.setdefault(projects.resolve(), projects)
        except OSError:
            found[projects] = projects  # Listing it will report the cause.
    return list(found.values())


def _list(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the transcripts and the folders directly inside a folder, without the hidden ones."""
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = folder / entry.name
            # A broken link is listed, to be refused by name. A pipe is not: opening it would hang.
            if entry.name.endswith(".jsonl") and (entry.is_symlink() or entry.is_file()):
                if _may_be_transcript(path):
                    files.append(path)
            elif entry.is_dir():
                folders.append(path)
    return files, folders


def _may_be_transcript(path: Path) -> bool:
    from_sub_agent = path.name.startswith("agent-") or "subagents" in path.parts[-2:]
    return not from_sub_agent and path.name != "history.jsonl"
