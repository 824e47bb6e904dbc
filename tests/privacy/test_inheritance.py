"""What a fork, a reader, a note, a memory file, a guest and a reply each take from a private turn."""

import base64
import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from contextsync import History
from contextsync.library.profile import Profile
from contextsync.servers.mcp.tools import Tools
from support.devices import sync
from support.guests import Visitor
from support.private_work import begun, exchanged, in_a_turn, memory_of, remembered
from support.sessions import Session, checkout

pytestmark = [pytest.mark.remote("memory"), pytest.mark.long]
ORIGIN = "0a1b2c3d-1111-4222-8333-444455556666"
PRIVATE = "0a1b2c3d-2222-4222-8333-444455556666"


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def at(session, **span):
    session._start = ago(**span) - timedelta(seconds=session._count)
    return session


def with_a_synced_note(laptop, desktop, work, monkeypatch):
    session = begun(laptop, work, start=ago(seconds=8)).ask("save")
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / "shop")
    Tools(laptop).context_save("Style", "Use tabs")
    at(session, seconds=0).reply("Saved")
    assert "Use tabs" in str(exchanged(laptop, desktop))
    return session


def forked(laptop, desktop, work):
    origin = begun(laptop, work, ORIGIN, start=ago(hours=2))
    exchanged(laptop, desktop)
    fork = Session(laptop.folder, "fork", work / "shop", start=ago(minutes=50))
    fork.path.write_text(origin.path.read_text())
    fork.ask("f1").reply("f2")
    assert "f2" in exchanged(laptop, desktop)["fork"]
    return origin, fork


@pytest.mark.parametrize("shown_before", [False, True])
def test_shown_again_after_it_turned_private(laptop, desktop, work, shown_before):
    other = begun(laptop, work, ORIGIN, start=ago(hours=2))
    reader = Session(laptop.folder, "reader", work / "shop", start=ago(minutes=60)).ask("hi").reply("hello")
    if shown_before:
        reader.ask("look").run(f"cat {other.path}", "one two").reply("harmless")
    exchanged(laptop, desktop)
    at(other, minutes=40).ask("compare").run("cat ../payroll/payroll.csv").reply("Bob earns 90k")
    assert "90k" not in str(exchanged(laptop, desktop))
    at(reader, minutes=20).ask("again").run(f"cat {other.path}", "Bob earns 90k").reply("It says 90k")
    assert "90k" not in str(exchanged(laptop, desktop))


def test_a_fork_shown_its_origins_later_private_part(laptop, desktop, work):
    origin, fork = forked(laptop, desktop, work)
    at(origin, minutes=40).ask("compare").run("cat ../payroll/payroll.csv").reply("Bob earns 90k")
    assert "90k" not in str(exchanged(laptop, desktop))
    at(fork, minutes=20).ask("look").run(f"cat {origin.path}", "Bob earns 90k").reply("It says 90k")
    assert "90k" not in str(exchanged(laptop, desktop))


def test_a_fork_stays_synced_when_its_origin_is_later_shown_a_private_conversation(laptop, desktop, work):
    private = Session(laptop.folder, PRIVATE, work / "payroll", start=ago(hours=3)).ask("salaries")
    origin, _ = forked(laptop, desktop, work)
    before = desktop.everything()
    at(origin, minutes=20).ask("look").run(f"cat {private.path}", "salaries").reply("90k")
    assert exchanged(laptop, desktop) == before


def test_a_note_stays_synced_when_its_session_is_later_shown_a_private_conversation(laptop, desktop, work, monkeypatch):
    private = Session(laptop.folder, PRIVATE, work / "payroll", start=ago(hours=3)).ask("salaries")
    session = with_a_synced_note(laptop, desktop, work, monkeypatch)
    at(session, minutes=-10).ask("look").run(f"cat {private.path}", "salaries").reply("90k")
    assert "Use tabs" in str(exchanged(laptop, desktop))
    assert "Use tabs" in Tools(laptop).context_search("tabs")


@pytest.mark.parametrize("rule", ["before", "after"])
def test_a_note_stays_synced_when_a_later_turn_is_private(laptop, desktop, work, monkeypatch, rule):
    checkout(work / "hr", "acme/hr")
    if rule == "before":
        laptop.removals.set_local_only(project="~/work/hr")
    session = with_a_synced_note(laptop, desktop, work, monkeypatch)
    at(session, minutes=-10).ask("compare").run("cat ../hr/staff.csv").reply("90k")
    exchanged(laptop, desktop)
    laptop.removals.set_local_only(project="~/work/hr")
    assert "Use tabs" in str(exchanged(laptop, desktop))


