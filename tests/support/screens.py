"""Use a real agent as a person does: on its interactive screen, with its default provider and model. Needs tmux.

A run without a terminal cannot refuse a call or rewind, and an invented model name changes which tools are offered.
"""

import json
import shlex
import subprocess
import time
import uuid
from pathlib import Path

from support.agents import agent_command, agent_env, merge_json, shell
from support.waiting import eventually

READY = {"claude-code": "❯", "codex": "›", "gemini-cli": "Type your message", "opencode": "ctrl+p", "pi": "mock"}
"""What each screen shows once it takes a prompt."""


def settle(agent, model, home, folder):
    """Write the settings of a person who has used the agent before, and return its environment."""
    home, env = Path(home), agent_env(model, home) | {"TERM": "xterm-256color"}
    agent_command(agent, model, home, "", None)
    if agent == "claude-code":
        merge_json(home / ".claude.json", {"hasCompletedOnboarding": True, "theme": "dark",
                                           "customApiKeyResponses": {"approved": ["none"], "rejected": []},
                                           "projects": {str(folder): {"hasTrustDialogAccepted": True}}})  # fmt: skip
    elif agent == "codex":
        (home / ".codex/config.toml").write_text(
            f'openai_base_url = "{model.url}/v1"\ncheck_for_update_on_startup = false\n'
            'sandbox_mode = "danger-full-access"\n'
            "[analytics]\nenabled = false\n[features]\ndaemon_auto_start = false\nenable_request_compression = false\n"
            f'[projects.{json.dumps(str(folder))}]\ntrust_level = "trusted"\n'
        )
        merge_json(home / ".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "none"})
    elif agent == "opencode":
        merge_json(home / ".config/opencode/opencode.json", {"model": "mock/mock"})
    elif agent == "pi":
        merge_json(
            home / ".pi/agent/settings.json",
            {"defaultProvider": "mock", "defaultModel": "mock", "compaction": {"keepRecentTokens": 1}},
        )
    return env


class Screen:
    """One program in a tmux server of its own."""

    def __init__(self, command, env, folder):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-L", uuid.uuid4().hex]
        line = shlex.join(["env", "-i", *(f"{name}={value}" for name, value in env.items()), *map(str, command)])
        self._ask("new-session", "-d", "-x", "150", "-y", "50", "-c", str(folder), f"{line}; echo EXITED $?; sleep 300")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ask("kill-server")

    def _ask(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True, check=True).stdout

    def text(self):
        return "\n".join(line.rstrip() for line in self._ask("capture-pane", "-p").splitlines() if line.strip())

    def wait_for(self, *texts, seconds=45):
        """Return the screen once it shows one of the texts."""
        deadline = time.monotonic() + seconds
        while True:
            shown = self.text()
            if any(text in shown for text in texts):
                return shown
            assert time.monotonic() < deadline, f"never showed {texts}: {shown[-300:]}"
            time.sleep(0.3)

    def press(self, *keys):
        self._ask("send-keys", *keys)

    def type(self, text):
        self.press("-l", text)
        time.sleep(0.7)  # An Enter that comes sooner is taken for part of a paste.
        self.press("Enter")

    def paste(self, text):
        self._ask("set-buffer", text)
        self._ask("paste-buffer", "-p")

    def keys(self, *keys):
        """Leave time for each to be drawn."""
        for key in keys:
            self.press(key)
            time.sleep(0.7)


def from_javascript(tool, argument):
    return "exec", f"text(await tools.{tool}({json.dumps(argument)}))"


def running(agent, command):
    return from_javascript("exec_command", {"cmd": command}) if agent == "codex" else shell(agent, command)


def editing(agent, file, old, new):
    strings = {"file_path": str(file), "old_string": old, "new_string": new}
    patch = f"*** Begin Patch\n*** Update File: {file.name}\n@@\n-{old}\n+{new}\n*** End Patch"
    return {
        "claude-code": [("Read", {"file_path": str(file)}), ("Edit", strings)],
        "codex": [from_javascript("apply_patch", patch)],
        "gemini-cli": [("replace", strings | {"instruction": "edit"})],
        "opencode": [("edit", {"filePath": str(file), "oldString": old, "newString": new})],
        "pi": [("edit", {"path": str(file), "edits": [{"oldText": old, "newText": new}]})],
    }[agent]


def say(screen, model, text, calls=()):
    """Return all that the model is sent until the agent rests."""
    model.script, model.requests = list(calls), []
    screen.type(text)
    eventually(lambda: model.requests and not (model.script or model.sub_agent_script))
    sent = ""
    while (latest := model.seen()) != "[]":
        sent += latest
        time.sleep(1.5)
    return sent
