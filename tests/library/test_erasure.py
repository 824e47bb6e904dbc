"""Erasing in place, as it is done in libraries too large to rewrite at every forget."""

import os
import random
import re
import sqlite3
import sys
from contextlib import closing
from itertools import chain

import pytest

from contextsync import History
from contextsync.library import checks, scrubbing
from contextsync.library.changes import erasure
from contextsync.library.fulltext import index_erasure
from contextsync.library.storage.database import open_library
from support.chats import append_turns, found, stored_bytes

in_place_only = pytest.mark.skipif(not index_erasure.ERASES_IN_PLACE, reason="needs SQLite 3.46.1")


@pytest.fixture
def scrubs(monkeypatch):
    """Treat every library as a large one, and list whether each scrub succeeded."""
    outcomes, scrub = [], scrubbing.scrub
    monkeypatch.setattr(erasure, "_FEWEST_SCRUBBED_PAGES", 0)
    monkeypatch.setattr(erasure, "_MOST_FREE_SHARE", 1)
    monkeypatch.setattr(scrubbing, "scrub", lambda path: outcomes.append(scrub(path)) or outcomes[-1])
    return outcomes


def grow(history, home, rng, chats, rounds):
    """Chats grow in turns, so that pages are split in the middle. Each has words of its own, with a common start."""
    words = {chat: [] for chat in chats}
    for _ in range(rounds):
        for chat in chats:
            turns = [[f"{chat}zq{rng.getrandbits(24):06x}0" for _ in range(rng.randrange(2, 40))] for _ in range(4)]
            append_turns(home, chat, *(" ".join([*turn, "shared"]) for turn in turns))
            words[chat] += chain(*turns)
        history.imports.agents()
    return words


@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_left_of_what_was_forgotten_and_all_else_is_whole(history, scratch_home, scrubs, seed):
    rng, chats = random.Random(seed), [f"{letter}kx" for letter in "abcdefghijkl"]
    words = grow(history, scratch_home, rng, chats, 18)
    for chat in rng.sample(chats, 6):
        history.removals.forget_conversation(chat)
        assert not re.search(f"{chat[1:]}zq(?<={chat}zq)".encode(), stored_bytes(history))
        del words[chat]
    assert scrubs == [True] * 6
    with open_library(history.paths.library) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert checks.index_agrees(db)
        for word in chain(*words.values()):
            assert db.execute("SELECT count(*) FROM turn_index(?)", (f'"{word}"',)).fetchone()[0]


def test_a_writer_that_holds_old_pages_does_not_bring_their_remains_back(history, scratch_home, scrubs):
    grow(history, scratch_home, random.Random(3), ["akx", "bkx", "ckx"], 12)
    with closing(sqlite3.connect(history.paths.library, isolation_level=None)) as other:
        other.execute("SELECT max(text) FROM messages").fetchall()
        history.removals.forget_conversation("bkx")
        other.execute("UPDATE messages SET time = time + 1")
    assert b"bkxzq" not in stored_bytes(history)


def test_a_library_with_changes_in_its_log_is_not_scrubbed(history):
    history.save("Note", "text")
    with closing(sqlite3.connect(history.paths.library, isolation_level=None)) as other:
        other.execute("UPDATE messages SET time = 1")
        assert not scrubbing.scrub(str(history.paths.library))
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert scrubbing.scrub(str(history.paths.library))


def test_when_scrubbing_fails_the_library_is_rewritten(history, scratch_home, scrubs, monkeypatch):
    grow(history, scratch_home, random.Random(0), ["akx", "bkx", "ckx"], 12)
    monkeypatch.setattr("sys.executable", str(scratch_home / "gone"))
    history.removals.forget_conversation("bkx")
    assert scrubs == [False, False]
    assert b"bkxzq" not in stored_bytes(history)


@in_place_only
def test_a_small_forget_leaves_the_index_unmerged_and_a_large_one_merges_it(history, scratch_home):
    def segments():
        with open_library(history.paths.library) as db:
            return db.execute("SELECT count(DISTINCT segid) FROM turn_index_idx").fetchone()[0]

    grow(history, scratch_home, random.Random(0), ["akx", "bkx"], 3)
    append_turns(scratch_home, "long", *["yxwvut " * 2000] * 10)
    history.imports.agents()
    history.removals.forget_conversation("akx")
    assert segments() > 1
    history.removals.forget_conversation("long")
    assert segments() == 1
    assert b"yxwvut" not in stored_bytes(history)
    assert found(history, "shared")


def test_forgetting_a_chat_as_large_as_all_the_others_leaves_none_of_its_words(history, scratch_home):
    """Its deletion pulls every segment down to one level, below those that earlier merges made."""
    rng = random.Random(0)

    def add(chat, count):
        append_turns(scratch_home, chat, " ".join(f"{rng.getrandbits(28):07x}{chat}0" for _ in range(count)), "shared")
        history.imports.agents()

    add("kept", 10_000)
    for chat, count in (("firstq", 5000), ("secondq", 5000), ("thirdq", 15_000)):
        add(chat, count)
        history.removals.forget_conversation(chat)
        assert chat.encode() not in stored_bytes(history)
    assert found(history, "shared") == ["kept"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_library_whose_path_is_not_unicode_is_scrubbed(tmp_path, scrubs):
    history = History(home=tmp_path / os.fsdecode(b"jos\xe9"))
    history.removals.forget_conversation(history.save("Note", "zyxwvut").conversation_id)
    assert (scrubs, b"yxwvut" in stored_bytes(history)) == ([True], False)
