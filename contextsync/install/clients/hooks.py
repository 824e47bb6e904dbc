"""Where each agent keeps its hooks, and ours in each."""

import json
import os
import shlex
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from contextsync.base.paths import Paths
from contextsync.base.programs import find_program
from contextsync.install.clients import jsonc
from contextsync.install.clients.catalogue import Client, Entry
from contextsync.install.clients.formats import Format
from contextsync.install.command import program, public_name
from contextsync.sources.values import dig, list_of, text_of

CODEX_TRUST = "Codex runs a hook only once you have trusted it: start `codex`, and review them under /hooks."
_SECONDS, _HURRIED_SECONDS = 25, 3
"""On a guest, a hook waits up to 20 seconds for its push."""
_EVENTS = {
    "claude-code": {
        "SessionStart": "",
        "UserPromptSubmit": "",
        "PostToolUseFailure": "Bash|PowerShell",
        "Stop": "",
        "StopFailure": "",
        "SessionEnd": "",
    },
    "codex": {
        "SessionStart": "",
        "UserPromptSubmit": "",
        "PostToolUse": "Bash",
        "Stop": "",
        "Interrupt": "",
        "SessionEnd": "",
    },
    "gemini-cli": {
        "SessionStart": "",
        "BeforeAgent": "",
        "AfterTool": "run_shell_command",
        "AfterAgent": "",
        "SessionEnd": "",
    },
}
"""Each agent's hook events, with the tools that each event is limited to."""
_PLUG_IN_HEADING = "// contextsync's hooks"


def hooks_of(client: Client, paths: Paths) -> tuple[Path, Format, Entry] | None:
    """Return the file, its format and our entry, if the agent has a way."""
    command, folder = [*program(), "hook", str(paths.folder)], client.folder or client.settings.parent
    if client.name in _EVENTS:
        file = folder / ("hooks.json" if client.name == "codex" else "settings.json")
        timeout = _SECONDS * 1000 if client.name == "gemini-cli" else _SECONDS
        ending = _for_a_shell(command[-2:], client.name).removeprefix("& ")
        hurried = ("Interrupt", "SessionEnd") if client.name == "codex" else ()
        return (
            file,
            _Lists(_EVENTS[client.name], ending, timeout, hurried),
            {"command": _for_a_shell(command, client.name)},
        )
    for name, place in (("pi.ts", "extensions"), ("opencode.js", "plugins")):
        if client.name == Path(name).stem:
            source = (files(__package__) / "plugins" / name).read_text(encoding="utf-8")
            file = folder / place / f"{public_name(paths)}{Path(name).suffix}"
            return file, _PlugIn(), {"text": source.replace("COMMAND", json.dumps(command))}
    return None


def _for_a_shell(command: list[str], agent: str) -> str:
    """On Windows, hooks run in PowerShell, except that Claude Code prefers Git's bash."""
    if sys.platform != "win32" or (agent == "claude-code" and _has_git_bash()):
        return shlex.join(command)
    return "& " + " ".join("'" + word.replace("'", "''") + "'" for word in command)


def _has_git_bash() -> bool:
    git = find_program("git")
    beside_git = (folder / "bin" / "bash.exe" for folder in Path(git).parents[:3]) if git else ()
    return "CLAUDE_CODE_GIT_BASH_PATH" in os.environ or any(map(Path.exists, beside_git))


@dataclass
class _Lists:
    """For each event, a list of groups of commands. The user's own stay as they are."""

    events: dict[str, str]
    ending: str
    """The suffix that identifies this profile's hook commands."""
    timeout: int
    hurried: tuple[str, ...]
    """The events at which Codex warns of a longer time limit."""

    def read(self, text: str) -> object:
        found = [
            command for event in self.events for group in self._groups(text, event) if (command := self._ours(group))
        ]
        return {"command": found[0] if len(found) == len(self.events) else ""} if found else None

    def write(self, text: str, entry: Entry) -> str:
        for event, tools in self.events.items():
            timeout = _HURRIED_SECONDS if event in self.hurried else self.timeout
            hook = {"type": "command", "command": entry["command"], "timeout": timeout}
            own = {**({"matcher": tools} if tools else {}), "hooks": [hook]}
            text = jsonc.assign(text, ("hooks", event), [*self._others(text, event), own])
        return text

    def remove(self, text: str) -> str:
        for event in self.events:
            if (others := self._others(text, event)) != self._groups(text, event):
                text = jsonc.assign(text, ("hooks", event), others) if others else jsonc.remove(text, ("hooks", event))
        return jsonc.remove(text, ("hooks",)) if dig(jsonc.parse(text), "hooks") == {} else text

    def _groups(self, text: str, event: str) -> list[object]:
        if not isinstance(groups := dig(jsonc.parse(text), "hooks", event) or [], list):
            raise ValueError(f"hooks.{event} is not a list")
        return groups

    def _others(self, text: str, event: str) -> list[object]:
        groups = []
        for group in self._groups(text, event):
            if not (isinstance(group, dict) and (ours := self._ours(group))):
                groups.append(group)
            elif rest := [hook for hook in group["hooks"] if dig(hook, "command") != ours]:
                groups.append(group | {"hooks": rest})
        return groups

    def _ours(self, group: object) -> str | None:
        commands = (text_of(dig(hook, "command")) for hook in list_of(dig(group, "hooks")))
        return next((command for command in commands if command.endswith(self.ending)), None)


class _PlugIn:
    def read(self, text: str) -> object:
        if text and not text.startswith(_PLUG_IN_HEADING):
            raise ValueError("it was not written by contextsync")
        return {"text": text} if text else None

    def write(self, text: str, entry: Entry) -> str:
        return str(entry["text"])

    def remove(self, text: str) -> str:
        return ""
