"""Snapshots through real Git: tampering, rewrites, earlier releases, the commands and the hooks."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from contextsync import History, IntegrityError, NotFoundError
from contextsync.snapshots.store import Store, changing
from support.code import Desk
from support.devices import NEW_PASSPHRASE, PASSPHRASE, Device, Repository
from support.hooks import fire, hook
from support.vaults import key_of
from support.waiting import eventually
from sync_protocol.sealing import compress
from sync_protocol.snapshots import Change, seal

pytestmark = pytest.mark.long


def snapshot_refs(repo):
    return repo.side_refs("snapshots")


def test_the_host_sees_no_name_and_a_pull_fetches_no_code(a, b, repo):
    a.git("switch", "--quiet", "-c", "zebra")
    a.write("quokka.py", "marzipan").sync()
    everything = repo.git("cat-file", "--batch-all-objects", "--batch") + repo.git("for-each-ref")
    assert [word for word in (b"zebra", b"quokka", b"marzipan", b"shop", b"laptop") if word in everything] == []
    [found] = b.listed()
    assert [file.name for file in (b.device.paths.snapshots / "files").iterdir()] == [found.id]


@pytest.mark.parametrize("victim", ["index", "description", "part"])
@pytest.mark.parametrize("harm", ["swapped", "deleted"])
def test_a_damaged_snapshot_is_noticed_and_its_owner_mends_it(a, b, repo, victim, harm):
    a.write("first.py", "1").sync()
    b.listed()
    earlier = snapshot_refs(repo)
    a.edit(1, "x").sync()
    new, latest = snapshot_refs(repo), a.listed()[0].id
    [ref] = [
        ref
        for ref in new
        if new[ref] != earlier.get(ref)
        and {"index": "index", latest: "description"}.get(ref.rpartition("/")[2], "part") == victim
    ]
    repo.git("update-ref", *(("-d", ref) if harm == "deleted" else (ref, min(set(new.values()) - {new[ref]}))))

    for attempt in (b.apply, b.device.sync.verify):
        with pytest.raises(IntegrityError, match="cannot be trusted"):
            attempt()
    assert b.git("status", "--porcelain") == ""
    a.sync()
    assert b.apply().files == ["cart.py", "first.py"]
    b.device.sync.verify()


def test_a_replayed_snapshot_is_never_taken_for_the_latest(a, b, repo, caplog):
    a.edit(1, "old").sync()
    earlier = snapshot_refs(repo)
    a.edit(1, "new").sync()
    latest = b.listed()[0].id
    for ref in snapshot_refs(repo):
        repo.git("update-ref", *((ref, earlier[ref]) if ref in earlier else ("-d", ref)))
    with pytest.raises(IntegrityError, match="went back"):
        b.apply()
    assert b.listed()[0].id == latest
    assert "went back" in caplog.text


@pytest.mark.parametrize("path", ["../outside", ".git/hooks/post-commit", "a/.GIT/config", "/etc/x", "a\\..\\..\\x"])
@pytest.mark.remote("memory")
def test_no_path_reaches_outside_the_checkout_or_into_git(a, b, repo, path):
    a.write("x", "payload").sync()
    [found] = Store(a.device.paths).everything()
    forged = msgspec.structs.replace(found, changes=(Change(path, "100755", found.changes[0].blob),))
    [ref] = [ref for ref in repo.side_files("snapshots") if ref.endswith(found.id)]
    sealed = seal(compress(msgspec.json.encode(forged)), key_of(a.device), "snapshots", *ref.split("/")[1:])
    repo.write_side_file("snapshots", ref, sealed)
    with pytest.raises(IntegrityError, match="outside its checkout"):
        b.apply()


def test_a_rotation_and_a_move_carry_a_lost_laptops_snapshot(a, b, repo, tmp_path, origin):
    a.edit(1, "the only copy").sync()
    before = snapshot_refs(repo)
    b.device.sync.compact()
    b.device.sync.rotate(NEW_PASSPHRASE)
    assert len(snapshot_refs(repo)) == len(before)
    assert set(snapshot_refs(repo).values()).isdisjoint(before.values())

    b.device.sync.move(str(moved := Repository(tmp_path / "moved.git", "--object-format=sha256")))
    assert snapshot_refs(repo) == {}
    b.device.sync.retire("laptop")
    c = Desk(Device(tmp_path / "new").join(moved, NEW_PASSPHRASE), origin)
    with pytest.raises(NotFoundError, match="retired"):
        c.apply()
    assert c.apply(c.listed()[0].id[:8]).files == ["cart.py"]

    b.device.sync.retire("laptop", withdraw=True)
    assert (c.listed(), len(snapshot_refs(moved))) == ([], 1)


def test_the_owner_goes_on_after_a_rotation_elsewhere(a, b):
    a.edit(1, "one").sync()
    b.device.sync.rotate(NEW_PASSPHRASE)
    a.device.sync.unlock(NEW_PASSPHRASE)
    a.edit(1, "two").sync()
    assert (b.apply().applied, b.read("cart.py"), len(b.listed())) == (True, a.read("cart.py"), 2)


@pytest.mark.remote("memory")
def test_a_restored_backup_does_not_delete_later_snapshots(a, b, tmp_path):
    a.edit(1, "before the backup").sync()
    shutil.copytree(a.device.paths.snapshots, tmp_path / "backup")
    a.edit(1, "after the backup").sync()
    shutil.rmtree(a.device.paths.snapshots)
    shutil.copytree(tmp_path / "backup", a.device.paths.snapshots)
    a.edit(1, "before the backup").sync()
    a.git("restore", "cart.py")
    assert a.apply(a.listed()[0].id).applied
    assert "after the backup" in a.read("cart.py")


def test_a_host_that_refuses_the_refs_costs_only_the_snapshots(a, b, repo, caplog):
    repo.git("config", "receive.hideRefs", "refs/contextsync-snapshots")
    assert a.edit(1, "x").sync() == 0
    assert "Snapshots were not synced" in caplog.text
    assert [behind.cause for behind in a.device.behind()] == ["snapshot"]
    assert b.listed() == []
    assert "laptop-shop" in b.device.everything()


def test_the_commands_and_resume(a, b):
    def run(*arguments, **options):
        return json.loads(b.device.cli(*arguments, "--json", cwd=b.root, **options).stdout)

    a.session.edit("cart.py", "a line that the laptop's agent wrote")
    a.edit(1, "a line that the laptop's agent wrote").write(".claude/settings.json", "{}").write(".env", "A=1")
    assert "cart.py" in a.device.cli("sync", "push", "--dry-run").stdout
    assert "Sent 1 snapshot." in a.device.cli("sync").stdout

    [listed] = run("snapshot", "list")["snapshots"]
    assert (listed["device"], listed["branch"], listed["commits"]) == ("laptop", "main", 0)
    assert listed["left_behind"] == [{"path": ".env", "reason": "it is a place for secrets"}]
    for flags in (["--yes"], ["--no-apply"]):
        warnings = " ".join(run("resume", "laptop-shop", *flags)["warnings"])
        assert ("are missing here" in warnings, "Pass --apply" in warnings) == (True, flags == ["--yes"])
        assert b.git("status", "--porcelain") == ""

    resumed = run("resume", "laptop-shop", "--apply")
    assert resumed["snapshot"]["flagged"] == [".claude/settings.json"]
    assert not [warning for warning in resumed["warnings"] if "missing here" in warning]
    run("snapshot", "undo")
    b.edit(1, "something else")
    assert run("snapshot", "apply", expect=1)["conflicts"] == ["cart.py"]
    assert "not in a Git checkout" in b.device.cli("snapshot", "apply", cwd=b.device.folder, expect=2).stderr
    assert not b.device.cli("snapshot", "off").stderr


def test_yes_alone_does_not_turn_them_on(laptop):
    laptop.cli("setup", "--yes")
    assert not laptop.snapshots.are_on()
    laptop.cli("setup", "--yes", "--snapshots")
    assert laptop.snapshots.are_on()


def test_a_turns_end_sends_the_talk_while_snapshots_are_busy_and_the_next_session_is_told(a, b, repo):
    a.edit(1, "x")
    with changing(a.device.paths):
        hook(a.device, "Stop", "laptop-shop")
        eventually(lambda: b.device.sync.pull() and "laptop-shop" in b.device.everything())
        assert snapshot_refs(repo) == {}
    eventually(b.listed)
    told, shown = fire(b.device, "SessionStart", cwd=b.root)
    assert "Unfinished code from laptop" in told
    assert "snapshot apply" in shown


def test_the_independent_reader_opens_a_snapshot(a, repo, tmp_path):
    a.commit("Start", **{"done.py": "done\n"})
    a.edit(1, "unfinished").sync()
    done = subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "examples/read_vault.py", str(repo), "--snapshots"],
        env=os.environ | {"CONTEXTSYNC_PASSPHRASE": PASSPHRASE},
        capture_output=True,
        check=True,
    )
    [snapshot] = map(json.loads, done.stdout.splitlines())
    assert (snapshot["device"], snapshot["commits"]) == ("laptop", 1)
    assert snapshot["contents"] == {"cart.py": a.read("cart.py")}


def test_looking_for_snapshots_offline_only_warns(a, repo, caplog):
    repo.path.rename(repo.path.with_name("unplugged"))
    History(home=a.device.paths.home).snapshots.pull()
    assert "The vault could not be read just now, so the latest snapshots may be missing." in caplog.text
