import shutil
import subprocess

import keyring.backends.fail
import pytest
from keyring.backend import KeyringBackend

from contextsync import ContextSyncError, IntegrityError, PassphraseError, RemoteError, UsageError
from contextsync.base.urls import without_credentials
from contextsync.sync import passphrases
from contextsync.sync.git import address
from support.chats import chatgpt_chat, found, texts, write_export
from support.devices import PASSPHRASE, Device, Repository, sync
from support.fakes import github_token
from support.systems import is_private


def test_a_chat_from_one_device_is_found_on_the_other(laptop, desktop):
    laptop.chat("s1", "How should Kafka retries work?", "Five attempts.", title="Retries")
    laptop.sync.push()
    desktop.sync.pull()

    [hit, *_] = desktop.search("what did I decide about Kafka retries?").results
    assert (hit.conversation_id, hit.title, hit.devices) == ("s1", "Retries", ("laptop",))
    assert hit.record_id == laptop.search("Kafka").results[0].record_id
    assert laptop.sync.status().fingerprint == desktop.sync.status().fingerprint


def test_the_host_learns_no_text_and_no_name(laptop, repo):
    laptop.chat("session-one", f"launch codename zebrafish {github_token()}", title="Roadmap", project="payroll")
    laptop.sync.push()

    everything = repo.git("cat-file", "--batch-all-objects", "--batch")
    for private in ("zebrafish", "Roadmap", "payroll", "session-one", "claude", "laptop", PASSPHRASE):
        assert private.encode() not in everything
    assert set(repo.git("log", "--format=%an %ae %cn %ce %s %ad", "--date=format:%z", "contextsync").splitlines()) == {
        b"contextsync contextsync@localhost contextsync contextsync@localhost sync +0000"
    }


def test_nothing_new_makes_no_commit(laptop, desktop, repo):
    laptop.chat("s1", "hello")
    laptop.sync.push()
    head = repo.head()
    laptop.imports.refresh()
    assert not laptop.sync.push().committed
    assert not desktop.sync.push().committed
    assert repo.head() == head


def test_one_more_message_sends_one_message(laptop, desktop, repo):
    laptop.chat("s1", *(f"turn {github_token(n)[4:]}" for n in range(500)))
    laptop.sync.push()
    desktop.sync.pull()
    before = repo.files()
    laptop.chat("s1", "one more")
    laptop.sync.push()

    assert sum(len(data) for name, data in repo.files().items() if name not in before) < 600
    assert desktop.sync.pull().pulled == 1
    assert texts(desktop, "s1")[-1] == "one more"


def test_one_export_on_two_devices_is_one_conversation_and_the_later_wins(laptop, desktop, tmp_path):
    desktop.imports.path(write_export(tmp_path / "new", chatgpt_chat("c", "ask", "better", title="New", updated=9)))
    laptop.imports.path(write_export(tmp_path / "old", chatgpt_chat("c", "ask", "first", title="Old")))
    for device in (desktop, laptop, desktop):
        device.sync.push()

    for device in (laptop, desktop):
        [listed] = device.conversations()
        assert (listed.title, listed.devices) == ("New", ("desktop", "laptop"))
        assert texts(device, "c") == ["ask", "better"]


def test_a_wrong_passphrase_is_refused_before_anything_is_written(laptop, repo, tmp_path):
    stranger, head = Device(tmp_path / "stranger"), repo.head()
    with pytest.raises(PassphraseError):
        stranger.join(repo, "not the right passphrase at all")
    assert repo.head() == head
    assert not stranger.sync.status().configured
    assert not stranger.paths.key.exists()


@pytest.mark.parametrize(
    "weak", ["short one", "a" * 30, "passwordpassword", "abcdefghijklmnopqrs", "12345678901234567"]
)
def test_a_weak_passphrase_creates_no_vault(weak, repo, tmp_path):
    with pytest.raises(PassphraseError):
        Device(tmp_path / "laptop").join(repo, weak)
    assert repo.head() == ""


@pytest.mark.parametrize(
    "good",
    [passphrases.generate(), "correct horse battery staple", "我的密码短语是一句很长而且没有人知道的话"],
    ids=range(3),
)
def test_a_good_passphrase_is_accepted(good):
    assert passphrases.strong(good) == good


def test_a_passphrase_opens_however_its_accents_were_typed(repo, tmp_path):
    Device(tmp_path / "mac").join(repo, "cafe\u0301 kettle violin harbour")
    assert Device(tmp_path / "linux").join(repo, "caf\u00e9 kettle violin harbour").sync.status().configured


