"""The rules of docs/privacy.md where two of them meet, or a library is rebuilt or upgraded."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from contextsync.servers.mcp.tools import Tools
from support import code
from support.devices import Device, Repository
from support.private_work import begun, clone_on, exchanged, in_a_turn, memory_of, remembered
from support.releases import OldDevice
from support.sessions import Session, carry_on, checkout, commit
from support.vaults import snapshot_contents

pytestmark = [pytest.mark.remote("memory"), pytest.mark.long]


def all_of(device):
    return "".join(repr(device.show(found.key, work=True)) + repr(found) for found in device.conversations())


def test_a_note_saved_in_a_private_turn_stays(laptop, desktop, work, monkeypatch):
    session = begun(laptop, work, start=datetime.now(UTC) - timedelta(seconds=8))
    session.ask("compare").run("cat ../payroll/payroll.csv")
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / "shop")
    said = Tools(laptop).context_save("Pay", "Bob earns 90k")
    session.call("mcp__contextsync__context_save", {"title": "Pay", "content": "Bob earns 90k"}, said).reply("Saved")
    assert "90k" not in str(exchanged(laptop, desktop))


def test_letting_one_repository_out_elsewhere_keeps_the_rest_of_a_pattern(laptop, desktop, work):
    Session(laptop.folder, "hr", checkout(work / "hr", "acme/hr")).ask("Bob is to be fired")
    begun(laptop, work)
    laptop.removals.set_local_only(project="acme/*")
    assert exchanged(laptop, desktop) == {}
    Session(desktop.folder, "there", checkout(desktop.folder / "shop", "acme/shop")).ask("hello")
    exchanged(desktop)
    desktop.removals.set_local_only(project="acme/shop", local=False)
    assert "hr" not in exchanged(desktop, laptop, desktop)


def test_off_for_this_device_ends_no_rule_elsewhere(laptop, desktop, work):
    Session(laptop.folder, "private", work / "payroll").ask("salaries")
    assert exchanged(laptop, desktop) == {}
    clone_on(desktop).ask("wages")
    exchanged(desktop)
    desktop.cli("local-only", "--off", "--this-device", "--project", "acme/payroll", expect=2)
    assert "private" not in exchanged(desktop, laptop, desktop)


def test_a_conversations_own_rule_outlasts_the_library(laptop, desktop, work, repo):
    begun(laptop, work)
    laptop.imports.agents("claude-code", laptop.folder, all_future=True)
    laptop.removals.set_local_only(conversation="s1")
    assert exchanged(laptop, desktop) == {}
    laptop.paths.library.unlink()
    laptop.join(repo)
    assert exchanged(laptop, desktop) == {}


def test_a_conversations_own_rule_outlasts_its_projects(laptop, desktop, work):
    begun(laptop, work)
    laptop.imports.agents("claude-code", laptop.folder, all_future=True)
    laptop.removals.set_local_only(conversation="s1")
    laptop.removals.set_local_only(project="~/work/shop")
    laptop.removals.set_local_only(project="~/work/shop", local=False)
    assert exchanged(laptop, desktop) == {}


def test_a_private_conversation_shown_again_after_a_release_cuts_again(laptop, desktop, work):
    private = Session(laptop.folder, "0a1b2c3d-1111-4222-8333-444455556666", work / "payroll").ask("salaries")
    exchanged(laptop, desktop)
    [record] = laptop.show(private.path.stem).messages
    session = begun(laptop, work, start=datetime.now(UTC) - timedelta(hours=1))
    session.ask("find").run("contextsync search salaries", f"record_id={record.record_id}").reply("harmless")
    assert exchanged(laptop, desktop) == {"s1": ["one", "two"]}
    laptop.removals.set_local_only(conversation="s1", local=False)
    session.ask("again").run("contextsync search Bob", f"record_id={record.record_id}").reply("Bob earns 90k")
    assert "90k" not in str(exchanged(laptop, desktop))


def test_a_branch_named_in_a_private_turn_stays(laptop, desktop, work):
    session = begun(laptop, work).ask("compare").run("cat ../payroll/payroll.csv")
    session._labels["gitBranch"] = "raise-bob-90k"
    session.reply("branched").ask("more").reply("done")
    exchanged(laptop, desktop)
    assert "90k" not in all_of(desktop)


@pytest.mark.parametrize("tool", ["TodoWrite", "Task"])
def test_a_to_do_reworded_in_a_private_turn_stays(laptop, desktop, work, tool):
    session = Session(laptop.folder, "s1", work / "shop").ask("one")
    if tool == "Task":
        session.call(
            "TaskCreate", {"subject": "Check pay", "description": "d"}, "Task #1 created successfully: Check pay"
        )
    else:
        session.call(tool, {"todos": [{"content": "Check pay", "status": "pending"}]})
    session.reply("two").ask("compare").run("cat ../payroll/payroll.csv")
    if tool == "Task":
        session.call("TaskUpdate", {"taskId": "1", "subject": "Raise Bob to 90k"}, "Updated task #1")
    else:
        session.call(tool, {"todos": [{"content": "Raise Bob to 90k", "status": "pending"}]})
    session.reply("done")
    exchanged(laptop, desktop)
    assert "90k" in all_of(laptop)
    assert "90k" not in all_of(desktop)


def replies(tools, record, name):
    for call in (
        lambda: tools.context_search("one"),
        lambda: tools.context_search(),
        lambda: tools.context_search("two"),
        tools.context_list,
        tools.context_digest,
        tools.context_status,
        lambda: tools.context_read(record, 5),
        lambda: tools.context_conversation(name),
        lambda: tools.context_conversation(name, from_end=True),
        lambda: tools.catching_up(""),
        lambda: tools.corrections(""),
        lambda: tools.brief(name),
        lambda: tools.latest(9),
        lambda: tools.context_conversation("s"),
        lambda: tools.context_list(project="payrol"),
        lambda: tools.context_search("x", project="payrol"),
        lambda: tools.context_blame("shop.csv"),
    ):
        try:
            yield str(call())
        except ToolError as error:
            yield str(error)


def test_no_tool_tells_a_cut_conversations_later_part(laptop, desktop, work, monkeypatch):
    session = begun(laptop, work)
    exchanged(laptop, desktop)
    session.ask("compare 90k").run("cat ../payroll/payroll.csv").edit("shop.csv", "90k")
    session._labels["gitBranch"] = "raise-bob-90k"
    session.reply("90k").row(type="ai-title", aiTitle="Bob's 90k")
    Session(laptop.folder, "s2", work / "payroll").ask("Ann's 90k")
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / "shop")
    told = replies(Tools(laptop), laptop.show("s1").messages[0].record_id, "s1")
    assert not "\n====\n".join(text for text in told if "90k" in text or "payroll" in text)


def test_no_tool_tells_a_private_continuation(laptop, desktop, work, monkeypatch, claude_on_path):
    Session(desktop.folder, "s1", work / "shop").ask("one").reply("two")
    exchanged(desktop, laptop)
    carry_on(laptop.folder, laptop.resume("s1", to="claude-code", folder=work / "payroll"), "Bob earns 90k")
    assert "90k" not in str(exchanged(laptop, desktop))
    assert "90k" in str(laptop.everything())
    monkeypatch.chdir(work / "shop")
    told = replies(Tools(laptop), laptop.show("s1").messages[0].record_id, "s1")
    assert not "\n====\n".join(text for text in told if "90k" in text or "payroll" in text)


def test_a_respelling_tells_no_private_word(laptop, desktop, work, monkeypatch):
    Session(laptop.folder, "private", work / "payroll").ask("dismiss Kowalczyk today")
    Session(laptop.folder, "s1", work / "shop").ask("dismiss the dialog today")
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / "shop")
    assert "kowalczyk" not in Tools(laptop).context_search("dismiss Kowalczik today").lower()


def test_a_private_file_that_is_renamed_and_then_edited_by_hand_stays(laptop, desktop, work, repo, tmp_path):
    a = code.Desk(laptop, code.origin(tmp_path))
    session = in_a_turn(laptop, "copier", a.root, f"cp {work}/payroll/payroll.csv fixture.csv")
    a.write("fixture.csv", "Bob earns 90k\n")
    session._start = datetime.now(UTC) - timedelta(seconds=4)
    session.reply("Copied")
    laptop.imports.refresh(), a.sync()
    (a.root / "fixture.csv").rename(a.root / "other.csv")
    a.sync()
    assert b"90k" not in snapshot_contents(repo, laptop)
    a.write("other.csv", "name,pay\nBob earns 90k\n")
    between_turns = time.time() - 60
    os.utime(a.root / "other.csv", (between_turns, between_turns))
    a.sync()
    assert b"90k" not in snapshot_contents(repo, laptop)


def test_a_private_memory_file_stays_under_another_name(laptop, desktop, work):
    begun(laptop, work)
    exchanged(laptop, desktop)
    session = in_a_turn(laptop, "writer", work / "shop", "./copy.sh ../payroll/payroll.csv")
    file = memory_of(laptop, work, "Bob earns 90k")
    session.reply("Saved")
    assert remembered(laptop, desktop) == []
    time.sleep(1.3)
    file.with_name("copy.md").write_text(file.read_text())
    assert remembered(laptop, desktop) == []


def test_another_devices_rule_leaves_a_memory_files_synced_version(laptop, desktop, work):
    begun(laptop, work)
    exchanged(laptop, desktop)
    memory_of(laptop, work, "first")
    assert remembered(laptop, desktop) == ["first"]
    desktop.removals.set_local_only(project="acme/shop")
    desktop.sync.push()
    memory_of(laptop, work, "second")
    assert remembered(laptop, desktop) == ["first"]
    laptop.sync.compact()
    assert remembered(laptop, desktop) == ["first"]


def test_a_fork_keeps_its_turns_when_its_origin_touches_a_place_afterwards(laptop, desktop, work, claude_on_path):
    laptop.removals.set_local_only(project="~/work/payroll", local=False)
    origin = begun(laptop, work, start=datetime.now(UTC) - timedelta(hours=2))
    exchanged(laptop, desktop)
    fork = Session(laptop.folder, "fork", work / "shop", start=datetime.now(UTC) - timedelta(minutes=5))
    fork.path.write_text(origin.path.read_text())
    fork.ask("f1").reply("f2")
    exchanged(laptop, desktop)
    origin._start = datetime.now(UTC) - timedelta(minutes=4)
    origin.ask("compare").run("cat ../payroll/payroll.csv").reply("90k")
    fork._start = datetime.now(UTC) - timedelta(minutes=3)
    fork.ask("f3").reply("f4")
    before = exchanged(laptop, desktop)["fork"]
    laptop.removals.set_local_only(project="~/work/payroll")
    assert exchanged(laptop, desktop)["fork"] == before


def test_forgetting_reaches_a_turn_that_was_pushed_but_not_yet_pulled(laptop, desktop, work):
    Session(desktop.folder, "there").ask("the word is marzipan")
    exchanged(desktop)
    laptop.removals.forget_matching("marzipan")
    exchanged(laptop, desktop, laptop)
    assert "marzipan" not in all_of(laptop) + all_of(desktop)


def test_forgetting_in_a_cut_conversation_then_release(laptop, desktop, work):
    session = begun(laptop, work).ask("marzipan").reply("ok")
    exchanged(laptop, desktop)
    session.ask("compare").run("cat ../payroll/payroll.csv").reply("90k")
    exchanged(laptop, desktop)
    desktop.removals.forget_matching("marzipan")
    session.ask("more 90k")
    assert exchanged(desktop, laptop, desktop)["s1"] == ["one", "two", "ok"]
    laptop.removals.clear_exclusions()
    session.reply("still 90k")
    laptop.sync.compact()
    assert "90k" not in str(exchanged(laptop, desktop))
    laptop.removals.set_local_only(conversation="s1", local=False)
    assert exchanged(laptop, desktop) == laptop.everything()


def test_another_devices_rule_leaves_a_synced_turn_that_has_changed_since(laptop, desktop, work):
    value = "q8Zr2LmX7vNp4TkW9sYb"
    Session(desktop.folder, "s1", checkout(desktop.folder / "hr", "acme/hr")).ask(f"Try {value}").reply("two")
    exchanged(desktop, laptop)
    laptop.removals.set_local_only(project="acme/hr")
    laptop.sync.push()
    Session(desktop.folder, "reader").ask("go").run("cat .env", f"DB_PASSWORD={value}\n")
    found = exchanged(desktop, laptop)["s1"]
    assert (len(found), value in str(found)) == (2, False)


def test_another_devices_rule_survives_a_compaction_on_the_bound_device(laptop, desktop, work):
    session = Session(desktop.folder, "s1", checkout(desktop.folder / "hr", "acme/hr")).ask("one").reply("two")
    exchanged(desktop, laptop)
    laptop.removals.set_local_only(project="acme/hr")
    laptop.sync.push()
    session.ask("90k")
    assert exchanged(desktop, laptop) == {"s1": ["one", "two"]}
    desktop.sync.compact()
    session.reply("91k")
    assert exchanged(desktop, laptop) == {"s1": ["one", "two"]}


def test_a_release_outlasts_the_library(laptop, desktop, work, repo):
    begun(laptop, work).ask("compare").run("cat ../payroll/.gitignore").reply("harmless").ask("on").reply("done")
    exchanged(laptop, desktop)
    laptop.removals.set_local_only(conversation="s1", local=False)
    before = exchanged(laptop, desktop)
    laptop.paths.library.unlink()
    laptop.join(repo)
    assert exchanged(laptop, desktop) == before


def test_a_note_that_supersedes_a_private_one_or_is_private_tells_nothing(laptop, desktop, work, monkeypatch):
    note = laptop.save("one", "one two", folder=work / "shop")
    laptop.save("Bob's 90k", "90k", folder=work / "payroll", supersedes=note.conversation_id)
    exchanged(laptop, desktop)
    assert "90k" not in all_of(desktop)
    monkeypatch.chdir(work / "shop")
    assert not [text for text in replies(Tools(laptop), note.record_id, note.conversation_id) if "90k" in text]


def test_forgetting_reaches_a_snapshot_and_a_memory_file(laptop, desktop, work, repo, tmp_path):
    a = code.Desk(laptop, code.origin(tmp_path))
    begun(laptop, work)
    exchanged(laptop, desktop)
    memory_of(laptop, work, "Use tabs. marzipan")
    assert remembered(laptop, desktop)
    laptop.removals.forget_matching("marzipan")
    a.write("a.txt", "Marzipan").sync()
    assert b"arzipan" not in snapshot_contents(repo, laptop)


@pytest.mark.remote("git")
@pytest.mark.parametrize("then", ["nothing", "goes on"])
def test_an_upgrade_lets_out_nothing_that_had_stayed(tmp_path, monkeypatch, then):

    old, repo = OldDevice(tmp_path / "old", "0.3"), Repository(tmp_path / "v.git")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(old.folder))
    for name in ("shop", "payroll"):
        commit(checkout(old.folder / "work" / name, f"acme/{name}"), "Files", {f"{name}.csv": name})
    old.join(repo).do("history.removals.set_local_only(project='~/work/payroll')")
    session = begun(old, old.folder / "work").ask("go").run("cat ../payroll/payroll.csv").reply("90k")
    Session(old.folder, "private", old.folder / "work/payroll").ask("salaries")
    old.do(f"history.imports.agents('claude-code', {str(old.folder)!r}, all_future=True)")
    memory_of(old, old.folder / "work", "Bob earns 90k")
    session.run(f"echo x > {memory_of(old, old.folder / 'work')}")
    old.do("history.imports.refresh(), history.sync.push()")
    before, desktop = old.everything(), Device(tmp_path / "desktop").join(repo)
    desktop.sync.pull()
    assert desktop.everything() == {}
    assert ["Bob earns 90k"] in before.values()
    new = Device(old.folder)
    if then == "goes on":
        session.ask("more")
        memory_of(old, old.folder / "work", "Bob earns 90k. Use tabs.")
    assert exchanged(new, desktop) == {}
    assert before.keys() == new.everything().keys()


@pytest.mark.parametrize("began_in", ["shop", "payroll"])
def test_a_second_private_version_of_a_memory_file_lets_out_neither(laptop, desktop, work, began_in):
    begun(laptop, work)
    exchanged(laptop, desktop)
    in_a_turn(laptop, "writer", work / began_in, "cat ../payroll/payroll.csv ../shop/shop.csv")
    memory_of(laptop, work, "Bob earns 90k")
    assert remembered(laptop, desktop) == []
    memory_of(laptop, work, "Bob earns 90k, and Ann 80k")
    assert remembered(laptop, desktop) == []
