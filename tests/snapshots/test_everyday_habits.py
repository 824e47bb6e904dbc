"""Everyday Git on two or three laptops, in which the default answer must lose and undo nothing."""

import json
import shutil
from pathlib import Path

import pytest

from contextsync import ContextSyncError, NotFoundError
from contextsync.snapshots.store import Store
from support import fakes
from support.code import Desk
from support.sessions import git

pytestmark = pytest.mark.remote("memory")


@pytest.fixture
def c(tablet, origin):
    return Desk(tablet, origin)


def waiting(desk):
    desk.device.sync.pull()
    return desk.device.snapshots.waiting(desk.root)


@pytest.mark.parametrize("habit", ["stash", "side branch"])
def test_half_a_change_that_was_put_aside_there_is_not_taken_back_unasked(a, b, habit):
    b.edit(1, "def total():").write("caller.py", "total()\n").sync()
    a.apply()
    a.edit(2, "an experiment")
    if habit == "stash":
        a.git("stash")
    else:
        a.git("switch", "--quiet", "-c", "side")
        a.git("commit", "--quiet", "-m", "Side", "cart.py")
        a.git("switch", "--quiet", "main")
    a.write("next.py", "more\n").sync()
    before, refused = b.state(), b.apply()
    assert (refused.applied, refused.takes_back, b.state()) == (False, ["cart.py"], before)
    assert b.apply(keep=True).files == ["next.py"]
    assert [found.branch for found in waiting(b)] == ["side"] * (habit == "side branch")
    b.sync()
    assert (a.apply().takes_back, a.state()) == ([], b.state())


@pytest.mark.parametrize("habit", ["amend", "rebase", "force-push"])
def test_rewritten_commits_replace_without_a_question(a, b, tmp_path, origin, habit):
    a.edit(1, "first").commit("Feature")
    if habit == "force-push":
        a.git("push", "--quiet")
        b.git("pull", "--quiet")
    else:
        a.sync()
        b.apply()
    if habit == "rebase":
        git(tmp_path / "seed", "commit", "--quiet", "--allow-empty", "-m", "Upstream")
        git(tmp_path / "seed", "push", "--quiet", origin, "main")
        a.git("pull", "--quiet", "--rebase")
    else:
        a.edit(1, "better").git("commit", "--quiet", "--all", "--amend", "-m", "Better")
    if habit == "force-push":
        a.git("push", "--quiet", "--force")
    a.write("draft.py", "1\n").sync()
    outcome = b.apply()
    assert (outcome.action, outcome.dropped_commits, b.state(), b.sync()) == ("replace", 1, a.state(), 0)


def test_changes_on_another_branch_stay_and_the_snapshot_gets_a_worktree(a, b):
    a.git("switch", "--quiet", "-c", "feat/docs")
    a.write("docs.md", "docs\n").sync()
    b.git("branch", "feat/docs")
    b.git("switch", "--quiet", "-c", "feat/pay")
    before, refused = b.write("pay.py", "pay\n").state(), b.apply()
    assert (refused.conflicts, refused.on_another_branch, b.state()) == (["pay.py"], True, before)
    folder = Path(b.apply(worktree=True).folder)
    assert (git(folder, "status", "--short", "--branch"), b.state()) == ("## feat/docs\n?? docs.md", before)
    assert waiting(b) == []


def test_leaving_an_applied_snapshot_for_another_does_not_end_it(a, b, c):
    for desk, branch in ((a, "one"), (c, "two")):
        desk.git("switch", "--quiet", "-c", branch)
        desk.write(f"{branch}.py", "1\n").sync()
    first, second = b.apply(), b.apply()
    assert (second.put_away, second.deleted, b.sync()) == (first.files, first.files, 0)
    assert [found.id for found in waiting(b)] == [first.snapshot.id]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_squash_merged_draft_is_finished_everywhere(a, b, c, is_deleted):
    a.git("switch", "--quiet", "-c", "feature")
    a.write("feature.py", "draft\n").sync()
    b.apply()
    b.commit("Feature", **{"feature.py": "final\n"})
    b.git("switch", "--quiet", "main")
    b.git("merge", "--quiet", "--squash", "feature")
    b.commit("Squashed")
    b.git("push", "--quiet")
    if is_deleted:
        b.git("branch", "--quiet", "-D", "feature")
    b.sync()
    assert waiting(c) == []
    assert (a.apply().branch, a.state(), a.sync()) == ("main", b.state(), 0)
    b.device.snapshots.turn(on=False)
    b.sync()
    assert waiting(c) == []


