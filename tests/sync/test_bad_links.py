import pytest

from contextsync import RemoteError
from support.devices import Device, sync
from support.fakes import noise
from support.links import Link, ssh_command, ssh_url, sshd

pytestmark = pytest.mark.long


@pytest.fixture
def link(repo, tmp_path, monkeypatch):
    repo.git("config", "uploadpack.allowFilter", "true")
    monkeypatch.setenv("GIT_SSH_COMMAND", ssh_command(tmp_path))
    with sshd(tmp_path) as port, Link(port) as link:
        link.cut_after, link.url = 600_000, ssh_url(link.port, repo)
        yield link


def chat_at_length(device, name, seed=0):
    device.chat(name, *(noise(100_000, seed=seed + number) for number in range(20)))


def tries_until_done(link, action):
    """Each drop takes the link down, so only what a try has kept can help the next."""
    link.goes_down_when_cut = True
    for tries in range(1, 9):
        link.is_down = False
        try:
            action()
        except RemoteError:
            continue
        return tries
    pytest.fail("it never landed")


def test_a_push_keeps_its_progress(link, repo, laptop, tmp_path):
    desktop = Device(tmp_path / "desktop").join(link.url)
    chat_at_length(desktop, "big")
    assert tries_until_done(link, desktop.sync.push) > 1
    sync(laptop)
    assert laptop.everything() == desktop.everything()


def test_a_join_keeps_its_progress_and_a_pull_goes_on_by_itself(link, repo, laptop, tmp_path):
    chat_at_length(laptop, "big")
    sync(laptop)
    desktop = Device(tmp_path / "desktop")
    assert tries_until_done(link, lambda: desktop.join(link.url)) > 2

    chat_at_length(laptop, "bigger", seed=100)
    sync(laptop)
    link.goes_down_when_cut = False
    desktop.chat("small", "from the train")
    sync(desktop, laptop)
    assert laptop.everything() == desktop.everything() and len(laptop.everything()) == 3
    assert [path.name for path in desktop.paths.folder.glob("mirror*")] == [desktop.paths.mirror.name]
    laptop.sync.compact()
    link.cut_after = None
    assert desktop.sync.verify().shards == len(repo.shards())


def test_a_host_without_partial_fetches_fails_plainly_until_the_link_holds(link, repo, laptop, tmp_path):
    repo.git("config", "uploadpack.allowFilter", "false")
    chat_at_length(laptop, "big")
    sync(laptop)
    with pytest.raises(RemoteError, match="Check your connection") as failure:
        Device(tmp_path / "desktop").join(link.url)
    assert "is kept" not in str(failure.value)
    link.cut_after = None
    assert Device(tmp_path / "desktop").join(link.url).sync.pull().pulled == 20


@pytest.mark.remote("memory")
def test_a_vault_swollen_by_small_pushes_is_noticed_until_it_is_compacted(laptop, monkeypatch):
    monkeypatch.setattr("contextsync.sync.notices._FEWEST_PUSHES_NOTICED", 40)
    for number in range(40):
        assert not laptop.sync.status().notices
        laptop.save("Note", str(number))
        sync(laptop)
    assert "sync compact" in laptop.cli("sync", "status").stdout
    assert "sync compact" in laptop.cli("doctor").stdout
    laptop.sync.compact()
    assert not laptop.sync.status().notices
