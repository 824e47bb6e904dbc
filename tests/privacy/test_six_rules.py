"""The rules of docs/privacy.md, each from both sides: nothing leaks, and nothing is erased by mistake."""

import os
import shutil
import zipfile
from datetime import UTC, datetime

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from contextsync import PassphraseError, UsageError
from contextsync.base.sightings import SeenCall, Sightings
from contextsync.privacy.placing import Placer
from contextsync.privacy.spelling import normal
from contextsync.privacy.traces import traces_of
from contextsync.privacy.verdict import key
from contextsync.servers.mcp.tools import Tools
from contextsync.sync.passphrases import strong
from support import code, fakes
from support.devices import NEW_PASSPHRASE, Device, Repository, sync
from support.private_work import clone_on, exchanged, in_a_turn, memory_of, remembered
from support.sessions import Session, checkout, git
from support.vaults import snapshot_contents

pytestmark = pytest.mark.remote("memory")


# A rule belongs to the person


@pytest.mark.parametrize("rule", ["~/work/payroll", "payroll", "acme/payroll", "acme/pay*"])
def test_a_rule_stops_another_devices_new_turns_and_withdraws_nothing(laptop, desktop, work, rule):
    laptop.removals.set_local_only(project="~/work/payroll", local=False)
    session = clone_on(desktop).ask("before")
    exchanged(desktop, laptop)
    laptop.removals.set_local_only(project=rule)
    laptop.sync.push()
    session.reply("after"), clone_on(desktop, "second").ask("new")
    assert exchanged(desktop, laptop) == {"desktop-wages": ["before"]}
    assert desktop.everything()["desktop-wages"] == ["before", "after"]
    assert desktop.removals.sharing().from_other_devices == 1
    laptop.removals.set_local_only(project=rule, local=False)
    laptop.sync.push()
    assert exchanged(desktop, laptop) == desktop.everything()


def test_asking_on_the_other_device_withdraws_and_a_rule_for_one_device_binds_no_other(laptop, desktop, work):
    laptop.removals.set_local_only(project="~/work/payroll", this_device=True)
    clone_on(desktop).ask("wages")
    laptop.sync.push()
    assert exchanged(desktop, laptop) == {"desktop-wages": ["wages"]}
    desktop.removals.set_local_only(project="payroll")
    assert exchanged(desktop, laptop) == {}


def test_where_two_devices_disagree_the_rule_holds(laptop, desktop, work):
    sync(laptop, desktop)
    desktop.removals.set_local_only(project="acme/payroll", local=False)
    laptop.removals.set_local_only(project="acme/payroll")
    laptop.sync.push()
    clone_on(desktop).ask("wages")
    assert exchanged(desktop, laptop) == {}


def test_a_rule_binds_a_new_device_after_a_rotation_and_outlasts_the_library(laptop, repo, work, tmp_path):
    laptop.sync.rotate(NEW_PASSPHRASE)
    new = Device(tmp_path / "new").join(repo, NEW_PASSPHRASE)
    clone_on(new).ask("wages")
    laptop.paths.library.unlink()
    Session(laptop.folder, "private", work / "payroll").ask("salaries")
    laptop.join(repo, NEW_PASSPHRASE)
    assert (set(exchanged(new, laptop)), set(exchanged(laptop, new))) == ({"private"}, {"new-wages"})


# Cut, do not erase

ORDINARY = [
    "du -sh ~/work/*", "ls ..", "ls -la ~/work", "ls ~/work/*/", "cd .. && ls", "find .. -name '*.csv'", "tree ~/work",
    "grep -r TODO ..", "rg -l total ~/work", "wc -l ../*/*.csv", "git -C ../payroll status", "df -h ~", "ls -R ~",
    "for d in ~/work/*; do git -C $d pull; done", "cat ../payroll/payroll.csv", "code ~/work", "open ..", "pwd",
    "echo payroll", "git log -S payroll", "mkdir -p src/payroll", "gh repo list acme", "gh pr list -R acme/payroll",
    "curl https://example.com/payroll", "tar czf /tmp/all.tgz ~/work", "rsync -a ~/work/ /tmp/backup", "npm test",
    "stat ../payroll", "diff -r . ../payroll", "cp ../payroll/.gitignore .", "docker run -v ~/work:/w alpine ls /w",
    "ln -s ../payroll other", "history | grep payroll", "git worktree list", "find ~ -name node_modules -prune",
    "ls ~/.claude/projects", "cd ~/work/payroll; cd -", "realpath ../*", "ncdu ~/work", "zip -r /tmp/a.zip ..",
]  # fmt: skip


