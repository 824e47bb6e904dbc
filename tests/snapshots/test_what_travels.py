import random

import pytest

from contextsync import NotFoundError
from contextsync.base import times
from support import fakes
from support.code import Desk
from support.devices import Device
from support.sessions import git
from support.vaults import snapshot_contents

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]


def test_each_file_that_may_not_travel_is_named_with_its_reason(a, b, repo, monkeypatch):
    monkeypatch.setattr("contextsync.snapshots.capture.MAX_SNAPSHOT_BYTES", 20_000)
    token = fakes.github_token()
    a.device.paths.settings.write_text('[redaction]\npatterns = ["ACME-[0-9]+"]')
    a.device.removals.set_local_only(project=str(a.root / "payroll"))
    a.write(".gitattributes", "*.psd filter=lfs\n").write("fine.py", "PATH = '/home/maria/shop'\n")
    staying = {
        "key.py": (f"TOKEN = '{token}'", "it holds a secret"),
        "utf16.txt": (f"token {token}".encode("utf-16"), "it holds a secret"),
        "dump.bin": (b"\0\0\xff " + token.encode() + b" \0", "it holds a secret"),
        "ticket.md": ("See ACME-4711", "it holds a secret"),
        "config/.env": ("MODE=hush-hush", "it is a place for secrets"),
        "payroll/rates.csv": ("hush-hush", "its path may not leave this device"),
        "CLAUDE.local.md": ("hush-hush", "it is an agent's transcript or memory"),
        ".aider.chat.history.md": ("hush-hush", "it is an agent's transcript or memory"),
        "video.bin": (bytes((5 << 20) + 1), "it is over 5 MiB"),
        "data.bin": (bytes(20_000), "the snapshot would pass 50 MiB"),
        "art.psd": ("hush-hush", "it belongs to Git LFS"),
    }
    for path, (content, _) in staying.items():
        a.write(path, content)
    a.write("staged.py", token).git("add", "staged.py")
    a.write("staged.py", "mended").write("build/out", "hush-hush").write(f"{token}.txt", "").sync()

    assert b.left_behind() == {path: reason for path, (_, reason) in staying.items()} | {
        "[REDACTED:github].txt": "it holds a secret"
    }
    assert b.apply().files == [".gitattributes", "fine.py", "staged.py"]
    assert b.read("fine.py") == a.read("fine.py")
    sent = snapshot_contents(repo, a.device)
    assert b"mended" in sent
    assert [word for word in (token, "hush-hush", "ACME-4711") if word.encode() in sent] == []


@pytest.mark.parametrize("where", ["message", "earlier version"])
def test_a_secret_anywhere_in_unpushed_history_keeps_the_commits_here(a, b, repo, where):
    token = fakes.github_token()
    a.commit(f"Use {token}" if where == "message" else "Start", **{"a.py": "x" if where == "message" else token})
    a.commit("Mend", **{"a.py": "clean"})
    a.sync()
    assert (b.apply().snapshot.commits, b.read("a.py")) == (0, "clean")
    assert token.encode() not in snapshot_contents(repo, a.device)


def test_none_is_taken_until_they_are_on_nor_of_a_checkout_without_a_recent_session(a, b, monkeypatch):
    a.device.snapshots.turn(on=False)
    assert a.edit(1, "x").sync() == 0
    a.device.snapshots.turn(on=True)
    now = times.now()
    with monkeypatch.context() as later:
        later.setattr(times, "now", lambda: now + 31 * times.DAY)
        assert a.sync() == 0
    assert a.sync() == 1


WITHDRAWALS = {
    "off": lambda device: device.snapshots.turn(on=False),
    "local project": lambda device: device.removals.set_local_only(project="shop"),
    "local provider": lambda device: device.removals.set_local_only(provider="claude-code"),
    "local by default": lambda device: device.removals.set_local_by_default(),
    "removed project": lambda device: device.removals.withdraw(project="shop"),
    "local folder": lambda device: device.removals.set_local_only(project=str(device.folder / "shop/inner")),
    "new pattern": lambda device: device.paths.settings.write_text('[redaction]\npatterns = ["hush-h.sh"]'),
}


