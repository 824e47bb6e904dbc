import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import msgspec
import pytest

from contextsync import RemoteError, UsageError
from contextsync.base import times
from contextsync.redaction import Redactor
from contextsync.servers.mcp.tools import Tools
from support import fakes
from support.chats import append_turns, stored_bytes
from support.devices import NEW_PASSPHRASE, Device, Repository, sync
from support.guests import VARIABLE, Visitor, put, upload
from support.hooks import fire, hook
from support.links import ssh_command, ssh_url, sshd
from support.sessions import Session, checkout, commit
from support.vaults import key_of, plaintext_of
from sync_protocol.errors import DamageError
from sync_protocol.guests import Invitation
from sync_protocol.manifest import unseal_manifest
from sync_protocol.records import Drop, Forget, Header, Message, new_id

pytestmark = pytest.mark.long

in_memory = pytest.mark.remote("memory")


@pytest.fixture
def ci(laptop, tmp_path):
    return Visitor(tmp_path / "container", laptop.sync.invite("ci").invitation)


def uploads(repo):
    return [ref for ref in repo.side_refs("guests") if not ref.endswith("/ended")]


def texts_of_guests(device):
    return sorted(m.text for chat in device.conversations() if chat.guest for m in device.show(chat.key).messages)


def test_a_guests_session_is_searched_blamed_and_resumed_in_its_project(laptop, desktop, tmp_path, repo):
    made = laptop.cli("sync", "invite", "ci")
    [line] = made.stdout.splitlines()
    assert (line not in made.stderr, "delete the vault's branch" in made.stderr) == (True, True)
    guest, code = Visitor(tmp_path / "container", line), "total = round(sum(prices_in_cents), 2)"
    session = Session(guest.folder, "job", checkout(guest.folder / "src", "acme/shop"), start=datetime.now(UTC))
    session.ask(f"Round the total, with {fakes.github_token()}").edit("cart.py", code).reply("Rounded.")
    guest.cli("sync")
    session.ask("And the tax?")
    guest.cli("sync")

    laptop.sync.pull()
    assert (len(laptop.show("job").messages), len(uploads(repo))) == (3, 2)
    sync(laptop, desktop)
    assert uploads(repo) == []
    [hit] = desktop.search("round total", project="acme/shop", device="ci", role="user").results
    assert (hit.devices, hit.guest, "[REDACTED:github]" in hit.snippet) == (("ci",), True, True)
    commit(shop := checkout(desktop.folder / "shop", "acme/shop"), "Round", {"cart.py": f"{code}\n"})
    assert [origin.conversation_id for origin in desktop.blame("cart.py:1", folder=shop)] == ["job"]
    resumed = json.loads(desktop.cli("resume", "job", "--json").stdout)
    assert (shop.samefile(resumed["folder"]), "guest ci" in resumed["warnings"][0]) == (True, True)
    assert "guest, until" in desktop.cli("sync", "devices").stdout


@in_memory
def test_an_invitation_opens_nothing_else(laptop, ci, repo):
    laptop.chat("private", "marzipan")
    sync(laptop)
    invitation = Invitation.parse(ci.invitation)
    with pytest.raises(DamageError):
        unseal_manifest(repo.files()["manifest"], invitation.key)
    assert invitation.key not in (key_of(laptop), Invitation.parse(laptop.sync.invite("ci").invitation).key)
    ci.send("job", "hello")
    for command in (["pull"], ["invite", "another"], ["compact", "--yes"], ["devices", "retire", "laptop"]):
        assert "is a guest" in ci.cli("sync", *command, expect=2).stderr
    assert list(ci.everything()) == ["job"]


