"""Real checkouts. The vault is in memory, since its transport has tests of its own."""

import os
import subprocess
from pathlib import Path

import pytest

from contextsync import ContextSyncError, NotFoundError
from contextsync.base.git import GitError
from contextsync.snapshots import applying, files
from support import code, fakes
from support.code import Desk, every_byte
from support.devices import COMMAND
from support.host import CrashError
from support.sessions import git

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links and modes")


@posix_only
def test_everything_unfinished_arrives_and_taking_changes_no_byte(a, b):
    a.git("switch", "--quiet", "-c", "feature")
    a.commit("Start", **{"done.py": "done\n"})
    a.git("mv", "README.md", "docs.md")
    a.edit(1, "staged").git("add", "cart.py")
    a.edit(2, "not staged").write('new dir/ünï "code".bin', bytes(range(256))).write("empty", "")
    a.write("run.sh", "#!/bin/sh\n").write("build/out", "ignored")
    (a.root / "run.sh").chmod(0o755)
    (a.root / "link").symlink_to("/etc/hosts")
    (a.root / "done.py").unlink()
    for desk in (a, b):
        for name in ("post-index-change", "post-checkout", "reference-transaction"):
            desk.write(f".git/hooks/{name}", f"#!/bin/sh\ntouch '{desk.root}/hook-ran'\n")
            (desk.root / ".git/hooks" / name).chmod(0o755)
    before, untouched = every_byte(a.root), b.files()

    assert (a.sync(), a.sync()) == (1, 0)
    assert every_byte(a.root) == before
    outcome = b.apply()

    assert (outcome.applied, outcome.branch, outcome.flagged) == (True, "feature", ["link"])
    assert not (b.root / "hook-ran").exists()
    for desk in (a, b):
        desk.git("config", "core.hooksPath", os.devnull)
    (a.root / "build/out").unlink()
    assert b.state() == a.state()
    assert not b.apply().applied
    assert b.sync() == 0

    b.undo()
    assert (b.files(), b.git("branch"), b.git("status", "--porcelain")) == (untouched, "* main", "")
    with pytest.raises(NotFoundError):
        b.undo()


def test_the_trip_there_and_back_needs_no_step_even_after_pruning(a, b):
    a.edit(1, "first try").write("notes.txt", "one\n").sync()
    b.apply()
    for attempt in range(7):
        b.edit(1, f"try {attempt}").sync()
    b.git("switch", "--quiet", "-c", "feature")
    b.write("notes.txt", "two\n").commit("Done")
    b.edit(1, "polished").sync()

    assert a.apply().conflicts == []
    assert a.state() == b.state()
    a.edit(1, "and again").sync()
    assert b.apply().applied
    assert b.state() == a.state()


def test_work_done_on_both_sides_is_merged_from_the_snapshot_that_they_share(a, b):
    a.edit(1, "shared").sync()
    b.apply()
    for attempt in range(7):
        a.edit(20, f"later {attempt}").sync()
    b.edit(1, "theirs").git("mv", "cart.py", "basket.py")
    b.sync()

    assert a.apply().applied
    assert {"theirs", "later 6"} < set(a.read("basket.py").splitlines())
    assert not (a.root / "cart.py").exists()


def test_a_checkout_that_dropped_a_snapshot_does_not_wipe_it_from_its_owner(a, b):
    a.write("idea.py", "keep me\n").sync()
    b.apply()
    b.git("clean", "-fdq")
    b.edit(1, "other work").sync()
    assert a.apply().takes_back == ["idea.py"]
    a.apply(keep=True)
    assert (a.read("idea.py"), "other work" in a.read("cart.py")) == ("keep me\n", True)


