"""The contract that every agent's reader keeps."""

import json
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from contextsync import History, SourceError
from contextsync.sources import agents
from contextsync.sources.agent import Cursor
from contextsync.sources.model import Tally
from support.chats import FIXTURES, assert_matches, found, install_samples

EXPECTED = json.loads((FIXTURES / "expected-agents.json").read_text(encoding="utf-8"))
SAMPLED = sorted({entry["provider"] for entry in EXPECTED})


@pytest.fixture
def home(scratch_home, tmp_path, monkeypatch):
    monkeypatch.setenv("CONTEXTSYNC_HOME", str(tmp_path / "state"))
    return install_samples(scratch_home)


def names(history):
    return sorted((c.provider, c.conversation_id) for c in history.conversations())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_samples_yield_exactly_what_is_expected_and_are_left_as_they_were(home):
    history, before = History(), contents(home)
    report = history.imports.agents()

    assert (report.unreadable, report.added) == ([], len(EXPECTED))
    assert names(history) == sorted((entry["provider"], entry["conversation_id"]) for entry in EXPECTED)
    everything = "\n".join(message.text for entry in EXPECTED for message in assert_matches(history, entry).messages)
    words = Counter(everything.split())
    for entry in EXPECTED:
        for message in entry["messages"]:
            assert everything.count(message["contains"]) == (0 if message.get("superseded") else 1)
        for phrase in entry["absent"]:
            [word] = [word for word in phrase.split() if word.startswith("zq")]
            assert not words[word]
            assert found(history, f'"{word}"', kind="turn") == []
    assert contents(home) == before

    again = history.imports.agents()
    assert (again.added, again.updated, again.unchanged) == (0, 0, len(EXPECTED))


@pytest.mark.parametrize("provider", SAMPLED)
def test_a_reader_gives_linked_turns_with_stable_keys_and_a_cursor_without_text(home, provider):
    agent = agents.agent(provider)
    stores = [store for root in agent.roots() for store in agent.stores(root)]
    assert stores
    for store in stores:
        cursor = Cursor()
        conversations = list(agent.read(store, cursor, Tally()))
        assert conversations == list(agents.agent(provider).read(store, Cursor(), Tally()))
        assert b"zq" not in cursor.state
        assert str(home).encode() not in cursor.state
        for conversation in conversations:
            turns = [message for message in conversation.messages if message.kind == "turn"]
            depths = {None: -1} | {turn.key: turn.position for turn in turns}
            assert [turn.position for turn in turns] == [depths[turn.parent] + 1 for turn in turns]
            assert conversation.header.leaf == turns[-1].key
            assert len({message.key for message in conversation.messages}) == len(conversation.messages)
            assert conversation.header.updated_at


def test_a_copied_home_folder_imports_by_its_path(tmp_path):
    history = History()
    history.imports.path(install_samples(tmp_path / "backup"))
    assert Counter(provider for provider, _ in names(history)) == Counter(entry["provider"] for entry in EXPECTED)


@pytest.mark.parametrize("entry", EXPECTED, ids=lambda entry: f"{entry['provider']}-{entry['conversation_id'][-3:]}")
def test_one_file_is_recognised_without_naming_its_provider(home, entry):
    history = History()
    history.imports.path(home / entry["file"].removesuffix(".sql"))
    assert (entry["provider"], entry["conversation_id"]) in names(history)


@pytest.mark.parametrize("provider", ["claude-code", "codex", "gemini-cli", "copilot", "pi", "qwen", "factory", "amp"])
def test_a_file_taken_from_its_folder_is_recognised_by_its_records(history, tmp_path, provider):
    entry = next(entry for entry in EXPECTED if entry["provider"] == provider)
    history.imports.path(shutil.copy(FIXTURES / "home" / entry["file"], tmp_path))
    assert names(history) == [(provider, entry["conversation_id"])]


@pytest.mark.parametrize(
    ("provider", "linux", "elsewhere", "variable"),
    [
        ("cursor", ".config/Cursor", "Library/Application Support/Cursor", None),
        ("cline", ".config/Code", "AppData/Roaming/VSCodium", None),
        ("copilot", ".config/Code", ".vscode-server/data", None),
        ("zed", ".local/share/zed", "AppData/Local/Zed", None),
        ("goose", ".local/share/goose", "AppData/Roaming/Block/goose/data", None),
        ("claude-code", ".claude", "moved", "CLAUDE_CONFIG_DIR"),
        ("codex", ".codex", "moved", "CODEX_HOME"),
        ("opencode", ".local/share", "moved", "XDG_DATA_HOME"),
    ],
)
def test_history_is_found_in_other_systems_places_and_remembered(
    home, monkeypatch, provider, linux, elsewhere, variable
):
    (home / elsewhere).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(home / linux, home / elsewhere)
    if variable:
        monkeypatch.setenv(variable, str(home / elsewhere))
    expected = sum(entry["provider"] == provider for entry in EXPECTED)
    assert History().imports.agents(provider).added == expected
    if variable:
        monkeypatch.delenv(variable)
    assert History().imports.refresh().unchanged == expected


def test_rows_still_in_the_write_ahead_log_are_seen(home):
    history = History()
    with closing(sqlite3.connect(home / ".hermes" / "state.db")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        history.imports.agents("hermes")
        db.execute(
            "INSERT INTO messages (session_id, role, content, timestamp)"
            " SELECT id, 'user', 'fresh row', 1.8e9 FROM sessions"
        )
        db.commit()
        assert history.imports.refresh().messages == 1
    assert found(history, "fresh") == ["20260801_090000_a1"]


def test_sources_say_what_is_encrypted_and_what_yields_nothing(scratch_home):
    for name, data in {
        ".codeium/windsurf/cascade/a.pb": "x",
        ".factory/sessions/a.jsonl": '{"type":"novel"}\n',
    }.items():
        (scratch_home / name).parent.mkdir(parents=True)
        (scratch_home / name).write_text(data)
    notices = {source.provider: source.notices[0] for source in History().imports.sources()}
    assert "encrypted" in notices["windsurf"]
    assert "format has probably changed" in notices["factory"]


def damaged(data, chance):
    at = chance.randrange(len(data))
    wrong = chance.choice([b"null", b"[]", b"7", b'{"a":1}', b'"\\ud83d"', b"true"])
    start = data.find(b'"', data.find(b":", at))
    end = data.find(b'"', start + 1)
    return chance.choice(
        [data[:at], data[:at] + chance.randbytes(5) + data[at + 5 :], *[data[:start] + wrong + data[end + 1 :]] * 4]
    )


@pytest.mark.parametrize("provider", SAMPLED)
def test_a_damaged_file_is_read_in_part_or_refused_by_name(home, provider):
    chance, agent = random.Random(provider), agents.agent(provider)
    survivors = 0
    for store in [store for root in agent.roots() for store in agent.stores(root)]:
        original = store.read_bytes()
        for _ in range(40):
            store.write_bytes(damaged(original, chance))
            try:
                read = [m.text for c in agent.read(store, Cursor(), Tally()) for m in c.messages]
                survivors += len(json.dumps(read, ensure_ascii=False).encode()) > 2
            except SourceError as error:
                assert store.name in str(error)
        store.write_bytes(original)
    assert survivors >= 3  # A reader that gave up on everything would also never crash.


def test_a_reader_that_crashes_costs_no_other_source(home, monkeypatch):
    monkeypatch.setattr("contextsync.sources.agents.qwen.Qwen.read", lambda *_: 1 / 0)
    report = History().imports.agents()
    assert report.added == len(EXPECTED) - 1
    assert ".qwen" in report.unreadable[0]
