"""What arrives once a checkout has stashed, finished, renamed or taken back its work, or left its branch."""

import pytest

from contextsync import NotFoundError
from support import fakes

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]
MODULE = "".join(f"value_{number} = {number}\n" for number in range(20))


@pytest.mark.parametrize(
    ("dropping", "is_committed"), [("stash", False), ("stash --include-untracked", True), ("reset --hard", True)]
)
def test_dropping_work_there_does_not_revert_what_was_built_on_here(a, b, dropping, is_committed):
    a.edit(1, "feature").write("feature.py", "new\n").sync()
    b.apply()
    if is_committed:
        b.commit("Feature")
    else:
        b.write("test_feature.py", "import feature\n")
    if "reset" in dropping:
        a.git("add", "--all")
    a.git(*dropping.split())
    for text in ("a quick fix\n", "a better fix\n"):
        a.write("README.md", text).sync()
    before = b.state()
    assert ("cart.py" in b.apply().takes_back, b.state()) == (True, before)
    assert b.apply(keep=True).files == ["README.md"]


def test_stashed_changes_are_not_brought_back_where_they_were_discarded(a, b):
    a.edit(1, "feature").write("feature.py", "new\n").sync()
    b.apply()
    b.git("restore", "cart.py")
    a.git("stash")
    a.write("README.md", "a quick fix\n").sync()
    b.apply()
    assert b.state() == a.state()

    a.git("stash", "pop")
    a.sync()
    assert (b.apply().files, b.left_behind()) == (["cart.py"], {})


def test_a_fresh_start_there_replaces_work_here_when_forced(a, b):
    a.write("first_try.py", "one\n").sync()
    b.apply()
    a.git("clean", "--force")
    a.edit(1, "second try").sync()
    assert b.apply(force=True).takes_back == ["first_try.py"]
    assert b.state() == a.state()


def test_taking_back_the_other_devices_change_arrives(a, b):
    a.edit(1, "feature").sync()
    b.apply()
    b.write("README.md", "a bad idea\n").sync()
    a.apply()
    a.git("restore", "README.md")
    assert (a.sync(), a.sync()) == (1, 0)
    assert b.apply(force=True).takes_back == ["README.md"]
    assert b.state() == a.state()


def test_renaming_the_only_new_file_leaves_one_name(a, b):
    a.write("old_name.py", MODULE).sync()
    b.apply()
    (b.root / "old_name.py").unlink()
    b.write("new_name.py", f"{MODULE}more = 1\n").sync()
    a.apply()
    assert a.state() == b.state()


def test_a_draft_that_was_finished_long_ago_causes_no_conflict(a, b):
    a.edit(1, "draft").write("feature.py", "new\n").sync()
    b.apply()
    b.edit(1, "final").commit("Feature")
    b.git("push", "--quiet")
    a.git("stash", "--include-untracked")
    a.git("pull", "--quiet")
    a.edit(1, "the next task").sync()
    assert b.edit(1, "a rival").apply().conflicts == ["cart.py"]
    assert b.edit(1, "final").write("scratch.txt", "unrelated").apply().files == ["cart.py"]
    assert b.read("cart.py") == a.read("cart.py")


def test_a_draft_that_was_finished_on_another_branch_is_not_offered(a, b):
    a.write("feature.py", "draft\n").sync()
    a.git("switch", "--quiet", "-c", "feature")
    a.commit("Feature", **{"feature.py": "final\n"})
    a.git("push", "--quiet", "origin", "feature")
    a.sync()
    with pytest.raises(NotFoundError, match="only by its id"):
        b.apply()


@pytest.mark.parametrize("has_secret", [False, True])
def test_the_commits_of_a_branch_that_was_left_arrive(a, b, has_secret):
    a.git("switch", "--quiet", "-c", "feature")
    a.write("feature.py", "draft\n").sync()
    key = f"TOKEN = '{fakes.github_token() if has_secret else ''}'"
    a.commit("Feature", **{"feature.py": "final\n", "key.py": key})
    a.git("switch", "--quiet", "main")
    assert (a.sync(), a.sync()) == (1, 0)
    outcome = b.apply()
    assert (outcome.branch, b.read("feature.py")) == ("feature", "final\n")
    assert (outcome.snapshot.commits, (b.root / "key.py").exists()) == (not has_secret, not has_secret)


@pytest.mark.parametrize("is_fix_synced", [False, True])
def test_stashed_work_outlasts_a_quick_fix_to_the_same_file(a, b, is_fix_synced):
    a.edit(1, "a day's work").sync()
    a.git("stash")
    a.edit(25, "a quick fix")
    if is_fix_synced:
        a.sync()
    a.commit("Fix")
    a.git("push", "--quiet")
    a.sync()
    [kept] = b.listed()
    b.apply(kept.id)
    assert kept.caveat and "a day's work" in b.read("cart.py")


def test_stashing_and_leaving_a_branch_leaves_its_commits_as_the_end(a, b):
    a.git("switch", "--quiet", "-c", "feature")
    a.commit("Start", **{"feature.py": "1\n"})
    a.edit(1, "a day's work").sync()
    a.git("stash")
    a.git("switch", "--quiet", "main")
    assert (a.sync(), [found.files for found in b.listed()]) == (1, [["feature.py"], ["cart.py", "feature.py"]])
    assert b.apply().files == ["feature.py"]


@pytest.mark.parametrize("has_commit", [False, True])
def test_an_apply_that_switches_branch_keeps_the_trip_back_whole(a, b, has_commit):
    b.write(".git/info/exclude", "notes.md\n").git("switch", "--quiet", "-c", "one")
    b.commit("One", **{"one.py": "1\n"})
    b.sync()
    if has_commit:
        b.commit("More", **{"one.py": "2\n"})
    a.git("switch", "--quiet", "-c", "two")
    a.write("two.py", "2\n").write("notes.md", "a day of notes\n").sync()
    assert b.apply().branch == "two"
    b.write("two.py", "more\n").sync()
    assert a.apply().files == ["two.py"]


@pytest.mark.parametrize("reason", ["squash merge", "worktree", "snapshots off"])
def test_a_branch_that_was_left_is_not_always_followed(a, reason):
    a.git("switch", "--quiet", "-c", "feature")
    a.sync()
    if reason == "snapshots off":
        a.device.snapshots.turn(on=False)
    a.commit("Feature", **{"feature.py": "1\n"})
    a.git("switch", "--quiet", "main")
    if reason == "squash merge":
        a.git("push", "--quiet", "--set-upstream", "origin", "feature")
        a.sync()
        a.git("push", "--quiet", "origin", ":feature")
    elif reason == "worktree":
        a.git("worktree", "add", "--quiet", a.root.with_name("other"), "feature")
    a.device.snapshots.turn(on=True)
    assert a.sync() == 0
