"""One repository is one project, on every machine and in every feature."""

import shutil

import pytest

from contextsync.base.projects import claude_slug, project_of
from contextsync.hooks.briefing import Briefing
from support.chats import append_turns
from support.devices import sync
from support.sessions import Session, checkout, commit, git

pytestmark = pytest.mark.remote("memory")


def brief(device, folder, session="new"):
    return Briefing(str(device.paths.folder), session, str(folder), "codex").news()[0]


def resumed(device, folder):
    done = device.cli("resume", "--to", "codex", "--json", cwd=folder)
    assert "is not the session's project" not in done.stdout
    return done.stdout


def is_one_project(device, folder, session="s1"):
    return f"id={session}" in brief(device, folder) and f'"continues": "{session}"' in resumed(device, folder)


def test_a_renamed_repository_stays_one_project_also_with_no_session_since(laptop, desktop):
    here, there = checkout(laptop.folder / "a", "acme/shop"), checkout(desktop.folder / "b", "acme/shop")
    laptop.chat("s1", "before the rename", project=here)
    sync(laptop, desktop)
    for folder in (here, there):
        git(folder, "remote", "set-url", "origin", "git@github.com:acme/store.git")
    sync(laptop, desktop)
    assert is_one_project(laptop, here) and is_one_project(desktop, there)
    desktop.chat("s2", "after the rename", project=there)
    assert len(desktop.conversations(project="store")) == len(desktop.conversations(project="shop")) == 2
    assert [count.conversations for count in desktop.stats().projects.values()] == [2]
    assert not laptop.sync.push().committed


def test_a_fork_with_an_upstream_is_that_project(laptop, desktop):
    laptop.chat("s1", "hello", project=checkout(laptop.folder / "a", "acme/shop"))
    sync(laptop, desktop)
    fork = checkout(desktop.folder / "b", "me/my-shop")
    assert brief(desktop, fork, "before") == ""
    git(fork, "remote", "add", "upstream", "https://github.com/acme/shop")
    assert is_one_project(desktop, fork)


@pytest.mark.parametrize("is_repository", [True, False])
def test_namesakes_with_no_remote_are_two_projects(laptop, is_repository):
    folders = [laptop.folder / "clients/acme/api", laptop.folder / "hobby/api"]
    for number, folder in enumerate(folders):
        folder.mkdir(parents=True)
        if is_repository:
            git(folder, "init", "--quiet")
            commit(folder, "Begin", {"number": str(number)})
    laptop.chat("s1", "for the client", project=folders[0])
    assert brief(laptop, folders[1], "other") == ""
    laptop.cli("resume", "--json", cwd=folders[1], expect=1)
    assert "id=s1" in brief(laptop, folders[0])


def test_with_no_remote_the_root_commit_joins_two_checkouts_of_any_name(laptop, desktop):
    laptop.chat("s1", "hello", project=checkout(laptop.folder / "a"))
    sync(laptop, desktop)
    assert is_one_project(desktop, shutil.copytree(laptop.folder / "a", desktop.folder / "b"))


def test_a_plain_folder_goes_by_its_name_between_machines(laptop, desktop):
    for folder in (here := laptop.folder / "x/notes", there := desktop.folder / "y/Notes"):
        folder.mkdir(parents=True)
    laptop.chat("s1", "hello", project=here)
    sync(laptop, desktop)
    assert is_one_project(desktop, there)


def test_another_repository_in_the_same_folder_is_not_linked_to_the_first(laptop):
    laptop.chat("s1", "hello", project=(folder := checkout(laptop.folder / "a", "acme/shop")))
    shutil.rmtree(folder)
    laptop.chat("s2", "hello", project=checkout(folder, "acme/blog"))
    sync(laptop)
    assert "id=s1" not in brief(laptop, folder)


@pytest.mark.parametrize("settings", ["", "[redaction]\npatterns = ['(?i)acme']"])
def test_neither_letter_case_nor_redaction_hides_the_brief_or_the_memory(laptop, desktop, settings):
    for device in (laptop, desktop):
        device.paths.settings.write_text(settings)
    (checkout(laptop.folder / "a", "Acme/Shop") / "CLAUDE.local.md").write_text("Indent with tabs.")
    laptop.chat("s1", "hello", project=laptop.folder / "a")
    sync(laptop, desktop)
    there = checkout(desktop.folder / "b", "acme/shop")
    assert "Indent with tabs." in brief(desktop, there, "first")
    assert is_one_project(desktop, there)


