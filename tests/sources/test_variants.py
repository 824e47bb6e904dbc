"""Files as other tools and people save them."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from contextsync import History, SourceError
from support.chats import FIXTURES, append_turns, install_samples, texts, zipped

SAMPLES = {
    "claude-code": ".claude/projects/*/*001.jsonl",
    "codex": ".codex/sessions/2026/08/01/*011.jsonl",
    "codex, paginated": ".codex/sessions/2026/08/01/*014.jsonl",
    "gemini-cli": ".gemini/tmp/my-shop/chats/session-*.jsonl",
    "gemini-cli, whole": ".gemini/tmp/341*/chats/session-*.json",
    "copilot": ".copilot/session-state/*/events.jsonl",
    "copilot, edits": ".config/Code/User/workspaceStorage/*/chatSessions/*.jsonl",
    "copilot, whole": ".config/Code/User/globalStorage/emptyWindowChatSessions/*.json",
    "cursor": ".cursor/projects/*/agent-transcripts/*35/*.jsonl",
    "pi": ".pi/agent/sessions/*/*51.jsonl",
    "factory": ".factory/sessions/*/*.jsonl",
    "amp": ".local/share/amp/threads/*.json",
    "continue": ".continue/sessions/0*.json",
}


def sample(name):
    [path] = (FIXTURES / "home").glob(SAMPLES[name])
    return path


def imported(folder, name, data):
    """Return the report, and every turn."""
    folder.mkdir()
    (folder / name).write_bytes(data)
    history = History(home=folder / "state")
    report = history.imports.path(folder / name)
    return report, [text for listed in history.conversations() for text in texts(history, listed.key)]


def original(tmp_path, name):
    return imported(tmp_path / "original", sample(name).name, sample(name).read_bytes())


@pytest.mark.parametrize("ending", [".JSON", ".json", ".txt"])
@pytest.mark.parametrize(
    "name", [name for name in SAMPLES if name.startswith(("claude", "codex", "gemini", "copilot"))]
)
def test_a_file_is_read_by_its_content_whatever_its_name(tmp_path, name, ending):
    assert imported(tmp_path / "copy", f"chat{ending}", sample(name).read_bytes())[1] == original(tmp_path, name)[1]


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "copilot, edits"])
def test_a_bad_first_line_costs_only_itself(tmp_path, name):
    report, turns = imported(tmp_path / "copy", sample(name).name, b"// copied\n" + sample(name).read_bytes())
    before, expected = original(tmp_path, name)
    assert (report.skipped, turns) == (before.skipped + 1, expected)


def rewritten(path, change):
    """Pass every field of a JSON or JSON Lines file through a function of its name and value."""

    def changed(line):
        try:
            return json.dumps(json.loads(line, object_hook=lambda fields: {n: change(n, v) for n, v in fields.items()}))
        except ValueError:
            return line

    text = path.read_text(encoding="utf-8")
    return "\n".join(map(changed, text.split("\n") if path.suffix == ".jsonl" else [text])).encode()


@pytest.mark.parametrize(
    ("name", "field", "value", "reason"),
    [
        *(
            (name, "type", "text", "unknown content type TEXT")
            for name in ("claude-code", "codex, paginated", "cursor", "pi", "factory", "amp", "continue")
        ),
        ("claude-code", "type", "user", "unknown role USER"),
        ("gemini-cli", "type", "user", "unknown role USER"),
        ("amp", "role", "user", "unknown role USER"),
        ("pi", "type", "message", "unknown record type MESSAGE"),
        ("factory", "type", "message", "unknown record type MESSAGE"),
    ],
)
def test_text_under_an_unknown_type_or_role_is_counted(tmp_path, name, field, value, reason):
    data = rewritten(sample(name), lambda n, v: v.upper() if (n, v) == (field, value) else v)
    assert imported(tmp_path / "copy", sample(name).name, data)[0].skipped_reasons[reason]


def test_what_is_left_out_on_purpose_is_not_counted(history, scratch_home):
    install_samples(scratch_home)
    append_turns(scratch_home, "s1", [{"type": "hologram", "source": {}}, {"type": "text", "text": "look"}])
    assert set(history.imports.agents().skipped_reasons) == {"unreadable chat", "not a JSON object"}


def test_a_transcript_with_only_an_unknown_block_is_still_a_transcript(history, tmp_path):
    report = history.imports.path(append_turns(tmp_path, "s1", [{"type": "prose", "text": "x"}]))
    assert (report.skipped, report.empty) == (1, 1)


@pytest.mark.parametrize(
    ("data", "reason"),
    [("replace(data, '\"text\",', '\"prose\",')", "unknown content type prose"), ("'{'", "unreadable row")],
)
def test_a_damaged_row_of_opencode_is_counted(history, scratch_home, data, reason):
    with closing(sqlite3.connect(install_samples(scratch_home) / ".local/share/opencode/opencode.db")) as db, db:
        db.execute(f"UPDATE part SET data = {data}")
    assert history.imports.agents("opencode").skipped_reasons[reason]


@pytest.mark.parametrize("spelled", [float, str])
def test_an_edit_log_replays_however_its_numbers_are_written(tmp_path, spelled):
    def change(name, value):
        if name == "k":
            return [change("", step) for step in value]
        return spelled(value) if type(value) is int else value

    name = "copilot, edits"
    assert imported(tmp_path / "copy", "a.jsonl", rewritten(sample(name), change))[1] == original(tmp_path, name)[1]


def test_a_codex_thread_that_is_both_archived_and_restored_is_read_once(history, scratch_home, tmp_path):
    for folder in ("sessions/2026/08/01", "archived_sessions"):
        (scratch_home / ".codex" / folder).mkdir(parents=True)
        shutil.copy(sample("codex"), scratch_home / ".codex" / folder)
    assert history.imports.agents().messages == len(original(tmp_path, "codex")[1])


def line(**fields):
    return json.dumps({"conversation_id": "c", "messages": [{"role": "user", "text": "hi"}]} | fields) + "\n"


def test_our_own_lines_may_have_numbers_for_ids_and_text_for_numbers(history, tmp_path):
    messages = [{"key": 1, "role": "User", "text": "hi"}, {"key": 2, "parent": 1, "role": "assistant ", "text": "yes"}]
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "a.jsonl").write_text(line(conversation_id=42, revision="7", leaf=2.0, messages=messages))
    history.imports.path(tmp_path / "mine")
    assert texts(history, "jsonl:42") == ["hi", "yes"]
    assert json.loads(next(history.export(history.conversations())))["revision"] == 7


def test_our_own_lines_report_a_bad_first_line_and_an_ambiguous_date(tmp_path):
    report, turns = imported(tmp_path / "mine", "a.jsonl", f"// mine\n{line(created='03/02/2026')}".encode())
    assert (report.skipped, turns) == (1, ["hi"])
    assert "neither ISO 8601 nor Unix time" in report.warnings[0]


@pytest.mark.parametrize("provider", [None, "claude-code"])
def test_a_zip_of_transcripts_asks_to_be_unpacked(history, tmp_path, provider):
    (tmp_path / "backup.zip").write_bytes(zipped({"projects/a/s.jsonl": sample("claude-code").read_bytes()}))
    with pytest.raises(SourceError, match=r"backup\.zip.*[Uu]npack it"):
        history.imports.path(tmp_path / "backup.zip", provider)


def test_a_transcript_given_as_an_export_is_named_for_what_it_is(history):
    with pytest.raises(SourceError, match="import it as 'claude-code'"):
        history.imports.path(sample("claude-code"), "claude")


def test_pruning_by_a_transcript_says_that_it_did_nothing(history):
    assert "Nothing was pruned" in history.imports.path(sample("codex"), prune=lambda *_: True).warnings[0]


def test_all_future_covers_a_folder_whose_provider_was_detected(history, tmp_path):
    append_turns(tmp_path / "backup", "s1", "a")
    history.imports.path(tmp_path / "backup", all_future=True)
    append_turns(tmp_path / "backup", "s2", "b", project="blog")
    assert history.imports.refresh().added == 1


def test_a_cursor_chat_whose_bubbles_are_gone_is_taken_from_its_transcript(history, scratch_home):
    with closing(
        sqlite3.connect(install_samples(scratch_home) / ".config/Cursor/User/globalStorage/state.vscdb")
    ) as db:
        db.executescript("DELETE FROM cursorDiskKV WHERE key LIKE 'bubbleId:%'")
    history.imports.agents("cursor")
    assert texts(history, "00000000-0000-4000-8000-000000000031")


def test_an_emptied_cursor_transcript_does_not_hide_the_chats_store(history, scratch_home):
    chat = "00000000-0000-4000-8000-000000000037"
    (install_samples(scratch_home) / f".cursor/projects/home-dev-my-shop/agent-transcripts/{chat}.jsonl").touch()
    history.imports.agents("cursor")
    assert texts(history, chat)
