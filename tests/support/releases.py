"""A device that still runs an earlier release, taken from this repository's history."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.devices import PASSPHRASE

RELEASES = {"0.1": "317a70d", "0.2": "c7b8213", "0.3": "88ef91d"}
# The cost of scrypt is in the vault, so a cheap one opens like any other.
PROGRAM = """import json, os, sys, sync_protocol.vault, contextsync
sync_protocol.vault.SCRYPT_N = 16
assert os.path.samefile(contextsync.__path__[0], "contextsync")
history = contextsync.History()
print(json.dumps(eval(sys.argv[1]), default=str))"""


class OldDevice:
    def __init__(self, folder, release="0.1"):
        archive = subprocess.run(
            ["git", "archive", RELEASES[release], "contextsync", "sync_protocol"],
            cwd=Path(__file__).parents[2],
            capture_output=True,
        )
        assert not archive.returncode, f"needs the commit {RELEASES[release]}: run `git fetch --unshallow`"
        self.folder = Path(folder)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
            source.extractall(self.folder / "release", filter="data")

    def do(self, expression):
        own = {"HOME": self.folder, "USERPROFILE": self.folder, "CONTEXTSYNC_HOME": self.folder / "state"}
        environment = os.environ | {name: str(value) for name, value in own.items()}
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM, expression],
            cwd=self.folder / "release",
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refuses(self, expression):
        """Return the last line of the error."""
        with pytest.raises(AssertionError) as failure:
            self.do(expression)
        return [line for line in str(failure.value).splitlines() if line.startswith("contextsync.errors")][-1]

    def join(self, repo):
        self.do(f"history.sync.init({str(repo)!r}, passphrase={PASSPHRASE!r}, device='old'), history.sync.push()")
        return self

    def everything(self):
        return self.do(
            "{c.conversation_id: [m.text for m in history.show(c.key).messages] for c in history.conversations()}"
        )
