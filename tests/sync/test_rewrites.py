import shutil

import pytest

from contextsync import ContextSyncError, IntegrityError, PassphraseError, RemoteError
from support.devices import NEW_PASSPHRASE, PASSPHRASE, Device, Repository
from support.vaults import key_of, mirrored_bytes, plaintext_of
from sync_protocol.errors import DamageError, WrongPassphraseError
from sync_protocol.manifest import unseal_manifest
from sync_protocol.sealing import VaultKey
from sync_protocol.vault import VaultFile

pytestmark = pytest.mark.remote("memory")


@pytest.mark.remote("git")
def test_after_a_rotation_the_old_key_and_passphrase_open_nothing_on_the_branch(laptop, repo):
    laptop.chat("s1", "hello")
    laptop.sync.push()
    old = key_of(laptop)
    laptop.sync.rotate(NEW_PASSPHRASE)

    assert repo.git("rev-list", "--count", "contextsync") == b"1\n"
    files, new = repo.files(), key_of(laptop)
    generation = unseal_manifest(files["manifest"], new).generation
    with pytest.raises(WrongPassphraseError):
        VaultFile.parse(files.pop("vault.json")).unwrap(PASSPHRASE)
    for path, sealed in files.items():
        place = {"generation": "" if path == "manifest" else generation, "path": path}
        assert new.open(sealed, **place)
        for key in (old, VaultKey(old.vault_id, new.epoch, old.secret)):
            with pytest.raises(DamageError):
                key.open(sealed, **place)


def test_a_device_that_slept_through_rotations_unlocks_once_and_loses_nothing(laptop, desktop):
    desktop.chat("unpushed", "written while away")
    laptop.chat("s1", "hello")
    laptop.sync.rotate("an intermediate passphrase of five")
    laptop.sync.rotate(NEW_PASSPHRASE)

    with pytest.raises(PassphraseError, match="contextsync sync unlock"):
        desktop.sync.push()
    with pytest.raises(PassphraseError, match="previous passphrase"):
        desktop.sync.unlock(PASSPHRASE)
    desktop.sync.unlock(NEW_PASSPHRASE)
    desktop.sync.push()
    laptop.sync.pull()
    assert laptop.everything() == desktop.everything() == {"s1": ["hello"], "unpushed": ["written while away"]}


def test_rotation_refuses_the_current_passphrase_and_earlier_ones(laptop, desktop, repo):
    laptop.sync.rotate(NEW_PASSPHRASE)
    desktop.sync.unlock(NEW_PASSPHRASE)
    head = repo.head()
    for device in (laptop, desktop):
        for used in (PASSPHRASE, NEW_PASSPHRASE):
            with pytest.raises(PassphraseError, match="or an earlier one"):
                device.sync.rotate(used)
    assert repo.head() == head


@pytest.mark.remote("git")
def test_compaction_clears_the_old_shards_from_every_mirror(laptop, desktop, repo):
    laptop.chat("s1", "hello")
    laptop.sync.push()
    desktop.sync.pull()
    old_shard = repo.files()[repo.shards()[0]]
    for pack in desktop.paths.mirror.glob("objects/pack/*.pack"):
        pack.with_suffix(".keep").touch()  # As a killed fetch leaves it.
    laptop.sync.compact()
    desktop.sync.pull()
    for device in (laptop, desktop):
        objects = mirrored_bytes(device)
        assert old_shard not in objects
        assert repo.files()[repo.shards()[0]] in objects


@pytest.mark.remote("git")
def test_a_refused_forced_push_changes_nothing_and_suggests_a_move(laptop, repo):
    repo.git("config", "receive.denyNonFastForwards", "true")
    head, key = repo.head(), key_of(laptop)
    with pytest.raises(RemoteError, match="sync move"):
        laptop.sync.rotate(NEW_PASSPHRASE)
    assert (repo.head(), key_of(laptop)) == (head, key)
    laptop.chat("s1", "hello")
    assert laptop.sync.push().committed