@pytest.mark.parametrize("withdraw", WITHDRAWALS.values(), ids=WITHDRAWALS)
def test_what_may_no_longer_leave_is_deleted_from_the_vault(a, b, repo, withdraw):
    a.write("inner/plan.md", "hush-hush").sync()
    assert len(b.listed()) == 1
    withdraw(a.device)
    a.sync()
    assert [found.files for found in b.listed() if found.files] == []
    assert b"hush-hush" not in snapshot_contents(repo, a.device)


@pytest.mark.parametrize("remover", ["owner", "other"])
def test_forgotten_text_leaves_every_snapshot_and_its_file_stays_behind_until_it_changes(a, b, repo, remover):
    a.write("notes.md", "the word is marzipan").write("other.py", "1").sync()
    a.write("other.py", "2").sync()
    b.listed()
    desk = a if remover == "owner" else b
    assert desk.device.removals.forget_matching("marzipan").snapshots == 2
    desk.sync()
    assert b"marzipan" not in snapshot_contents(repo, a.device)

    a.sync()
    assert ([found.files for found in b.listed()], b.left_behind()) == (
        [["other.py"]],
        {"notes.md": "it holds text that was forgotten"},
    )
    for device in (a.device, b.device):
        assert not device.removals.forget_matching("marzipan").snapshots
    a.write("notes.md", "no word").sync()
    assert b.apply().files == ["notes.md", "other.py"]


def test_five_are_kept_and_one_goes_once_the_remote_has_its_very_contents(a, b, repo):
    for attempt in range(7):
        a.edit(1, f"attempt {attempt}").sync()
    assert len(b.listed()) == 5
    assert b"attempt 1" not in snapshot_contents(repo, a.device)
    a.commit("Done")
    a.git("push", "--quiet")
    a.sync()
    assert [found.caveat for found in b.listed()] == ["its line has ended"] * 4
    assert b"attempt 6" not in snapshot_contents(repo, a.device)


def test_stashed_work_is_applied_only_by_id_and_goes_by_count_and_never_by_a_clock(a, b, monkeypatch):
    monkeypatch.setattr("contextsync.snapshots.pruning._ENDED_LINES", 2)
    a.edit(1, "x").sync()
    a.git("stash")
    a.sync()
    with pytest.raises(NotFoundError, match="only by its id"):
        b.apply()
    [stashed], now = b.listed(), times.now()
    with monkeypatch.context() as later:
        later.setattr(times, "now", lambda: now + 400 * times.DAY)
        a.sync()
    for attempt in range(2):
        assert stashed in b.listed()
        a.edit(1, f"attempt {attempt}").sync()
        a.git("stash")
        a.sync()
    assert stashed not in b.listed()
    assert b.apply(b.listed()[0].id).applied


def test_a_deleted_checkout_keeps_its_snapshots(a, b):
    a.edit(1, "the only copy").sync()
    a.root.rename(a.root.with_name("elsewhere"))
    a.sync()
    assert b.apply().applied


def test_a_push_costs_what_changed(a, repo):
    noise = random.Random(0)
    for number in range(40):
        a.write(f"data/{number}.bin", noise.randbytes(20_000))
    a.commit("Data")
    a.write("large.bin", noise.randbytes(300_000)).sync()
    for change in (lambda: a.write("data/0.bin", noise.randbytes(20_000)), lambda: a.commit("More")):
        before = repo.side_files("snapshots")
        change()
        a.sync()
        sent = sum(len(data) for name, data in repo.side_files("snapshots").items() if data != before.get(name))
        assert 0 < sent < 25_000


def test_the_library_itself_never_travels(tmp_path, repo, b, origin):
    desk = Desk(Device(tmp_path / "other"), origin)
    inside = Device(desk.root).join(repo, key_store="file")
    inside.snapshots.turn(on=True)
    desk.device = inside
    desk.work_in(desk.root)
    desk.edit(1, "x").sync()
    assert [name for name in b.listed()[0].files if name.startswith("state/")] == []
    assert b.left_behind()["state/profiles/default/key"] == "it is a place for secrets"


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_colleagues_change_to_the_same_file_does_not_count_as_the_work(a, b, is_committed):
    a.edit(1, "mine")
    if is_committed:
        a.commit("Mine")
    a.sync()
    b.edit(20, "a colleague's").commit("Theirs")
    b.git("push", "--quiet")
    a.git("fetch", "--quiet")
    a.git("reset", "--quiet", "--hard", "origin/main")
    a.sync()
    assert [bool(found.caveat) for found in b.listed()] == [True]


