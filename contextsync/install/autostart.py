"""Have the system start the daemon at login: a systemd user unit, a launchd agent or a scheduled task."""

import os
import plistlib
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from contextsync.base.files import file_errors, make_private_folder, write_file
from contextsync.base.paths import Paths
from contextsync.install.command import command, public_name
from contextsync.sources.locations import Home

_MANAGER_SECONDS = 30


@dataclass(frozen=True)
class Service:
    path: Path
    content: bytes
    enable: Sequence[Sequence[str]]
    disable: Sequence[Sequence[str]]
    retries: int = 0

    def install(self) -> list[str]:
        """Return warnings."""
        self.uninstall()  # launchd refuses to load a service that is already loaded.
        make_private_folder(self.path.parent)
        write_file(self.path, self.content, mode=0o644)
        failed = _run(self.enable)
        for _ in range(self.retries):
            if failed:
                time.sleep(1)
                failed = _run(self.enable)
        if failed:
            return [f"{self.path} is written, but `{failed}` failed. Run that, or `contextsync daemon start`."]
        return []

    def uninstall(self) -> bool:
        """Tell whether it was installed."""
        if not self.path.exists():
            return False
        _run(self.disable)
        with file_errors(self.path):
            self.path.unlink()
        return True


def service(paths: Paths, platform: str = sys.platform) -> Service:
    name, program = public_name(paths), command(paths, "daemon", "run")
    # Pass PATH on, because launchd's default lacks the Git that most people use.
    environment = {"CONTEXTSYNC_HOME": str(paths.home), "PATH": os.environ.get("PATH", os.defpath)}
    if platform == "win32":
        return _scheduled_task(name, paths)
    return (_launchd if platform == "darwin" else _systemd)(name, program, environment)


def _systemd(name: str, program: list[str], environment: dict[str, str]) -> Service:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'

    unit = (
        "[Unit]\nDescription=contextsync: import and sync AI chat history\n\n[Service]\n"
        f"ExecStart={' '.join(quoted(word.replace('$', '$$')) for word in program)}\n"
        f"Environment={' '.join(quoted(f'{name}={value}') for name, value in environment.items())}\n"
        "Restart=on-failure\nRestartSec=60\n\n[Install]\nWantedBy=default.target\n"
    )
    systemctl = ("systemctl", "--user")
    return Service(
        Home.own().config / "systemd" / "user" / f"{name}.service",
        os.fsencode(unit),
        enable=[(*systemctl, "daemon-reload"), (*systemctl, "enable", "--now", f"{name}.service")],
        disable=[(*systemctl, "disable", "--now", f"{name}.service")],
    )


def _launchd(name: str, program: list[str], environment: dict[str, str]) -> Service:
    path = Path.home() / "Library" / "LaunchAgents" / f"{name}.daemon.plist"
    domain = f"gui/{Path.home().stat().st_uid}"
    agent = {"Label": path.stem, "ProgramArguments": program, "EnvironmentVariables": environment}
    life = {
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 60,
        "ProcessType": "Background",
    }
    return Service(
        path,
        plistlib.dumps({**agent, **life}),
        # `launchctl load` would exit 0 even when it fails.
        enable=[("launchctl", "enable", f"{domain}/{path.stem}"), ("launchctl", "bootstrap", domain, str(path))],
        disable=[("launchctl", "bootout", f"{domain}/{path.stem}")],
        retries=5,  # `bootout` returns before the service has gone, and `bootstrap` fails until then.
    )


def _scheduled_task(name: str, paths: Paths) -> Service:
    """A task cannot set variables, so the profile is in its command. pythonw opens no window."""
    own = f"History({paths.profile!r}, home={str(paths.home)!r}).paths"
    start = f"from contextsync import History; from contextsync.daemon import process; process.run({own})"
    user = escape(f"{os.environ.get('USERDOMAIN', '.')}\\{os.environ.get('USERNAME', '')}")
    task = (
        '<?xml version="1.0" encoding="UTF-16"?>\n'
        '<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">'
        f"<Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>"
        "<Settings><DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>"
        "<StopIfGoingOnBatteries>false</StopIfGoingOnBatteries><ExecutionTimeLimit>PT0S</ExecutionTimeLimit></Settings>"
        f"<Actions><Exec><Command>{escape(str(Path(sys.executable).with_name('pythonw.exe')))}</Command>"
        f"<Arguments>{escape(subprocess.list2cmdline(['-P', '-c', start]))}</Arguments></Exec></Actions></Task>\n"
    )
    path = paths.folder / "task.xml"
    return Service(
        path,
        task.encode("utf-16"),
        enable=[("schtasks", "/Create", "/F", "/TN", name, "/XML", str(path)), ("schtasks", "/Run", "/TN", name)],
        disable=[("schtasks", "/Delete", "/F", "/TN", name)],
    )


def _run(commands: Sequence[Sequence[str]]) -> str | None:
    """Return the command that failed, if any."""
    for words in commands:
        try:
            subprocess.run(words, check=True, capture_output=True, stdin=subprocess.DEVNULL, timeout=_MANAGER_SECONDS)
        except (OSError, subprocess.SubprocessError):
            return " ".join(words)
    return None
