"""Read the person's own Codex settings."""

import json
import tomllib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from contextsync.sources.json_files import side_text
from contextsync.sources.locations import Home
from contextsync.sources.values import dig, text_of

_RECENT_SESSIONS = 5
_BUILT_IN = ("openai", "ollama", "lmstudio")


def folder() -> Path:
    return Home.own().folder("CODEX_HOME", ".codex")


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
    if len(used) == 1:
        # `resume` launches Codex with no flags. Without a login, the person must be giving their own.
        [provider] = used
        if dig(config, "model_providers", provider) or provider in _BUILT_IN or not (folder() / "auth.json").exists():
            return provider
    return "openai" if used or has_index() else None


def session_names() -> dict[str, str]:
    names = {}
    for line in side_text(folder() / "session_index.jsonl").split("\n"):
        with suppress(ValueError):
            entry = json.loads(line)
            names[text_of(dig(entry, "id"))] = text_of(dig(entry, "thread_name"))
    return names


def _provider_in(rollout: Path) -> str:
    with suppress(OSError, ValueError), rollout.open("rb") as file:
        meta = dig(json.loads(file.readline()), "payload")
        return "" if dig(meta, "originator") == "contextsync" else text_of(dig(meta, "model_provider"))
    return ""


def _config() -> dict[str, object]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(side_text(folder() / "config.toml"))
    return {}
