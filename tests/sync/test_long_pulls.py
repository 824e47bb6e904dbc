"""A pull of several transactions, in which each is unpacked while the one before it is indexed."""

import os
import random
import sys
import threading
from unittest import mock

import pytest

from contextsync import ContextSyncError
from contextsync.library import checks
from contextsync.library.fulltext import index
from contextsync.library.storage.database import open_library, transaction
from contextsync.sync import parcels, pull
from contextsync.sync.shard_chains import Generation
from support.chats import found, stored_bytes
from support.devices import sync
from sync_protocol.shards import Shard

AWKWARD = ["getUserName in C++", "图表 and Łódź 🙂", "before\0after", "\u00ad", 'a "quote" \\u0041', "twice", "twice"]


@pytest.fixture(autouse=True)
def _one_shard_at_a_time(monkeypatch):
    monkeypatch.setattr(parcels, "_PARCEL_BYTES", 1)


def push_chats(device, count):
    for number in range(count):
        device.chat(f"s{number}", f"own{number}word", *AWKWARD)
        sync(device)


def postings(db):
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.terms USING fts5vocab (main, turn_index, instance)")
    return db.execute("SELECT term, doc, offset FROM temp.terms").fetchall()


def test_it_builds_the_same_index_as_any_other_writing(laptop, desktop):
    push_chats(laptop, 3)
    laptop.save("Titled note", "with a heading")
    sync(laptop, desktop)
    assert desktop.everything() == laptop.everything()
    with open_library(desktop.paths.library) as db:
        pulled = postings(db)
        with transaction(db):
            index.rebuild(db)
        assert pulled == postings(db)
    assert {"user", "cplusplu", "图", "lodz", "titl"} <= {term for term, _, _ in pulled}


def test_what_it_indexed_can_be_forgotten(laptop, desktop):
    push_chats(laptop, 3)
    sync(desktop)
    desktop.removals.forget_conversation("s2")
    assert b"own2word" not in stored_bytes(desktop)
    assert found(desktop, "own1word")
    with open_library(desktop.paths.library) as db:
        assert checks.index_agrees(db)


def test_a_failure_while_unpacking_keeps_what_came_before_and_the_next_pull_goes_on(laptop, desktop, monkeypatch):
    push_chats(laptop, 4)
    records = Shard.records

    def failing(shard):
        if "own2word" in repr(unpacked := records(shard)):
            raise ContextSyncError("No more memory.")
        return unpacked

    with monkeypatch.context() as patch:
        patch.setattr(Shard, "records", failing)
        with pytest.raises(ContextSyncError, match="No more memory"):
            desktop.sync.pull()
    assert len(desktop.everything()) == 2
    desktop.sync.pull()
    assert desktop.everything() == laptop.everything()


@pytest.mark.skipif(sys.platform == "win32", reason="SQLITE_TMPDIR is for Unix")
def test_it_writes_no_page_to_the_temporary_folder(laptop, desktop, tmp_path):
    """SQLite unlinks its files at once, which leaves only the folder's time to show that there was one."""
    rng = random.Random(0)
    for number in range(3):
        laptop.chat(f"s{number}", *(rng.randbytes(100_000).hex(" ", 4) for _ in range(30)))
        sync(laptop)
    (temporary := tmp_path / "temporary").mkdir()
    os.utime(temporary, (0, 0))
    desktop.cli("sync", "pull", env={"SQLITE_TMPDIR": str(temporary)})
    assert len(desktop.everything()) == 3
    assert temporary.stat().st_mtime == 0


def test_short_messages_fill_a_parcel_by_all_that_they_weigh(laptop, desktop, monkeypatch):
    for number in range(3):
        laptop.chat(f"s{number}", *["ok"] * 50)
        sync(laptop)
    monkeypatch.setattr(parcels, "_PARCEL_BYTES", 2000)
    with mock.patch.object(pull, "writing", wraps=pull.writing) as transactions:
        desktop.sync.pull()
    assert transactions.call_count == 3


def test_git_runs_only_in_the_thread_that_ctrl_c_reaches(laptop, desktop, monkeypatch):
    push_chats(laptop, 3)
    threads, opened = [], Generation.open

    def watched(generation, paths):
        for shard in opened(generation, paths):
            threads.append(threading.current_thread())
            yield shard

    monkeypatch.setattr(Generation, "open", watched)
    desktop.sync.pull()
    assert len(threads) >= 3
    assert set(threads) == {threading.current_thread()}
