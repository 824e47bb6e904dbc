"""The coding agents whose history can be read. A reader is imported only when it is asked for."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from contextsync.errors import SourceError, UsageError
from contextsync.sources.agent import Agent

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "contextsync.sources"

_BUILT_IN = {
    "claude-code": "claude_code:ClaudeCode",
    "codex": "codex:Codex",
    "gemini-cli": "gemini_cli:GeminiCli",
    "cursor": "cursor:CursorAgent",
    "opencode": "opencode:OpenCode",
    "copilot": "copilot:Copilot",
    "pi": "pi:Pi",
    "accio": "accio:Accio",
    "aider": "aider:Aider",
    "amp": "documents:Amp",
    "antigravity": "antigravity:Antigravity",
    "cline": "cline:Cline",
    "continue": "documents:Continue",
    "deepseek": "deepseek:DeepSeek",
    "factory": "factory:Factory",
    "goose": "goose:Goose",
    "grok": "grok:Grok",
    "hermes": "hermes:Hermes",
    "kilo": "opencode:Kilo",
    "openclaw": "pi:OpenClaw",
    "qwen": "qwen:Qwen",
    "reasonix": "reasonix:Reasonix",
    "roo": "cline:Roo",
    "shell": "shell:Shell",
    "windsurf": "windsurf:Windsurf",
    "zed": "zed:Zed",
}


def names() -> list[str]:
    """List the built-in providers, then those of plug-ins."""
    return [*_BUILT_IN, *sorted(_plug_ins())]


def agent(name: str) -> Agent:
    """Return a provider's reader. Raises UsageError if there is none, and SourceError if it is broken."""
    if name in _BUILT_IN:
        module, _, class_name = _BUILT_IN[name].partition(":")
        reader: Agent = getattr(import_module(f"{__name__}.{module}"), class_name)()
        return reader
    if plug_in := _plug_ins().get(name):
        return _load(plug_in)
    raise UsageError(f"There is no provider named {name!r}. Choose one of: {', '.join(names())}.")


def all_agents() -> list[Agent]:
    """Return every reader, leaving out broken plug-ins with a warning."""
    readers = []
    for name in names():
        try:
            readers.append(agent(name))
        except SourceError as error:
            logging.getLogger("contextsync").warning("%s", error)
    return readers


def _plug_ins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # Slow to import, and a built-in reader does without it.

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in _BUILT_IN}


def _load(plug_in: "EntryPoint") -> Agent:
    remedy = "Update or uninstall the package that provides it."
    try:
        reader = plug_in.load()()
    except Exception as error:
        raise SourceError(f"The source plug-in {plug_in.name} failed to load: {error!r}. {remedy}") from error
    if not isinstance(reader, Agent) or getattr(reader, "name", None) != plug_in.name:
        raise SourceError(f"The source plug-in {plug_in.name} is not an Agent of that name. {remedy}")
    return reader