def test_after_any_ordinary_action_all_that_had_synced_is_still_there(laptop, desktop, work):
    sessions = [Session(laptop.folder, f"s{n}", work / "shop").ask("one").reply("two").ask("three") for n in range(40)]
    before = exchanged(laptop, desktop)
    for session, command in zip(sessions, ORDINARY, strict=True):
        session.run(command).reply("four")
    after = exchanged(laptop, desktop)
    assert {name: turns[:3] for name, turns in after.items()} == before
    assert (after["s0"], after["s17"]) == (["one", "two", "three"], ["one", "two", "three", "four"])


def test_a_conversation_leaves_up_to_the_private_turn_until_it_is_let_out(laptop, desktop, work):
    session = Session(laptop.folder, "s1", work / "shop").ask("one").reply("two")
    session.ask("compare").run("cat ../payroll/payroll.csv").reply("90k").row(type="ai-title", aiTitle="Bob's 90k")
    assert exchanged(laptop, desktop) == {"s1": ["one", "two"]}
    session.ask("more")
    assert (exchanged(laptop, desktop), desktop.show("s1").title) == ({"s1": ["one", "two"]}, "one")
    assert ("goes_on" in desktop.show("s1").labels, laptop.show("s1").total) == (True, 5)
    laptop.sync.compact()
    laptop.removals.set_local_only(conversation="s1", local=False)
    assert exchanged(laptop, desktop) == laptop.everything()
    assert "goes_on" not in desktop.show("s1").labels
    session.ask("again").run("cat ../payroll/payroll.csv").reply("91k")
    assert exchanged(laptop, desktop)["s1"][-1] == "more"


def test_a_memory_files_last_shareable_version_stays_and_a_wipe_erases_nothing(laptop, desktop, work):
    Session(laptop.folder, "first", work / "shop").ask("hello").reply("hi")
    exchanged(laptop, desktop)
    file = memory_of(laptop, work, "public")
    assert remembered(laptop, desktop) == ["public"]
    Session(laptop.folder, "reader", work / "payroll").ask("look").run(f"cat {file}").reply("seen")
    assert remembered(laptop, desktop) == ["public"]
    in_a_turn(laptop, "writer", work / "shop", "./copy.sh ../payroll/payroll.csv")
    memory_of(laptop, work, "Bob earns 90k")
    assert remembered(laptop, desktop) == ["public"]
    shutil.rmtree(laptop.folder / ".claude")
    assert (remembered(laptop, desktop), len(laptop.conversations(provider="memory"))) == (["public"], 1)


# Our own answers ask the same gate


def test_the_tools_leave_out_what_a_session_may_not_be_told_and_say_so(laptop, desktop, work, monkeypatch):
    Session(laptop.folder, "private", work / "payroll").ask("marzipan salaries")
    Session(laptop.folder, "cut", work / "shop").ask("marzipan cake").reply("yes").ask("go").run("ls ../payroll").reply(
        "90k"
    )
    exchanged(laptop, desktop)
    monkeypatch.chdir(work / "shop")
    found = Tools(laptop).context_search("marzipan")
    assert ("cake" in found, "salaries" in found, "Left out as private: 1" in found) == (True, False, True)
    assert "90k" not in Tools(laptop).context_conversation("cut")
    assert "payroll" not in Tools(laptop).context_status()
    with pytest.raises(ToolError, match="private"):
        Tools(laptop).context_conversation("private")
    monkeypatch.chdir(work / "payroll")
    assert "salaries" in Tools(laptop).context_search("marzipan")
    assert "salaries" not in Tools(laptop, has_folder=False).context_search("marzipan")

    monkeypatch.chdir(work / "shop")
    shown = Tools(laptop, shows_private=True).context_search("salaries")
    assert "Private, and to stay on this device: private" in shown
    asking = (
        Session(laptop.folder, "asking", work / "shop", start=datetime.now(UTC)).ask("one").reply("two").ask("find")
    )
    asking.call("mcp__contextsync__context_search", {"query": "salaries"}, shown).reply("It says marzipan")
    assert exchanged(laptop, desktop)["asking"] == ["one", "two"]


