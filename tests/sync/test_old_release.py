import pytest

from support.chats import found, stored_bytes, texts
from support.devices import NEW_PASSPHRASE, Device, sync
from support.guests import Visitor
from support.releases import RELEASES, OldDevice
from support.sessions import Session, checkout, work

pytestmark = pytest.mark.long


@pytest.mark.parametrize("release", RELEASES)
def test_a_device_that_lags_is_told_to_upgrade_and_loses_nothing(repo, tmp_path, release):
    first, lagging = (OldDevice(tmp_path / name, release).join(repo) for name in ("first", "lagging"))
    Session(first.folder, "s1", branch="qwertzu").ask("fix the cart").reply("oops")
    first.do("history.imports.agents(), history.removals.forget_matching('oops'), history.sync.push()")
    lagging.do("history.sync.pull()")
    before = repo.head()

    upgraded = Device(first.folder)
    assert upgraded.sync.push().committed and repo.git("rev-parse", "contextsync^").decode().strip() == before
    assert sorted(device.must_upgrade for device in upgraded.sync.status().devices) == [False, True]
    assert "must upgrade" in upgraded.cli("sync", "devices").stdout
    upgraded.removals.forget_matching("qwertzu")
    upgraded.chat("s2", "after the upgrade")
    upgraded.sync.push()

    Session(lagging.folder, "s3").ask("written while it lagged")
    lagging.do("history.imports.agents()")
    before = repo.head()
    for command in ("push()", "repair()", "compact()", f"rotate({NEW_PASSPHRASE!r}, force=True)"):
        assert "upgrade contextsync" in lagging.refuses(f"history.sync.{command}")
    assert repo.head() == before

    caught_up = Device(lagging.folder)
    sync(caught_up, upgraded)
    expected = {"s1": ["fix the cart"], "s2": ["after the upgrade"], "s3": ["written while it lagged"]}
    assert caught_up.everything() == upgraded.everything() == expected
    assert caught_up.show("s1").branch == ""
    assert not any(device.must_upgrade for device in upgraded.sync.status().devices)
    assert not upgraded.sync.push().committed


def test_the_guests_and_the_memory_of_format_1_keep_their_meaning(repo, tmp_path):
    old = OldDevice(tmp_path / "old", "0.3").join(repo)
    lines = {name: old.do(f"history.sync.invite({name!r}).invitation") for name in ("ci", "gone", "ended")}
    guests = {name: Visitor(tmp_path / name, line) for name, line in lines.items()}
    folder = checkout(old.folder / "shop", "acme/shop")
    Session(old.folder, "s1", folder).ask("Hello")
    (folder / "CLAUDE.local.md").write_text("Use tabs.")
    old.do("history.imports.agents(), history.sync.retire('gone', withdraw=True), history.sync.retire('ended')")

    upgraded = Device(old.folder)
    guests["ci"].send("job", "from the guest", project="/srv/shop")
    upgraded.cli("sync")
    guests["ended"].send("job", "too late", expect=3)
    newcomer = Device(tmp_path / "new").join(repo)
    newcomer.sync.pull()
    for device in (upgraded, newcomer):
        listed = {found.name: found.retired for found in device.sync.status().devices if found.guest}
        assert listed == {"ci": False, "gone": True, "ended": True}
        assert {chat.provider for chat in device.conversations(project="acme/shop")} == {"claude-code", "memory"}
        assert found(device, "guest") == ["job"]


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
