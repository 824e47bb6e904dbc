"""A long import reads everything first, and is then stored in batches."""

import io
from itertools import count

import msgspec
import pytest
from msgspec.structs import replace

from contextsync import History
from contextsync.base import streams
from contextsync.importing.spool import Spool
from contextsync.library import checks
from contextsync.library.changes import erasure
from contextsync.library.changes.writer import writing
from contextsync.library.storage.database import open_library
from contextsync.library.storage.rows import LOCAL_ONLY
from contextsync.redaction.repeats import KnownValues
from contextsync.sources.agents.claude_code import ClaudeCode
from contextsync.sources.located import LocatedAgent
from support import fakes
from support.chats import append_turns, chatgpt_chat, found, stored_bytes, texts, write_export
from support.devices import sync
from support.sessions import Session, checkout
from sync_protocol.records import ConversationKey, Header, Message, Put, new_id

pytestmark = pytest.mark.remote("memory")


@pytest.fixture
def tiny_batches(monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_BYTES", 1)


@pytest.mark.parametrize("source", ["agent", "agent in subprocesses", "export"])
def test_a_secret_that_is_found_last_never_enters_the_library(history, scratch_home, monkeypatch, tiny_batches, source):
    value = fakes.noise(20)
    said, showing = f"Try /srv/{value.swapcase()}/cache there", f"Use DB_PASSWORD={value} now"
    monkeypatch.setattr(erasure, "request", None)
    if source == "export":
        chats = chatgpt_chat("a", said, title=value), chatgpt_chat("z", showing)
        history.imports.path(write_export(scratch_home / "export", *chats))
    else:
        if source != "agent":
            monkeypatch.setattr("contextsync.importing.agent_import._WORTH_A_SECOND_PROCESS_BYTES", 0)
        Session(scratch_home, "a").ask(said).run(f"deploy {value}").edit("notes.txt", value)
        Session(scratch_home, "z").ask(showing)
        history.imports.agents()
    assert texts(history, "a")[0] == "Try /srv/[REDACTED:repeated]/cache there"
    assert value[4:].lower().encode() not in stored_bytes(history).lower()


def test_the_spool_holds_nothing_readable(tmp_path):
    file = io.BytesIO()
    Spool(file, tmp_path, msgspec.msgpack.Decoder(str)).add("a private remark")
    assert len(file.getvalue()) > 16 and b"private" not in file.getvalue()


def test_any_number_of_values_is_looked_for_as_plain_text():
    known, values = KnownValues(), [f"{number}.*é\\(x{number}" for number in range(1000, 2200)]
    known.add(set(values[:1]))
    assert known.present_in(values[-1]) == []
    known.add(set(values))
    assert known.present_in(f"A{values[0].upper()} 1001zé(x1001 {values[-1]}") == [values[0], values[-1]]


def test_progress_rises_through_reading_and_storing(history, scratch_home, tiny_batches):
    for name in "abc":
        append_turns(scratch_home, name, "words")
    steps = []
    history.imports.agents(progress=lambda done, total: steps.append(6 * done / total))
    assert steps == [1, 2, 3, 4, 5, 6]


def test_batches_of_any_size_give_a_sound_index_on_both_devices(laptop, desktop, monkeypatch, tiny_batches):
    monkeypatch.setattr("sync_protocol.shards.TARGET_SHARD_BYTES", 500)
    for number in range(8):
        append_turns(laptop.folder, f"s{number}", f'parseHeader "{number}" \\ 東京 😀', "C++ it is")
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    for device in (laptop, desktop):
        assert [len(found(device, word)) for word in ("header", "東京", "c++")] == [8, 8, 8]
        with open_library(device.paths.library) as db:
            assert checks.is_intact(db) and checks.index_agrees(db)


def test_words_after_a_nul_are_indexed(history):
    history.save("Begin", "So that there is a library.")
    put = Put(new_id(), new_id(), ConversationKey("pi", "s"), 99, Header(), (Message("m", "user", "one\0zebra", 0),))
    with open_library(history.paths.library) as db, writing(db) as writer:
        writer.merge(put, LOCAL_ONLY)
    assert found(history, "zebra") == ["s"]


@pytest.mark.parametrize("shown", ["in an earlier import", "as an answer"])
def test_a_secret_is_hidden_whole_although_a_later_one_is_its_beginning(history, scratch_home, shown):
    longer = fakes.noise(36)
    session = Session(scratch_home, "a").ask("Log in")
    if shown == "as an answer":
        session.reply("What is the password?").ask(longer)
    else:
        Session(scratch_home, "earlier").ask(f"Use DB_PASSWORD={longer} now")
        history.imports.agents()
        session.reply("Done").ask(f"I logged in with {longer} today")
    Session(scratch_home, "z").ask(f"Use DB_PASSWORD={longer[:20]} now")
    history.imports.agents()
    assert "[REDACTED:repeated]" in texts(history, "a")[2] and longer[20:] not in texts(history, "a")[2]


@pytest.mark.parametrize("step", [2, 4], ids=["while reading", "while storing"])
@pytest.mark.parametrize("decision", ["rule", "withdrawal"])
def test_a_decision_made_during_an_import_binds_all_of_it(laptop, desktop, tmp_path, tiny_batches, decision, step):
    shop, payroll = checkout(tmp_path / "shop"), checkout(tmp_path / "payroll-x")
    for name in "abc":
        session = Session(laptop.folder, name, shop).ask("Look")
        session.call("Read", {"file_path": str(payroll / "f.py")}, "pay = 1").reply("The salaries are there")
    steps = count(1)

    def decide(*_):
        if next(steps) == step:
            removals = History(home=laptop.paths.home).removals
            removals.set_local_only(project="payroll-*") if decision == "rule" else removals.withdraw(
                provider="claude-code"
            )

    laptop.imports.agents("claude-code", laptop.folder, progress=decide)
    sync(laptop, desktop)
    assert found(desktop, "salaries") == []
    assert len(found(laptop, "salaries")) == (3 if decision == "rule" else 0)


@pytest.mark.parametrize(("time", "is_read"), [(1.7e12, True), (1.7e12 + 0.5, False), ("soon", False)])
def test_a_readers_value_of_the_wrong_type_costs_only_its_own_store(history, scratch_home, monkeypatch, time, is_read):
    def read(agent, path, *more):
        for chat in LocatedAgent.read(agent, path, *more):
            yield replace(chat, messages=(replace(chat.messages[0], time=time),)) if path.stem == "b" else chat

    monkeypatch.setattr(ClaudeCode, "read", read)
    for name in "abc":
        append_turns(scratch_home, name, "words")
    report = history.imports.agents()
    assert (report.added, len(report.unreadable)) == ((3, 0) if is_read else (2, 1))