# A file is as private as the turn that wrote it


def test_a_file_from_a_private_turn_stays_behind_under_any_name_until_it_is_released(
    laptop, desktop, work, repo, tmp_path
):
    a, b = (
        code.Desk(device, tmp_path / "origin.git" if device is desktop else code.origin(tmp_path))
        for device in (laptop, desktop)
    )
    a.session.reply("Ready")
    a.edit(1, "public").sync()
    session = in_a_turn(laptop, "copier", a.root, f"cp {work}/payroll/payroll.csv fixture.csv")
    a.write("fixture.csv", "Bob earns 90k").write(
        "history.jsonl", "".join(laptop.export(laptop.conversations(), format="jsonl"))
    )
    laptop.imports.refresh()
    a.sync()
    assert b.left_behind()["fixture.csv"] == "it was written during a private turn"
    a.git("add", "cart.py", "fixture.csv")
    a.git("mv", "fixture.csv", "other.csv")
    a.git("commit", "--quiet", "-m", "Fixture")
    a.sync()
    assert b"90k" not in snapshot_contents(repo, laptop)
    laptop.removals.set_local_only(conversation=session.path.stem, local=False)
    a.sync()
    assert (b.apply().files, b.left_behind()) == (
        ["cart.py", "other.csv"],
        {"history.jsonl": "it is an export of the history"},
    )


# Forgetting stands


def test_forgotten_words_stay_hidden_on_every_device_until_the_exclusions_are_cleared(laptop, desktop, work):
    session = Session(laptop.folder, "s1", work / "shop").ask("hello")
    exchanged(laptop, desktop)
    session.ask("Please forget Crème Marzipan")
    Session(desktop.folder, "there").ask("CRÈME MARZIPAN is here too")
    desktop.imports.agents("claude-code", desktop.folder)
    laptop.paths.inbox.joinpath("imported").mkdir(parents=True)
    with zipfile.ZipFile(original := laptop.paths.inbox / "imported/chats.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("chats.json", '"cr\\u00e8me marzipan"')
    removed = laptop.removals.forget_matching("crème marzipan")
    assert (removed.messages, removed.originals) == (1, (str(original),))
    session.reply("I have forgotten crème MARZIPAN.")
    laptop.save("Crème marzipan", "A note on crème marzipan")
    exchanged(laptop, desktop, laptop)
    for device in (laptop, desktop):
        assert device.everything()["s1"] == ["hello", "I have forgotten [REDACTED:forgotten]."]
        assert not device.search("marzipan").results
    assert [found.kind for found in desktop.removals.clear_exclusions()].count("text") == 1
    sync(desktop, laptop)
    session.reply("crème marzipan again")
    assert exchanged(laptop, desktop)["s1"][-1] == "crème marzipan again"


def test_a_session_that_we_wrote_and_nobody_opened_goes_with_the_text(laptop, desktop, work, claude_on_path):
    Session(desktop.folder, "there").ask("the word is marzipan")
    exchanged(desktop, laptop)
    written = laptop.resume("there", to="claude-code", folder=work / "shop")
    [file] = laptop.folder.rglob(f"{written.session_id}.jsonl")
    laptop.removals.forget_matching("marzipan")
    assert not file.exists()


# When we cannot tell, it stays


@pytest.mark.parametrize(
    ("system", "spelt", "meant"),
    [
        ("win32", "/c/users/maria/payroll", "C:/users/maria/payroll"),
        ("win32", "/mnt/c/Users/maria", "C:/Users/maria"),
        ("win32", "/cygdrive/d/payroll", "D:/payroll"),
        ("win32", "c:\\Users\\My Clients", "C:/Users/My Clients"),
        ("win32", "\\\\?\\C:\\payroll", "C:/payroll"),
        ("win32", "/code/payroll", "/code/payroll"),
        ("darwin", "/c/users/maria", "/c/users/maria"),
    ],
)
def test_each_system_has_one_spelling_of_a_path(system, spelt, meant):
    assert normal(spelt, system) == meant


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ('type "C:\\Users\\maria\\My Clients\\pay.csv"', "C:/Users/maria/My Clients"),
        ("type ..\\newco\\pay.csv", "C:/Users/maria/newco"),
        ("Set-Location -Path ..\\payroll; type pay.csv", "C:/Users/maria/payroll"),
    ],
)
def test_a_windows_command_names_its_folder(command, folder):
    here = "C:\\Users\\maria\\shop"
    traces = traces_of(Sightings(calls=[SeenCall("shell", {"command": command}, "", 1)]), here)
    assert any(key("under", normal(folder)) in (*at.names, *at.hints) for at in Placer(str).touched(traces, here))


