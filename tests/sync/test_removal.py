import shutil
import subprocess
from contextlib import suppress

import pytest

from contextsync import NotFoundError, UsageError
from support.chats import FIXTURES, append_turns, chatgpt_chat, found, stored_bytes, texts, write_export
from support.vaults import plaintext_of

pytestmark = pytest.mark.remote("memory")


def sync(*devices):
    for device in devices:
        device.sync.push()


def test_a_forgotten_conversation_leaves_every_device_and_no_import_brings_it_back(laptop, desktop, repo):
    for device in (laptop, desktop):
        device.chat("s1", *(f"the zyxwvut plan, part {n}" for n in range(300)), title="Zyxwvut")
    laptop.chat("s2", "something else")
    sync(laptop, desktop, laptop)

    laptop.removals.forget_conversation("s1")
    sync(laptop, desktop)
    for device in (laptop, desktop):
        assert device.chat("s1", "zyxwvut again").excluded == 1
        assert list(device.everything()) == ["s2"]
        assert b"yxwvut" not in stored_bytes(device)
    assert [exclusion.kind for exclusion in desktop.removals.exclusions()] == ["conversation"]

    assert b"zyxwvut" in plaintext_of(repo, laptop)
    laptop.sync.compact()
    assert b"zyxwvut" not in plaintext_of(repo, laptop)


def test_clearing_restores_nothing_until_the_next_import_reads_it_all_again(laptop, desktop):
    laptop.chat("s1", "one", "two")
    sync(laptop, desktop)
    desktop.removals.forget_conversation("s1")
    sync(desktop, laptop)
    laptop.imports.refresh()

    assert len(desktop.removals.clear_exclusions("s1")) == 1
    sync(desktop, laptop)
    assert laptop.everything() == {}
    laptop.imports.refresh()
    sync(laptop, desktop)
    assert desktop.everything() == {"s1": ["one", "two"]}


def test_a_forgotten_message_takes_a_title_made_from_it_and_leaves_the_rest(laptop, desktop):
    laptop.chat("s1", "my qwertzu code fails", "why?", "never mind", title="my qwertzu code…")
    sync(laptop, desktop)
    desktop.removals.forget_message(desktop.show("s1").messages[0].record_id)
    sync(desktop, laptop)
    laptop.chat("s1", "later")
    sync(laptop, desktop)
    for device in (laptop, desktop):
        assert (device.show("s1").title, texts(device, "s1")) == ("never mind", ["why?", "never mind", "later"])
        assert b"wertzu" not in stored_bytes(device)


def test_a_leaked_string_goes_from_messages_titles_and_commands(laptop, desktop):
    command = [{"type": "tool_use", "name": "Bash", "input": {"command": "login plughxyzzy"}}]
    laptop.chat("s1", "use plughxyzzy", command, "thanks")
    laptop.chat("s2", "innocent", title="About plughxyzzy")
    sync(laptop, desktop)

    previews = []
    assert laptop.removals.forget_matching("plughxyzzy", confirm=previews.append).messages == 0
    assert (previews[0].messages, previews[0].titles) == (2, 1)
    assert found(laptop, "plughxyzzy")

    laptop.removals.forget_matching("plughxyzzy")
    sync(laptop, desktop)
    assert desktop.everything() == {"s1": ["thanks"], "s2": ["innocent"]}
    assert b"lughxyzz" not in stored_bytes(desktop) + stored_bytes(laptop)


def test_a_leaked_string_goes_from_uploaded_files(laptop, tmp_path):
    [sample] = FIXTURES.rglob("chatgpt-single")
    export = shutil.copytree(sample, tmp_path / "export")
    (export / "file-SampleGone-notes.pdf").write_text("the door code is plughxyzzy")
    laptop.imports.path(export)
    assert laptop.removals.forget_matching("plughxyzzy").messages == 1
    laptop.imports.path(export)
    assert b"lughxyzz" not in stored_bytes(laptop)


def test_a_leaked_string_that_was_edited_away_goes_from_the_index(laptop, tmp_path):
    laptop.imports.path(write_export(tmp_path / "old", chatgpt_chat("c", "ask", "use zyxwvut")))
    laptop.imports.path(write_export(tmp_path / "new", chatgpt_chat("c", "ask", "use nothing", updated=5)))
    assert laptop.removals.forget_matching("zyxwvut").messages == 0
    assert b"yxwvut" not in stored_bytes(laptop)