@pytest.mark.parametrize("included", [False, True])
def test_a_rule_holds_for_an_address_that_git_rewrites(history, scratch_home, included):
    rewriting = '[url "git@github.com:"]\n\tinsteadOf = gh:\n'
    (scratch_home / "work.inc").write_text(rewriting)
    (scratch_home / ".gitconfig").write_text('[includeIf "gitdir:~/w/"]\npath = work.inc' if included else rewriting)
    git(folder := checkout(scratch_home / "w/a"), "remote", "add", "origin", "gh:acme/shop")
    history.removals.set_local_only(project="github.com/acme/*")
    append_turns(scratch_home, "s1", "hello", project=folder)
    history.imports.agents()
    assert (history.show("s1").project, history.show("s1").verdict.may_leave) == ("github.com/acme/shop", False)


def test_a_rule_for_a_repository_covers_its_fork(history, scratch_home):
    git(fork := checkout(scratch_home / "a", "me/mine"), "remote", "add", "upstream", "git@github.com:acme/shop.git")
    append_turns(scratch_home, "s1", "hello", project=fork)
    history.imports.agents()
    assert history.removals.set_local_only(project="github.com/acme/shop") == 1


@pytest.mark.parametrize(
    "config",
    [
        b'\xef\xbb\xbf[remote "origin"]\r\n\turl = git@github.com:acme/shop.git\r\n',
        b'[user]\nname = Ren\xe9\n[remote "empty"]\nfetch = x\n'
        b'[Remote "origin"] URL = "https://github.com/acme/shop" ; c',
    ],
)
def test_a_config_as_people_save_it_gives_the_same_project(tmp_path, config):
    (checkout(tmp_path / "a") / ".git/config").write_bytes(config)
    assert project_of(str(tmp_path / "a")).name == "github.com/acme/shop"


@pytest.mark.parametrize("name", ["payroll💰", "payroll" + "x" * 200])
def test_reading_a_private_projects_transcripts_holds_a_session_whatever_its_folder_is_called(
    history, scratch_home, name
):
    history.removals.set_local_only(project=str(private := checkout(scratch_home / name)))
    notes = scratch_home / ".claude/projects" / claude_slug(str(private)) / "memory/notes.md"
    Session(scratch_home, "s1", checkout(scratch_home / "shop")).ask("look").call("Read", {"file_path": str(notes)})
    history.imports.agents()
    assert not history.show("s1").verdict.may_leave


def test_a_deleted_folder_beside_a_private_one_is_not_said_to_be_that_one(history, scratch_home):
    history.removals.set_local_only(project=str(checkout(scratch_home / "work/payroll")))
    Session(scratch_home, "s1", scratch_home / "work/shop-cart", branch="cart").ask("hello")
    history.imports.agents()
    assert history.show("s1").verdict.reason.startswith("It began in a folder that may belong to ~/work/payroll")


def test_giving_up_a_folder_keeps_a_refusal_in_it(laptop):
    for name in ("secret", "shop"):
        append_turns(laptop.folder, name, "hello", project=checkout(laptop.folder / name, f"acme/{name}"))
    laptop.cli("import", "--select", "shop", "--all-future")
    laptop.cli("profiles", "--release", laptop.folder / "secret", expect=1)
    laptop.cli("sync")
    assert list(laptop.everything()) == ["shop"]


def test_a_memory_file_is_imported_once_git_stops_tracking_it(laptop):
    commit(folder := checkout(laptop.folder / "shop"), "Notes", {"AGENTS.md": "Use tabs."})
    laptop.chat("s1", "hello", project=folder)
    assert not laptop.conversations(provider="memory")
    git(folder, "rm", "--cached", "AGENTS.md")
    laptop.imports.refresh()
    assert len(laptop.conversations(provider="memory")) == 1