@pytest.mark.parametrize("rule", ["~/work/cafe\u0301", "cafe\u0301", "cafe\u0301*"])
def test_a_rule_holds_in_either_unicode_form(laptop, desktop, work, rule):
    laptop.removals.set_local_only(project=rule)
    Session(laptop.folder, "private", checkout(work / "caf\u00e9")).ask("salaries")
    assert exchanged(laptop, desktop) == {}


def test_a_checkout_that_cannot_be_read_stays_until_it_can_be_and_loses_nothing(laptop, desktop, work, monkeypatch):
    laptop.removals.set_local_only(project="globex/*")
    session, really_open = Session(laptop.folder, "s1", work / "shop").ask("one"), os.open
    exchanged(laptop, desktop)

    def refuse(path, *rest, **options):
        if str(path).replace("\\", "/").endswith("shop/.git/config"):
            raise PermissionError
        return really_open(path, *rest, **options)

    with monkeypatch.context() as launchd:
        launchd.setattr(os, "open", refuse)
        session.reply("two")
        assert exchanged(laptop, desktop) == {"s1": ["one"]}
    session.ask("three")
    assert exchanged(laptop, desktop) == {"s1": ["one", "two", "three"]}


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_by_default_neither_a_link_nor_a_name_in_another_case_lets_anything_out(laptop, desktop, work):
    for name in ("hobby", "Hobby", "diary"):
        (laptop.folder / name).mkdir(exist_ok=True)
    if len(list(laptop.folder.glob("[Hh]obby"))) < 2:
        pytest.skip("needs a file system that tells case apart")
    (laptop.folder / "diary/today.txt").touch()
    (laptop.folder / "hobby/notes").symlink_to(laptop.folder / "diary")
    laptop.removals.set_local_by_default()
    laptop.removals.set_local_only(project="~/hobby", local=False)
    Session(laptop.folder, "shared", laptop.folder / "hobby").ask("one").reply("two").ask("go").run(
        "cat notes/today.txt"
    ).reply("x")
    Session(laptop.folder, "twin", laptop.folder / "Hobby").ask("private")
    assert exchanged(laptop, desktop) == {"shared": ["one", "two"]}


# Secrets, and a safe vault


def test_a_value_that_was_seen_once_is_hidden_in_the_whole_library(laptop, work):
    value = fakes.noise(20)
    Session(laptop.folder, "earlier", work / "shop").ask(f"Try {value} there")
    laptop.imports.agents("claude-code", laptop.folder, all_future=True)
    Session(laptop.folder, "reader", work / "shop").ask("go").run("cat .env", f"DB_PASSWORD={value}\n")
    laptop.imports.refresh()
    laptop.save("Staging", f"Connect with {value}.")
    assert value.lower() not in str(laptop.everything()).lower()


def test_a_lone_answer_to_a_question_for_a_password_is_hidden(laptop, work):
    session = Session(laptop.folder, "s1", work / "shop").ask("Migrate").reply("What is the database password?")
    exchanged(laptop)
    session.ask("hunter2!x").reply("Which port?").ask("pg5432x")
    assert exchanged(laptop)["s1"][2:] == ["[REDACTED:repeated]", "Which port?", "pg5432x"]


@pytest.mark.remote("git")
def test_a_new_vault_is_refused_in_a_projects_own_remote(tmp_path, monkeypatch):
    device, remote = Device(tmp_path / "new"), Repository(tmp_path / "shop.git")
    git(shop := checkout(tmp_path / "shop"), "remote", "add", "origin", str(remote))
    monkeypatch.chdir(shop)
    with pytest.raises(UsageError, match="remote of one of your projects"):
        device.join(remote)
    assert device.sync.init(str(remote), passphrase=NEW_PASSPHRASE, allow_public=True).created


@pytest.mark.parametrize("weak", ["password12345678", "iloveyouiloveyou1", "qwertyuiopasdfghjkl"])
def test_a_passphrase_of_common_parts_is_refused(weak):
    with pytest.raises(PassphraseError, match="common parts"):
        strong(weak)
