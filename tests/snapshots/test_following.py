"""Hand edits travel by themselves, and a session finds the code in place."""

import pytest

from contextsync import hooks, worker
from contextsync.worker.jobs import Worker
from contextsync.worker.schedule import Clock

pytestmark = pytest.mark.remote("memory")


@pytest.fixture
def fire(b, monkeypatch):
    monkeypatch.setattr(worker, "wake", lambda *_: None)
    b.device.snapshots.turn(on=True, follow=True)

    def fire(name, session="one", **fields):
        b.device.sync.pull()
        event = {"hook_event_name": name, "session_id": session, "cwd": str(b.root), **fields}
        return hooks._answer(event, str(b.device.paths.folder))

    return fire


def test_a_continued_session_finds_the_code_and_an_undo_stands(a, b, fire):
    a.commit("Pushed", **{"pushed.py": "1"})
    a.git("push", "--quiet")
    a.edit(1, "x").sync()
    before = b.state()
    assert all("brought up to date with laptop" in text for text in fire("SessionStart", source="resume"))
    assert (b.state(), b.sync()) == (a.state(), 0)
    b.undo()
    fire("UserPromptSubmit")
    assert b.state() == before
    a.edit(1, "y").sync()
    fire("UserPromptSubmit")
    assert b.state() == a.state()


@pytest.mark.parametrize("obstacle", ["off", "own work", "branch", "flagged", "taken back", "another session"])
def test_it_is_skipped_whenever_a_person_should_decide(a, b, fire, obstacle):
    a.edit(1, "x").sync()
    fire("SessionStart")
    match obstacle:
        case "off":
            b.device.snapshots.turn(on=True, follow=False)
        case "own work":
            b.write("mine.py", "1")
        case "branch":
            a.git("switch", "--quiet", "-c", "other")
        case "flagged":
            a.write(".claude/settings.json", "{}")
        case "taken back":
            a.git("stash")
        case "another session":
            fire("UserPromptSubmit", "two")
    a.write("next.py", "1").sync()
    before = b.state()
    assert ("is not in this checkout" in fire("UserPromptSubmit")[1], b.state()) == (True, before)
    if obstacle == "another session":
        fire("Stop", "two")
        fire("UserPromptSubmit")
        assert b.state() == a.state()


def test_the_worker_sends_a_hand_edit_and_leaves_four_hours_later(a, b, monkeypatch):
    class Hurried(Clock):
        ahead = 0

        def now(self):
            return super().now() + self.ahead

        def sleep(self, _):
            self.ahead += 5 if self.ahead < 60 else 1800
            if self.ahead == 30:
                a.edit(1, "by hand")

    request = worker.leave_request(str(a.device.paths.folder), worker.TURN)
    Worker(a.device._profile, clock := Hurried()).run(a.root / (request + worker.NEW))
    assert 4 * 3600 <= clock.ahead < 5 * 3600
    assert (b.apply().applied, b.state()) == (True, a.state())
