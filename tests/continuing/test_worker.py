"""The worker, in this process and on a clock that the test moves."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from contextsync import worker
from contextsync.importing.service import Imports
from contextsync.library.profile import Profile
from contextsync.library.storage import database
from contextsync.sync import pacing
from contextsync.sync.remote import RefusedError, UnreachableError
from contextsync.worker import leases
from contextsync.worker.jobs import Worker
from contextsync.worker.schedule import Clock, Job, Schedule
from support.chats import append_turns, chatgpt_chat
from support.devices import cli_json
from support.host import CrashError, MemoryRemote
from support.sessions import checkout
from support.systems import needs_posix

pytestmark = pytest.mark.remote("memory")

START = 2_000_000_000


class MovedClock(Clock):
    """Runs each event when its second has come. The worker's tick is stretched, so that hours pass quickly."""

    def __init__(self, events=None, tick=0.1):
        self.elapsed, self.events, self.tick = 0, dict(events or {}), tick

    def now(self):
        return START + self.elapsed

    def sleep(self, seconds):
        self.elapsed += self.tick
        assert self.elapsed < 50_000, "the worker never exits"
        for second in [second for second in self.events if second <= self.elapsed]:
            self.events.pop(second)()


def ask(device, reason=worker.TURN, *more):
    return Path(worker.leave_request(str(device.paths.folder), reason, *more) + worker.NEW)


def run(device, clock=None, first=None):
    Worker(Profile(device.paths), clock := clock or MovedClock()).run(first or ask(device))
    return clock


def turn(device, text):
    append_turns(device.folder, "s1", text)
    ask(device)


def arrived(device):
    device.sync.pull()
    return device.everything().get("s1")


def requests_of(device):
    return [path.suffix for path in (device.paths.folder / worker.FOLDER).glob("*.*")]


@pytest.fixture
def pushes(laptop, desktop, monkeypatch):
    """The seconds at which pushes reach the host, on the clock in `pushes.clock`. `pushes.fault` makes them fail."""

    class Pushes(list):
        clock, fault = None, None

    found, publish = Pushes(), MemoryRemote.publish

    def counting(remote, *arguments):
        found.append(found.clock and round(found.clock.elapsed))
        if found.fault:
            raise found.fault
        if found.clock:  # As a push to a distant host does.
            pacing.note_push(laptop.paths.folder, found.clock.now())
        return publish(remote, *arguments)

    laptop.chat("s1", "first")
    monkeypatch.setattr(MemoryRemote, "publish", counting)
    return found


def test_a_lone_turn_takes_one_import_and_one_connection_and_the_worker_exits(laptop, desktop, pushes, monkeypatch):
    calls = Counter()
    for owner, name in ((Imports, "refresh"), (database, "_connect")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real, name=name: calls.update([name]) or real(*a))
    append_turns(laptop.folder, "s1", "second")
    assert run(laptop).elapsed < 2
    assert (calls, len(pushes), requests_of(laptop)) == ({"refresh": 1, "_connect": 1}, 1, [])
    assert arrived(desktop) == ["first", "second"]


@needs_posix
@pytest.mark.remote("git")
@pytest.mark.parametrize("remote", ["acme/shop", None])
def test_a_lone_turn_starts_at_most_six_git_processes(laptop, desktop, tmp_path, remote):
    laptop.chat("s1", "first", project=(folder := checkout(laptop.folder / "shop", remote)))
    laptop.sync.push()
    append_turns(laptop.folder, "s1", "second", project=folder)
    (tmp_path / "git").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"\n')
    (tmp_path / "git").chmod(0o755)
    command = [sys.executable, "-m", "contextsync.worker", laptop.paths.folder, ask(laptop).with_suffix("")]
    subprocess.run(command, env=os.environ | laptop.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, check=True)
    assert 0 < len((tmp_path / "calls").read_text().splitlines()) <= 6
    assert arrived(desktop) == ["first", "second"]


def test_a_turn_that_is_written_after_its_hook_is_pushed(laptop, desktop, pushes):
    run(laptop, MovedClock({1: lambda: append_turns(laptop.folder, "s1", "late")}))
    assert arrived(desktop) == ["first", "late"]


def test_a_burst_of_turns_is_paced_also_across_workers(laptop, desktop, pushes):
    pushes.clock = MovedClock({n: lambda n=n: turn(laptop, f"turn {n}") for n in range(1, 31)})
    run(laptop, pushes.clock)
    assert pushes == [0, 1, 2, 3, 10, 20, 30]
    turn(laptop, "last")
    run(laptop, pushes.clock)
    assert pushes[7:] == [40] and len(arrived(desktop)) == 32


def test_a_broken_link_is_retried_until_it_returns(laptop, desktop, pushes):
    pushes.fault, pushes.clock = UnreachableError("down"), MovedClock({4000: lambda: delattr(pushes, "fault")}, tick=2)
    run(laptop, pushes.clock)
    gaps = [later - earlier for earlier, later in pairwise(pushes)]
    assert gaps[0] <= 4 and gaps == sorted(gaps) and 60 <= gaps[-1] <= 62
    assert arrived(desktop) == ["first"]


def test_a_refusal_is_retried_for_an_hour(laptop, pushes):
    pushes.fault, pushes.clock = RefusedError("no"), MovedClock(tick=10)
    assert 3600 <= run(laptop, pushes.clock).elapsed < 3700


