"""Read the person's own Codex settings."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path

from contextsync.sources.json_files import side_json, side_text
from contextsync.sources.locations import Home
from contextsync.sources.values import dig, list_of, text_of


def folder() -> Path:
    return Home.own().folder("CODEX_HOME", ".codex")


def hooks_file() -> Path:
    return folder() / "hooks.json"


def model_provider() -> str:
    config = _config()
    profile = dig(config, "profiles", text_of(config.get("profile")))
    return text_of(dig(profile, "model_provider") or config.get("model_provider")) or "openai"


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
