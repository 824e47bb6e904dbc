"""The stored verdict is the same wherever it is shown, and every profile uses the same evidence."""

import pytest

from contextsync import History
from contextsync.hooks.briefing import Briefing
from support.devices import Device, cli, cli_json, sync
from support.releases import OldDevice
from support.sessions import Session, carry_on, checkout

pytestmark = pytest.mark.remote("memory")


def test_show_and_the_dry_run_say_why(laptop, desktop, scratch_home):
    payroll, shop = checkout(scratch_home / "work" / "payroll"), checkout(scratch_home / "shop")
    Session(scratch_home, "reaching", shop).ask("compare").run(f"ls '{payroll}'")
    Session(scratch_home, "apart", shop).ask("tidy")
    laptop.imports.agents()
    laptop.removals.set_local_only(project=str(payroll))
    sync(laptop, desktop)

    reason, env = "It touched ~/work/payroll, which is local-only.", {"CONTEXTSYNC_HOME": str(laptop.paths.home)}
    assert reason in cli("show", "reaching", env=env).stdout
    assert reason in cli("sync", "push", "--dry-run", env=env).stdout
    assert cli_json("show", "reaching", env=env)["verdict"] == {
        "profile": "default",
        "may_leave": False,
        "reason": reason,
        "is_cut": True,
    }
    assert laptop.show("apart").verdict.may_leave
    assert desktop.show("apart").verdict is None


def test_a_session_that_turns_private_is_cut_with_a_notice(laptop, desktop, scratch_home):
    laptop.removals.set_local_only(project="~/payroll")
    session = Session(scratch_home, "s1", checkout(scratch_home / "shop")).ask("tidy")
    laptop.imports.agents()
    sync(laptop, desktop)
    assert (set(desktop.everything()), laptop.notices()) == ({"s1"}, ())
    session.call("mcp__new__tool", {"anything": ["~/payroll/pay.csv"]}).reply("Bob earns 90k")
    sync(laptop, desktop)
    assert (set(laptop.everything()), desktop.everything()) == ({"s1"}, {"s1": ["tidy"]})
    assert "new turns stay on this device" in Briefing(str(laptop.paths.folder), "s1", "/").news()[1]


def test_notes_and_resumed_sessions_stay_with_the_profile_of_their_folder(laptop, desktop, scratch_home):
    api, shop = checkout(scratch_home / "work" / "api"), checkout(scratch_home / "shop")
    Session(scratch_home, "w1", api).ask("salaries")
    work = History("work", home=laptop.paths.home)
    work.imports.agents(folders=[scratch_home / "work"])
    laptop.imports.agents(all_future=True)
    note = laptop.save("Note", "bonuses", folder=api)
    carry_on(scratch_home, resumed := work.resume("w1", to="claude-code", folder=shop), "more")
    sync(laptop, desktop)

    assert desktop.everything() == {}
    assert [laptop.show(name).verdict.profile for name in (note.conversation_id, resumed.session_id)] == ["work"] * 2


def test_a_private_session_is_told_only_in_its_own_checkout(history, scratch_home):
    private, namesake = checkout(scratch_home / "work" / "api"), checkout(scratch_home / "hobby" / "api")
    Session(scratch_home, "w1", private).ask("the salaries of everyone")
    history.imports.agents()
    history.removals.set_local_only(project=str(private))
    told = [
        Briefing(str(history.paths.folder), str(folder), str(folder)).where_left() for folder in (private, namesake)
    ]
    assert ["salaries" in text for text in told] == [True, False]


@pytest.mark.remote("git")
@pytest.mark.long
@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_an_upgrade_withdraws_only_on_evidence_and_removes_nothing(repo, tmp_path, monkeypatch, release):
    old = OldDevice(tmp_path / "old", release).join(repo)
    shop, payroll = checkout(old.folder / "shop"), checkout(old.folder / "payroll")
    Session(old.folder, "private", payroll).ask("salaries")
    Session(old.folder, "grepped", shop).ask("search").call("Grep", {"pattern": "x", "glob": f"{payroll}/*.csv"}).reply(
        "90k"
    )
    deleted = [
        Session(old.folder, "gone", shop).ask("carts").run("ls src"),
        Session(old.folder, "reached", shop).ask("compare").run("cd ~/payroll && ls"),
    ]
    old.do("history.imports.agents(), history.removals.set_local_only(project='payroll'), history.sync.push()")
    sync(desktop := Device(tmp_path / "desktop").join(repo))
    assert set(desktop.everything()) == {"grepped", "gone", "reached"}
    for session in deleted:
        session.path.unlink()

    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(old.folder))
    upgraded = Device(old.folder)
    assert "Withdrawn from the vault" in upgraded.cli("list").stderr
    sync(upgraded, desktop)
    assert desktop.everything() == {"gone": ["carts"], "grepped": ["search"]}
    assert set(upgraded.everything()) == {"private", "grepped", "gone", "reached"}
