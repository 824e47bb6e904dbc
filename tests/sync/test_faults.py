"""Real processes, killed, starved of disk, or racing."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from contextsync import PassphraseError, RemoteError
from contextsync.library import checks
from contextsync.worker import size_of
from support.chats import append_turns
from support.devices import COMMAND, NEW_PASSPHRASE, Device
from support.fakes import noise
from support.systems import needs_posix

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform == "win32", reason="needs process groups and resource limits"),
]


def kill_once_writing(device, arguments, delay):
    """Kill a command shortly after its first write to the library. Tell whether it was still running."""
    log = device.paths.library.with_name("library.db-wal")
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | device.env, start_new_session=True) as process:
        while process.poll() is None and not size_of(str(log)):
            time.sleep(0.001)
        time.sleep(delay)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    with closing(sqlite3.connect(device.paths.library)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return process.returncode == -signal.SIGKILL


def write_history(device, first, count=40):
    for number in range(first, first + count):
        append_turns(device.folder, f"s{number}", *(noise(600, seed=(number, turn)) for turn in range(20)))


def assert_sound(device):
    with closing(sqlite3.connect(device.paths.library)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert checks.index_agrees(db)


@needs_posix
def test_kills_in_import_push_and_pull_lose_nothing(laptop, desktop):
    for step, delay in enumerate([0, 0.01, 0.03]):
        write_history(laptop, step * 40)
        assert kill_once_writing(laptop, ["import", "--yes"], delay)
        laptop.imports.agents("claude-code", laptop.folder)
        assert kill_once_writing(laptop, ["sync", "push"], delay)
        laptop.sync.push()
        assert kill_once_writing(desktop, ["sync", "pull"], delay)
    desktop.sync.pull()
    assert desktop.stats().messages == 120 * 20
    assert desktop.everything() == laptop.everything()
    assert_sound(laptop)
    assert_sound(desktop)


@needs_posix
@pytest.mark.parametrize(("hook", "has_landed"), [("pre-receive", False), ("post-receive", True)])
def test_a_kill_in_a_rotation_leaves_one_passphrase_or_the_other(laptop, desktop, repo, hook, has_landed):
    """The repository's own hook kills the command, just before or after the branch moves."""
    write_history(laptop, 0, count=5)
    laptop.imports.agents("claude-code", laptop.folder)
    laptop.sync.push()
    script = repo.path / "hooks" / hook
    script.parent.mkdir(exist_ok=True)
    script.write_text('#!/bin/sh\nrm "$0"\nkill -KILL "$(cat victim)"\nexit 1\n')
    script.chmod(0o755)
    environment = os.environ | laptop.env | {"CONTEXTSYNC_NEW_PASSPHRASE": NEW_PASSPHRASE}
    with subprocess.Popen([*COMMAND, "sync", "rotate", "--yes"], env=environment) as rotation:
        (repo.path / "victim").write_text(str(rotation.pid))
    assert rotation.returncode == -signal.SIGKILL

    for device in (laptop, desktop):
        if has_landed:
            with pytest.raises(PassphraseError):
                device.sync.push()
            device.sync.unlock(NEW_PASSPHRASE)
        device.sync.push()
    assert desktop.stats().messages == 5 * 20


@needs_posix
def test_a_push_that_is_given_up_leaves_no_lock_in_a_repository_on_disk(laptop, repo):
    hook = repo.path / "hooks" / "reference-transaction"  # It runs while the branch is locked.
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch reached\nexec sleep 60\n")
    hook.chmod(0o755)
    laptop.paths.settings.write_text("[sync]\ntimeout = 2\n")
    laptop.chat("s1", "hello")
    with pytest.raises(RemoteError, match="No answer"):
        laptop.sync.push()
    assert (repo.path / "reached").exists()
    assert not list(repo.path.rglob("*.lock"))


def on_a_full_disk(device, *arguments):
    program = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (200_000,) * 2); import contextsync.__main__"
    done = subprocess.run([sys.executable, "-c", program, *arguments], env=os.environ | device.env, capture_output=True)
    assert done.returncode in (1, 4)
    assert b"Traceback" not in done.stderr
    assert b"disk space" in done.stderr


@needs_posix
def test_a_full_disk_fails_cleanly_and_the_next_run_succeeds(laptop, desktop):
    write_history(laptop, 0)
    on_a_full_disk(laptop, "import", "--yes")
    laptop.cli("import", "--yes")
    on_a_full_disk(laptop, "sync", "push")
    laptop.sync.push()
    on_a_full_disk(desktop, "sync", "pull")
    desktop.sync.pull()
    assert desktop.stats().messages == 40 * 20
    assert_sound(desktop)


def test_eight_devices_pushing_at_once_all_land(repo, tmp_path):
    devices = [Device(tmp_path / f"device{number}").join(repo) for number in range(8)]
    for device in devices:
        device.chat(device.name, f"from {device.name}")
    pushes = [subprocess.Popen([*COMMAND, "sync", "push"], env=os.environ | device.env) for device in devices]
    assert [push.wait(100) for push in pushes] == [0] * 8
    for device in devices:
        device.sync.pull()
        assert len(device.everything()) == 8


def test_one_library_takes_imports_syncs_and_searches_at_once(laptop, desktop):
    def work(number):
        laptop.chat(f"s{number}", f"word{number}")
        laptop.sync.push()
        return len(laptop.search(f"word{number}").results)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [1] * 8
    desktop.sync.pull()
    assert len(desktop.everything()) == 8


@needs_posix
def test_a_git_that_does_not_start_is_named(laptop, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "git").chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert "`git version`" in laptop.cli("sync", "pull", env=path, expect=1, as_process=True).stderr
