"""Losing, replacing, copying and unlocking a laptop."""

import os
import shutil
import subprocess

import pytest

from contextsync import PassphraseError
from support.chats import found
from support.devices import NEW_PASSPHRASE, PASSPHRASE, Device, sync

pytestmark = pytest.mark.remote("memory")


def test_everyone_is_told_when_a_retired_device_pushes(laptop, desktop, tablet):
    laptop.sync.retire("desktop")
    sync(tablet)
    desktop.save("Note", "still here")
    assert "retired device desktop" in desktop.cli("sync").stderr
    sync(laptop, tablet)
    assert all("retired device desktop" in " ".join(device.notices()) for device in (laptop, tablet))
    laptop.sync.rotate(NEW_PASSPHRASE)
    assert laptop.notices() == ()


def test_after_a_rotation_every_place_says_who_must_unlock(laptop, desktop):
    laptop.sync.rotate(NEW_PASSPHRASE)
    assert [device.name for device in laptop.sync.status().devices if device.must_unlock] == ["desktop"]
    desktop.cli("sync", expect=3)
    for command in (["search", "a"], ["daemon", "status"], ["sync", "devices"]):
        done = desktop.cli(*command)
        assert "sync unlock" in done.stdout + done.stderr
    desktop.sync.unlock(NEW_PASSPHRASE)
    sync(desktop, laptop)
    assert not any(device.must_unlock for device in laptop.sync.status().devices)

    laptop.sync.rotate("a third phrase, nobody guesses")
    with pytest.raises(PassphraseError, match="previous passphrase"):
        desktop.sync.unlock(PASSPHRASE)


def test_a_new_device_under_an_old_name_is_pointed_out(laptop, repo, tmp_path):
    joined = Device(tmp_path / "new").sync.init(str(repo), passphrase=PASSPHRASE, device="laptop")
    assert f"retire {laptop.sync.status().devices[0].id[:8]}" in joined.warnings[0]


def test_a_copied_state_folder_is_noticed_and_can_become_its_own_device(laptop, repo, tmp_path):
    laptop.chat("s1", "hello")
    sync(laptop)
    copy = Device(shutil.copytree(laptop.folder, tmp_path / "copy"))
    assert "copied" in copy.cli("sync").stderr
    copy.join(repo)
    sync(copy, laptop)
    assert [device.name for device in laptop.sync.status().devices] == ["copy", "laptop"]
    assert copy.notices() == laptop.notices() == ()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "none", disk], capture_output=True).returncode
    ):
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving):
    (disk / "filler").unlink(missing_ok=True)
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


@pytest.mark.remote("git")
def test_with_little_room_a_removal_is_pushed_and_with_none_search_works(small_disk, repo, desktop):
    device = Device(small_disk / "tight").join(repo)
    device.chat("bulk", *(os.urandom(5000).hex() for _ in range(100)), "findable")
    device.chat("gone", "regret")
    sync(device, desktop)
    fill(small_disk, 900_000)
    device.cli("remove", "--conversation", "gone", "--yes")
    assert "yet to be erased" in device.cli("sync").stderr
    sync(desktop)
    assert list(desktop.everything()) == ["bulk"]
    assert "erasure" in device.cli("doctor", expect=1).stdout

    fill(small_disk, 0)
    assert found(device, "findable") == ["bulk"]
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert found(device, "findabel") == ["bulk"]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs the right to give a folder away")
@pytest.mark.remote("git")
def test_another_users_repository_works_if_it_is_listed_as_safe(repo, tmp_path, scratch_home):
    subprocess.run(["chown", "-R", "12345", repo.path], check=True)
    (scratch_home / ".gitconfig").write_text(f"[safe]\ndirectory = {repo.path}\n")
    device = Device(tmp_path / "laptop").join(repo)
    device.save("Note", "a")
    assert device.sync.push().pushed == 1
