"""The files in which agents and people keep notes for every session. Hooks use this, so it imports nothing."""

IN_CHECKOUT = {
    "CLAUDE.local.md": ("claude-code",),
    "AGENTS.override.md": ("codex", "pi"),
    "CLAUDE.md": ("claude-code",),
    ".claude/CLAUDE.md": ("claude-code",),
    "AGENTS.md": ("codex", "opencode", "pi"),
    "GEMINI.md": ("gemini-cli",),
    ".pi/APPEND_SYSTEM.md": ("pi",),
}
"""With the agents that load each. They count as memory only while Git does not track them."""

_PERSONAL = ("CLAUDE.local.md", "AGENTS.override.md")


def is_memory_file(path: str) -> bool:
    """The other names are usually meant to be committed."""
    return path.rpartition("/")[2] in _PERSONAL
