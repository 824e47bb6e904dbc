"""A long import reads everything first, and is then stored in batches."""

import io

import msgspec
import pytest

from contextsync.base import streams
from contextsync.importing.spool import Spool
from contextsync.library import checks
from contextsync.library.changes import erasure
from contextsync.library.changes.writer import writing
from contextsync.library.storage.database import open_library
from contextsync.library.storage.rows import LOCAL_ONLY
from contextsync.redaction.repeats import KnownValues
from support import fakes
from support.chats import append_turns, chatgpt_chat, found, stored_bytes, texts, write_export
from support.devices import sync
from support.sessions import Session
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


def test_the_spool_holds_nothing_readable():
    file = io.BytesIO()
    Spool(file, msgspec.msgpack.Decoder(str)).add("a private remark")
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