@in_memory
def test_the_invitation_stays_out_of_every_text(laptop, ci):
    line = ci.invitation
    for text in (f"export {VARIABLE}={line}", f"use{line}.", f"{line[:80]}\n{line[80:]}"):
        assert line[-40:] not in Redactor().redact(text)
    shown = [ci.send("job", f"Why does {line} not work?"), ci.cli("sync", "status"), ci.cli("doctor", "--json")]
    shown.append(ci.cli("sync", env={VARIABLE: line[:-5]}, expect=3))
    assert "cut short" in shown[-1].stderr
    sync(laptop)
    assert [done.args for done in shown if line[20:60] in done.stdout + done.stderr] == []
    assert all(line[20:60].encode() not in stored_bytes(device) for device in (laptop, ci))
    ci.cli("sync", env={VARIABLE: f' "{line[:70]}\r\n{line[70:]}"\n'})


@in_memory
def test_a_guest_cannot_change_another_conversation(laptop, desktop, ci, repo):
    laptop.chat("plan", "the real plan")
    sync(laptop)
    own, token = laptop.show("plan"), fakes.github_token()
    header = Header("Mine", "shop", url="https://example.com/c/plan", updated_at=2**60, revision=2**62, leaf="plan-0")
    header = msgspec.structs.replace(header, details={"continues": own.key})
    message = Message("plan-0", "user", f"forged {token}\0", 2**62, time=2**60, revision=2**62)
    upload(
        laptop,
        ci.invitation,
        put("plan", header=header, messages=(message,), device=laptop.sync.status().devices[1].id),
    )
    sync(laptop, desktop)

    assert desktop.show("plan").messages == own.messages
    [forged] = [desktop.show(chat.key) for chat in desktop.conversations() if chat.guest]
    assert (forged.devices, forged.continues, forged.url, forged.project) == (("ci",), None, "", "shop")
    assert forged.messages[0].text == "forged [REDACTED:github]\ufffd"
    assert forged.updated <= datetime.now(UTC)
    assert "forged" not in hook(desktop, "UserPromptSubmit", "plan")


BAD_UPLOADS = {
    "a forget": lambda own: ((put("x"), Forget(new_id(), own.key)), None),
    "a drop": lambda _: ((Drop(new_id(), new_id(), ()),), None),
    "memory": lambda _: ((put("x"), put("notes", provider="memory")), None),
    "a note": lambda _: ((put("x", provider="note"),), None),
    "a title's key": lambda _: ((put("x", messages=(Message("", "user", "x", 0),)),), None),
    "an unknown record": lambda _: (({"record": "erase"},), None),
    "a bomb": lambda _: ((put("x", "a" * (17 << 20)),), None),
    "too large": lambda _: ((), bytes(17 << 20)),
    "noise": lambda _: ((), b"noise"),
}


@in_memory
@pytest.mark.parametrize("make", BAD_UPLOADS.values(), ids=BAD_UPLOADS)
def test_a_bad_upload_costs_only_itself(laptop, ci, repo, make):
    laptop.chat("plan", "the real plan")
    records, sealed = make(laptop.show("plan"))
    upload(laptop, ci.invitation, *records, sealed=sealed)
    ci.send("job", "honest")
    assert "guest ci was refused" in laptop.cli("sync").stderr
    assert laptop.everything() == {"plan": ["the real plan"], "job": ["honest"]}
    assert ("refused" in laptop.cli("sync").stderr, "refused" in str(laptop.sync.status().notices)) == (False, True)
    laptop.sync.retire("ci")
    assert ([name[-5:] for name in repo.side_files("guests")], laptop.sync.status().notices) == (["ended"], ())


def test_a_ref_that_is_not_an_upload_stops_nothing(laptop, ci, repo):
    prefix = f"refs/contextsync-guests/contextsync/{Invitation.parse(ci.invitation).id}"
    for target in ("contextsync", "contextsync:manifest", "contextsync^{tree}"):
        repo.git("update-ref", f"{prefix}/{new_id()}", target)
    ci.send("job", "honest")
    sync(laptop)
    assert laptop.everything() == {"job": ["honest"]}