@pytest.mark.parametrize("project", ["", "blog", "~/work/blog"])
@pytest.mark.parametrize("began_in", ["shop", "payroll"])
def test_a_private_turns_note_for_another_project(laptop, desktop, work, monkeypatch, project, began_in):
    checkout(work / "blog", "acme/blog")
    session = in_a_turn(laptop, "s1", work / began_in, "cat ../payroll/payroll.csv")
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / began_in)
    arguments = {"title": "Pay", "content": "Bob earns 90k", "project": project}
    session.call("mcp__contextsync__context_save", arguments, Tools(laptop).context_save(**arguments)).reply("Saved")
    assert "90k" not in str(exchanged(laptop, desktop))


def test_a_first_rule_takes_back_a_note_of_the_turn_that_it_takes_back(laptop, desktop, work, monkeypatch):
    laptop.removals.set_local_only(project="~/work/payroll", local=False)
    begun(laptop, work, "old")
    exchanged(laptop, desktop)
    session = in_a_turn(laptop, "s1", work / "shop", "cat ../payroll/payroll.csv")
    monkeypatch.chdir(work / "shop")
    said = Tools(laptop).context_save("Pay", "Bob earns 90k")
    session.call("mcp__contextsync__context_save", {"title": "Pay"}, said).reply("Saved 90k")
    exchanged(laptop, desktop)
    laptop.removals.set_local_only(project="~/work/payroll")
    assert "90k" not in str(exchanged(laptop, desktop))


@pytest.mark.parametrize("how", ["renamed", "copied before import", "copied and edited"])
def test_a_private_memory_file_under_another_name(laptop, desktop, work, how):
    begun(laptop, work)
    exchanged(laptop, desktop)
    session = in_a_turn(laptop, "writer", work / "shop", "./copy.sh ../payroll/payroll.csv")
    file = memory_of(laptop, work, "Bob earns 90k")
    session.reply("Saved")
    if how != "copied before import":
        assert remembered(laptop, desktop) == []
    time.sleep(1.3)
    copy = file.with_name("copy.md")
    if how == "renamed":
        file.rename(copy)
    else:
        copy.write_text(file.read_text())
    assert remembered(laptop, desktop) == []
    if how == "copied and edited":
        copy.write_text("Bob earns 90k. Use tabs.")
        assert remembered(laptop, desktop) == []


def test_a_private_projects_memory_file_copied_to_a_shared_one(laptop, desktop, work):
    begun(laptop, work)
    exchanged(laptop, desktop)
    session = in_a_turn(laptop, "writer", work / "payroll", "ls")
    slug = "".join(c if c.isalnum() else "-" for c in str(work / "payroll"))
    file = laptop.folder / ".claude/projects" / slug / "memory/notes.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("Bob earns 90k")
    session.reply("Saved")
    assert remembered(laptop, desktop) == []
    assert "90k" in str(laptop.everything())
    time.sleep(1.3)
    memory_of(laptop, work, file.read_text())
    assert remembered(laptop, desktop) == []


@pytest.mark.parametrize("secret", [False, True])
@pytest.mark.parametrize("rule", ["own", "other device's"])
def test_a_private_version_of_a_memory_file_that_also_hides_more(laptop, desktop, work, rule, secret):
    begun(laptop, work)
    exchanged(laptop, desktop)
    memory_of(laptop, work, "first")
    assert remembered(laptop, desktop) == ["first"]
    if rule == "own":
        in_a_turn(laptop, "writer", work / "shop", "cat ../payroll/payroll.csv")
    else:
        desktop.removals.set_local_only(project="acme/shop")
        desktop.sync.push()
    memory_of(laptop, work, "Bob earns 90k" + secret * f"\nDB_PASSWORD={os.urandom(10).hex()}Zq")
    assert remembered(laptop, desktop) == ["first"]


def test_a_memory_file_stays_synced_when_a_later_turn_is_taken_back(laptop, desktop, work):
    checkout(work / "hr", "acme/hr")
    begun(laptop, work)
    exchanged(laptop, desktop)
    session = in_a_turn(laptop, "writer", work / "shop", "ls")
    memory_of(laptop, work, "Use tabs")
    assert remembered(laptop, desktop) == ["Use tabs"]
    at(session, seconds=0).reply("Saved")
    at(session, minutes=-10).ask("compare").run("cat ../hr/staff.csv").reply("90k")
    exchanged(laptop, desktop)
    laptop.removals.set_local_only(project="~/work/hr")
    assert remembered(laptop, desktop) == ["Use tabs"]


@pytest.mark.parametrize("where", ["payroll", "after the cut", "across the cut"])
def test_context_fix_tells_no_private_cure(laptop, desktop, work, monkeypatch, where):
    error = "ModuleNotFoundError: No module named 'ledger'"
    session = Session(laptop.folder, "s1", work / ("payroll" if where == "payroll" else "shop")).ask("one")
    if where == "across the cut":
        session.fail("pytest", error)
    session.reply("two").ask("compare").run("cat ../payroll/payroll.csv")
    session.fail("pytest", error).run("pip install ledger90k").run("pytest").reply("90k")
    exchanged(laptop, desktop)
    assert "90k" in Tools(laptop, shows_private=True).context_fix(error)
    monkeypatch.chdir(work / "shop")
    assert "90k" not in Tools(laptop).context_fix(error)


