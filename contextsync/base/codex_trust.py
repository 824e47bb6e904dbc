"""Whether Codex will run a profile's hooks. Hooks call this, so it imports only what loads at once.

Codex records trust as a hash that only it can check. So before our command changes, we note which command each hash
was for.
"""

from __future__ import annotations

import json
import os
import re

_NOTES = "codex-trust.json"
_MALFORMED = (OSError, ValueError, AttributeError, TypeError)


def untrusted_since(profile_folder: str) -> int | None:
    """Return when the hooks were written, if any of them lacks trust or is switched off."""
    try:
        trusted_for = json.loads(_text_of(os.path.join(profile_folder, _NOTES)) or "{}")
        if all(mark and trusted_for.get(mark, command) == command for mark, command in _hooks(profile_folder)):
            return None
        return int(os.path.getmtime(_file("hooks.json")) * 1000)
    except _MALFORMED:  # `doctor` names a file that cannot be parsed.
        return None


def note_trusted_commands(profile_folder: str) -> None:
    notes = os.path.join(profile_folder, _NOTES)
    try:
        if trusted := {mark: command for mark, command in _hooks(profile_folder) if mark}:
            trusted |= json.loads(_text_of(notes) or "{}")
            with open(notes, "w", encoding="utf-8") as file:
                json.dump(trusted, file)
    except _MALFORMED:
        return


def _hooks(profile_folder: str) -> list[tuple[str, str]]:
    """List the hash of trust, if any, and the command of each of the profile's hooks."""
    places = {
        f"hooks.json:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{group_number}:{number}": hook["command"]
        for event, groups in json.loads(_text_of(_file("hooks.json")) or "{}").get("hooks", {}).items()
        for group_number, group in enumerate(groups)
        for number, hook in enumerate(group.get("hooks", ()))
        if hook.get("command", "").rstrip("'").endswith(profile_folder)
    }
    if not places:
        return []
    import tomllib

    states = tomllib.loads(_text_of(_file("config.toml"))).get("hooks", {}).get("state", {})
    marks = {name: state.get("trusted_hash", "") for name, state in states.items() if state.get("enabled", True)}
    return [
        (next((mark for name, mark in marks.items() if name.endswith(place)), ""), command)
        for place, command in places.items()
    ]


def _file(name: str) -> str:
    return os.path.join(os.path.expanduser(os.environ.get("CODEX_HOME") or "~/.codex"), name)


def _text_of(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except FileNotFoundError:
        return ""
