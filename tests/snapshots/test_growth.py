"""What a long use of snapshots leaves behind, and what that costs."""

import pytest

from contextsync.base.git import Git
from contextsync.snapshots.store import Store
from support.code import Desk
from support.sessions import git


def drafts(desk):
    store = Store(desk.device.paths)
    return [found for found in store.described(*store.ledger.kept) if not found.is_empty]


def finish_a_piece_of_work(desk, name):
    """Its first draft is never committed, so it stays."""
    desk.edit(1, f"{name} draft").sync()
    desk.edit(1, f"{name} final").commit(name)
    desk.git("push", "--quiet")


@pytest.mark.remote("memory")
def test_old_drafts_add_no_git_commands_to_a_turn(a, monkeypatch):
    commands, counts, command = [], [], Git.command
    monkeypatch.setattr(Git, "command", lambda git, *given: commands.append(given[0]) or command(git, *given))
    for name in "abc":
        finish_a_piece_of_work(a, name)
        commands.clear()
        a.sync()
        counts.append(len(commands))
    assert len(drafts(a)) == 3 and counts[0] == counts[2] > 0


@pytest.mark.remote("memory")
def test_a_partial_clone_sees_that_a_draft_has_landed_without_having_its_blob(laptop, origin, b):
    git(origin, "config", "uploadpack.allowFilter", "true")
    a = Desk(laptop, origin, "--filter=blob:none")
    a.edit(1, "finished elsewhere").sync()
    a.git("checkout", "--quiet", ".")
    a.sync()
    assert len(drafts(a)) == 1
    b.edit(1, "finished elsewhere").commit("Finish")
    b.git("push", "--quiet")
    a.git("fetch", "--quiet")
    a.sync()
    assert drafts(a) == []