def test_a_draft_that_was_finished_and_pushed_is_brought_up_to_date(a, b):
    a.edit(1, "draft").write("feature.py", "draft\n").sync()
    b.apply()
    b.edit(1, "final").commit("Done")
    b.git("push", "--quiet")
    b.sync()
    assert [found.empty for found in waiting(a)] == [True]
    assert (a.apply().takes_back, a.state(), a.sync(), waiting(a)) == ([], b.state(), 0, [])


def test_a_commit_that_was_reset_away_does_not_come_back(a, b):
    a.commit("Mistake", **{"mistake.py": "1\n"})
    a.sync()
    b.apply()
    a.git("reset", "--quiet", "--hard", "HEAD^")
    assert b.sync() == 0
    with pytest.raises(NotFoundError):
        a.apply()


def test_the_only_copy_outlasts_an_accident_and_comes_back_by_id(a):
    a.edit(1, "a day's work").sync()
    a.git("reset", "--quiet", "--hard")
    a.edit(20, "a fix").commit("Fix")
    a.git("push", "--quiet")
    a.sync()
    a.apply(a.listed()[0].id)
    assert {"a day's work", "a fix"} < set(a.read("cart.py").splitlines())


def test_an_id_applies_an_earlier_snapshot_exactly(a):
    earlier = a.edit(1, "one").state()
    a.sync()
    a.edit(1, "two").sync()
    assert (a.apply(a.listed()[-1].id).action, a.state(), a.sync()) == ("replace", earlier, 1)


def test_after_a_restored_backup_new_code_is_still_offered(a, b, tmp_path):
    a.edit(1, "one").sync()
    shutil.copytree(a.device.paths.snapshots, tmp_path / "backup")
    a.edit(10, "two").sync()
    b.apply()
    shutil.rmtree(a.device.paths.snapshots)
    shutil.copytree(tmp_path / "backup", a.device.paths.snapshots)
    a.edit(20, "three").sync()
    assert (b.apply().applied, b.state()) == (True, a.state())


def test_a_third_laptop_is_offered_both_ends(a, b, c):
    a.edit(1, "from a").sync()
    b.edit(20, "from b").sync()
    assert {c.apply().snapshot.device for _ in range(2)} == {"laptop", "desktop"}
    assert {"from a", "from b"} < set(c.read("cart.py").splitlines())


def test_a_dismissed_line_ends_everywhere_and_new_work_begins_another(a, b, c):
    for text in ("one", "two"):
        a.edit(1, text).sync()
    b.device.snapshots.dismiss(waiting(b)[0].id[:8])
    b.sync()
    assert (waiting(c), a.sync(), len(c.listed()), waiting(c)) == ([], 0, 1, [])
    a.edit(1, "three").sync()
    assert c.apply().applied


def test_only_branches_with_commits_since_snapshots_were_turned_on_travel(a, b):
    for branch in ("old", "new"):
        a.device.snapshots.turn(on=branch == "new")
        a.git("switch", "--quiet", "-c", branch)
        a.commit(branch, **{f"{branch}.py": "1"})
        a.git("switch", "--quiet", "main")
    a.sync()
    assert [found.branch for found in waiting(b)] == ["new"]


def test_a_branch_that_a_private_worktree_may_have_made_stays(a):
    a.git("worktree", "add", "--quiet", "-b", "hush", private := a.root.with_name("private"))
    a.device.removals.set_local_only(project=str(private))
    git(private, "commit", "--quiet", "--allow-empty", "-m", "Hush")
    git(private, "switch", "--quiet", "--detach")
    assert a.sync() == 0


def test_a_secret_that_the_remote_has_holds_nothing_back_and_a_rename_stays_whole(a, b):
    pushed, padding = f"TOKEN = '{fakes.github_token()}'\n", "".join(f"check({n})\n" for n in range(20))
    a.commit("Tests", **{"test_a.py": pushed + padding, "test_b.py": padding.upper()})
    a.git("push", "--quiet")
    a.git("mv", "test_a.py", "test_c.py")
    a.write("test_c.py", f"{pushed}{padding}more()\n")
    (a.root / "test_b.py").unlink()
    a.write("test_d.py", f"{padding.upper()}key = '{fakes.github_token(1)}'\n").sync()
    a.device.removals.set_local_only(project="/srv/unrelated")
    assert a.sync() == 0
    b.apply()
    assert sorted(name for name in b.files() if name.startswith("test")) == ["test_b.py", "test_c.py"]
    assert b.left_behind() == {
        "test_b.py": "the other half of its rename stays behind",
        "test_d.py": "it holds a secret",
    }


