import shutil

import pytest

from support.chats import append_turns, stored_bytes
from support.devices import Device, sync
from support.releases import OldDevice
from support.sessions import Session, carry_on, checkout, git

pytestmark = pytest.mark.remote("memory")


@pytest.fixture
def payroll(laptop, tmp_path):
    folder = checkout(tmp_path / "work" / "payroll")
    laptop.chat("private", "salaries", project=folder)
    laptop.chat("public", "carts", project=checkout(tmp_path / "work" / "shop", "other/shop"))
    return folder


def arrived(laptop, desktop):
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    return set(desktop.everything())


@pytest.mark.parametrize("rule", ["payroll", "PayRoll", "{folder}", "{folder}/", "pay*", "{folder.parent}/p*"])
def test_a_rule_holds_for_all_below_a_folder_its_worktrees_and_its_later_names(laptop, desktop, payroll, rule):
    laptop.removals.set_local_only(project=rule.format(folder=payroll))
    append_turns(laptop.folder, "nested", "a", project=checkout(payroll / "vendor" / "lib", "acme/lib"))
    for name in ("payroll-fix", "hotfix"):
        git(payroll, "worktree", "add", "--quiet", tree := payroll.with_name(name))
        Session(laptop.folder, name, tree, branch=name).ask("b")
        git(payroll, "worktree", "remove", tree)
    assert arrived(laptop, desktop) == {"public"}

    renamed = payroll.rename(payroll.with_name("hr"))
    git(renamed, "remote", "add", "origin", "git@github.com:acme/hr-tools.git")
    append_turns(laptop.folder, "renamed", "c", project=renamed)
    append_turns(laptop.folder, "cloned", "d", project=checkout(payroll.parent.parent / "elsewhere", "acme/hr-tools"))
    assert arrived(laptop, desktop) == {"public"}
    assert laptop.save("Note", "e", project="hr-tools").local_only
    assert laptop.save("Note", "f", folder=renamed).local_only
    assert arrived(laptop, desktop) == {"public"}


def test_a_path_does_not_cover_another_folder_of_the_same_name(laptop, desktop, payroll, tmp_path):
    laptop.removals.set_local_only(project=str(payroll))
    laptop.chat("namesake", "a", project=checkout(tmp_path / "fun" / "payroll"))
    assert arrived(laptop, desktop) == {"public", "namesake"}


def test_it_is_decided_before_redaction_and_outlasts_the_folder(laptop, desktop, payroll):
    laptop.paths.settings.write_text("[redaction]\npatterns = ['payroll']\n")
    laptop.chat("later", "a", project=payroll)
    assert b"payroll" not in stored_bytes(laptop)
    shutil.rmtree(payroll)
    assert laptop.removals.set_local_only(project="payroll") == 2
    assert arrived(laptop, desktop) == {"public"}


def test_a_rule_that_matches_nothing_names_what_is_near(laptop, payroll):
    assert "Did you mean payroll" in laptop.cli("local-only", "--project", "payrol").stderr


def test_by_default_only_what_is_let_out_leaves(laptop, desktop, payroll):
    laptop.cli("local-only", "--by-default")
    laptop.save("Note", "stays")
    assert arrived(laptop, desktop) == set()
    laptop.cli("local-only", "--off", "--project", "shop")
    preview = laptop.cli("sync", "push", "--dry-run").stdout
    assert "other/shop" in preview and "payroll" not in preview
    desktop.sync.pull()
    assert desktop.everything() == {}
    assert arrived(laptop, desktop) == {"public"}
    laptop.removals.set_local_by_default(local=False)
    assert len(arrived(laptop, desktop)) == 3


@pytest.mark.parametrize("rule", ["payroll", "{folder}", "pay*"])
def test_a_session_that_reaches_into_the_folder_from_elsewhere_stays(laptop, desktop, payroll, rule):
    laptop.removals.set_local_only(project=rule.format(folder=payroll))
    Session(laptop.folder, "above", payroll.parent).ask("raise").edit("payroll/salaries.py", "ALICE = 184000")
    Session(laptop.folder, "apart", payroll.parent).ask("tidy").edit("shop/cart.py", "x = 1")
    moving = Session(laptop.folder, "moving", payroll.parent / "shop").ask("go there")
    assert arrived(laptop, desktop) == {"public", "apart", "moving"}
    moving.say("assistant", "Bob earns 90k", cwd=str(payroll))
    assert (arrived(laptop, desktop), desktop.everything()["moving"]) == ({"public", "apart", "moving"}, ["go there"])


@pytest.mark.parametrize("by_default", [False, True])
def test_lifting_another_rule_lets_nothing_out_whose_evidence_was_forgotten(
    laptop, desktop, tmp_path, scratch_home, by_default
):
    laptop.removals.set_local_only(project="acme/*")
    laptop.chat("named", "salaries", project=checkout(tmp_path / "x", "acme/payroll"))
    laptop.chat("parent", "bonuses", project=tmp_path / "x")
    carry_on(scratch_home, laptop.resume("parent", to="claude-code", folder=checkout(tmp_path / "y")), "more")
    laptop.imports.refresh()
    laptop.removals.forget_conversation("parent")
    laptop.removals.forget_matching("acme")
    for local in (True, False):
        if by_default:
            laptop.removals.set_local_by_default(local=local)
        else:
            laptop.removals.set_local_only(project="other", local=local)
    assert (len(laptop.everything()), arrived(laptop, desktop)) == (2, set())


@pytest.mark.remote("git")
@pytest.mark.long
def test_a_path_covers_old_chats_whose_transcripts_are_gone(repo, tmp_path, caplog):
    old = OldDevice(tmp_path / "old").join(repo)
    sessions = [
        Session(old.folder, "private", checkout(old.folder / "work" / "payroll", "acme/hr")).ask("salaries"),
        Session(old.folder, "unknown", "/srv/gone").ask("carts"),
    ]
    old.do(f"history.imports.agents('claude-code', {str(old.folder)!r}), history.sync.push()")
    for session in sessions:
        session.path.unlink()
    upgraded, desktop = Device(old.folder), Device(tmp_path / "desktop").join(repo)
    upgraded.removals.set_local_only(project=str(old.folder / "work"))
    sync(upgraded, desktop)
    assert set(desktop.everything()) == {"unknown"}
    assert "are unknown, in: gone." in caplog.text


def test_withdrawing_a_project_holds_for_a_resumed_session(laptop, desktop, tmp_path, scratch_home):
    desktop.chat("first", "question", project=(folder := checkout(tmp_path / "payroll")))
    sync(desktop, laptop)
    carry_on(scratch_home, laptop.resume("first", to="claude-code", folder=folder), "more")
    laptop.imports.refresh()
    assert laptop.removals.withdraw(project="payroll").messages == 1
    laptop.imports.refresh()
    assert set(laptop.everything()) == {"first"}