def test_forked_rotations_are_joined_by_force(laptop, desktop, repo, monkeypatch):
    before = repo.head()
    laptop.sync.rotate("the passphrase that laptop chose")
    repo.reset(before)
    desktop.chat("s1", "on the other line")
    desktop.sync.rotate(NEW_PASSPHRASE)

    with pytest.raises(IntegrityError, match="rotate --force"):
        laptop.sync.unlock(NEW_PASSPHRASE)
    monkeypatch.setenv("CONTEXTSYNC_PASSPHRASE", NEW_PASSPHRASE)
    laptop.sync.rotate("one passphrase for both lines", force=True)
    desktop.sync.unlock("one passphrase for both lines")
    desktop.sync.push()
    assert laptop.everything() == desktop.everything() == {"s1": ["on the other line"]}


@pytest.mark.remote("git")
def test_a_move_never_overwrites_another_vault_or_its_own(laptop, repo, tmp_path):
    taken = Repository(tmp_path / "taken.git")
    Device(tmp_path / "stranger").join(taken)
    heads = repo.head(), taken.head()
    for target in (str(taken), f"file://{repo}"):
        with pytest.raises(ContextSyncError, match="empty repository"):
            laptop.sync.move(target)
    assert (repo.head(), taken.head()) == heads


@pytest.mark.parametrize(("old", "new"), [("sha1", "sha256"), ("sha256", "sha1")])
@pytest.mark.remote("git")
def test_a_vault_moves_between_repositories_with_different_hashes(old, new, tmp_path):
    old, new = (Repository(tmp_path / name, f"--object-format={name}") for name in (old, new))
    laptop, desktop = (Device(tmp_path / name).join(old) for name in ("laptop", "desktop"))
    laptop.chat("s1", "hello")
    laptop.sync.move(str(new))
    with pytest.raises(RemoteError, match="has moved"):
        desktop.sync.pull()
    desktop.join(new).sync.pull()
    assert desktop.everything() == {"s1": ["hello"]}
    assert laptop.sync.verify().shards == 1


# The schedules that broke simpler rules


def test_a_repair_that_lacks_a_damaged_shard_is_not_taken_for_a_deletion(laptop, desktop, repo):
    desktop.chat("x", "precious")
    desktop.sync.push()
    repo.damage(repo.shards()[0])
    laptop.sync.repair()

    with pytest.raises(IntegrityError, match="sync repair"):
        desktop.sync.pull()
    assert desktop.everything() == {"x": ["precious"]}
    desktop.sync.repair()
    laptop.sync.pull()
    assert laptop.everything() == {"x": ["precious"]}


def test_a_repair_after_someone_elses_rotation_does_not_bring_the_old_key_back(laptop, desktop, repo):
    before = repo.head()
    laptop.chat("x", "hello")
    laptop.sync.push()
    repo.reset(before)
    with pytest.raises(IntegrityError):
        laptop.sync.pull()
    desktop.sync.rotate(NEW_PASSPHRASE)

    rotated = repo.head()
    with pytest.raises(PassphraseError):
        laptop.sync.repair()
    assert repo.head() == rotated
    laptop.sync.unlock(NEW_PASSPHRASE)
    laptop.sync.repair()
    desktop.sync.pull()
    assert (key_of(laptop), desktop.everything()) == (key_of(desktop), {"x": ["hello"]})


def test_an_unsynced_forget_beats_a_forget_clear_and_import_elsewhere(laptop, desktop):
    laptop.chat("x", "hello")
    laptop.sync.push()
    desktop.sync.pull()
    laptop.removals.forget_conversation("x")
    laptop.removals.clear_exclusions()
    assert laptop.imports.refresh().added == 1
    desktop.removals.forget_conversation("x")
    for device in (laptop, desktop, laptop):
        device.sync.push()
    assert laptop.everything() == desktop.everything() == {}


