"""Run the Git commands that reach a remote, with the user's credentials and none of their other settings.

GitPython cannot serve here. It has only a fixed time limit, which would end a slow but healthy transfer, and it
reads standard error through a pipe, which SSH's ControlPersist keeps open.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from contextsync.base.programs import NO_WINDOW, has_terminal, require_git
from contextsync.base.urls import without_credentials

LONGEST_CALL_SECONDS = 3600
_TIDYING_SECONDS = 0.5
_COMPLAINT_BYTES = 1 << 16

# Every other GIT_* variable could redirect objects, refs or the repository itself.
_ACCESS_VARIABLE = re.compile(
    r"GIT_(?:SSH.*|ASKPASS|TERMINAL_PROMPT|SSL_.*|PROXY_.*|HTTP_.*|CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_.*|VALUE_.*))"
)
WITHOUT_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
SETTINGS = [
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    # A reflog would keep an earlier generation in the mirror.
    "core.logAllRefUpdates=false",
    "color.ui=false",
    "gc.autoDetach=false",
    "maintenance.auto=false",
    "push.pushOption=",
    "push.negotiate=false",
    "fetch.writeCommitGraph=false",
    "protocol.allow=never",
    *(f"protocol.{transport}.allow=always" for transport in ("file", "git", "http", "https", "ssh")),
    # Git reports progress by the byte only for a kept pack, and progress tells a slow link from a stall.
    "fetch.unpackLimit=1",
    # Ciphertext neither compresses nor resembles other ciphertext.
    "core.compression=0",
    "core.bigFileThreshold=16k",
]


class Outcome(NamedTuple):
    ok: bool
    output: bytes
    complaint: str


class StalledError(Exception):
    pass


def run(git_dir: Path, *arguments: str, silence: float, as_user: bool) -> Outcome:
    """Raises StalledError once Git has reported nothing for `silence` seconds."""
    program = require_git()
    can_prompt = as_user and has_terminal()
    overrides = [part for setting in SETTINGS for part in ("-c", setting)]
    with tempfile.TemporaryFile(dir=git_dir.parent) as complaints:
        process = subprocess.Popen(
            [program, f"--git-dir={git_dir}", *overrides, *arguments],
            cwd=git_dir.parent,
            env=_environment(as_user=as_user, can_prompt=can_prompt),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
            # A new session lets us end Git's children too, but SSH could then not prompt.
            start_new_session=not can_prompt,
            creationflags=0 if can_prompt else NO_WINDOW,
        )
        with process:
            try:
                output = _wait(process, complaints, silence)
            except BaseException:
                _stop(process, with_helpers=not can_prompt)
                raise
        complaints.seek(max(complaints.seek(0, os.SEEK_END) - _COMPLAINT_BYTES, 0))
        return Outcome(process.returncode == 0, output, _without_progress(complaints.read()))


def quoted(complaint: str) -> str:
    return "\n".join(f"  {line}" for line in without_credentials(complaint).splitlines())


def _environment(*, as_user: bool, can_prompt: bool) -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "CONTEXTSYNC_")) or (as_user and _ACCESS_VARIABLE.fullmatch(name))
    }
    environment |= {"LC_ALL": "C", "LANGUAGE": "C", "GIT_NO_REPLACE_OBJECTS": "1"}
    if not as_user:
        environment |= WITHOUT_USER_SETTINGS
    if not can_prompt:
        environment |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        # An editor's terminal names a program that asks in a dialog. An empty name also overrides core.askPass.
        environment |= {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never"}
    return environment


def _wait(process: "subprocess.Popen[bytes]", complaints: IO[bytes], silence: float) -> bytes:
    started = heard = time.monotonic()
    size = 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=min(silence, 1))[0]
        now = time.monotonic()
        if size != (size := os.fstat(complaints.fileno()).st_size):
            heard = now
        if now - heard >= silence or now - started >= LONGEST_CALL_SECONDS:
            raise StalledError


def _stop(process: "subprocess.Popen[bytes]", *, with_helpers: bool) -> None:
    """Send SIGTERM before SIGKILL, so that Git removes its lock files from a remote on disk."""
    with suppress(OSError):
        if with_helpers and sys.platform != "win32":
            os.killpg(process.pid, signal.SIGTERM)
            time.sleep(_TIDYING_SECONDS)
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.terminate()
            time.sleep(_TIDYING_SECONDS)
            process.kill()


def _without_progress(complaints: bytes) -> str:
    lines = re.split(r"[\r\n]+", complaints.decode(errors="replace"))
    progress = re.compile(r"(?:remote: )?(?:\w+ing (?:objects|deltas)|Total \d|Delta compression|Checking conn)")
    return "\n".join([line.strip() for line in lines if line.strip() and not progress.match(line)][-10:])[:2000]
