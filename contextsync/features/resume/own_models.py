"""The provider and model that the person uses in an agent. pi and OpenCode go on with the one a session last names."""

import json
import re
from contextlib import suppress
from pathlib import Path

from contextsync.features.resume.launching import run_opencode
from contextsync.sources.json_files import side_json, side_text
from contextsync.sources.locations import Home
from contextsync.sources.values import dig, list_of, text_of

_PI_REPLY = re.compile(r'"provider":"([^"]+)","model":"([^"]+)"')


def of_pi(folder: Path) -> tuple[str, str]:
    """Take the default, or else the one that answered last."""
    own = Home.own().folder("PI_CODING_AGENT_DIR", ".pi/agent")
    for settings in map(side_json, (folder / ".pi/settings.json", own / "settings.json")):
        provider, model = text_of(dig(settings, "defaultProvider")), text_of(dig(settings, "defaultModel"))
        if provider and model:
            return provider, model
    for file in sorted(own.glob("sessions/*/*.jsonl"), key=lambda file: file.name, reverse=True)[:5]:
        if used := _PI_REPLY.findall(side_text(file)):
            return used[-1][0], used[-1][1]
    return "", ""


def of_opencode(folder: Path) -> tuple[str, str]:
    """Follow OpenCode's own order: the configured model, the one chosen last, then the first that it offers."""
    name = ""
    with suppress(ValueError):
        name = text_of(dig(json.loads(run_opencode(folder, "debug", "config").stdout), "model"))
    state = Home.own().folder("XDG_STATE_HOME", ".local/state")
    if not name and (recent := list_of(dig(side_json(state / "opencode/model.json"), "recent"))):
        return text_of(dig(recent[0], "providerID")), text_of(dig(recent[0], "modelID"))
    if not name:
        offered = run_opencode(folder, "models").stdout.split()
        # OpenCode's own hosted models are offered to everyone, so any other is the person's choice.
        name = min(offered, key=lambda model: model.startswith("opencode/"), default="")
    provider, _, model = name.partition("/")
    return provider, model
