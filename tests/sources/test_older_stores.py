"""Layouts that the samples lack."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from contextsync import UsageError
from support.chats import append_turns, found, install_samples, texts
from support.devices import cli_json

ASKED = [
    {"role": "user", "content": "question"},
    {"role": "assistant", "content": [{"type": "text", "text": "answer"}]},
]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(home, name, text):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("provider", "name", "text"),
    [
        ("accio", ".accio/accounts/a/agents/b/sessions/s.messages.jsonl", lines(*ASKED)),
        ("cline", ".cline/data/sessions/s/s.messages.json", json.dumps({"agent": "lead", "messages": ASKED})),
        (
            "kilo",
            ".config/Code/User/globalStorage/kilocode.kilo-code/tasks/s/api_conversation_history.json",
            json.dumps(ASKED),
        ),
        ("deepseek", ".codewhale/sessions/s.json", json.dumps({"metadata": {"id": "s"}, "messages": ASKED})),
        ("goose", ".local/share/goose/sessions/s.jsonl", lines({"description": "t"}, *ASKED)),
        ("hermes", ".hermes/sessions/s.jsonl", lines({"role": "session_meta"}, *ASKED)),
        ("hermes", ".hermes/sessions/session_s.json", json.dumps({"messages": ASKED})),
        ("grok", ".grok/sessions/x/s/chat_history.jsonl", lines(*({"type": m["role"], **m} for m in ASKED))),
        ("pi", ".omp/agent/sessions/x/1_s.jsonl", lines(*({"type": "message", "message": m} for m in ASKED))),
        (
            "codex",
            ".codex/sessions/rollout-1.json",
            json.dumps(
                {
                    "session": {"id": "s"},
                    "items": [
                        {"type": "message", "role": m["role"], "content": t}
                        for m, t in zip(ASKED, ("question", "answer"), strict=True)
                    ],
                }
            ),
        ),
        (
            "zed",
            ".config/zed/conversations/s.json",
            json.dumps(
                {
                    "text": "question\nanswer",
                    "messages": [{"start": n, "metadata": m} for n, m in zip((0, 9), ASKED, strict=True)],
                }
            ),
        ),
        (
            "qwen",
            ".qwen/tmp/x/chats/session-1.json",
            json.dumps(
                {
                    "sessionId": "s",
                    "messages": [{"type": "user", "content": "question"}, {"type": "qwen", "content": "answer"}],
                }
            ),
        ),
    ],
    ids=lambda value: value[:12],
)
def test_an_older_layout_is_read(history, scratch_home, provider, name, text):
    write(scratch_home, name, text)
    history.imports.agents()
    assert texts(history, f"{provider}:s") == ["question", "answer"]


def test_a_prompt_list_stands_in_only_for_a_deleted_transcript(history, scratch_home):
    prompts = [("gone", "what was lost"), ("kept", "hello"), ("gone", "/clear"), (None, "no session")]
    records = [
        {"sessionId": s, "display": text, "timestamp": 1.8e12 + n, "project": "/srv/shop"}
        for n, (s, text) in enumerate(prompts)
    ]
    write(scratch_home, ".claude/history.jsonl", lines(*records))
    transcript = append_turns(scratch_home, "kept", "hello", "hi")
    history.imports.agents()
    assert texts(history, "gone") == ["what was lost"]

    transcript.unlink()
    write(scratch_home, ".claude/history.jsonl", lines(*records[:2]))
    append_turns(scratch_home, "gone", "what was lost", "restored from a backup")
    history.imports.refresh()
    assert (texts(history, "kept"), history.stats().messages) == (["hello", "hi"], 4)


def test_shell_history_is_read_only_on_request_and_survives_trimming(history, scratch_home):
    write(scratch_home, ".bash_history", "one\ntwo\nthree\nfour\n")
    write(scratch_home, ".zsh_history", b": 1785574800:0;echo \xc4\x83\xa5 \\\nmore\n")
    assert history.imports.agents().added == 0
    history.imports.agents("shell")
    write(scratch_home, ".bash_history", "two\nthree\nfour\nfive\n")
    assert history.imports.refresh().messages == 1
    assert texts(history, ".bash_history") == ["one", "two", "three", "four", "five"]
    assert texts(history, ".zsh_history") == ["echo ą \nmore"]


def test_two_machines_goose_sessions_with_one_id_stay_apart(history, tmp_path):
    for machine, created in (("a", 1785574800), ("b", 1785579999)):
        write(tmp_path / machine, "sessions/20260801_1.jsonl", lines({"created": created, **ASKED[0]}))
        history.imports.agents("goose", tmp_path / machine)
    with pytest.raises(UsageError, match="Give one of these keys"):
        history.show("20260801_1")
    assert [texts(history, listed.key) for listed in history.conversations()] == [["question"]] * 2


def test_aider_is_found_in_the_projects_of_other_agents(history, scratch_home, tmp_path):
    samples = install_samples(tmp_path / "samples")
    write(scratch_home, "code/shop/.aider.chat.history.md", (samples / ".aider.chat.history.md").read_bytes())
    append_turns(scratch_home, "s1", "hello", project=scratch_home / "code" / "shop")
    history.imports.agents()
    assert history.show("code/shop/.aider.chat.history.md#2026-08-01T09:40:00").project == "shop"


def test_codex_commands_and_patches_are_activity(history, scratch_home):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    patch = "*** Begin Patch\n*** Update File: /srv/shop/src/auth.py\n*** End Patch"
    records = [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/srv/shop"}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "fix it"}},
        item(type="function_call", arguments=json.dumps({"command": ["bash", "-lc", "docker compose up"]})),
        item(type="custom_tool_call", input=patch),
    ]
    write(scratch_home, ".codex/sessions/2026/08/01/rollout-1.jsonl", lines(*records))
    history.imports.agents()
    assert [hit.snippet for hit in history.search("docker", commands=True).results] == ["docker compose up"]
    assert [hit.snippet for hit in history.search("", file="auth.py").results] == ["src/auth.py"]
    assert found(history, "docker") == []


def test_a_plug_in_adds_a_provider(scratch_home, tmp_path):
    write(tmp_path, "journal-1.dist-info/METADATA", "Name: journal\nVersion: 1\n")
    write(tmp_path, "journal-1.dist-info/entry_points.txt", "[contextsync.sources]\njournal = custom_source:Journal\n")
    write(scratch_home, ".journal/monday.txt", "me: hello\nbot: hi\n")
    examples = Path(__file__).parents[2] / "examples"
    env = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, examples)))}
    assert cli_json("import", "--yes", env=env, as_process=True)["added"] == 1
    assert cli_json("show", "journal:monday")["messages"][1]["text"] == "hi"


def test_the_api_example_runs():
    example = Path(__file__).parents[2] / "examples" / "search_history.py"
    assert b"dead-letter" in subprocess.run([sys.executable, example], capture_output=True, check=True).stdout