@pytest.mark.parametrize(("removal", "target"), [("forget_conversation", "s1"), ("forget_matching", "zyxwvut")])
def test_running_an_interrupted_removal_again_finishes_the_erasing(laptop, removal, target, monkeypatch):
    laptop.chat("s1", "use zyxwvut")
    remove = getattr(laptop.removals, removal)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("contextsync.library.changes.erasure.purge", lambda _: 1 / 0)
        remove(target)
    with suppress(NotFoundError):
        remove(target)
    assert b"yxwvut" not in stored_bytes(laptop)


def test_withdrawing_takes_only_this_devices_copies_and_its_approval(laptop, desktop):
    laptop.chat("both", "shared")
    desktop.chat("both", "shared")
    laptop.chat("own", "only here")
    laptop.chat("kept", "other project", project="blog")
    laptop.imports.agents("claude-code", laptop.folder, all_future=True)
    sync(laptop, desktop, laptop)

    laptop.removals.withdraw(project="shop")
    append_turns(laptop.folder, "later", "new in the same project")
    laptop.imports.refresh()
    sync(laptop, desktop)
    for device in (laptop, desktop):
        assert {c.conversation_id: c.devices for c in device.conversations()} == {
            "both": ("desktop",),
            "kept": ("laptop",),
        }

    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    assert set(desktop.everything()) == {"both", "kept", "own", "later"}


def test_withdrawing_a_copy_uncovers_the_other_devices_variant(laptop, desktop, tmp_path):
    desktop.imports.path(write_export(tmp_path / "old", chatgpt_chat("c", "ask", "plain answer")))
    laptop.imports.path(write_export(tmp_path / "new", chatgpt_chat("c", "ask", "revised answer", updated=5)))
    sync(laptop, desktop, laptop)
    laptop.removals.withdraw(provider="chatgpt")
    sync(laptop, desktop)
    assert laptop.everything() == desktop.everything() == {"c": ["ask", "plain answer"]}
    assert (found(laptop, "plain"), found(laptop, "revised")) == (["c"], [])


def test_a_project_made_local_only_leaves_the_others_and_stays_here(laptop, desktop, repo):
    laptop.chat("s1", "salaries", project="payroll")
    sync(laptop, desktop)
    assert laptop.removals.set_local_only(project="payroll") == 1
    laptop.chat("s1", "bonuses", project="payroll")
    laptop.chat("s2", "pensions", project="payroll")
    laptop.sync.compact()
    sync(desktop, laptop)
    assert desktop.everything() == {}
    assert laptop.everything() == {"s1": ["salaries", "bonuses"], "s2": ["pensions"]}
    assert b"payroll" not in plaintext_of(repo, laptop)

    laptop.removals.set_local_only(project="payroll", local=False)
    sync(laptop, desktop)
    assert desktop.everything() == laptop.everything() != {}


def test_a_conversation_that_comes_into_a_local_only_project_leaves_the_vault(laptop, desktop, repo, tmp_path):
    folder = tmp_path / "draft"
    laptop.removals.set_local_only(project="payroll")
    laptop.chat("s1", "hello", project=folder)
    sync(laptop, desktop)
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", "https://example.invalid/payroll"], check=True)
    append_turns(laptop.folder, "s1", "salaries", project=folder)
    laptop.cli("import", "--yes")
    sync(laptop, desktop)
    assert (laptop.everything(), desktop.everything()) == ({"s1": ["hello", "salaries"]}, {})
    assert b"salaries" not in plaintext_of(repo, laptop)


def test_devices_show_who_has_yet_to_apply_a_removal(laptop, desktop, tablet):
    laptop.chat("s1", "regret")
    laptop.removals.forget_conversation("s1")
    sync(laptop, desktop, laptop)
    assert {d.name: d.caught_up for d in laptop.sync.status().devices} == {
        "laptop": True,
        "desktop": True,
        "tablet": False,
    }


def test_retiring_a_lost_device_can_withdraw_its_copies(laptop, desktop, tablet):
    tablet.chat("lost", "on the tablet")
    sync(tablet, laptop, desktop)
    assert laptop.sync.retire("tablet", withdraw=True).retired
    sync(desktop)
    assert laptop.everything() == desktop.everything() == {}
    with pytest.raises(UsageError):
        laptop.sync.retire("laptop")
    with pytest.raises(NotFoundError):
        laptop.sync.retire("phone")

    sync(tablet)
    tablet.imports.refresh()
    sync(tablet, desktop)
    assert desktop.everything() == {"lost": ["on the tablet"]}
    assert not any(device.retired for device in desktop.sync.status().devices)
