"""Random everyday Git on three devices, against the oracle in `support.git_days`."""

import os
from collections import Counter
from dataclasses import replace

import pytest

from contextsync.snapshots import decision
from support import real_git, toy_git
from support.code import Desk
from support.git_days import START, play
from support.sessions import commit, git

decide = decision.decide
FAULTS = {
    "nothing counts as taken back": ("_undone", lambda *_: {}),
    "no checkout has work of its own": ("_has_own_work", lambda *_: False),
    "every checkout has work of its own": ("_has_own_work", lambda *_: True),
    "a switch puts any changes away": (
        "decide",
        lambda situation, *rest, **options: decide(replace(situation, uncommitted="applied"), *rest, **options),
    ),
}


def toy_days(count):
    return sum((play(toy_git.devices(), seed, 30) for seed in range(count)), Counter())


def test_the_decision_keeps_the_rules():
    tally = toy_days(200)
    assert all(
        tally[case] > 20 for case in ("replace", "merge", "worktree", "hand-over", "asked, force", "asked, keep")
    )


def test_keeping_a_deletion_keeps_the_file_that_was_renamed_to_its_path():
    assert play(toy_git.devices(), 18416, 30)["asked, keep"] == 1


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_oracle_notices_a_broken_rule(monkeypatch, fault):
    monkeypatch.setattr(decision, *fault)
    with pytest.raises(AssertionError):
        toy_days(200)


@pytest.mark.long
@pytest.mark.remote("memory")
@pytest.mark.parametrize("seed", range(int(os.environ.get("SCHEDULES", "4"))))
def test_real_checkouts_keep_the_rules(laptop, desktop, tablet, tmp_path, seed):
    first, origin = tmp_path / "first", tmp_path / "origin.git"
    git(tmp_path, "init", "--initial-branch=main", first)
    commit(first, "Begin", {path: real_git.text_of(content) for path, content in START.items()})
    git(tmp_path, "clone", "--bare", first, origin)
    git(origin, "config", "uploadpack.allowAnySHA1InWant", "true")  # As on GitHub, for what a force-push replaced.
    print(dict(play([real_git.Device(Desk(device, origin)) for device in (laptop, desktop, tablet)], seed, 14)))
