"""A log that gains a zstandard frame with each write."""

import pytest

from contextsync.sources.compressed import ExpandedLog
from support.chats import texts
from support.logs import append, deepseek_turn


@pytest.fixture
def log(scratch_home):
    return scratch_home / ".dsh/sessions/p/s/session.jsonl.zstd"


def turns(numbers, filler=""):
    return [record for n in numbers for record in deepseek_turn(("user", "assistant")[n % 2], f"turn {n}{filler}")]


def test_one_more_turn_expands_little_more_than_its_end(history, log, monkeypatch):
    append(log, {"type": "session"}, *turns(range(400), " and so on" * 2000))
    history.imports.agents()
    sizes, frames = [], ExpandedLog._frames_from
    monkeypatch.setattr(
        ExpandedLog, "_frames_from", lambda *place: (sizes.append(len(piece)) or piece for piece in frames(*place))
    )
    append(log, *turns([400]))

    assert history.imports.refresh().messages == 1
    assert 0 < sum(sizes) < 400 * 20_000 / 3
    assert history.show("s").total == 401


def test_a_torn_frame_is_read_once_it_is_whole(history, log):
    append(log, *turns(range(3)))
    whole = log.read_bytes()
    log.write_bytes(whole[:-9])
    history.imports.agents()
    assert texts(history, "s") == ["turn 0", "turn 1"]
    log.write_bytes(whole)
    history.imports.refresh()
    assert texts(history, "s") == ["turn 0", "turn 1", "turn 2"]


def test_a_replaced_log_is_read_from_its_start(history, log):
    append(log, {"type": "session", "id": "old"}, *turns(range(40), " and so on" * 2000))
    history.imports.agents()
    log.unlink()
    append(log, {"type": "session", "id": "new"}, *turns(range(60), " and so forth" * 2000))
    history.imports.refresh()
    assert (history.show("old").total, history.show("new").total) == (40, 60)


def test_a_file_that_is_not_compressed_is_named(history, log):
    log.parent.mkdir(parents=True)
    log.write_text('{"type": "session"}\n', encoding="utf-8")
    [problem] = history.imports.agents().unreadable
    assert str(log) in problem and "not compressed" in problem
