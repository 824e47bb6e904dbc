"""Exports that come in several parts."""

import json
import shutil

import pytest

from contextsync import SourceError
from contextsync.sources.exports import containers
from support.chats import FIXTURES, chatgpt_chat, found, texts, write_export, zipped

PICTURE = b"\x89PNG\r\n\x1a\n\0"


def chat_with_picture(name="c"):
    chat = chatgpt_chat(name, "look")
    chat["mapping"]["m0"]["message"]["metadata"] = {"attachments": [{"id": "file-Abc", "name": "a.png"}]}
    return chat


def pictures(history, conversation):
    messages = history.show(conversation).messages
    return [history.asset(asset.asset_id).data for message in messages for asset in message.assets]


def claude_chat(name, *blocks):
    replies = [{"uuid": f"r{n}", "sender": "assistant", "content": content} for n, content in enumerate(blocks)]
    return {"uuid": name, "chat_messages": [{"uuid": "m", "sender": "human", "text": "ask"}, *replies]}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.mark.parametrize("given", ["folder", "portal", "part"])
@pytest.mark.parametrize("holder", ["Files__h-files-0001.zip", "Conversations__h-chatgpt-0001-part-0002.zip"])
def test_a_picture_is_found_in_another_part(history, tmp_path, holder, given):
    first = "Conversations__h-chatgpt-0001-part-0001.zip"
    parts = {first: zipped({"conversations.json": [chat_with_picture()]}), holder: zipped({"file-Abc-a.png": PICTURE})}
    folder = write(tmp_path / "parts", parts)
    (tmp_path / "portal.zip").write_bytes(zipped(parts))
    history.imports.path({"folder": folder, "portal": tmp_path / "portal.zip", "part": folder / first}[given])
    assert pictures(history, "c") == [PICTURE]


def test_a_part_with_pictures_is_copied_out_only_once(history, tmp_path, monkeypatch):
    parts = {
        "1.zip": zipped({"conversations-000.json": [chat_with_picture("c")], "user.json": {"id": "user-1"}}),
        "2.zip": zipped({"conversations-001.json": [chat_with_picture("d")], "file-Abc-a.png": PICTURE}),
    }
    opened, seekable = [], containers._seekable
    monkeypatch.setattr(containers, "_seekable", lambda file: opened.append(file.place.name) or seekable(file))
    history.imports.path(write(tmp_path, {"portal.zip": zipped(parts)}) / "portal.zip")
    assert opened == ["portal.zip", "1.zip", "2.zip"]
    assert pictures(history, "c") == pictures(history, "d") == [PICTURE]


def test_a_broken_part_without_chats_costs_only_its_files(history, tmp_path):
    parts = {"Conversations__h.zip": zipped({"conversations.json": [chat_with_picture()]}), "Files__h.zip": b"PKcut"}
    report = history.imports.path(write(tmp_path / "parts", parts))
    assert report.added == 1
    assert "Files__h.zip is cut off" in report.warnings[0]


def test_the_chat_file_of_an_unpacked_export_finds_its_generated_pictures(history, tmp_path):
    export = shutil.copytree(FIXTURES / "web" / "chatgpt-single", tmp_path / "export")
    history.imports.path(export / "conversations.json")
    messages = history.show("00000103-0000-4000-8000-000000000000").messages
    [drawn] = [asset for message in messages for asset in message.assets if asset.name == "image"]
    assert history.asset(drawn.asset_id).media_type == "image/png"


def test_an_account_is_checked_in_whichever_part_it_is_named(history, tmp_path):
    history.imports.path(write_export(tmp_path / "mine", chatgpt_chat("c", "a"), account="user-1"))
    parts = {
        "1.zip": zipped({"conversations.json": [chatgpt_chat("d", "b")]}),
        "2.zip": zipped({"user.json": {"id": "user-2"}}),
    }
    with pytest.raises(SourceError, match="another chatgpt account"):
        history.imports.path(write(tmp_path / "theirs", parts))