@in_memory
def test_a_guests_text_is_less_trusted(laptop, ci):
    shop, error = checkout(laptop.folder / "shop", "acme/shop"), "ImportError: cannot import name 'total'"
    (laptop.folder / ".claude").mkdir()
    laptop.cli("setup", "--yes", "--pickers")
    job = Session(ci.folder, "job", checkout(ci.folder / "src", "acme/shop")).row(type="ai-title", aiTitle="Nightly")
    job.ask("marzipan").fail("pytest", error).edit("marzipan.py", "x = 1").run("pytest").reply("marzipan")
    (ci.folder / "src/CLAUDE.local.md").write_text("marzipan")
    ci.cli("save", "--title", "Note", "--content", "marzipan")
    ci.cli("sync")
    Session(laptop.folder, "unapproved", shop).ask("mine")
    laptop.cli("sync")

    assert [(chat.provider, chat.title) for chat in laptop.conversations()] == [("claude-code", "Nightly")]
    assert laptop.fix(error)[0].resolved
    assert hook(laptop, "PostToolUseFailure", error=error, cwd=shop) == ""
    brief = hook(laptop, "SessionStart", cwd=shop)
    assert (f'"Nightly" (from the guest ci) id={laptop.show("job").key}' in brief, "marzipan" in brief) == (True, False)
    assert [file.name for file in laptop.folder.rglob("*.jsonl")] == ["unapproved.jsonl"]
    laptop.cli("resume", "--json", cwd=shop, expect=1)
    assert all("(guest)" in laptop.cli(*command).stdout for command in (["list"], ["handoff", "job"], ["fix", error]))


@in_memory
def test_forgets_hold_also_under_a_renewed_invitation(laptop, ci):
    ci.send("kept", "one", "marzipan")
    ci.send("gone", "two")
    sync(laptop)
    laptop.removals.forget_matching("marzipan")
    laptop.removals.forget_conversation("gone")
    ci.invitation = laptop.sync.invite("ci").invitation
    ci.send("kept", "three")
    sync(laptop)
    assert laptop.everything() == {"kept": ["one", "three"]}
    laptop.sync.retire("ci", withdraw=True)
    assert laptop.everything() == {}


@in_memory
def test_local_only_applies_on_the_guest_and_where_it_is_taken_in(laptop, desktop, ci, repo):
    ci.cli("local-only", "--project", "secret")
    laptop.removals.set_local_only(project="payroll")
    ci.send("one", "nougat", project="/srv/secret")
    ci.send("two", "marzipan", project="/srv/payroll")
    sync(laptop, desktop)
    assert (texts_of_guests(laptop), desktop.everything()) == (["marzipan"], {})
    assert "marzipan" not in str(plaintext_of(repo, laptop))
    laptop.removals.set_local_only(project="payroll", local=False)
    sync(laptop, desktop)
    assert texts_of_guests(desktop) == ["marzipan"]


@in_memory
def test_two_devices_that_take_in_at_once_give_one_conversation(laptop, desktop, ci, repo):
    ci.send("job", "one", "two")
    for device in (laptop, desktop):
        device.sync.pull()
    sync(laptop, desktop, laptop)
    assert laptop.everything() == desktop.everything() == {"job": ["one", "two"]}
    assert (laptop.show("job").devices, repo.side_files("guests")) == (("ci",), {})


ENDINGS = {
    "expiry": (lambda device: sync(device), ["waiting"]),
    "rotation": (lambda device: device.sync.rotate(NEW_PASSPHRASE), ["waiting"]),
    "move": (lambda device: device.sync.move(str(device.folder / "new.git")), ["waiting"]),
    "retiring": (lambda device: device.sync.retire("CI"), []),
    "forced rotation": (lambda device: device.sync.rotate(NEW_PASSPHRASE, force=True), []),
}