def test_an_interrupted_or_quiet_turn_is_pushed_and_an_abandoned_one_ends_the_worker(laptop, desktop, pushes):
    transcript = str(append_turns(laptop.folder, "s1"))
    interruption = [{"type": "text", "text": "[Request interrupted by user]"}]
    events = {
        5: lambda: append_turns(laptop.folder, "s1", "Shall I?"),
        100: lambda: append_turns(laptop.folder, "s1", "stop", "Working.", interruption),
    }
    pushes.clock = MovedClock(events, tick=1)
    assert 1900 <= run(laptop, pushes.clock, ask(laptop, worker.PROMPT, "s1", transcript)).elapsed < 1910
    assert pushes == [36, 101] and "stop" in arrived(desktop) and not requests_of(laptop)


@pytest.mark.parametrize("calls", range(7))
def test_the_next_worker_finishes_what_a_killed_one_began(laptop, desktop, repo, calls):
    laptop.chat("s1", "first")
    append_turns(laptop.folder, "s1", "second")
    repo._host.calls_until_crash = calls
    with pytest.raises(CrashError):
        run(laptop)
    run(laptop, first=ask(laptop, worker.WATCH))
    assert arrived(desktop) == ["first", "second"] and not requests_of(laptop)


@pytest.mark.parametrize("change", ["release", "variables"])
def test_a_failing_worker_gives_way_to_another_release_or_other_variables(laptop, desktop, pushes, monkeypatch, change):
    def newcomer():
        if change == "release":
            monkeypatch.setattr(worker, "release", lambda: "later")
        else:
            monkeypatch.setenv("SSH_AUTH_SOCK", "/somewhere")
        waiting.append(ask(laptop, worker.PROMPT))

    pushes.fault, waiting = UnreachableError("down"), []
    assert run(laptop, MovedClock({20: newcomer})).elapsed < 21
    pushes.fault = None
    run(laptop, first=waiting[0])
    assert arrived(desktop) == ["first"]


def test_a_lease_keeps_it_syncing_and_a_dangling_link_does_not_block_the_inbox(laptop, desktop, pushes, monkeypatch):
    holders = {leases.DAEMON}
    monkeypatch.setattr(leases, "held", lambda _: holders)
    laptop.paths.inbox.mkdir()
    (laptop.paths.inbox / "a-link").symlink_to("nowhere")
    (laptop.paths.inbox / "export.json").write_text(json.dumps([chatgpt_chat("c", "dropped")]))
    pushes.clock = MovedClock({100: holders.clear}, tick=1)
    assert run(laptop, pushes.clock, ask(laptop, worker.WATCH)).elapsed == 100
    desktop.sync.pull()
    assert pushes == [0, 60] and desktop.everything().keys() == {"s1", "c"}
    assert "a-link" in laptop.cli("doctor").stdout


def test_unasked_sync_is_debounced_backs_off_and_runs_at_most_once_an_interval():
    def first_due(*, is_busy=False, **fields):
        schedule = Schedule(clock := MovedClock(), **fields)
        for clock.elapsed in range(5000):
            schedule.changed_at = clock.now() if is_busy else schedule.changed_at
            if schedule.is_sync_due(START, 60):
                return clock.elapsed
        return None

    assert first_due() == 60
    assert first_due(changed_at=START + 58) == 63
    assert first_due(is_busy=True) == 120
    assert [first_due(failures=failures) for failures in (1, 2, 99)] == [120, 240, 1800]


def test_a_clock_that_is_set_back_delays_nothing():
    schedule = Schedule(clock := MovedClock())
    schedule.add(Job.PUSH, 5)
    clock.elapsed = -86_400
    assert schedule.take() is None
    clock.elapsed += 5
    assert schedule.take() == Job.PUSH


def test_a_swollen_vault_is_compacted_unasked_and_a_refusal_is_not_tried_again_at_once(
    laptop, desktop, pushes, monkeypatch
):
    monkeypatch.setattr("contextsync.sync.notices._FEWEST_PUSHES_NOTICED", 2)
    monkeypatch.setattr("contextsync.sync.notices._BYTES_PER_PUSH", 10**6)
    laptop.sync.push()
    pushes.fault = RefusedError("no forced pushes")
    for _ in range(2):
        run(laptop)
    assert len(pushes) == 2 and laptop.sync.status().last_error is None and laptop.sync.status().notices
    pushes.fault = None
    os.utime(laptop.paths.folder / "compaction-tried", (0, 0))
    run(laptop)
    assert not laptop.sync.status().notices and arrived(desktop) == ["first"]


def test_embedding_goes_on_until_it_is_done_and_the_status_says_how_far_it_is(laptop, monkeypatch):
    pytest.importorskip("wordllama")
    lowered = []
    monkeypatch.setattr("contextsync.worker.jobs.lower_priority", lambda: lowered.append(True))
    monkeypatch.setattr("contextsync.worker.jobs._EMBEDDING_SECONDS", 0)
    laptop.chat("s1", *(f"turn {number}" for number in range(100)))
    laptop.embed(seconds=0)
    assert "has read 32 of 100 messages" in laptop.cli("sync", "status").stdout
    assert cli_json("sync", "status", env=laptop.env)["embedding"] == {"done": 32, "total": 100}
    run(laptop)
    assert lowered and "has read" not in laptop.cli("sync", "status").stdout