@pytest.mark.parametrize("theirs", ["a", "z"])
def test_every_export_in_a_folder_has_its_account_checked(history, tmp_path, theirs):
    history.imports.path(write_export(tmp_path / "all" / "mine", chatgpt_chat("c", "a"), account="user-1"))
    write_export(tmp_path / "all" / theirs, chatgpt_chat("d", "b"), account="user-2")
    with pytest.raises(SourceError, match="another chatgpt account"):
        history.imports.path(tmp_path / "all")
    assert history.imports.path(tmp_path / "all", switch_account=True).added == 1
    assert history.imports.path(tmp_path / "all").unchanged == 2


@pytest.mark.parametrize("given", [0, 1])
@pytest.mark.parametrize(
    "names",
    [
        ("conversations-000.zip", "conversations-001.zip"),
        ("conversations-000/conversations.json", "conversations-001/conversations.json"),
        ("data-1-batch-0000.zip", "data-1-batch-0001 (1).zip"),
        ("Conversations__h-0001.zip", "Conversations__h-0001-part-0002.zip"),
    ],
)
def test_one_part_never_prunes_the_chats_of_another(history, tmp_path, names, given):
    for number, name in enumerate(names):
        chats = json.dumps([claude_chat(f"c{number}")]).encode()
        write(tmp_path / "all", {name: zipped({"conversations.json": chats}) if name.endswith(".zip") else chats})
    assert history.imports.path(tmp_path / "all", prune=lambda *_: True).warnings == []
    report = history.imports.path(tmp_path / "all" / names[given], prune=lambda *_: True)
    assert (report.pruned, history.stats().conversations) == (0, 2)
    assert "one part of an export" in report.warnings[0]


def test_the_only_part_is_the_whole_account(history, tmp_path):
    history.imports.path(write_export(tmp_path / "before", claude_chat("kept"), claude_chat("gone")))
    write(tmp_path, {"conversations-000.zip": zipped({"conversations.json": [claude_chat("kept")]})})
    assert history.imports.path(tmp_path / "conversations-000.zip", prune=lambda *_: True).pruned == 1


def test_a_second_download_beside_the_first_is_read_too(history, tmp_path):
    export = write_export(tmp_path / "downloads", chatgpt_chat("c", "a"))
    (export / "conversations (1).json").write_text(json.dumps([chatgpt_chat("d", "b")]))
    assert history.imports.path(export).added == 2


TOUCH = {"type": "tool_result", "name": "Artifact", "structured_content": {"artifact_id": "a1"}}
FRAMES = {
    "artifacts/a1/artifact.json": {"active_version": "v1", "versions": [{"id": "v1", "title": "Tides"}, {"id": "v2"}]},
    "artifacts/a1/versions/v1.html": "<style>p {}</style><p>High water at noon</p>",
    "artifacts/a1/versions/v2.html": "<p>An abandoned draft</p>",
}


def claude_export(folder, *replies, frames=None):
    files = {
        "manifest.json": json.dumps({"data_files": [{"filename": "conversations-000.zip"}]}).encode(),
        "conversations-000.zip": zipped({"conversations.json": [claude_chat("c", *replies)]}),
    }
    return write(folder, files | ({"frames-000.zip": zipped(frames)} if frames else {}))


@pytest.mark.parametrize("given", [".", "manifest.json", "conversations-000.zip"])
def test_an_artifacts_active_version_is_shown_where_it_was_last_touched(history, tmp_path, given):
    export = claude_export(tmp_path / "export", [{"type": "text", "text": "Here."}, TOUCH], [TOUCH], frames=FRAMES)
    assert history.imports.path(export / given).warnings == []
    assert texts(history, "c") == ["ask", "Here.\n\n[artifact]", "[artifact: Tides]\nHigh water at noon"]
    assert found(history, "abandoned") == []


def test_an_artifact_arrives_with_its_frames_and_stays_without_them(history, tmp_path):
    bare = claude_export(tmp_path / "bare", [TOUCH])
    assert "frames ZIP" in history.imports.path(bare).warnings[0]
    assert history.imports.path(claude_export(tmp_path / "whole", [TOUCH], frames=FRAMES)).updated == 1
    assert history.imports.path(bare).unchanged == 1
    history.imports.path(claude_export(tmp_path / "later", [TOUCH], [TOUCH]))
    assert texts(history, "c") == ["ask", "[artifact: Tides]\nHigh water at noon", "[artifact]"]
