import shutil

import pytest

from support.chats import append_turns, stored_bytes
from support.devices import sync
from support.sessions import Session, checkout, git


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
