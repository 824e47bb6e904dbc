import json
import os
import subprocess
import sys

import pytest
import zstandard

from contextsync import ContextSyncError, IntegrityError
from support.devices import PASSPHRASE, Device
from sync_protocol.shards import MAX_SHARD_BYTES

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]


@pytest.fixture
def vault(laptop, desktop, tablet, repo):
    """The desktop has read everything and the tablet nothing. Return the files of an earlier generation."""
    laptop.chat("old", "before the compaction")
    laptop.sync.push()
    laptop.chat("old", "also before")
    laptop.sync.push()
    earlier = repo.files()
    laptop.sync.compact()
    for device in (laptop, desktop):
        device.chat(device.name, "after")
        device.sync.push()
    return earlier


@pytest.mark.parametrize("harm", ["flip", "truncate", "swap", "remove", "replay"])
def test_harm_to_any_file_is_noticed_and_costs_nothing(vault, desktop, tablet, repo, harm):
    files, head, held = repo.files(), repo.head(), desktop.everything()
    names = list(files)
    assert len(names) == 5
    for name, neighbour in zip(names, names[1:] + names[:1], strict=True):
        data = files[name]
        changes = {
            "flip": {name: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]},
            "truncate": {name: data[: len(data) // 2]},
            "swap": {name: files[neighbour], neighbour: data},
            "remove": {name: None},
            "replay": {name: vault.get(name, vault["manifest"])},
        }[harm]
        if changes[name] == data:
            continue  # Compaction keeps vault.json.
        repo.write(changes)
        harmed = repo.head()
        for attempt in (desktop.sync.push, desktop.sync.verify, tablet.sync.pull):
            with pytest.raises(IntegrityError, match="library is safe"):
                attempt()
        assert (repo.head(), desktop.everything()) == (harmed, held)
        repo.reset(head)
    tablet.sync.push()
    assert tablet.everything() == held
    assert desktop.sync.verify().shards == 3


def test_a_damaged_shard_stops_only_its_own_log(laptop, desktop, tablet, repo):
    laptop.chat("damaged", "one")
    laptop.sync.push()
    [shard] = repo.shards()
    desktop.chat("sound", "two")
    desktop.sync.push()
    repo.damage(shard)
    with pytest.raises(IntegrityError):
        tablet.sync.pull()
    assert list(tablet.everything()) == ["sound"]


def test_a_rollback_cannot_restore_a_forgotten_chat(laptop, repo):
    laptop.chat("s1", "launch plan")
    laptop.sync.push()
    before = repo.head()
    laptop.removals.forget_conversation("s1")
    laptop.sync.push()
    repo.reset(before)
    with pytest.raises(IntegrityError, match="went back"):
        laptop.sync.push()
    assert laptop.everything() == {}


def test_a_fork_is_noticed_even_after_it_has_overtaken_us(laptop, desktop, repo):
    before = repo.head()
    laptop.chat("s1", "lost in the fork")
    laptop.sync.push()
    repo.reset(before)
    for turn in ("a", "b", "c"):
        desktop.chat("s2", turn)
        desktop.sync.push()
    with pytest.raises(IntegrityError, match="lost shards"):
        laptop.sync.pull()


def test_an_unknown_record_stops_the_pull_and_is_not_skipped(laptop, desktop, monkeypatch):
    laptop.chat("s1", "hello")
    monkeypatch.setattr("contextsync.sync.shard_chains.cut_into_shards", lambda _: [b'{"record":"merge"}\n'])
    laptop.sync.push()
    for attempt in (desktop.sync.pull, desktop.sync.pull, desktop.sync.repair):
        with pytest.raises(ContextSyncError, match="upgrade contextsync"):
            attempt()


def run_in_600_mb(device, *arguments):
    program = (
        "import resource as r; r.setrlimit(r.RLIMIT_DATA, (600 << 20,) * 2); from contextsync_cli import main; main()"
    )
    environment = {"PATH": os.environ["PATH"], "CONTEXTSYNC_PASSPHRASE": PASSPHRASE} | device.env
    return subprocess.run([sys.executable, "-c", program, *arguments], env=environment, capture_output=True, timeout=60)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limit")
@pytest.mark.parametrize("cost", [{"n": 2**30}, {"r": 2**20}, {"p": 2**20}, {"n": 3}])
@pytest.mark.remote("git")
def test_absurd_scrypt_parameters_are_refused_within_a_memory_cap(laptop, repo, tmp_path, cost):
    vault = json.loads(repo.files()["vault.json"])
    repo.write({"vault.json": json.dumps(vault | {"scrypt": vault["scrypt"] | cost}).encode()})
    done = run_in_600_mb(Device(tmp_path / "new"), "sync", "init", "--repo", str(repo))
    assert (done.returncode, b"scrypt parameters" in done.stderr) == (5, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limit")
@pytest.mark.remote("git")
def test_an_oversized_frame_is_refused_within_a_memory_cap(laptop, desktop, monkeypatch):
    packer = zstandard.ZstdCompressor(level=1).compressobj(size=12 * MAX_SHARD_BYTES)
    bomb = b"".join(packer.compress(bytes(MAX_SHARD_BYTES)) for _ in range(12)) + packer.flush()
    monkeypatch.setattr("contextsync.sync.shard_chains.compress", lambda _: bomb)
    laptop.chat("s1", "hello")
    laptop.sync.push()
    done = run_in_600_mb(desktop, "sync", "pull")
    assert (done.returncode, b"must declare a size" in done.stderr) == (5, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limit")
@pytest.mark.remote("git")
def test_a_few_trees_that_name_millions_of_files_are_never_unfolded(laptop, desktop, repo):
    laptop.chat("s1", "hello")
    laptop.sync.push()
    desktop.sync.pull()
    entry = b"100644 blob " + repo.git("hash-object", "-w", "--stdin", stdin=b"x").strip()
    for _ in range(3):
        entries = b"".join(b"%b\t%d\n" % (entry, number) for number in range(250))
        entry = b"040000 tree " + repo.git("mktree", stdin=entries).strip()
    tree = repo.git("mktree", stdin=repo.git("ls-tree", "contextsync") + entry + b"\textra\n").strip()
    repo.reset(repo.git("-c", "user.name=h", "-c", "user.email=h@h", "commit-tree", "-m", "x", tree).strip())

    for command in (["pull"], ["repair", "--yes"]):
        done = run_in_600_mb(desktop, "sync", *command)
        assert (done.returncode, done.stderr) == (0, b"")
    assert desktop.everything() == {"s1": ["hello"]}