def test_an_import_and_an_unsynced_forget_and_clear_converge(laptop, desktop):
    for device in (laptop, desktop):
        device.chat("x", "hello")
    desktop.removals.forget_conversation("x")
    desktop.removals.clear_exclusions()
    for device in (laptop, desktop, laptop):
        device.sync.push()
    assert laptop.everything() == desktop.everything() == {}


def test_a_late_push_does_not_put_a_forgotten_chat_back_on_a_compacted_remote(laptop, tablet, repo):
    for device in (laptop, tablet):
        device.chat("y", "regrettable")
    laptop.removals.forget_conversation("y")
    laptop.sync.compact()
    tablet.sync.push()
    assert b"regrettable" not in plaintext_of(repo, tablet)
    assert tablet.everything() == {}


@pytest.mark.remote("git")
def test_after_a_move_nobody_goes_on_with_the_old_remote(laptop, desktop, repo, tmp_path):
    new = Repository(tmp_path / "new.git")
    laptop.sync.move(str(new))
    desktop.chat("x", "unpushed")
    marker = repo.head()
    for attempt in (desktop.sync.push, desktop.sync.repair, lambda: Device(tmp_path / "late").join(repo)):
        with pytest.raises(RemoteError, match=f"sync init --repo {new}"):
            attempt()
    assert repo.head() == marker

    shutil.rmtree(repo.path)
    desktop.sync.init(str(new))
    desktop.sync.push()
    laptop.sync.pull()
    assert laptop.everything() == {"x": ["unpushed"]}


def test_a_restored_backup_can_still_withdraw_what_it_pushed_later(laptop, desktop, tmp_path):
    shutil.copytree(laptop.paths.home, tmp_path / "backup")
    laptop.chat("x", "hello")
    laptop.sync.push()
    shutil.rmtree(laptop.paths.home)
    shutil.copytree(tmp_path / "backup", laptop.paths.home)

    laptop.sync.push()
    laptop.removals.withdraw(provider="claude-code")
    laptop.sync.push()
    desktop.sync.pull()
    assert desktop.everything() == {}


def rotate_back_to_the_first_passphrase(device, repo):
    """Only a fresh install will, since it does not remember that one."""
    device.sync.rotate("a detour through another phrase")
    fresh = Device(device.folder / "reinstalled").join(repo, "a detour through another phrase")
    fresh.sync.rotate(PASSPHRASE)


@pytest.mark.parametrize("has_unlocked", [False, True])
def test_a_revoked_device_cannot_win_others_back_with_the_old_passphrase(laptop, desktop, tablet, repo, has_unlocked):
    before = repo.head()
    laptop.sync.rotate(NEW_PASSPHRASE)
    if has_unlocked:
        desktop.sync.unlock(NEW_PASSPHRASE)
    repo.reset(before)
    rotate_back_to_the_first_passphrase(tablet, repo)

    key = key_of(desktop)
    with pytest.raises((PassphraseError, IntegrityError)):
        desktop.sync.unlock(PASSPHRASE)
    assert key_of(desktop) == key


@pytest.mark.parametrize("claims_a_later_key", [False, True])
def test_a_forced_rotation_merges_nothing_from_a_revoked_device(laptop, tablet, repo, claims_a_later_key, monkeypatch):
    laptop.chat("s1", "precious")
    laptop.sync.push()
    tablet.sync.pull()
    before = repo.head()
    laptop.sync.rotate(NEW_PASSPHRASE)
    repo.reset(before)
    tablet.removals.forget_conversation("s1")
    tablet.sync.push()
    if claims_a_later_key:
        rotate_back_to_the_first_passphrase(tablet, repo)

    monkeypatch.setenv("CONTEXTSYNC_PASSPHRASE", PASSPHRASE)
    laptop.sync.rotate("one more phrase for the road", force=True)
    assert laptop.everything() == {"s1": ["precious"]}
