"""Read the person's own Codex settings."""

import json
import re
import tomllib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from contextsync.sources.json_files import side_json, side_text
from contextsync.sources.locations import Home
from contextsync.sources.values import dig, list_of, text_of

_RECENT_SESSIONS = 5


def folder() -> Path:
    return Home.own().folder("CODEX_HOME", ".codex")


def hooks_file() -> Path:
    return folder() / "hooks.json"


def has_index() -> bool:
    """Codex builds its index of sessions from the files at its first start, and fills in what they lack."""
    return any(folder().glob("state_*.sqlite"))


def model_provider() -> str | None:
    """Codex refuses to resume a session under another provider. Someone may always name theirs on the command line."""
    config = _config()
    profile = dig(config, "profiles", text_of(config.get("profile")))
    if configured := text_of(dig(profile, "model_provider") or config.get("model_provider")):
        return configured
    files = sorted(folder().glob("sessions/*/*/*/rollout-*.jsonl"), reverse=True)
    used = set(islice(filter(None, map(_provider_in, files)), _RECENT_SESSIONS))
    return used.pop() if len(used) == 1 else "openai" if used or has_index() else None


def _provider_in(rollout: Path) -> str:
    with suppress(OSError, ValueError), rollout.open("rb") as file:
        meta = dig(json.loads(file.readline()), "payload")
        return "" if dig(meta, "originator") == "contextsync" else text_of(dig(meta, "model_provider"))
    return ""


def has_untrusted_hooks(naming: str) -> bool:
    """Whether a hook whose command holds this text lacks a record of trust, or is switched off."""
    events, states = dig(side_json(hooks_file()), "hooks"), dig(_config(), "hooks", "state")
    trusted = [
        name
        for name, state in (states.items() if isinstance(states, dict) else ())
        if dig(state, "trusted_hash") and dig(state, "enabled") is not False
    ]
    places = [
        f"hooks.json:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{group_number}:{number}"
        for event, groups in (events.items() if isinstance(events, dict) else ())
        for group_number, group in enumerate(list_of(groups))
        for number, hook in enumerate(list_of(dig(group, "hooks")))
        if text_of(dig(hook, "command")).rstrip("'").endswith(naming)
    ]
    return not all(any(name.endswith(place) for name in trusted) for place in places)


def _config() -> dict[str, object]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(side_text(folder() / "config.toml"))
    return {}
