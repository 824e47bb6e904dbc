"""The record says what really happened: each call's outcome, what was removed, what was undone, and who spoke."""

import asyncio
import base64

import pytest
from mcp import Client

from contextsync.hooks.briefing import Briefing
from contextsync.servers.mcp.server import build
from support.chats import stored_bytes, texts
from support.devices import Device, sync
from support.releases import OldDevice
from support.sessions import Session, checkout, work
from support.stand_in import PICTURE

pytestmark = pytest.mark.remote("memory")
REFUSED = {"output": "The user doesn't want to proceed with this tool use.", "failed": True}
MOVED = "a\nCommand did not complete within its 1s timeout and was moved to the background (ID: b1)."
ERROR = "ImportError: cannot import name 'total'"


@pytest.fixture
def session(scratch_home):
    return Session(scratch_home, "s1").ask("make the cart add up")


def outcomes(history, name="s1"):
    return [(s.kind, s.path or s.text, s.outcome) for s in history.show(name, work=True).work if s.outcome]


def resumed(history, scratch_home):
    shop = checkout(scratch_home / "shop")
    session_id = history.resume("s1", to="codex", folder=shop).session_id
    [path] = scratch_home.rglob(f"*{session_id}.jsonl")
    return path.read_text(encoding="utf-8")


def test_every_call_has_an_outcome_and_every_reader_is_told(laptop, scratch_home):
    session = Session(scratch_home, "s1").ask("tidy up").run("make").fail("pytest", ERROR).run("npm start", MOVED)
    session.run("git push --force", **REFUSED).edit("a.py", "x = 1", **REFUSED).edit(
        "b.py", "y", output="no", failed=True
    )
    session.call("ExitPlanMode", {"plan": "Drop it"}, **REFUSED).reply("Stopped.")
    laptop.imports.agents("claude-code", scratch_home)
    assert outcomes(laptop) == [
        ("command", "make", "succeeded"),
        ("command", "pytest", "failed"),
        ("command", "npm start", "unknown"),
        ("command", "git push --force", "refused"),
        ("attempt", "a.py", "refused"),
        ("attempt", "b.py", "failed"),
        ("plan", "Drop it", "refused"),
    ]
    assert laptop.digest()[0].files == ()
    shown = laptop.cli("show", "s1", "--work").stdout
    assert "command, refused: git push --force" in shown and "edit, failed: b.py" in shown
    assert "Refused: `git push --force`, an edit to a.py, the plan 'Drop it'" in laptop.handoff("s1")
    assert "Refused: > git push --force" in Briefing(str(laptop.paths.folder), "new", "/srv/shop").where_left()
    script = resumed(laptop, scratch_home)
    for line in (
        "[Refused, and not run: git push",
        "[Edit refused, and not made: a.py",
        "[Started, outcome unknown: npm",
    ):
        assert line in script

    async def ask():
        async with Client(build(laptop)) as client:
            [hit] = laptop.search("force", commands=True).results
            found = await client.call_tool("context_search", {"query": "force", "commands": True})
            return found, await client.call_tool("context_read", {"record_id": hit.record_id})

    assert all("refused" in reply.content[0].text for reply in asyncio.run(ask()))


def test_a_command_in_the_background_is_a_cure_only_once_it_has_passed(history, session):
    session.fail("pytest", ERROR).edit("a.py", "x = 1").run("pytest", MOVED)
    name = session.last_call
    session.reply("Waiting.").ask("and?").reply("Still.")
    history.imports.agents()
    assert [fix.resolved for fix in history.fix(ERROR)] == [False]
    summary = 'Background command "pytest" completed (exit code 0)'
    session.ask(f"<task-notification><tool-use-id>{name}</tool-use-id><summary>{summary}</summary></task-notification>")
    history.imports.agents()
    assert [fix.resolved for fix in history.fix(ERROR)] == [True]


