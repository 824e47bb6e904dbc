"""Invented history, written as the providers write it."""

import io
import json
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def append_turns(home, session, *texts, project="shop", title=None, start=START):
    """Write a Claude Code transcript, or add to it. The user and the assistant take turns."""
    folder = project if isinstance(project, Path) or project.startswith(("/", "C:")) else f"/srv/{project}"
    path = Path(home, ".claude", "projects", re.sub(r"[/\\:]", "-", str(folder)), f"{session}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes().count(b'"uuid"') if path.exists() else 0
    records = [
        {
            "parentUuid": None,
            "type": ("user", "assistant")[number % 2],
            "uuid": f"{session}-{number}",
            "cwd": str(folder),
            "timestamp": (start + timedelta(minutes=number)).isoformat(),
            "message": {"content": text},
        }
        for number, text in enumerate(texts, before)
    ]
    if title:
        records.append({"type": "custom-title", "customTitle": title})
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def chatgpt_chat(name, *texts, title="", updated=0, keys=None):
    """`updated` counts seconds from START. Other `keys` make another branch."""
    keys = keys or [f"m{number}" for number in range(len(texts))]
    mapping = {
        key: {
            "id": key,
            "parent": keys[number - 1] if number else None,
            "message": {
                "author": {"role": ("user", "assistant")[number % 2]},
                "create_time": START.timestamp() + number,
                "content": {"content_type": "text", "parts": [text]},
            },
        }
        for number, (key, text) in enumerate(zip(keys, texts, strict=True))
    }
    times = {"create_time": START.timestamp(), "update_time": START.timestamp() + 100 + updated}
    return {"conversation_id": name, "title": title, **times, "mapping": mapping, "current_node": keys[-1]}


def write_export(folder, *chats, account=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "conversations.json").write_text(json.dumps(chats))
    if account:
        (folder / "user.json").write_text(json.dumps({"id": account, "email": "sample@example.invalid"}))
    return folder


def zipped(files):
    """Whatever is neither text nor bytes is written as JSON."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packing:
        for name, data in files.items():
            packing.writestr(name, data if isinstance(data, str | bytes) else json.dumps(data))
    return archive.getvalue()


def install_samples(home):
    """Copy the sample home folder, building each database from its script."""
    shutil.copytree(FIXTURES / "home", home, dirs_exist_ok=True)
    for script in Path(home).rglob("*.sql"):
        with closing(sqlite3.connect(script.with_suffix(""))) as database:
            database.executescript("PRAGMA synchronous = OFF;" + script.read_text(encoding="utf-8"))
    return home


def texts(history, conversation):
    return [message.text for message in history.show(conversation).messages]


def found(history, query, **filters):
    """Return the id of each hit's conversation, best first."""
    return [hit.conversation_id for hit in history.search(query, **filters).results]


def stored_bytes(history):
    """Everything in the profile's folder, apart from the mirror."""
    return b"".join(path.read_bytes() for path in history.paths.folder.iterdir() if path.is_file())


def assert_matches(history, expected):
    """Check a conversation against its entry in the samples' expected results."""
    transcript = history.show(f"{expected['provider']}:{expected['conversation_id']}")
    assert (None if transcript.title_is_derived else transcript.title or None) == (expected["title"] or None)
    messages, at = iter(transcript.messages), 0
    message = next(messages)
    for wanted in expected["messages"]:
        if wanted.get("superseded"):
            assert [hit.superseded for hit in history.search(f'"{wanted["contains"]}"').results] == [True]
            continue
        while message.role != wanted["role"] or wanted["contains"] not in message.text[at:]:
            message, at = next(messages, None), 0
            assert message, f"{wanted} is missing or out of order"
        at = message.text.index(wanted["contains"], at)
    everything = "\n".join(message.text for message in transcript.messages)
    assert [phrase for phrase in expected["absent"] if phrase in everything] == []
    return transcript