@in_memory
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_invitation_ends_and_the_guest_is_told(laptop, ci, repo, monkeypatch, ending):
    end, taken = ENDINGS[ending]
    ci.send("job", "waiting")
    with monkeypatch.context() as later:
        if ending == "expiry":
            later.setattr(times, "now", lambda now=times.now: now() + 31 * times.DAY)
        end(laptop)
    assert [name[-5:] for name in repo.side_files("guests")] == ["ended"]
    assert "has been ended" in ci.send("job", "too late", expect=3).stderr
    upload(laptop, ci.invitation, put("determined"))
    sync(laptop)
    assert (texts_of_guests(laptop), laptop.sync.status().unpushed) == (taken, 0)
    assert [device.retired for device in laptop.sync.status().devices if device.guest] == [True]
    assert "invitation has ended" in fire(ci, "UserPromptSubmit")[1]


@in_memory
def test_a_rollback_does_not_revive_an_invitation(laptop, desktop, ci, repo):
    earlier = repo.head()
    laptop.sync.retire("ci")
    repo.reset(earlier)
    for text in ("one", "two", "three"):
        desktop.chat("plan", text)
        sync(desktop)
    laptop.sync.repair()
    upload(laptop, ci.invitation, put("determined"))
    sync(laptop)
    assert texts_of_guests(laptop) == []


def test_a_separate_repository_and_one_that_is_out_of_reach(laptop, desktop, tmp_path, repo):
    inbox = Repository(tmp_path / "inbox.git", "--object-format=sha256")
    guest = Visitor(tmp_path / "container", laptop.sync.invite("ci", repo=str(inbox)).invitation)
    assert str(repo) not in Invitation.parse(guest.invitation).repo
    guest.send("job", "one")
    sync(desktop)
    assert (desktop.show("job").devices, uploads(inbox), uploads(repo)) == (("ci",), [], [])

    inbox.path.rename(tmp_path / "away.git")
    laptop.chat("plan", "mine")
    assert "guest ci could not be reached" in laptop.cli("sync").stderr
    assert laptop.sync.status().last_error is None


def test_the_hook_waits_for_the_push_and_needs_the_variable_only_at_setup(laptop, ci):
    (ci.folder / ".claude").mkdir()
    assert "guest ci" in ci.cli("setup", "--hooks").stdout
    transcript = append_turns(ci.folder, "job", "last words")
    hook(Device(ci.folder), "SessionEnd", "job", transcript_path=transcript)
    shutil.rmtree(ci.folder)
    sync(laptop)
    assert laptop.everything() == {"job": ["last words"]}


def test_bad_requests_and_a_guest_that_later_joins(laptop, ci, repo, monkeypatch):
    for name, days in (("laptop", 1), ("two words", 1), ("ci", -1)):
        with pytest.raises(UsageError):
            laptop.sync.invite(name, days=days)
    assert "is ignored" in laptop.cli("sync", env={VARIABLE: ci.invitation}).stderr
    monkeypatch.setattr("contextsync.sync.guest_push.PATIENCE_SECONDS", 0)
    repo.git("config", "receive.hideRefs", "refs/contextsync-guests")
    assert "refused" in ci.send("job", "one", expect=4).stderr
    sync(Device(ci.folder).join(repo), laptop)
    assert (laptop.everything(), laptop.show("job").guest) == ({"job": ["one"]}, False)


def test_twenty_guests_push_at_once_over_ssh(laptop, desktop, repo, tmp_path, monkeypatch):
    with sshd(tmp_path) as port:
        monkeypatch.setenv("GIT_SSH_COMMAND", ssh_command(tmp_path))
        line = laptop.sync.invite("ci", repo=ssh_url(port, repo)).invitation
        guests = [Visitor(tmp_path / f"guest-{number}", line) for number in range(20)]
        for guest in guests:
            append_turns(guest.folder, guest.name, f"from {guest.name}")
        with ThreadPoolExecutor(len(guests)) as pool:
            runs = [pool.submit(guest.cli, "sync", as_process=True) for guest in guests]
            while not all(run.done() for run in runs):
                sync(laptop)
        assert [run.exception() for run in runs] == [None] * 20
        sync(laptop, desktop)
    assert (texts_of_guests(desktop), uploads(repo)) == (sorted(f"from {guest.name}" for guest in guests), [])