def test_a_conflict_changes_nothing_and_a_worktree_takes_the_snapshot(a, b):
    a.commit("Start", **{"done.py": "done\n"})
    a.edit(1, "from the laptop").sync()
    before = every_byte(b.edit(1, "from the desktop").root)

    outcome = b.apply()
    assert (outcome.applied, outcome.conflicts, every_byte(b.root)) == (False, ["cart.py"], before)

    folder = Path(b.apply(worktree=True).folder)
    assert (folder / "cart.py").read_text() == a.read("cart.py")
    assert git(folder, "rev-parse", "HEAD") == a.git("rev-parse", "HEAD")
    assert "from the desktop" in b.read("cart.py")


def test_a_missing_base_is_fetched_and_a_branch_only_fast_forwards(a, b):
    a.commit("Pushed", **{"pushed.py": "1\n"})
    a.git("push", "--quiet")
    a.edit(1, "unfinished").sync()
    b.apply()
    assert b.state() == a.state()

    own = b.commit("Mine", **{"mine.py": "2\n"})
    theirs = a.commit("Theirs", **{"theirs.py": "3\n"})
    a.sync()
    outcome = b.apply()
    assert (b.git("rev-parse", "HEAD"), outcome.unmerged_commit) == (own, theirs)
    assert (b.read("mine.py"), b.read("theirs.py"), b.git("log", "-1", "--format=%s", theirs)) == (
        "2\n",
        "3\n",
        "Theirs",
    )


def test_ignored_and_left_behind_files_are_never_touched(a, b):
    b.write(".git/info/exclude", "cache\nlocal.txt\n").write("local.txt", "precious").write("cache/x", "precious")
    b.write("key.py", f"TOKEN = '{fakes.github_token()}'")
    a.write("local.txt", "new").write("cache", "a file").write("key.py", "TOKEN = None").write("fine.py", "").sync()
    before = every_byte(b.root)
    assert (b.apply().conflicts, every_byte(b.root)) == (["cache", "key.py", "local.txt"], before)


def test_a_file_that_stays_behind_on_the_way_back_is_not_taken_for_deleted(a, b):
    a.write("key.py", "TOKEN = None\n").write("run.log", "output").edit(1, "one").sync()
    b.apply()
    b.write("key.py", f"TOKEN = '{fakes.github_token()}'").write(".gitignore", "*.log\n").edit(1, "two").sync()
    assert a.apply().files == [".gitignore", "cart.py"]
    assert (a.read("key.py"), a.read("run.log")) == ("TOKEN = None\n", "output")


def test_commits_that_hold_a_secret_stay_and_the_rest_makes_the_round_trip(a, b):
    head = a.commit("Oops", **{"key.py": f"TOKEN = '{fakes.github_token()}'", "good.py": "one\n"})
    a.edit(1, "more").sync()
    outcome = b.apply()
    assert (outcome.snapshot.commits, outcome.files) == (0, ["cart.py", "good.py"])
    assert "no commits travel" in b.left_behind()["key.py"]
    assert b.fails("cat-file", "-e", head)

    b.write("good.py", "two\n").sync()
    assert a.apply().files == ["good.py"]
    assert (a.git("rev-parse", "HEAD"), (a.root / "key.py").exists()) == (head, True)


def test_a_detached_head_arrives_detached(a, b):
    a.git("switch", "--quiet", "--detach")
    a.commit("Loose", **{"loose.py": "1\n"})
    a.edit(1, "x").sync()
    before = b.state()
    b.apply()
    assert b.state() == a.state()
    b.undo()
    assert b.state() == before


def test_each_worktree_has_its_own_snapshots(a, b):
    for desk in (a, b):
        desk.git("worktree", "add", "--quiet", "-b", "side", desk.root.with_name("side"))
    a.work_in(side := a.root.with_name("side"))
    (side / "side.py").write_text("side")
    assert a.edit(1, "main").sync() == 2
    [wanted] = [found.id for found in b.listed() if found.branch == "side"]
    with pytest.raises(ContextSyncError, match=r"checked out in .*side"):
        b.apply(wanted)
    assert b.device.snapshots.apply(wanted, folder=b.root.with_name("side")).files == ["side.py"]


