import pytest

from support.chats import found, stored_bytes, texts
from support.devices import NEW_PASSPHRASE, Device, sync
from support.releases import RELEASES, OldDevice
from support.sessions import Session, work


@pytest.mark.parametrize("release", RELEASES)
def test_an_old_device_syncs_searches_and_rotates_without_losing_the_new_records(laptop, repo, tmp_path, release):
    session = (
        Session(laptop.folder, "s1", branch="qwertzu").ask("fix the cart").fail("make", "boom").edit("a.py", "x = 1")
    )
    session.reply("oops").run("rm private")
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop)
    old = OldDevice(tmp_path / "old", release).join(repo)
    laptop.removals.forget_matching("qwertzu")
    sync(laptop)
    old.do("history.sync.pull(), history.removals.forget_matching('oops'), history.sync.push()")
    sync(laptop)
    seen = old.do(
        f"history.sync.rotate({NEW_PASSPHRASE!r}), history.show('s1').branch, len(history.search('cart').results)"
    )
    assert seen[1:] == ["", 1]

    laptop.sync.unlock(NEW_PASSPHRASE)
    sync(laptop)
    fresh = Device(tmp_path / "fresh").join(repo, NEW_PASSPHRASE)
    fresh.sync.compact()
    assert work(fresh, "s1") == [("command", "make"), ("error", "boom"), ("edit", "a.py", "x = 1")]
    assert old.do("history.sync.verify().shards")


def test_an_upgrade_cleans_the_library_and_reads_on_without_changing_ids_or_keeping_more(tmp_path):
    old, password = OldDevice(tmp_path / "laptop"), "Summer." + "Rain2024"
    session = (
        Session(old.folder, "s1").ask(f"DB_PASSWORD={password}").reply("forget me").reply("ok").fail("make", "boom")
    )
    session.call(
        "Bash", {"command": "deploy"}, "The user doesn't want to proceed, the user said:\nuse staging", failed=True
    )
    old.do("history.imports.agents(), history.removals.forget_matching('forget me')")
    before = old.do("[m.record_id for m in history.show('s1').messages]")

    laptop = Device(old.folder)
    assert password.encode() in stored_bytes(laptop)
    told = [laptop.cli("import", "--yes").stderr for _ in range(2)]
    assert ["--keep work" in text for text in told] == [True, False]
    assert texts(laptop, "s1") == ["DB_PASSWORD=[REDACTED:password]", "ok", "use staging"]
    assert [message.record_id for message in laptop.show("s1").messages][:2] == before
    assert b"ain2024" not in stored_bytes(laptop)
    assert found(laptop, "boom") == []
    laptop.cli("import", "--keep", "work")
    assert found(laptop, "boom") == ["s1"]


def test_forgets_hold_across_an_old_devices_rotation(laptop, repo, tmp_path):
    old = OldDevice(tmp_path / "old").join(repo)
    Session(laptop.folder, "s1", branch="acme-deal").ask("go").reply("a slip").fail("make", "Error: zebra")
    laptop.imports.agents("claude-code", laptop.folder)
    laptop.sync.push()
    laptop.removals.forget_matching("acme-deal")
    old.do(f"history.sync.pull(), history.removals.forget_matching('a slip'), history.sync.rotate({NEW_PASSPHRASE!r})")

    newcomer = Device(tmp_path / "new").join(repo, NEW_PASSPHRASE)
    newcomer.sync.pull()
    assert b"zebra" not in stored_bytes(newcomer)
    laptop.sync.unlock(NEW_PASSPHRASE)
    laptop.sync.push()
    assert not old.do("[history.sync.pull(), history.conversations()[0].branch][1]")
    assert not laptop.sync.push().committed


def test_a_session_that_release_0_2_read_goes_on_with_the_same_ids_and_no_repeat(tmp_path):
    old = OldDevice(tmp_path / "laptop", "0.2")
    session = Session(old.folder, "s1").ask("go").reply("forget me").reply("going").fail("make", "boom")
    for title in ("First", "Second"):
        session.row(type="custom-title", customTitle=title)
    session.row(type="queue-operation", operation="enqueue", content="wait")
    session.row(type="queue-operation", operation="remove")
    old.do("history.imports.agents(), history.removals.forget_matching('forget me')")
    before = old.do("[m.record_id for m in history.show('s1').messages]")
    session.ask("wait").row(type="custom-title", customTitle="Third")

    laptop = Device(old.folder)
    laptop.cli("import", "--yes")
    assert [message.record_id for message in laptop.show("s1").messages] == before
    assert (laptop.show("s1").title, texts(laptop, "s1")) == ("Third", ["go", "going", "wait"])
    assert work(laptop, "s1") == [("command", "make"), ("error", "boom")]