@pytest.mark.parametrize("link", ["no fork", "named", "inferred"])
def test_showing_a_private_conversation_erases_no_relative(laptop, desktop, work, link, claude_on_path):
    private = Session(laptop.folder, PRIVATE, work / "payroll", start=ago(hours=3)).ask("salaries")
    origin = begun(laptop, work, ORIGIN, start=ago(hours=2))
    exchanged(laptop, desktop)
    if link == "inferred":
        fork = Session(laptop.folder, "fork", work / "shop", start=ago(minutes=50))
        fork.path.write_text(origin.path.read_text())
        fork.ask("f1").reply("f2")
    elif link == "named":
        resumed = laptop.resume(ORIGIN, to="claude-code", folder=checkout(work / "blog", "acme/blog"))
        assert resumed.session_id != ORIGIN
        fork = Session(laptop.folder, "unused", work / "blog", start=ago(seconds=0))
        fork.path.unlink()
        [fork.path] = laptop.folder.rglob(f"{resumed.session_id}.jsonl")
        fork.ask("f1").reply("f2")
    before = exchanged(laptop, desktop)
    at(origin, minutes=-20).ask("look").run(f"cat {private.path}", "salaries").reply("90k")
    after = exchanged(laptop, desktop)
    assert after == before


def test_a_note_saved_by_command_in_a_private_turn(laptop, desktop, work, monkeypatch):
    session = in_a_turn(laptop, "s1", work / "shop", "cat ../payroll/payroll.csv")
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / "shop")
    laptop.cli("save", "--title", "Pay", "--content", "Bob earns 90k")
    session.reply("Saved")
    assert "90k" in str(laptop.everything())
    assert "90k" not in str(exchanged(laptop, desktop))


@pytest.mark.parametrize("when", ["at once", "in two uploads", "rule afterwards"])
def test_a_guests_session_is_cut(laptop, desktop, work, tmp_path, repo, when):
    guest = Visitor(tmp_path / "container", laptop.sync.invite("ci").invitation)
    checkout(guest.folder / "hr", "acme/hr")
    if when != "rule afterwards":
        laptop.removals.set_local_only(project="acme/hr")
    session = Session(guest.folder, "job", checkout(guest.folder / "src", "acme/shop")).ask("one").reply("two")
    if when == "in two uploads":
        guest.cli("sync")
        sync(laptop, desktop)
    session.ask("compare").run("cat ../hr/staff.csv").reply("90k")
    guest.cli("sync")
    sync(laptop, desktop)
    if when == "rule afterwards":
        laptop.removals.set_local_only(project="acme/hr")
    sync(laptop, desktop)
    assert desktop.everything() == {"job": ["one", "two"]}
    assert "90k" in str(laptop.everything())


@pytest.mark.parametrize("what", ["turn", "note", "memory"])
def test_another_profiles_folder(laptop, desktop, work, monkeypatch, what):
    Session(laptop.folder, "w1", checkout(work / "api", "acme/api")).ask("80k")
    History("work", home=laptop.paths.home).imports.agents("claude-code", laptop.folder, folders=[work / "api"])
    begun(laptop, work)
    exchanged(laptop, desktop)
    session = in_a_turn(laptop, "s2", work / "shop", "cat ../api/pay.csv")
    monkeypatch.chdir(work / "shop")
    if what == "note":
        Tools(laptop).context_save("Pay", "90k")
    elif what == "memory":
        memory_of(laptop, work, "90k")
    session.reply("90k")
    laptop.imports.refresh()
    assert exchanged(laptop, desktop) == {"s1": ["one", "two"]}
    assert "90k" not in Tools(laptop).context_search()


@pytest.mark.parametrize("where", ["payroll", "after the cut"])
def test_context_asset_serves_no_private_picture(laptop, desktop, work, monkeypatch, where):
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + os.urandom(200)).decode()
    session = Session(laptop.folder, "s1", work / ("payroll" if where == "payroll" else "shop")).ask("one").reply("two")
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    session.ask([{"type": "text", "text": "see"}, picture]).run("cat ../payroll/payroll.csv").reply("90k")
    exchanged(laptop, desktop)
    with Profile(laptop.paths).searching() as db:
        [(name,)] = db.execute("SELECT record_id || '/' || id FROM assets").fetchall()
    assert Tools(laptop, shows_private=True).context_asset(name)
    monkeypatch.chdir(work / "shop")
    with pytest.raises(ToolError, match="private"):
        Tools(laptop).context_asset(name)
