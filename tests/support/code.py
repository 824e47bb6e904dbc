"""Devices with a checkout of one project, and a session in it."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from support.sessions import Session, commit, git

FILES = {"cart.py": "".join(f"line {n}\n" for n in range(30)), "README.md": "Shop\n", ".gitignore": "build/\n"}


def origin(folder, *options):
    """The project's own remote."""
    seed, bare = Path(folder, "seed"), Path(folder, "origin.git")
    for path, bareness in ((seed, ()), (bare, ("--bare",))):
        git(folder, "init", "--quiet", "--initial-branch=main", *bareness, *options, path)
    commit(seed, "Begin", FILES)
    git(seed, "push", "--quiet", bare, "main")
    return bare


class Desk:
    def __init__(self, device, remote=None, *options, name="shop"):
        self.device, self.root = device, device.folder / name
        if remote:
            git(device.folder, "clone", "--quiet", *options, Path(remote).as_uri(), self.root)
        else:
            git(device.folder, "init", "--quiet", "--initial-branch=main", self.root)
        self.session = self.work_in(self.root)
        device.snapshots.turn(on=True)

    def work_in(self, folder):
        name = f"{self.device.name}-{folder.name}"
        session = Session(self.device.folder, name, folder, start=datetime.now(UTC)).ask(f"Work in {folder.name}")
        self.device.imports.agents("claude-code", self.device.folder)
        return session

    def git(self, *arguments):
        return git(self.root, *arguments)

    def fails(self, *arguments):
        try:
            self.git(*arguments)
        except subprocess.CalledProcessError:
            return True
        return False

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, number, text):
        lines = self.read("cart.py").splitlines()
        lines[number] = text
        return self.write("cart.py", "\n".join(lines) + "\n")

    def commit(self, subject, **files):
        return commit(self.root, subject, files)

    def sync(self):
        return self.device.sync.push().snapshots

    def apply(self, snapshot=None, **options):
        self.device.sync.pull()
        return self.device.snapshots.apply(snapshot, folder=self.root, **options)

    def undo(self):
        return self.device.snapshots.undo(self.root)

    def listed(self):
        self.device.sync.pull()
        return self.device.snapshots.known(self.root)

    def left_behind(self):
        return {file.path: file.reason for file in self.listed()[0].left_behind}

    def files(self):
        return {name: facts for name, facts in every_byte(self.root).items() if name.split("/")[0] != ".git"}

    def state(self):
        """All that a person would notice."""
        rows = self.git("status", "--porcelain=v2", "--branch", "-uall").splitlines()
        return self.files(), [row for row in rows if not row.startswith(("# branch.upstream", "# branch.ab"))]


def every_byte(folder):
    return {
        path.relative_to(folder).as_posix(): str(path.readlink())
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in Path(folder).rglob("*")
        if path.is_symlink() or path.is_file()
    }
