"""Forgotten text leaves the library's files, and nothing waits for that."""

import logging
import random
import re
import sqlite3
from contextlib import closing
from itertools import chain

import pytest

from contextsync.hooks.briefing import Briefing
from contextsync.library import checks
from contextsync.library.changes import erasure
from contextsync.library.storage.database import open_library
from support.chats import append_turns, found, stored_bytes
from support.devices import cli


def grow(history, home, rng, chats, rounds):
    """The chats grow alternately, so that pages are split in the middle. Each has words of its own."""
    words = {chat: [] for chat in chats}
    for _ in range(rounds):
        for chat in chats:
            turns = [[f"{chat}zq{rng.getrandbits(24):06x}0" for _ in range(rng.randrange(2, 40))] for _ in range(4)]
            append_turns(home, chat, *(" ".join([*turn, "shared"]) for turn in turns))
            words[chat] += chain(*turns)
        history.imports.agents()
    return words


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL", "INCREMENTAL"])
def test_nothing_is_left_of_what_was_forgotten_and_all_else_is_whole(history, scratch_home, auto_vacuum):
    rng, chats = random.Random(auto_vacuum), [f"{letter}kx" for letter in "abcdefgh"]
    with open_library(history.paths.library) as db:
        db.executescript(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    words = grow(history, scratch_home, rng, chats, 10)
    for chat in rng.sample(chats, 3):
        history.removals.forget_conversation(chat)
        assert not re.search(f"{chat[1:]}zq(?<={chat}zq)".encode(), stored_bytes(history))
        del words[chat]
    with open_library(history.paths.library) as db:
        assert bool(db.execute("PRAGMA auto_vacuum").fetchone()[0]) == (auto_vacuum != "NONE")
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert checks.index_agrees(db)
        for word in chain(*words.values()):
            assert db.execute("SELECT count(*) FROM turn_index(?)", (f'"{word}"',)).fetchone()[0]


def test_a_writer_that_holds_old_pages_does_not_bring_their_remains_back(history, scratch_home):
    grow(history, scratch_home, random.Random(3), ["akx", "bkx", "ckx"], 12)
    with closing(sqlite3.connect(history.paths.library, isolation_level=None)) as other:
        other.execute("SELECT max(text) FROM messages").fetchall()
        history.removals.forget_conversation("bkx")
        other.execute("UPDATE messages SET time = time + 1")
    assert b"bkxzq" not in stored_bytes(history)


def test_forgetting_a_chat_as_large_as_all_the_others_leaves_none_of_its_words(history, scratch_home):
    """FTS5's `optimize` fails this: it takes an index whose segments share one level to be merged already."""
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


def test_searches_and_hooks_answer_without_the_text_while_it_is_being_erased(history, scratch_home, monkeypatch):
    """They run inside the erasure's transaction, so one that waited for it would never return."""
    for name in ("kept", "gone"):
        append_turns(scratch_home, name, f"shared {name}", project=scratch_home / "shop")
    history.imports.agents()
    answers, rebuild = [], erasure.index.rebuild

    def rebuild_and_ask(db, progress):
        rebuild(db, progress)
        history.paths.settings.write_text("[redaction]\npatterns = ['unrelated']\n")
        answers.append(cli("search", "shared", as_process=True).stdout)
        answers.append(Briefing(str(history.paths.folder), "new", str(scratch_home / "shop")).where_left())

    monkeypatch.setattr(erasure.index, "rebuild", rebuild_and_ask)
    history.removals.forget_conversation("gone")
    assert [("shared kept" in answer, "gone" in answer) for answer in answers] == [(True, False)] * 2


def test_an_erasure_reports_its_progress(history, scratch_home, monkeypatch, caplog):
    append_turns(scratch_home, "kept", *map(str, range(30)))
    history.imports.agents()
    monkeypatch.setattr("contextsync.base.streams._BATCH_BYTES", 1010)
    with caplog.at_level(logging.DEBUG, "contextsync.progress"):
        history.removals.forget_conversation(history.save("Note", "text").conversation_id)
    assert [record.percent for record in caplog.records] == [0, 27, 54, 81, 100]
