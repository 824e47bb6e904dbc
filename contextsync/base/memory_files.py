"""The files in which agents and people keep notes for every session."""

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


def is_memory_file(path: str) -> bool:
    """The other names are usually meant to be committed."""
    return path.rpartition("/")[2] in _PERSONAL
