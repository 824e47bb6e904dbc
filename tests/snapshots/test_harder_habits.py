"""Habits that come close to a rule's edge."""

from pathlib import Path

import pytest

from support import fakes
from support.sessions import commit, git

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]


def waiting(desk):
    desk.device.sync.pull()
    return desk.device.snapshots.waiting(desk.root)


def followed(desk):
    desk.device.snapshots.turn(on=True, follow=True)
    desk.device.sync.pull()
    return desk.device.snapshots.follow(desk.root)


@pytest.mark.parametrize("there", ["a line beside it", "another function"])
def test_a_stashed_change_is_not_taken_for_rewritten_by_other_work_at_its_place(a, b, there):
    start = b.read("cart.py")
    if there == "another function":
        b.write("cart.py", f"{start}def total():\n    return 1\n").sync()
    else:
        b.edit(1, "import tax").sync()
    a.apply()
    a.git("stash")
    other = (
        f"{start}def other():\n    pass\n" if there == "another function" else start.replace("line 2\n", "x\nline 2\n")
    )
    a.write("cart.py", other).sync()
    assert (followed(b), b.apply().takes_back) == (None, ["cart.py"])


def test_going_back_to_the_staged_version_takes_work_back(a, b):
    b.write("new.py", "one\n").git("add", "new.py")
    b.write("new.py", "one\nan afternoon\n").sync()
    a.apply()
    a.git("restore", "new.py")
    a.sync()
    assert b.apply().takes_back == ["new.py"]


def test_a_file_that_stays_behind_never_reverts_a_commit(a, b):
    b.edit(1, "draft").sync()
    a.apply()
    a.edit(10, "a fix").commit("Fix")
    a.edit(20, f"token = '{fakes.github_token()}'").write("new.py", "1").sync()
    assert (followed(b), b.apply().conflicts) == (None, ["cart.py"])


def test_a_commit_that_arrived_as_changes_stays_on_its_authors_branch(a, b):
    head = a.commit("Mine", **{"a.py": "a"})
    a.sync()
    b.commit("Theirs", **{"b.py": "b"})
    b.apply()
    b.sync()
    assert (a.apply().dropped_commits, a.git("rev-parse", "HEAD"), a.files()) == (0, head, b.files())


def test_a_force_push_does_not_silently_drop_a_commit_that_its_author_never_saw(a, b):
    a.edit(1, "first").commit("One")
    a.git("push", "--quiet")
    b.git("pull", "--quiet")
    b.edit(20, "unseen").commit("Two")
    b.git("push", "--quiet")
    a.git("commit", "--quiet", "--amend", "-m", "Reworded")
    a.git("push", "--quiet", "--force")
    a.write("draft.py", "1").sync()
    assert b.apply().takes_back == ["cart.py"]


def test_undo_leaves_what_was_staged_since_in_other_files(a, b):
    a.edit(1, "x").sync()
    b.apply()
    b.write("mine.py", "one\n").git("add", "mine.py")
    b.write("mine.py", "two\n").undo()
    assert b.git("status", "--short") == "AM mine.py"


def test_a_line_that_was_taken_out_here_does_not_come_back(a, b):
    for line, text in ((1, "feature"), (5, "debug")):
        a.edit(line, text).sync()
        b.apply()
    b.edit(5, "line 5").sync()
    a.write("new.py", "1").sync()
    assert (followed(b), b.apply().files) == (None, ["new.py"])


def test_the_branch_of_a_private_worktree_stays_when_the_worktree_is_removed(a):
    a.device.removals.set_local_only(project=str(private := a.root.with_name("private")))
    a.git("worktree", "add", "--quiet", "-b", "hush", private)
    a.sync()
    commit(private, "Hush", {"salaries.csv": "ann,100"})
    a.git("worktree", "remove", private)
    assert a.sync() == 0


def test_a_fetch_revives_nothing_that_another_device_has_gone_on_from(a, b):
    a.commit("One", **{"a.py": "a"})
    a.sync()
    b.apply()
    b.git("push", "--quiet")
    b.edit(1, "going on").sync()
    a.git("fetch", "--quiet")
    assert (a.sync(), waiting(b)) == (0, [])


def test_work_in_a_worktree_with_a_made_up_branch_goes_back_to_the_real_one(a, b):
    a.edit(1, "theirs").sync()
    folder = Path(b.edit(1, "mine").apply(worktree=True).folder)
    b.git("restore", ".")
    (folder / "more.py").write_text("1")
    b.sync()
    assert [(found.branch, found.files) for found in [a.apply()]] == [("main", ["more.py"])]
    a.edit(5, "again").sync()
    [offer] = waiting(b)
    assert b.device.snapshots.checkout_for(offer, b.root) == folder
    assert b.device.snapshots.apply(folder=folder).files == ["cart.py"]
    assert git(folder, "branch", "--show-current").startswith("main-")


def test_a_draft_that_git_carried_to_main_there_does_not_move_its_owner(a, b):
    a.git("switch", "--quiet", "-c", "feature")
    a.commit("One", **{"a.py": "a"})
    a.edit(1, "draft").sync()
    b.apply()
    b.git("switch", "--quiet", "main")
    b.sync()
    assert a.apply().on_another_branch


def test_a_commit_that_was_never_pushed_outlasts_its_remote_branch(a, b):
    a.git("switch", "--quiet", "-c", "feature")
    a.git("push", "--quiet", "--set-upstream", "origin", "feature")
    a.commit("Later", **{"later.py": "1"})
    a.sync()
    a.git("switch", "--quiet", "main")
    a.git("push", "--quiet", "origin", ":feature")
    a.sync()
    assert [found.files for found in waiting(b)] == [["later.py"]]


def test_a_checkout_that_was_moved_keeps_its_line(a, b):
    a.edit(1, "draft").sync()
    a.root = a.root.rename(a.root.with_name("moved"))
    a.work_in(a.root)
    a.edit(1, "final").commit("Done")
    a.git("push", "--quiet")
    a.sync()
    assert waiting(b) == []


def test_a_detached_head_is_never_followed(a, b):
    for desk in (a, b):
        desk.git("switch", "--quiet", "--detach")
    a.edit(1, "an experiment").sync()
    assert (followed(b), len(waiting(b))) == (None, 1)
