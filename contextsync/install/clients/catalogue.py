"""Where each client keeps its MCP servers, and how it wants one written."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from contextsync.base.programs import find_program
from contextsync.errors import UsageError
from contextsync.sources.locations import Home

Entry = dict[str, object]
_FOR_SYNC = ["SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "GIT_SSH_COMMAND", "CODEX_HOME"]
_FOR_SYNC += [spelt(f"{kind}_proxy") for kind in ("https", "http", "all", "no") for spelt in (str.lower, str.upper)]
"""Codex gives a server only the variables that are named, and sync needs the SSH agent, keychain and proxy."""


@dataclass(frozen=True)
class Client:
    name: str
    product: str
    settings: Path
    instructions: Path | None = None
    """The instruction file that the client reads in every project."""
    section: tuple[str, ...] = ("mcpServers",)
    folder: Path | None = None
    """A folder that shows the client is installed, if the settings' own folder does not."""
    always: Mapping[str, object] = field(default_factory=dict)
    over_stdio: Mapping[str, object] = field(default_factory=dict)
    over_http: Mapping[str, object] | None = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    """The client's names for the fields `url`, `headers` and `env`."""

    def is_present(self) -> bool:
        return self.settings.exists() or (self.folder or self.settings.parent).is_dir()

    def stdio_entry(self, command: list[str], variables: dict[str, str]) -> Entry:
        start: Entry = {"command": command} if self.name == "opencode" else {"command": command[0], "args": command[1:]}
        return self._named({**self.over_stdio, **start, **({"env": variables} if variables else {})})

    def http_entry(self, url: str, token: str) -> Entry:
        return self._named({**(self.over_http or {}), "url": url, "headers": {"Authorization": f"Bearer {token}"}})

    def _named(self, entry: Entry) -> Entry:
        return {self.names.get(name, name): value for name, value in entry.items()} | dict(self.always)


def all_clients() -> list[Client]:
    home = Home.own()
    claude = home.folder("CLAUDE_CONFIG_DIR", ".claude")
    codex, grok, dsh = (
        home.folder("CODEX_HOME", ".codex"),
        home.folder("GROK_HOME", ".grok"),
        home.folder("DSH_HOME", ".dsh"),
    )
    gemini, pi = home.folder("GEMINI_CLI_HOME", "") / ".gemini", home.folder("PI_CODING_AGENT_DIR", ".pi/agent")
    opencode, codeium = home.config / "opencode", home.path / ".codeium" / "windsurf"
    applications = {"darwin": home.support, "win32": home.roaming}.get(sys.platform, home.config)
    portable = home.roaming if sys.platform == "win32" else home.config
    packaged = home.local / "Packages" / "Claude_pzs8sxrjxfjjc" / "LocalCache" / "Roaming"
    desktop = _first(packaged / "Claude", applications / "Claude") / "claude_desktop_config.json"
    http, stdio, toml = {"type": "http"}, {"type": "stdio"}, ("mcp_servers",)
    return [
        Client(
            "claude-code",
            "Claude Code",
            home.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json",
            claude / "CLAUDE.md",
            folder=claude,
            over_stdio=stdio,
            over_http=http,
        ),
        Client("claude-desktop", "Claude Desktop", desktop, over_http=None),
        Client(
            "codex",
            "Codex",
            codex / "config.toml",
            _first(codex / "AGENTS.override.md", codex / "AGENTS.md"),
            toml,
            over_stdio={"startup_timeout_sec": 30, "env_vars": _FOR_SYNC},
            names={"headers": "http_headers"},
        ),
        Client("cursor", "Cursor", home.path / ".cursor" / "mcp.json"),
        Client(
            "windsurf",
            "Windsurf",
            codeium / "mcp_config.json",
            codeium / "memories" / "global_rules.md",
            names={"url": "serverUrl"},
        ),
        Client("devin", "Devin Desktop", portable / "devin" / "mcp_config.json", portable / "devin" / "AGENTS.md"),
        Client("gemini-cli", "Gemini CLI", gemini / "settings.json", gemini / "GEMINI.md", over_http=http),
        Client("grok", "Grok CLI", grok / "config.toml", grok / "rules" / "contextsync.md", toml),
        Client(
            "opencode",
            "OpenCode",
            _first(opencode / "opencode.jsonc", opencode / "opencode.json"),
            opencode / "AGENTS.md",
            ("mcp",),
            over_stdio={"type": "local"},
            over_http={"type": "remote", "oauth": False},
            names={"env": "environment"},
        ),
        Client("pi", "Pi", pi / "mcp.json", pi / "AGENTS.md", always={"exposure": "direct"}),
        Client(
            "vscode",
            "VS Code",
            applications / "Code" / "User" / "mcp.json",
            section=("servers",),
            over_stdio=stdio,
            over_http=http,
        ),
        Client(
            "copilot",
            "Copilot CLI",
            home.folder("COPILOT_HOME", ".copilot") / "mcp-config.json",
            over_stdio=stdio,
            over_http=http,
        ),
        Client(
            "zed",
            "Zed",
            portable / ("Zed" if sys.platform == "win32" else "zed") / "settings.json",
            section=("context_servers",),
        ),
        Client(
            "deepseek",
            "DeepSeek Harness",
            dsh / "cordis.patch.yml",
            dsh / "AGENTS.md",
            over_stdio={"transport": "stdio"},
            over_http={"transport": "streamable-http"},
        ),
    ]


def detected(*, or_on_path: bool = False) -> list[Client]:
    """On a machine that is new, an agent has no settings until it first runs."""
    programs = {"claude-code": "claude", "codex": "codex", "gemini-cli": "gemini", "opencode": "opencode", "pi": "pi"}
    installed = {name for name, program in programs.items() if or_on_path and find_program(program)}
    return [client for client in all_clients() if client.is_present() or client.name in installed]


def named(name: str) -> Client:
    clients = {client.name: client for client in all_clients()}
    name = {"claude": "claude-code", "gemini": "gemini-cli", "dsh": "deepseek", "code": "vscode"}.get(name, name)
    if name not in clients:
        raise UsageError(f"{name!r} is not a known client. Choose from: {', '.join(clients)}.")
    return clients[name]


def _first(*paths: Path) -> Path:
    return next(filter(Path.exists, paths), paths[-1])
