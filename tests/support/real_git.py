"""Devices with real checkouts, for the random days of `git_days`."""

import shutil
from functools import cache

from support.git_days import PATHS, Outcome, Seen


def text_of(content):
    """Unchanged lines lie between the cells, so that Git can merge them and follow a rename."""
    name, *cells = content
    padding = [[f"{name} padding {place} {line}" for line in range(4)] for place in range(3)]
    return "".join(
        f"{row}\n" for rows, cell in zip(padding, cells, strict=True) for row in (*rows, f"{rows[0]}={cell}")
    )


def content_of(text):
    return (text.split()[0], *(row.partition("=")[2] for row in text.splitlines() if "=" in row))


class Device:
    def __init__(self, desk):
        self.desk, self.name = desk, desk.device.name
        self.blob = cache(lambda name: content_of(desk.git("cat-file", "blob", name)))
        self.files_at = cache(lambda commit: self.listed(2, "ls-tree", "-r", commit) if commit else {})

    def listed(self, column, *command):
        return {row[-1]: self.blob(row[column]) for row in map(str.split, self.desk.git(*command).splitlines())}

    def seen(self):
        head, branch = self.desk.git("rev-parse", "HEAD", "--abbrev-ref", "HEAD").split()
        files = {path: content_of(self.desk.read(path)) for path in PATHS if (self.desk.root / path).exists()}
        return Seen(branch, head, files, self.listed(1, "ls-files", "--stage"))

    def tokens_of(self, commit):
        return {cell for content in self.files_at(commit).values() for cell in content}

    def contains(self, name, commit):
        return not commit or not self.desk.fails("merge-base", "--is-ancestor", commit, name)

    def pushed_part(self, commit):
        """As far as this checkout knows."""
        unpushed = self.desk.git("rev-list", "--boundary", commit, "--not", "--remotes").split()
        return next((name[1:] for name in unpushed if name[0] == "-"), "" if unpushed else commit)

    def is_clean(self):
        return not self.desk.git("status", "--porcelain")

    def write(self, path, content):
        self.desk.write(path, text_of(content)) if content else (self.desk.root / path).unlink()

    def stage(self, _):
        self.desk.git("add", "--all")

    def commit(self, _):
        self.stage(_)
        self.desk.fails("commit", "-m", self.name)

    def amend(self, _):
        if not self.desk.fails("rev-parse", "--verify", "HEAD^"):
            self.stage(_)
            self.desk.fails("commit", "--amend", "-m", f"{self.name}, amended")

    def rebase(self, _):
        self.desk.git("fetch", "--prune")
        if self.is_clean() and self.desk.fails("rebase", "origin/main"):
            self.desk.git("rebase", "--abort")

    def cherry_pick(self, branch):
        if self.is_clean() and self.desk.fails("cherry-pick", f"refs/heads/{branch}"):
            self.desk.fails("cherry-pick", "--abort")

    def squash_merge(self, branch):
        if not self.is_clean():
            return
        if self.desk.fails("merge", "--squash", f"refs/heads/{branch}") or self.desk.fails("commit", "-m", "Squash"):
            self.discard(branch)
        elif not self.desk.fails("push", "origin", "HEAD") and branch != "main":
            self.desk.fails("push", "origin", f":{branch}")

    def stash(self, _):
        self.desk.git("stash", "--include-untracked")

    def pop(self, _):
        if self.is_clean() and self.desk.fails("stash", "pop"):
            self.discard(_)

    def discard(self, _):
        self.desk.git("reset", "--hard")
        self.desk.git("clean", "--force")

    def reset(self, _):
        self.desk.fails("reset", "--hard", "HEAD^")

    def switch(self, branch):
        if self.desk.fails("switch", branch):
            self.desk.fails("switch", "--create", branch)

    def delete_branch(self, branch):
        self.desk.fails("branch", "-D", branch)

    def push(self, _):
        self.desk.fails("push", "--set-upstream", "origin", "HEAD")

    def force_push(self, _):
        self.desk.git("push", "--force", "--set-upstream", "origin", "HEAD")

    def back_up(self):
        shutil.rmtree(backup := self.desk.device.folder / "backup", ignore_errors=True)
        shutil.copytree(self.desk.device.paths.snapshots, backup)

    def restore(self):
        shutil.rmtree(self.desk.device.paths.snapshots)
        shutil.copytree(self.desk.device.folder / "backup", self.desk.device.paths.snapshots)

    def sync(self):
        self.desk.device.sync.pull()
        new = [(found.id, found.branch) for found in self.desk.device.snapshots.unsent()]
        assert self.desk.sync() == len(new)
        return new

    def waiting(self):
        self.desk.device.sync.pull()
        return [(found.id, found.branch) for found in self.desk.device.snapshots.waiting(self.desk.root)]

    def apply(self, name, way):
        done = self.desk.device.snapshots.apply(name, folder=self.desk.root, force=way == "force", keep=way == "keep")
        return Outcome(done.applied, done.action, done.files, done.takes_back, done.branch, done.unmerged_commit)