class MemoryKeychain(KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries = {}

    def get_password(self, service, username):
        return self.entries.get((service, username))

    def set_password(self, service, username, password):
        self.entries[service, username] = password

    def delete_password(self, service, username):
        del self.entries[service, username]


def test_the_key_goes_to_the_keychain_or_a_private_file_or_nowhere(laptop, repo, tmp_path, monkeypatch):
    assert (laptop.sync.status().key_store, is_private(laptop.paths.key)) == ("file", True)

    keychain = MemoryKeychain()
    monkeypatch.setattr(keyring.core, "_keyring_backend", keychain)
    desktop = Device(tmp_path / "desktop").join(repo)
    desktop.sync.pull()
    assert len(keychain.entries) == 1
    assert not desktop.paths.key.exists()

    with monkeypatch.context() as locked, pytest.raises(PassphraseError, match="keychain is locked"):
        locked.setattr(keyring.core, "_keyring_backend", keyring.backends.fail.Keyring())
        desktop.sync.pull()

    desktop.join(repo, key_store="none")
    assert not keychain.entries
    with pytest.raises(PassphraseError, match="CONTEXTSYNC_PASSPHRASE"):
        desktop.sync.pull()
    monkeypatch.setenv("CONTEXTSYNC_PASSPHRASE", PASSPHRASE)
    desktop.sync.pull()
    assert not desktop.paths.key.exists()


def test_offline_everything_but_sync_works_and_nothing_is_lost(laptop, desktop, repo, tmp_path):
    repo.path.rename(tmp_path / "away")
    laptop.chat("s1", "written on a train")
    with pytest.raises(RemoteError, match="library is safe"):
        laptop.sync.push()
    assert found(laptop, "train") == ["s1"]
    assert "Sync is failing" in laptop.notices()[0]

    (tmp_path / "away").rename(repo.path)
    laptop.sync.push()
    desktop.sync.pull()
    assert found(desktop, "train") == ["s1"]
    assert laptop.notices() == ()


def test_the_users_git_settings_and_variables_break_nothing(repo, tmp_path, scratch_home, monkeypatch):
    hooks, bystander = tmp_path / "hooks", tmp_path / "project"
    hooks.mkdir()
    for name in ("pre-push", "pre-receive", "reference-transaction"):
        (hooks / name).write_text("#!/bin/sh\nexit 1\n")
        (hooks / name).chmod(0o755)
    subprocess.run(["git", "init", "--quiet", bystander], check=True)
    before = {path: path.read_bytes() for path in bystander.rglob("*") if path.is_file()}
    (scratch_home / ".gitconfig").write_text(
        f"[core]\nautocrlf=true\nhooksPath={hooks}\n[push]\ngpgSign=true\n[commit]\ngpgSign=true\n"
        "[safe]\nbareRepository=explicit\n[protocol]\nallow=never\n[init]\ndefaultObjectFormat=sha256\n"
    )
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE", "GIT_COMMON_DIR"):
        monkeypatch.setenv(name, str(bystander / ".git"))
    monkeypatch.setenv("GIT_NAMESPACE", "other")

    laptop, desktop = (Device(tmp_path / name).join(repo) for name in ("laptop", "desktop"))
    laptop.chat("s1", "line one\r\nline two")
    laptop.sync.push()
    desktop.sync.pull()
    assert desktop.everything() == {"s1": ["line one\r\nline two"]}
    assert before == {path: path.read_bytes() for path in bystander.rglob("*") if path.is_file()}


def test_a_sha256_repository_works(tmp_path):
    repo = Repository(tmp_path / "new.git", "--object-format=sha256")
    laptop, desktop = (Device(tmp_path / name).join(repo) for name in ("laptop", "desktop"))
    laptop.chat("s1", "hello")
    laptop.sync.push()
    assert desktop.sync.pull().pulled == 1


@pytest.mark.parametrize("harm", ["delete", "empty the objects", "leave locks"])
def test_the_mirror_is_only_a_cache(laptop, desktop, harm):
    laptop.chat("s1", "first")
    laptop.sync.push()
    desktop.sync.pull()
    mirror = desktop.paths.mirror
    if harm == "delete":
        shutil.rmtree(mirror)
    elif harm == "empty the objects":
        for path in filter(lambda path: path.is_file(), list(mirror.glob("objects/*/*"))):
            path.chmod(0o600)
            path.write_bytes(b"")
    else:
        for name in ("refs/vault/fetched.lock", "refs/vault/draft.lock", "packed-refs.lock"):
            (mirror / name).touch()
    laptop.chat("s1", "second")
    laptop.sync.push()
    desktop.chat("s2", "third")
    desktop.sync.push()
    assert desktop.everything() == {"s1": ["first", "second"], "s2": ["third"]}


def test_what_a_failed_transfer_left_in_the_mirror_does_not_pile_up(laptop):
    leftovers = [laptop.paths.mirror / name for name in ("objects/pack/tmp_pack_Ko3IIx", "fast_import_crash_4603")]
    for path in leftovers:
        path.touch()
    laptop.sync.pull()
    assert not any(path.exists() for path in leftovers)


@pytest.mark.parametrize("obstacle", ["contextsync.lock", "contextsync/notes"])
def test_a_branch_that_stays_locked_is_reported_with_its_cause(obstacle, repo, tmp_path, monkeypatch):
    monkeypatch.setattr("contextsync.sync.session.random.uniform", lambda *_: 0)
    if obstacle.endswith(".lock"):
        (repo.path / "refs/heads" / obstacle).touch()
    else:
        repo.write({"README": b"mine"}, branch=obstacle)
    with pytest.raises(RemoteError, match=obstacle):
        Device(tmp_path / "laptop").join(repo)


def test_a_missing_branch_is_never_recreated_unasked(laptop, repo):
    repo.git("update-ref", "-d", "refs/heads/contextsync")
    laptop.chat("s1", "hello")
    for attempt in (laptop.sync.push, lambda: laptop.join(repo)):
        with pytest.raises(IntegrityError, match="no longer has the branch"):
            attempt()
    assert repo.head() == ""


def test_a_branch_that_holds_something_else_is_left_alone(repo, tmp_path):
    repo.write({"README": b"mine"})
    with pytest.raises(ContextSyncError, match="left alone"):
        Device(tmp_path / "laptop").join(repo)
    assert repo.files() == {"README": b"mine"}


def test_leaving_for_another_vault_needs_consent_and_takes_everything(laptop, tmp_path):
    laptop.chat("s1", "hello")
    laptop.sync.push()
    other = Repository(tmp_path / "other.git")
    with pytest.raises(UsageError, match="sync move"):
        laptop.join(other)
    laptop.join(other, confirm_switch=lambda: True).sync.push()
    desktop = Device(tmp_path / "desktop").join(other)
    desktop.sync.pull()
    assert desktop.everything() == {"s1": ["hello"]}


@pytest.mark.parametrize("repo", ["--upload-pack=x", "ext::sh -c x", "ssh://-oProxyCommand=x/y", "fd::3", "a\nb", ""])
def test_an_address_that_git_would_take_for_something_else_is_refused(repo):
    with pytest.raises(UsageError):
        address.checked_url(repo)


@pytest.mark.parametrize("start", ["https://me:open/sesame", "https://me:open sesame", "ssh://me:sesame"])
def test_a_password_that_git_would_misread_and_print_is_refused_unseen(start):
    with pytest.raises(UsageError) as refusal:
        address.checked_url(f"{start}@example.com/a.git")
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("url", ["https://me:pw@host/a@b", "https://host:8443/a@b", "ssh://me@[::1]:22/a@b"])
def test_a_port_or_a_path_is_not_taken_for_a_password(url):
    assert address.checked_url(url) == url


def test_addresses_are_completed_and_shown_without_credentials():
    assert address.checked_url("acme/history") == "https://github.com/acme/history.git"
    assert address.checked_url("git@example.com:acme/history.git") == "git@example.com:acme/history.git"
    assert without_credentials("at https://me:se@same@example.com/a.git.") == "at https://example.com/a.git."


def test_a_pull_of_many_batches_arrives_whole(laptop, desktop, monkeypatch):
    for number in range(12):
        laptop.chat(f"s{number}", *(f"{number} {turn} " * 200 for turn in range(3)))
        if number % 3 == 2:
            laptop.sync.push()
    desktop.sync.pull()
    assert len(desktop.everything()) == 12
    assert desktop.everything() == laptop.everything()


def test_gits_variables_from_a_hook_do_not_redirect_sync(laptop, desktop, tmp_path, monkeypatch):
    other = Repository(tmp_path / "other.git")
    before = sorted(other.path.rglob("*"))
    for name, value in (("GIT_DIR", ""), ("GIT_OBJECT_DIRECTORY", "objects"), ("GIT_INDEX_FILE", "index")):
        monkeypatch.setenv(name, str(other.path / value))
    laptop.chat("s1", "hello")
    sync(laptop, desktop)
    assert desktop.everything() == {"s1": ["hello"]}
    assert sorted(other.path.rglob("*")) == before


def test_gitpython_is_loaded_only_by_commands_that_use_git(laptop):
    def loads_it(*arguments):
        return " git.cmd\n" in laptop.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, as_process=True).stderr

    laptop.chat("s1", "hello")
    assert [loads_it("search", "hello"), loads_it("import", "--yes"), loads_it("sync")] == [False, False, True]