def test_commits_that_were_rebased_and_pushed_are_not_kept(a, b):
    a.edit(1, "mine").commit("Mine")
    a.sync()
    b.commit("Theirs", **{"other.py": "a colleague's"})
    b.git("push", "--quiet")
    a.git("pull", "--quiet", "--rebase")
    a.git("push", "--quiet")
    a.sync()
    assert b.listed() == []


def test_a_replaced_checkouts_snapshot_outlasts_an_unrelated_rule(a, b, origin):
    a.edit(1, "the only copy").sync()
    a.root.rename(a.root.with_name("lost"))
    git(a.root.parent, "clone", "--quiet", origin, a.root)
    a.sync()
    a.device.removals.set_local_only(project="/srv/unrelated")
    a.sync()
    assert b.apply(b.listed()[0].id).applied


def test_forgetting_the_latest_does_not_make_an_earlier_one_the_latest(a, b):
    a.edit(1, "old attempt").sync()
    a.edit(1, "final").write("notes.md", "marzipan").sync()
    b.listed()
    b.device.removals.forget_matching("marzipan")
    with pytest.raises(NotFoundError, match="only by its id"):
        b.apply()


@pytest.mark.parametrize("is_imported", [True, False])
def test_memory_that_must_stay_does_not_travel_as_code(a, b, is_imported):
    a.device.removals.set_local_only(provider="memory")
    a.write("AGENTS.md", "marzipan").edit(1, "x")
    if is_imported:
        a.device.imports.refresh()
    a.sync()
    assert b.left_behind() == {"AGENTS.md": "it is an agent's transcript or memory"}


@pytest.mark.parametrize("removal", ["forget", "withdraw"])
def test_memory_that_was_removed_does_not_travel_as_code(a, b, repo, removal):
    a.write("AGENTS.md", "marzipan").edit(1, "x")
    a.device.imports.refresh()
    a.sync()
    [memory] = a.device.conversations(provider="memory")
    if removal == "forget":
        a.device.removals.forget_conversation(memory.key)
    else:
        a.device.removals.withdraw(provider="memory")
    a.sync()
    assert b.left_behind() == {"AGENTS.md": "it is an agent's transcript or memory"}
    assert b"marzipan" not in snapshot_contents(repo, a.device)

    a.commit("Rules for the team", **{"AGENTS.md": "Use tabs."})
    a.sync()
    assert (b.left_behind(), b.listed()[0].commits) == ({}, 1)


def test_forgetting_text_reaches_a_snapshot_that_has_not_been_pulled(a, desktop, repo):
    a.write("notes.md", "the word is marzipan").sync()
    assert desktop.removals.forget_matching("marzipan").snapshots == 1
    desktop.sync.push()
    assert b"marzipan" not in snapshot_contents(repo, a.device)


@pytest.mark.parametrize("is_known_first", [True, False])
def test_a_file_into_which_a_session_repeated_a_secret_stays_behind(a, b, repo, is_known_first):
    value = fakes.noise(20)
    text = f'db = connect("db.internal", "app", "{value}")\n'
    steps = [lambda: a.session.edit("try_db.py", text), lambda: a.session.run("cat .env", f"DB_PASSWORD={value}\n")]
    for step in steps[::-1] if is_known_first else steps:
        step()
        a.device.imports.refresh()
        a.write("try_db.py", text if "try_db.py" in a.session.path.read_text() else "").sync()
    assert b.left_behind() == {"try_db.py": "it holds a secret"}
    a.session.run("mv try_db.py check.py")
    (a.root / "try_db.py").rename(a.root / "check.py")
    a.device.imports.refresh()
    a.sync()
    assert value.encode() not in snapshot_contents(repo, a.device)
    a.write("check.py", 'db = connect("db.internal", "app", settings.password)\n').sync()
    assert b.apply().files == ["check.py"]


def test_a_file_that_is_now_ignored_leaves_the_vault_with_its_last_snapshot(a, repo):
    a.write("feature.py", "work").write("customers.csv", "marzipan").sync()
    a.write(".gitignore", "customers.csv\n")
    for attempt in range(5):
        assert b"marzipan" in snapshot_contents(repo, a.device)
        a.edit(1, f"attempt {attempt}").sync()
    assert b"marzipan" not in snapshot_contents(repo, a.device)
