import json
import random
import shutil
import zipfile

import pytest

from contextsync import History, NotFoundError, SourceError
from contextsync.base import streams
from contextsync.importing import storing
from support.chats import (
    FIXTURES,
    assert_matches,
    chatgpt_chat,
    found,
    install_samples,
    stored_bytes,
    texts,
    write_export,
    zipped,
)
from support.fakes import github_token

WEB = FIXTURES / "web"
EXPECTED = json.loads((FIXTURES / "expected-web.json").read_text(encoding="utf-8"))


def files_of(sample, prefix=""):
    folder = WEB / sample
    return {
        prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


PACKAGINGS = {
    "zip": lambda sample: zipped(files_of(sample)),
    "zipped folder": lambda sample: zipped(files_of(sample, "my export/") | {"__MACOSX/._conversations.json": b"\0"}),
    "portal": lambda sample: zipped({"Activity/Conversations__1-chatgpt-0001.zip": zipped(files_of(sample))}),
    "portal zipped again": lambda sample: zipped({"a.zip": PACKAGINGS["portal"](sample)}),
}


@pytest.mark.parametrize("packaging", ["folder", *PACKAGINGS])
@pytest.mark.parametrize("sample", ["chatgpt-single", "chatgpt-split", "claude"])
def test_a_sample_yields_what_is_expected_however_it_is_packed(history, tmp_path, sample, packaging):
    path = WEB / sample
    if packaging != "folder":
        path = tmp_path / "télécharger (1)"
        path.write_bytes(PACKAGINGS[packaging](sample))
    expected = [entry for entry in EXPECTED if entry["file"] == sample]

    report = history.imports.path(path)
    count = len(expected) + 3 * (sample == "claude")  # A project, its memory and the account's.
    assert (report.added, history.stats().conversations) == (count, count)
    assert report.empty
    for entry in expected:
        text = "".join(message.text for message in assert_matches(history, entry).messages)
        assert "turn0" not in text
        assert not any("\ue200" <= character <= "\ue20f" for character in text)
    assert history.imports.path(path).unchanged == count


def test_projects_and_memories_are_found_under_the_projects_name(history):
    history.imports.path(WEB / "claude")
    for word, project in {
        "dravenmoss": "Harbour",
        "eskivarn": "Harbour",
        "gilvermoth": "Harbour",
        "fornquist": "",
    }.items():
        assert [hit.project for hit in history.search(word).results] == [project]
    assert history.search("fornquist").results[0].snippet.startswith("[memory]")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("shape", ["[{}]", "{}", '{{"conversations": [{}]}}', "{}\r\n"])
def test_a_bare_file_is_read_in_any_encoding_and_shape(history, tmp_path, encoding, shape):
    chat = json.dumps(chatgpt_chat("c", "图表 é"), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "any name").write_bytes(shape.format(chat).encode(encoding))
    history.imports.path(tmp_path / "any name")
    assert texts(history, "c") == ["图表 é"]


def test_claudes_manifest_finds_its_parts_or_names_them(history, tmp_path):
    manifest = tmp_path / "manifest-1.json"
    manifest.write_text(
        json.dumps({"data_files": [{"filename": "conversations-000.zip", "export_url": "https://x/y"}]})
    )
    with pytest.raises(SourceError, match=r"conversations-000\.zip"):
        history.imports.path(manifest)
    (tmp_path / "conversations-000.zip").write_bytes(zipped(files_of("claude")))
    assert history.imports.path(manifest).added == 4


GOOD = json.dumps([chatgpt_chat("c1", "one"), chatgpt_chat("c2", "two")]).encode()


@pytest.mark.parametrize(
    ("data", "provider", "cause"),
    [
        (zipped({"conversations.json": GOOD})[:-30], None, "cut off"),
        (GOOD[:-20], None, "cut off"),
        (b"<!doctype html><title>Sign in</title>", None, "web page"),
        (b"", None, "is empty"),
        (GOOD, "claude", "is a ChatGPT export"),
        (zipped({"photo.png": b"x"}), None, "not an export"),
        (b'[{"name": "x"}]', None, "no recognisable"),
        (b"[" * 100_000 + b"]" * 100_000, None, "no recognisable"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"conversations.json": GOOD})})})}), None, "nested"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_is_refused_by_name_and_changes_nothing(history, tmp_path, data, provider, cause):
    (tmp_path / "download.zip").write_bytes(data)
    with pytest.raises(SourceError, match=f"download.zip.*{cause}"):
        history.imports.path(tmp_path / "download.zip", provider)
    assert history.conversations() == []