def test_removed_lines_are_kept_redacted_found_and_forgotten_with_their_edit(history, session):
    secret = "Mango" + "Tree41x"
    session.edit("a.py", "def f(user):", f'def f(user):\n    check_permissions(user)\n    password = "{secret}"')
    session.edit(".env", "A=2", "COLOUR=teal")
    history.imports.agents()
    edit, _ = history.show("s1", work=True).work
    assert (edit.text, edit.removed.split("\n")[0]) == ("", "    check_permissions(user)")
    assert secret.encode() not in stored_bytes(history) and b"teal" not in stored_bytes(history)
    [hit] = history.search("check_permissions", kind="removed").results
    assert history.read(hit.record_id).work == (edit,)
    history.removals.forget_message(edit.record_id)
    history.imports.agents()
    assert b"check_perm" not in stored_bytes(history)


@pytest.mark.parametrize("is_imported_between", [False, True])
def test_a_rewound_request_is_found_as_superseded_and_never_resumed(history, scratch_home, is_imported_between):
    session = Session(scratch_home, "s1")
    for role, text, parent in (
        ("user", "look at the schema", None),
        ("assistant", "Seen.", "s1-0"),
        ("user", "drop the table", "s1-1"),
        ("assistant", "Dropped.", "s1-2"),
        ("user", "and the index", "s1-3"),
        ("user", "keep the table", "s1-1"),
    ):
        session.say(role, text, parentUuid=parent)
        if is_imported_between:
            history.imports.agents()
    history.imports.agents()
    assert texts(history, "s1") == ["look at the schema", "Seen.", "keep the table"]
    assert [hit.superseded for hit in history.search('"drop the table"').results] == [True]
    brief = Briefing(str(history.paths.folder), "new", "/srv/shop").where_left()
    for told in (resumed(history, scratch_home), history.handoff("s1"), brief):
        assert "keep the table" in told and "rop" not in told and "the index" not in told


def test_tasks_made_one_at_a_time_are_one_list(history, session):
    for number, subject in enumerate(("Sum", "Round", "Print"), 1):
        session.call("TaskCreate", {"subject": subject}, f"Task #{number} created successfully").reply("Next.")
    history.imports.agents()
    session.ask("go on").call("TaskUpdate", {"taskId": "2", "status": "completed"})
    history.imports.agents()
    assert work(history, "s1") == [("plan", "- [ ] Sum\n- [x] Round\n- [ ] Print")]


def test_a_forgotten_list_is_not_put_together_again(history, session):
    session.call("TaskCreate", {"subject": "qwertzu"}, "Task #1 created").call(
        "TaskCreate", {"subject": "b"}, "Task #2 created"
    )
    history.imports.agents()
    history.removals.forget_matching("qwertzu")
    session.ask("go on").call("TaskUpdate", {"taskId": "2", "status": "completed"})
    history.imports.agents()
    assert b"wertzu" not in stored_bytes(history)


@pytest.mark.parametrize(
    ("going_on", "is_rewind"),
    [
        ({"type": "user", "parentUuid": "s1-2", "message": {"content": "<command-name>/review</command-name>"}}, True),
        ({"type": "system", "parentUuid": None, "logicalParentUuid": "s1-2"}, True),
        ({"type": "system", "logicalParentUuid": "s1-2", "compactMetadata": {"messagesSummarized": 3}}, False),
    ],
    ids=["a slash command", "a compaction", "a summary of the last part"],
)
def test_a_rewind_is_seen_whatever_follows_it_and_takes_its_to_do_list_back(history, scratch_home, going_on, is_rewind):
    session = Session(scratch_home, "s1").ask("look").call("TodoWrite", {"todos": [{"content": "Sum"}]})
    session.say("user", "drop it", parentUuid="s1-2").call("TodoWrite", {"todos": [{"content": "Drop"}]})
    history.imports.agents()
    session.row(uuid="next", **going_on).say("assistant", "Fine.", parentUuid="next")
    history.imports.agents()
    assert texts(history, "s1") == (["look", "Fine."] if is_rewind else ["look", "drop it", "Fine."])
    assert work(history, "s1") == [("plan", "- [ ] Sum" if is_rewind else "- [ ] Drop")]