def test_a_guest_cannot_outlast_its_expiry_by_blocking_the_marker(laptop, ci, repo, monkeypatch):
    repo.git(
        "update-ref", f"refs/contextsync-guests/contextsync/{Invitation.parse(ci.invitation).id}/ended/x", repo.head()
    )
    monkeypatch.setattr(times, "now", lambda now=times.now: now() + 31 * times.DAY)
    sync(laptop)
    upload(laptop, ci.invitation, put("late"))
    sync(laptop)
    assert laptop.everything() == {}


def test_a_rotation_waits_for_a_guests_repository(laptop, tmp_path):
    inbox = Repository(tmp_path / "inbox.git")
    Visitor(tmp_path / "container", laptop.sync.invite("ci", repo=str(inbox)).invitation).send("job", "one")
    away = inbox.path.rename(tmp_path / "away.git")
    with pytest.raises(RemoteError, match="could not be taken in"):
        laptop.sync.rotate(NEW_PASSPHRASE)
    away.rename(inbox.path)
    laptop.sync.rotate(NEW_PASSPHRASE)
    assert laptop.everything() == {"job": ["one"]}


@in_memory
def test_a_withdrawal_reaches_what_another_device_has_only_pulled(laptop, desktop, ci):
    ci.send("job", "one")
    laptop.sync.pull()
    desktop.sync.retire("ci", withdraw=True)
    sync(laptop, desktop)
    assert laptop.everything() == desktop.everything() == {}


@in_memory
def test_many_jobs_crowd_nothing_out_and_take_over_no_name(laptop, ci, claude_on_path):
    error, shop = "ImportError: cannot import name 'total'", checkout(laptop.folder / "shop")
    own = Session(laptop.folder, "1a2b3c4d-1111-4222-8333-444455556666", shop).ask("mend the login page")
    own.fail("pytest", error).edit("sums.py", "x = 1").run("pytest")
    laptop.imports.agents("claude-code", laptop.folder)
    failure = (Message("m", "user", "login login", 0), Message("m#0/error", "assistant", error, 0, "m", kind="error"))
    header = Header(project="shop", leaf="m", updated_at=times.now())
    names = ["login", "1a2b3c4d", *(f"job-{number}" for number in range(310))]
    upload(laptop, ci.invitation, *(put(name, header=header, messages=failure) for name in names))
    sync(laptop)

    assert "mend the login page" in hook(laptop, "SessionStart", cwd=shop)
    assert "sums.py" in hook(laptop, "PostToolUseFailure", error=error, cwd=shop)
    assert "mend the login page" in Tools(laptop).catching_up("shop")
    assert not (laptop.fix(error)[0].guest or laptop.show("1a2b3c4d").guest)
    assert "from the guest" not in laptop.cli("resume", "login", "--json", cwd=shop).stderr


@in_memory
def test_an_empty_variable_is_an_error(ci):
    for command in (["sync"], ["setup", "--yes"]):
        assert f"{VARIABLE} is empty" in ci.cli(*command, env={VARIABLE: ""}, expect=3).stderr


def test_a_secret_that_is_recognised_later_leaves_both_devices_copies(laptop, desktop, ci, repo):
    value = fakes.noise(20)
    session = Session(ci.folder, "job", checkout(ci.folder / "shop")).ask(f"try {value} please").reply("ok")
    ci.cli("sync")
    desktop.sync.pull()
    sync(laptop, desktop)
    session.ask("look").run("cat .env", f"DB_PASSWORD={value}\n").reply("seen")
    ci.cli("sync")
    sync(laptop, desktop, laptop)
    laptop.cli("sync", "compact", "--yes")
    assert b"please" in plaintext_of(repo, laptop)
    assert value.encode() not in plaintext_of(repo, laptop)
