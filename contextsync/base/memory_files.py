"""The files in which agents and people keep notes for every session."""

import hashlib
import os
from pathlib import Path

from contextsync.base.projects import portable_path

CHECKOUT_FILES = {
    "CLAUDE.local.md": ("claude-code",),
    "AGENTS.override.md": ("codex", "pi"),
    "CLAUDE.md": ("claude-code",),
    ".claude/CLAUDE.md": ("claude-code",),
    "AGENTS.md": ("codex", "opencode", "pi"),
    "GEMINI.md": ("gemini-cli",),
    ".pi/APPEND_SYSTEM.md": ("pi",),
}
"""With the agents that load each. They count as memory only while Git does not track them."""

OUR_BLOCK = ("<!-- contextsync: begin -->", "<!-- contextsync: end -->")
"""The markers around what `setup --instructions` adds to a user-wide file."""

_PERSONAL = ("CLAUDE.local.md", "AGENTS.override.md")
_NAMES = {name.rpartition("/")[2] for name in CHECKOUT_FILES}


def is_personal_memory(path: str) -> bool:
    """The other names are usually meant to be committed."""
    return path.rpartition("/")[2] in _PERSONAL


def may_be_memory(path: str) -> bool:
    return path.endswith(".md") and (path.rpartition("/")[2] in _NAMES or "/memory/" in path or "/rules/" in path)


def memory_hash(file: Path) -> str:
    """The same however its folder is reached."""
    return hashlib.sha256(os.fsencode(portable_path(str(file.parent.resolve() / file.name)))).hexdigest()[:12]


def memory_id(device: str, file: Path) -> str:
    """The id of the conversation that holds a memory file."""
    return f"{device}-{memory_hash(file)}"