def test_a_rebase_under_way_is_neither_taken_nor_applied_to(a, b):
    a.edit(1, "before the rebase").sync()
    b.git("switch", "--quiet", "-c", "topic")
    b.edit(5, "topic").commit("Topic")
    b.git("switch", "--quiet", "main")
    b.edit(5, "main").commit("Main")
    assert b.fails("rebase", "topic")
    before = every_byte(b.root)
    assert b.sync() == 0
    assert "rebase is under way" in str(b.device.behind()[-1])
    with pytest.raises(ContextSyncError, match="rebase is under way"):
        b.apply()
    assert every_byte(b.root) == before


def test_shallow_clones_send_and_receive(laptop, desktop, origin, tmp_path):
    a = Desk(laptop, origin, "--depth=1")
    a.commit("Unpushed", **{"a.py": "1\n"})
    a.edit(1, "x").sync()
    for number in range(2):
        code.commit(tmp_path / "seed", "Later", {"later.py": str(number)})
    git(tmp_path / "seed", "push", "--quiet", origin, "main")
    b = Desk(desktop, origin, "--depth=1")
    assert b.apply().files == ["a.py", "cart.py"]
    assert b.read("later.py") == "1"


@pytest.mark.parametrize("has_commits", [True, False])
def test_a_project_without_a_remote_travels_whole(laptop, desktop, has_commits):
    a, b = Desk(laptop), Desk(desktop)
    if has_commits:
        a.commit("Begin", **code.FILES)
    a.write("new.py", "one\n").sync()
    b.apply()
    assert b.state() == a.state()
    b.undo()
    assert (b.files(), b.fails("rev-parse", "--verify", "HEAD")) == ({}, True)
    b.apply()
    b.write("new.py", "two\n").sync()
    assert (a.apply().files, a.read("new.py")) == (["new.py"], "two\n")


def test_a_sha256_project(laptop, desktop, tmp_path):
    origin = code.origin(tmp_path, "--object-format=sha256")
    a, b = Desk(laptop, origin), Desk(desktop, origin)
    a.commit("Start", **{"a.py": "1\n"})
    a.edit(1, "one").sync()
    b.edit(20, "two").apply()
    assert {"one", "two"} < set(b.read("cart.py").splitlines())


def test_submodules_stay_behind_and_are_left_alone(a, b, origin):
    allowed = ("-c", "protocol.file.allow=always")
    a.git(*allowed, "submodule", "--quiet", "add", origin.as_uri(), "vendor")
    a.commit("Vendor")
    a.git("push", "--quiet")
    a.write("vendor/cart.py", "changed inside").edit(1, "x").git("init", "--quiet", "nested")
    a.write("nested/file", "x").sync()
    b.apply()
    assert set(b.left_behind().items()) == {(name, "it belongs to a submodule") for name in ("vendor", "nested")}
    assert b.git("status", "--porcelain") == "M cart.py"


def test_line_endings_follow_each_side_and_undo_restores_the_very_bytes(a, desktop, origin):
    b = Desk(desktop, origin, "--config=core.autocrlf=true")
    a.edit(1, "one").sync()
    mixed = b.edit(20, "two").files()
    b.apply()
    assert b"one\r\n" in (b.root / "cart.py").read_bytes()
    b.sync()
    a.apply()
    assert b"two\n" in (a.root / "cart.py").read_bytes()
    assert b"\r" not in (a.root / "cart.py").read_bytes()
    b.undo()
    assert b.files() == mixed


@posix_only
def test_names_that_differ_only_in_case_conflict_where_the_system_cannot_hold_both(a, b):
    if (a.root / "CART.PY").exists():
        pytest.skip("needs a file system that tells case apart")
    b.git("config", "core.ignoreCase", "true")
    a.write("readme.md", "another").sync()
    assert b.apply().conflicts == ["readme.md"]
    (a.root / "README.md").unlink()
    a.sync()
    assert b.apply().files == ["README.md", "readme.md"]