def test_a_zip_bomb_is_refused_unread(history, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", b"[]")
        archive.infolist()[0].file_size = 1 << 31
    with pytest.raises(SourceError, match="expands from"):
        history.imports.path(tmp_path / "bomb.zip")


@pytest.mark.parametrize("sample", ["chatgpt-single", "claude"])
def test_a_field_of_any_type_crashes_nothing(history, tmp_path, sample):
    chance = random.Random(sample)

    def spoiled(value):
        if chance.random() < 0.02:
            return chance.choice([None, [], {}, 7, -1e308, "\ud83d", True, [[None]]])
        if isinstance(value, dict):
            return {name: spoiled(field) for name, field in value.items()}
        return [spoiled(item) for item in value] if isinstance(value, list) else value

    chats = json.loads((WEB / sample / "conversations.json").read_bytes())
    report = history.imports.path(write_export(tmp_path, *(spoiled(chat) for _ in range(60) for chat in chats)))
    assert report.skipped
    assert all(history.show(listed.key).messages for listed in history.conversations())


def test_a_newer_export_updates_and_an_older_one_never_undoes_it(history, tmp_path):
    old = write_export(tmp_path / "old", chatgpt_chat("c", "ask", "first try", title="Old"), chatgpt_chat("d", "other"))
    new = write_export(
        tmp_path / "new", chatgpt_chat("c", "ask", "second go", title="New", updated=5, keys=["m0", "retry"])
    )
    history.imports.path(old)
    assert history.imports.path(new).updated == 1
    assert history.imports.path(old).unchanged == 2

    assert (history.show("c").title, texts(history, "c"), texts(history, "d")) == (
        "New",
        ["ask", "second go"],
        ["other"],
    )
    [left_behind] = history.search("first try").results
    assert left_behind.superseded
    assert [message.text for message in history.read(left_behind.record_id).messages] == ["ask", "first try"]


def test_a_time_written_as_text_is_still_a_time(history, tmp_path):
    history.imports.path(write_export(tmp_path, chatgpt_chat("c", "hello") | {"create_time": "1714585031.75"}))
    assert history.show("c").created.isoformat() == "2024-05-01T17:37:11.750000+00:00"


def test_a_chain_of_3000_nodes_is_read(history, tmp_path):
    history.imports.path(write_export(tmp_path, chatgpt_chat("c", *map(str, range(3000)))))
    assert len(texts(history, "c")) == 3000


def test_pruning_asks_first_and_keeps_what_is_only_blank(history, tmp_path):
    kept, gone, blanked = (chatgpt_chat(name, name) for name in ("kept", "gone", "blanked"))
    history.imports.path(write_export(tmp_path / "all", kept, gone, blanked))
    export = write_export(tmp_path / "fewer", kept, {"id": "blanked", "title": ""})
    offers = []
    assert history.imports.path(export, prune=lambda *offer: offers.append(offer)).pruned == 0
    assert [([c.conversation_id for c in listed], held) for listed, held in offers] == [(["gone"], 3)]
    assert history.imports.path(export, prune=lambda *_: True).pruned == 1
    assert {c.conversation_id for c in history.conversations()} == {"kept", "blanked"}


@pytest.mark.parametrize("obstacle", ["identified", "parts", "newer"])
def test_pruning_is_skipped_when_the_export_may_not_be_the_whole_account(history, tmp_path, obstacle):
    kept = chatgpt_chat("kept", "a", updated=5)
    history.imports.path(write_export(tmp_path / "all", kept, chatgpt_chat("other", "b")))
    entries = {"identified": [kept, {"mapping": 3}], "parts": [kept], "newer": [chatgpt_chat("kept", "a")]}[obstacle]
    export = write_export(tmp_path / "doubtful", *entries)
    if obstacle == "parts":
        (export / "conversations.json").rename(export / "conversations-001.json")
    assert obstacle in history.imports.path(export, prune=lambda *_: True).warnings[-1]
    assert history.stats().conversations == 2


def test_another_accounts_export_is_stopped_before_any_change(history, tmp_path):
    history.imports.path(write_export(tmp_path / "a", chatgpt_chat("c1", "a"), account="user-first"))
    other = write_export(tmp_path / "b", chatgpt_chat("c2", "b"), account="user-second")
    with pytest.raises(SourceError, match=r"--profile.*--confirm-account-switch"):
        history.imports.path(other)
    assert history.stats().conversations == 1
    assert history.imports.path(other, switch_account=True).added == 1
    assert b"user-" not in stored_bytes(history)
    assert b"example.invalid" not in stored_bytes(history)


def test_an_interrupted_import_goes_on_where_it_stopped(history, tmp_path, monkeypatch):
    export = write_export(tmp_path, *(chatgpt_chat(f"c{n}", "text") for n in range(5)))
    store = storing.store
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(streams, "_BATCH_BYTES", 1)
        patch.setattr(storing, "store", lambda *a, **named: 1 / 0 if a[2].added == 3 else store(*a, **named))
        history.imports.path(export)
    report = history.imports.path(export)
    assert (report.unchanged, report.added) == (3, 2)


def test_artifacts_are_replayed_and_citations_kept(history):
    history.imports.path(WEB / "claude")
    history.imports.path(WEB / "chatgpt-single")
    [guide] = history.search('"Wait one xylobrent minute"').results
    assert "Remove this line." not in history.read(guide.record_id, context=0).messages[0].text
    assert found(history, '"example.com/t"')[0].startswith("00000302")
    assert found(history, '"example.com/b"')[0].startswith("00000102")


def test_files_stay_on_the_importing_device_and_go_with_their_message(laptop, desktop, tmp_path):
    export = shutil.copytree(WEB / "chatgpt-single", tmp_path / "export")
    (export / "file-SampleGone-notes.pdf").write_text(f"really text, with {github_token()}")
    laptop.imports.path(export)
    laptop.sync.push()
    desktop.sync.pull()
    chat = "00000103-0000-4000-8000-000000000000"
    assets = {asset.name: asset.asset_id for message in desktop.show(chat).messages for asset in message.assets}

    assert laptop.asset(assets["my sketch.png"]).media_type == laptop.asset(assets["image"]).media_type == "image/png"
    assert laptop.asset(assets["notes.pdf"]).data == b"really text, with [REDACTED:github]"
    with pytest.raises(NotFoundError, match="imported on laptop"):
        desktop.asset(assets["image"])
    laptop.removals.forget_conversation(chat)
    assert b"PNG" not in stored_bytes(laptop)


def test_json_lines_round_trip_without_loss(history, scratch_home, tmp_path):
    install_samples(scratch_home)
    history.imports.agents()
    for sample in WEB.iterdir():
        history.imports.path(sample, switch_account=True)
    for keys, updated in ((["m0", "m1"], 0), (["m0", "retry"], 5)):
        history.imports.path(
            write_export(tmp_path / "branch", chatgpt_chat("c", "ask", keys[1], keys=keys, updated=updated))
        )
    history.save("Note", "line\u2028break", tags=["a", "b"])
    written = list(history.export(history.conversations()))
    (tmp_path / "all.jsonl").write_text(
        "".join([*written[:3], '{"contextsync": 1, "cut off\n', *written[3:]]), encoding="utf-8"
    )

    copy = History(home=tmp_path / "copy")
    report = copy.imports.path(tmp_path / "all.jsonl")
    assert (report.added, report.skipped) == (len(written), 1)
    assert list(copy.export(copy.conversations())) == written
    assert history.imports.path(tmp_path / "all.jsonl").unchanged == len(written)


def test_a_hand_written_line_needs_only_an_id_and_messages(history, tmp_path):
    line = {
        "conversation_id": "c",
        "messages": [{"role": "user", "text": "hi"}, {"role": "assistant", "text": "hello"}],
    }
    (tmp_path / "mine.jsonl").write_text(json.dumps(line))
    history.imports.path(tmp_path / "mine.jsonl")
    assert texts(history, "jsonl:c") == ["hi", "hello"]
