"""Random edits, commits, switches and applies on three devices. No version that a person had may be lost."""

import os
import random
import subprocess

import pytest

from contextsync import ContextSyncError, IntegrityError
from support.code import Desk

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]
NAMES = ("notes.md", "lib", "lib/util.py", "README.md")


def reachable(desk):
    """The contents of every blob that the checkout's refs and their logs lead to."""
    names = desk.git("rev-list", "--objects", "--no-object-names", "--all", "--reflog").encode()
    return subprocess.run(["git", "cat-file", "--batch"], cwd=desk.root, input=names, capture_output=True).stdout


def without_loss(desk, operation):
    """Return the outcome, or nothing if it was refused."""
    before, tips = desk.state(), desk.git("for-each-ref", "--format=%(objectname)", "refs/heads").split()
    staged = [row.split()[1] for row in desk.git("ls-files", "--stage").splitlines()]
    try:
        outcome = operation()
    except ContextSyncError as refusal:
        assert not isinstance(refusal, IntegrityError)
        assert "Git failed" not in str(refusal)
        outcome = None
    if not getattr(outcome, "applied", outcome):
        assert desk.state() == before
        return None
    kept, present = reachable(desk), desk.files()
    assert [name for name, facts in before[0].items() if present.get(name) != facts and facts[0] not in kept] == []
    assert [name for name in (*tips, *staged) if name.encode() not in kept] == []
    return outcome


def change(desk, dice, mark):
    name = dice.choice(NAMES)
    path = desk.root / name
    if dice.random() < 0.5:
        desk.edit(dice.randrange(0, 30, 3), mark)
    elif path.is_file() and dice.random() < 0.4:
        path.unlink()
    elif not (path.is_dir() or path.parent.is_file()):
        desk.write(name, f"{mark}\n")
    if dice.random() < 0.2:
        desk.git("add", "--all")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDULES", "2"))))
def test_every_version_can_still_be_reached(laptop, desktop, tablet, origin, seed):
    dice, desks, applies = random.Random(seed), [Desk(device, origin) for device in (laptop, desktop, tablet)], 0
    for step in range(14):
        desk = dice.choice(desks)
        before, tips = desk.state(), desk.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
        if outcome := without_loss(desk, desk.apply):
            applies += 1
            for ref, tip in map(str.split, tips.splitlines()):
                assert outcome.dropped_commits or not desk.fails("merge-base", "--is-ancestor", tip, ref), outcome
            if dice.random() < 0.25:
                assert without_loss(desk, desk.undo)
                assert desk.state() == before
        for number in range(dice.randint(1, 3)):
            roll = dice.random()
            if roll < 0.6:
                change(desk, dice, f"step {step}.{number}")
            elif roll < 0.75:
                desk.fails("add", "--all")
                desk.fails("commit", "--quiet", "-m", f"Step {step}")
            elif roll < 0.9:
                branch = dice.choice(["main", "one", "two"])
                if desk.fails("switch", "--quiet", branch):
                    desk.fails("switch", "--quiet", "-c", branch)
            elif roll < 0.95:
                desk.fails("push", "--quiet", "origin", "HEAD")
            else:
                without_loss(desk, desk.undo)
        desk.sync()
        assert [str(behind) for behind in desk.device.behind()] == []
    assert applies