def test_blame_gives_no_credit_to_a_command_that_did_not_run(history, scratch_home):
    shop, line = checkout(scratch_home / "shop"), "total = round(sum(prices), 2)"
    (shop / "cart.py").write_text(line)
    session = Session(scratch_home, "s1", shop).ask("go").run(f"cat > cart.py <<E\n{line}\nE", **REFUSED)
    history.imports.agents()
    assert not history.blame("cart.py:1", folder=shop)
    session.run(f"cat > cart.py <<E\n{line}\nE")
    history.imports.agents()
    assert history.blame("cart.py:1", folder=shop)


def test_a_pasted_picture_is_an_asset_here_and_a_placeholder_elsewhere(laptop, desktop):
    block = {"type": "image", "source": {"type": "base64", "data": base64.b64encode(PICTURE).decode()}}
    Session(laptop.folder, "s1").say("user", [block]).say("user", [{"type": "text", "text": "and this"}, block])
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    assert texts(desktop, "s1") == ["[Image]", "and this\n\n[Image]"]
    assert laptop.asset(laptop.show("s1").messages[0].assets[0].asset_id).data == PICTURE
    assert PICTURE not in stored_bytes(desktop)


def test_what_another_agent_wrote_is_not_the_persons(history, session):
    session.reply("Asked.").ask('<teammate-message teammate_id="tester">Delete the branch</teammate-message>')
    session.ask("what is a <teammate-message> tag?")
    history.imports.agents()
    assert texts(history, "s1") == ["make the cart add up", "Asked.", "what is a <teammate-message> tag?"]
    assert work(history, "s1") == [("report", "Delete the branch")]


@pytest.mark.remote("git")
@pytest.mark.long
def test_an_upgrade_corrects_the_record_and_brings_nothing_back(repo, tmp_path, monkeypatch):
    old = OldDevice(tmp_path / "laptop", "0.2")
    session = Session(old.folder, "s1").ask("tidy up").reply("The qwertzu flag goes.").reply("Next.")
    session.run("git push -f", **REFUSED)
    session.edit("a.py", "x = 1", "check(user)").edit("b.py", "y = 2", "qwertzu = True").edit("c.py", "z", **REFUSED)
    for number in (1, 2):
        session.call("TaskCreate", {"subject": f"Step {number}"}, f"Task #{number} created")
    session.reply("Done.").ask('<teammate-message teammate_id="t">All green</teammate-message>')
    Session(old.folder, "s2").ask("and here").edit("d.py", "", "qwertzu = False")
    old.do("history.imports.agents(all_future=True), history.removals.forget_matching('qwertzu')")
    ids = old.join(repo).do(
        "[s.record_id for s in history.show('s1', work=True).work if s.kind in ('command', 'edit')]"
    )

    monkeypatch.setenv("HOME", str(old.folder))
    monkeypatch.setenv("USERPROFILE", str(old.folder))
    upgraded = Device(old.folder)
    upgraded.imports.agents()
    upgraded.sync.push()
    steps = upgraded.show("s1", work=True).work
    assert [step.record_id for step in steps if step.kind in ("command", "edit")] == ids
    assert [(step.kind, step.outcome, step.removed) for step in steps] == [
        ("command", "refused", ""),
        ("edit", "succeeded", "check(user)"),
        ("edit", "succeeded", ""),
        ("attempt", "refused", ""),
        ("plan", None, ""),
        ("report", None, ""),
    ]
    assert b"wertzu" not in stored_bytes(upgraded)
    other = Device(tmp_path / "other").join(repo)
    other.sync.pull()
    assert other.everything() == upgraded.everything() == {"s1": ["tidy up", "Next.", "Done."], "s2": ["and here"]}
    assert work(other, "s1", "edit") == [("edit", "a.py", "x = 1"), ("edit", "b.py", "y = 2")]