@posix_only
def test_nothing_is_written_through_a_link(a, b, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (b.write(".git/info/exclude", "docs\n").root / "docs").symlink_to(outside)
    a.write("docs/page.md", "text").sync()
    assert (b.apply().conflicts, list(outside.iterdir())) == (["docs/page.md"], [])


@pytest.mark.parametrize("failure", [CrashError, GitError("No space left on device")])
@pytest.mark.parametrize("step", ["check_out", "_set_index", "_move", "_move_head"])
def test_an_apply_that_stops_half_way_can_be_undone(a, b, monkeypatch, step, failure):
    a.edit(20, "staged").git("add", "cart.py")
    a.edit(21, "applied earlier").sync()
    b.apply()
    a.git("switch", "--quiet", "-c", "feature")
    a.commit("Start", **{"deep/new.py": "new\n"})
    a.edit(1, "theirs").sync()
    before = b.state()

    def fail(*_):
        monkeypatch.setattr(owner, step, original)
        b.write("cart.py", "cut sh")
        raise failure

    owner = files if step == "check_out" else applying
    original = getattr(owner, step)
    monkeypatch.setattr(owner, step, fail)
    with pytest.raises((CrashError, ContextSyncError)):
        b.apply()
    if failure is CrashError:
        assert b.sync() == 0
        with pytest.raises(ContextSyncError, match="interrupted"):
            b.apply()
        b.undo()
    assert (b.state(), b.git("branch")) == (before, "* main")


@posix_only
@pytest.mark.remote("git")
def test_an_apply_that_is_killed_between_two_files_can_be_undone_and_made_again(a, b):
    a.write("a.py", "first\n").write("m.py", "fatal\n").edit(1, "theirs").write("z.py", "last\n").sync()
    before = b.edit(21, "mine").state()
    b.write(".git/info/attributes", "m.py filter=kill\n").git("config", "filter.kill.smudge", "kill -9 0")
    b.device.sync.pull()
    killed = subprocess.run(
        [*COMMAND, "snapshot", "apply", "--yes"], cwd=b.root, env=os.environ | b.device.env, start_new_session=True
    )
    assert (killed.returncode, b.read("a.py"), (b.root / "z.py").exists()) == (-9, "first\n", False)

    b.git("config", "--unset", "filter.kill.smudge")
    b.undo()
    assert b.state() == before
    assert b.apply().applied
    assert all(text in b.read("cart.py") for text in ("theirs", "mine"))


def test_an_apply_that_cannot_save_the_checkout_first_changes_nothing_and_says_so(a, b):
    a.edit(1, "theirs").sync()
    before = b.write(f".git/{applying.SAVED}.lock", "").state()
    with pytest.raises(GitError, match=r"disk space.*Nothing was changed"):
        b.apply()
    assert b.state() == before


def test_undo_saves_later_edits_and_never_drops_a_commit(a, b):
    a.edit(1, "theirs").sync()
    b.apply()
    b.edit(2, "mine since").write("other.py", "stays")
    saved = b.undo().saved
    assert (b.read("cart.py"), b.read("other.py")) == (code.FILES["cart.py"], "stays")
    assert "mine since" in b.git("show", f"{saved}:cart.py")

    b.apply()
    b.commit("Done")
    with pytest.raises(ContextSyncError, match="has had commits"):
        b.undo()


@pytest.mark.parametrize("discard", [("stash", "-u"), ("reset", "--hard")])
def test_other_work_in_the_same_file_does_not_pass_for_the_snapshot_that_was_dropped(a, b, discard):
    a.edit(1, "feature").write("feature.py", "new\n").sync()
    b.apply()
    b.git(*discard)
    b.git("clean", "-fdq")
    b.edit(20, "hotfix").sync()
    assert a.apply().takes_back == ["cart.py", "feature.py"]
    a.apply(keep=True)
    assert ({"feature", "hotfix"} < set(a.read("cart.py").splitlines()), a.read("feature.py")) == (True, "new\n")


def test_one_change_taken_back_among_others_stays_taken_back(a, b):
    a.edit(1, "feature").edit(20, "debugging").sync()
    b.apply()
    b.edit(20, "line 20").sync()
    a.apply()
    assert a.state() == b.state()


def test_every_end_is_offered_first_the_wanted_branch_and_then_the_one_that_is_checked_out(a, b):
    for branch in ("one", "two"):
        a.git("switch", "--quiet", "-c", branch, "main")
        a.commit(branch, **{f"{branch}.py": "1"})
        a.sync()
    a.git("switch", "--quiet", "one")
    a.sync()
    b.listed()
    assert [found.branch for found in b.device.snapshots.waiting(b.root)] == ["one", "two"]
    assert [found.branch for found in b.device.snapshots.waiting(b.root, branch="two")] == ["two", "one"]
    outcomes = [b.apply() for _ in range(3)]
    assert [(found.branch, found.applied) for found in outcomes] == [("one", True), ("two", True), ("two", False)]
    assert (b.device.snapshots.waiting(b.root), b.sync()) == ([], 0)


def test_what_git_could_not_keep_is_refused(a, b):
    a.git("switch", "--quiet", "-c", "fix/cart")
    a.git("push", "--quiet", "origin", "fix/cart")
    a.edit(1, "x").sync()
    b.git("fetch", "--quiet")
    b.git("switch", "--quiet", "--detach")
    b.commit("Loose", **{"mine.py": "1"})
    with pytest.raises(ContextSyncError, match="on no branch"):
        b.apply()
    b.git("branch", "fix")
    with pytest.raises(ContextSyncError, match="beside fix"):
        b.apply()
    b.git("branch", "--move", "fix", "mine")
    b.apply()
    assert b.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/fix/cart"


def test_a_version_that_is_only_staged_is_kept(a, b):
    a.edit(1, "theirs").sync()
    b.edit(20, "only staged").git("add", "cart.py")
    b.edit(20, "line 20").apply()
    assert "only staged" in b.git("show", ":cart.py")
    a.git("add", "cart.py")
    a.sync()
    assert b.apply().conflicts == ["cart.py"]


@posix_only
def test_undo_restores_a_sparse_checkout_permissions_and_intents(a, b):
    a.commit("Both", **{"api/y.py": "1", "web/x.py": "1"})
    a.git("push", "--quiet")
    b.git("pull", "--quiet")
    b.git("sparse-checkout", "init", "--cone")
    b.git("sparse-checkout", "set", "web")
    b.write("idea.py", "x").git("add", "-N", "idea.py")
    (b.root / "cart.py").chmod(0o600)
    a.commit("Outside the cone", **{"api/y.py": "2"})
    a.edit(1, "x").sync()
    before = b.state()
    b.apply()
    b.undo()
    assert (b.state(), (b.root / "cart.py").stat().st_mode & 0o777) == (before, 0o600)


def test_a_file_that_gained_a_secret_is_no_conflict_when_its_earlier_version_comes_back(a, b):
    a.write("key.py", "TOKEN = None\n").sync()
    b.apply()
    a.write("key.py", f"TOKEN = '{fakes.github_token()}'").edit(1, "one").sync()
    b.apply()
    b.edit(1, "two").sync()
    assert (a.apply().files, fakes.github_token() in a.read("key.py")) == (["cart.py"], True)


def test_only_the_latest_of_work_that_went_on_elsewhere_is_unmerged(a, b):
    a.edit(1, "one").sync()
    b.apply()
    b.write("more.py", "two\n").sync()
    assert [(found.device, found.files) for found in b.device.snapshots.unmerged()] == [
        ("desktop", ["cart.py", "more.py"])
    ]
