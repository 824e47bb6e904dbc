"""What arrives once a checkout has stashed, finished, renamed or taken back its work, or left its branch."""

import pytest

from contextsync import NotFoundError
from support import fakes

pytestmark = pytest.mark.remote("memory")
MODULE = "".join(f"value_{number} = {number}\n" for number in range(20))


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_stash_there_does_not_revert_what_was_built_on_here(a, b, is_committed):
    a.edit(1, "feature").write("feature.py", "new\n").sync()
    b.apply()
    if is_committed:
        b.commit("Feature")
    else:
        b.write("test_feature.py", "import feature\n")
    a.git("stash", "--include-untracked")
    a.write("README.md", "a quick fix\n").sync()
    assert b.apply().files == ["README.md"]


def test_a_fresh_start_there_replaces_work_that_is_untouched_here(a, b):
    a.write("first_try.py", "one\n").sync()
    b.apply()
    a.git("clean", "--force")
    a.edit(1, "second try").sync()
    b.apply()
    assert b.state() == a.state()


def test_taking_back_the_other_devices_change_arrives(a, b):
    a.edit(1, "feature").sync()
    b.apply()
    b.write("README.md", "a bad idea\n").sync()
    a.apply()
    a.git("restore", "README.md")
    assert (a.sync(), a.sync()) == (1, 0)
    b.apply()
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