def test_a_large_folder_stays_as_one_entry_and_edited_files_go_first(a, b, monkeypatch):
    monkeypatch.setattr("contextsync.snapshots.capture.MAX_SNAPSHOT_BYTES", 20_000)
    for number in range(30):
        a.write(f"node_modules/lib/{number}.js", "x" * 1000)
    a.write("module/new.py", "y" * 1200).write("edited.py", "z" * 12_000).write("data.bin", "d" * 9000)
    a.session.edit("edited.py", "zzz")
    a.device.imports.refresh()
    a.sync()
    assert (b.apply().files, set(b.left_behind())) == (["edited.py", "module/new.py"], {"data.bin", "node_modules/"})


def test_an_ignored_file_that_a_session_wrote_is_named_or_carried_if_chosen(a, b):
    a.session.edit("build/plan.md", "the plan")
    a.device.imports.refresh()
    a.write("build/plan.md", "the plan").edit(1, "x").sync()
    assert b.left_behind() == {"build/plan.md": "it is ignored there"}
    a.device.paths.settings.write_text('[snapshots]\ninclude = ["*.md"]')
    for text in ("the plan", "a later plan"):
        a.write("build/plan.md", text).sync()
        assert (b.apply().applied, b.read("build/plan.md"), b.sync()) == (True, text, 0)


def test_a_hand_edit_to_a_file_that_stayed_behind_there_travels_and_is_not_overwritten(a, b):
    a.edit(1, f"TOKEN = '{fakes.github_token()}'").write("other.py", "1").sync()
    b.apply()
    assert b.edit(20, "mine").sync() == 1
    a.edit(1, "mended").sync()
    b.apply()
    assert {"mended", "mine"} < set(b.read("cart.py").splitlines())


def test_what_a_clean_filter_strips_is_not_lost_without_a_word(a, b):
    for desk in (a, b):
        desk.write(".git/info/attributes", "*.ipynb filter=strip\n")
        desk.git("config", "filter.strip.clean", "grep -v output")
    a.write("book.ipynb", "cell 1\noutput 1\n").sync()
    b.apply()
    b.write("book.ipynb", "cell 1\ncell 2\n").sync()
    assert (a.apply().takes_back, a.read("book.ipynb")) == (["book.ipynb"], "cell 1\noutput 1\n")


def test_a_cherry_pick_under_way_is_seen_with_reftable(a, desktop, origin):
    if a.fails("init", "--ref-format=reftable", a.root.with_name("probe")):
        pytest.skip("needs Git 2.45")
    b = Desk(desktop, origin, "--ref-format=reftable")
    a.write("new.py", "1").sync()
    first = b.edit(1, "one").commit("One")
    b.edit(1, "two").commit("Two")
    assert b.fails("cherry-pick", first)
    b.git("add", "--all")
    with pytest.raises(ContextSyncError, match="cherry-pick is under way"):
        b.apply()


@pytest.mark.parametrize("mender", ["apply", "verify"])
def test_a_truncated_copy_is_fetched_again(a, b, mender):
    a.edit(1, "x").sync()
    b.apply()
    b.undo()
    [found] = Store(b.device.paths).listed()
    file = b.device.paths.snapshots / "files" / found.parts[0]
    file.write_bytes((whole := file.read_bytes())[:20])
    b.apply() if mender == "apply" else b.device.sync.verify()
    assert file.read_bytes() == whole


def test_status_names_a_checkout_that_differs_from_its_last_snapshot(a):
    a.edit(1, "x").sync()
    (a.root / "cart.py").touch()
    assert a.device.behind() == []
    assert [found.what for found in a.edit(1, "by hand").device.behind()] == [
        f"A checkout of {a.listed()[0].project} differs from its last snapshot."
    ]


def test_only_the_plan_that_was_shown_is_carried_out(a, b):
    a.edit(1, "x").write("new.py", "1").sync()
    shown = []

    def think(preview):
        shown.append(preview.files)
        return b.write("new.py", "1")

    b.apply(confirm=think)
    assert shown == [["cart.py", "new.py"], ["cart.py"]]


@pytest.mark.remote("git")
def test_the_commands_refuse_to_take_back_unless_forced(a, b):
    b.edit(1, "mine").sync()
    a.apply()
    a.git("stash")
    a.write("next.py", "1").sync()
    for command in (["snapshot", "apply", "--yes"], ["resume", "laptop-shop", "--apply"]):
        refused = b.device.cli(*command, "--json", cwd=b.root, expect=1)
        assert ("Takes back your unpushed change to cart.py" in refused.stderr, "mine" in b.read("cart.py")) == (
            True,
            True,
        )
    forced = json.loads(b.device.cli("snapshot", "apply", "--force", "--json", cwd=b.root).stdout)
    assert (forced["takes_back"], b.state()) == (["cart.py"], a.state())
