"""Both transports, against the loopback stand-in and nothing else."""

import json
import threading
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import pytest

from contextsync import NotFoundError, SourceError, UsageError
from contextsync.importing import live_import
from contextsync.sources.live import client
from contextsync.sources.live.browser import open_browser
from contextsync.sources.live.responses import is_safe_download
from contextsync.sources.live.transport import Reply
from support.browsers import loopback_chromium
from support.chats import FIXTURES, chatgpt_chat, stored_bytes, texts
from support.devices import cli
from support.stand_in import PICTURE, SIGNATURE, TOKEN, StandIn

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("live")]


@pytest.fixture(scope="module")
def server():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def chatgpt(server, history, monkeypatch):
    server.reset([chatgpt_chat("newer", "ask", "answer", updated=2), chatgpt_chat("older", "hello", updated=1)])
    monkeypatch.setenv("CONTEXTSYNC_CHATGPT_URL", server.url)
    monkeypatch.setenv("CONTEXTSYNC_CHATGPT_TOKEN", TOKEN)
    server.waits = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=lambda seconds: seconds and server.waits.append(seconds)))
    history.paths.home.mkdir()
    history.paths.settings.write_text("[assets]\nmax_mib = 1\n[chatgpt_live]\npause = 0\ntimeout = 1\n")
    return server


@pytest.fixture(scope="class")
def browsers():
    """One browser serves a whole class, since starting it takes longer than any test."""
    with ExitStack() as stack:
        yield SimpleNamespace(stack=stack, open=None)


class TestBothTransports:
    @pytest.fixture(params=["direct", "browser"])
    def read(self, request, history, browsers, server, tmp_path, monkeypatch):
        if request.param == "browser":
            launcher = str(loopback_chromium(tmp_path))
            browsers.open = browsers.open or browsers.stack.enter_context(
                open_browser(server.url, tmp_path / "profile", launcher, 1, sign_in=False)
            )
            monkeypatch.setattr(live_import, "_transport", lambda *_, **__: nullcontext(browsers.open))
        return lambda **options: history.imports.chatgpt_live(accept_risk=True, transport=request.param, **options)

    def test_only_what_changed_is_fetched_archived_chats_included(self, read, chatgpt, history):
        chatgpt.chats.append(chatgpt_chat("shelved", "archived words") | {"is_archived": True})
        assert read().added == 3
        chatgpt.requests.clear()
        chatgpt.chats[1] = chatgpt_chat("older", "hello", "a reply", updated=9)
        assert (read().updated, chatgpt.fetched()) == (1, ["older"])
        assert texts(history, "older") == ["hello", "a reply"]

    @pytest.mark.parametrize("oddity", ["no total", "short page", "moving chat"])
    def test_every_page_is_read_once(self, read, chatgpt, oddity):
        chatgpt.chats = [chatgpt_chat(f"c{n}", "text", updated=n) for n in range(32)]
        if oddity == "no total":
            chatgpt.has_total = False
        elif oddity == "short page":
            chatgpt.after_page = lambda items: [item for item in items if item["id"] != "c20"]
        else:
            chatgpt.after_page = lambda items: chatgpt.chats[0].update(update_time=2e9) or items
        assert read().added == len(chatgpt.fetched()) == (32 if oddity == "no total" else 31)

    @pytest.mark.parametrize(
        ("fault", "words"),
        [
            ("expired", "sign-in has expired.*--sign-in"),
            ("challenge", "challenge.*export"),
            ("login page", "sign-in"),
            ("no mapping", "format has changed"),
            ("stall", "did not answer"),
        ],
    )
    def test_a_grave_fault_stops_with_a_remedy_and_keeps_the_progress(self, read, chatgpt, fault, words):
        chatgpt.faults["detail"] = [None, fault] + [fault] * (fault == "stall")
        with pytest.raises(SourceError, match=words):
            read()
        chatgpt.requests.clear()
        assert (read().added, chatgpt.fetched()) == (1, ["older"])

    @pytest.mark.parametrize("fault", ["not found", "inaccessible", "broken", "redirect"])
    def test_one_chats_fault_costs_only_that_chat_until_the_next_run(self, read, chatgpt, fault):
        chatgpt.faults["detail"] = [fault]
        report = read()
        assert (report.added, report.skipped, read().added) == (1, 1, 1)
        assert "/elsewhere" not in chatgpt.requests

    def test_rate_limits_are_obeyed_and_a_stall_is_retried(self, read, chatgpt):
        chatgpt.faults["detail"] = ["limited", "limited silently", None, "stall"]
        assert (read().added, chatgpt.waits) == (2, [7, 60])

    def test_a_lasting_rate_limit_holds_back_the_next_run_too(self, read, chatgpt):
        chatgpt.faults["list"] = ["limited silently"] * 3
        for _ in range(2):
            with pytest.raises(SourceError, match="limiting requests"):
                read()
        assert chatgpt.requests.count("/backend-api/conversations") == 3

    @pytest.mark.parametrize(
        "fault",
        [
            None,
            "unannounced",
            "packed",
            "file error",
            "page",
            "too large",
            "too large, unannounced",
            "too large, packed",
            "redirect",
        ],
    )
    def test_a_file_is_kept_only_if_it_is_what_it_should_be(self, read, chatgpt, history, fault):
        chatgpt.chats[1]["mapping"]["m0"]["message"]["metadata"] = {
            "attachments": [{"id": "file-1", "name": "../a.png"}]
        }
        chatgpt.faults["file" if fault == "file error" else "download"] = [fault]
        read()
        [asset] = history.show("older").messages[0].assets
        assert asset.name == "a.png"
        if fault in (None, "unannounced", "packed"):
            assert history.asset(asset.asset_id).data == PICTURE
        else:
            with pytest.raises(NotFoundError):
                history.asset(asset.asset_id)
        assert "/elsewhere" not in chatgpt.requests
        assert TOKEN.encode() not in stored_bytes(history)
        assert SIGNATURE.encode() not in stored_bytes(history)


def test_the_browser_takes_its_token_from_the_signed_in_page_and_stops_at_a_challenge(
    chatgpt, history, tmp_path, monkeypatch
):
    monkeypatch.delenv("CONTEXTSYNC_CHATGPT_TOKEN")
    history.paths.settings.write_text(
        f"[chatgpt_live]\npause = 0\ntimeout = 2\nbrowser = '{loopback_chromium(tmp_path)}'\n"
    )
    done = cli("import", "chatgpt-live", "--accept-risk", "--json")
    assert json.loads(done.stdout)["added"] == 2
    assert TOKEN not in done.stdout + done.stderr
    chatgpt.faults["front"] = ["challenge"]
    assert "challenge" in cli("import", "chatgpt-live", expect=1).stderr
    chatgpt.is_signed_in = False
    assert "--sign-in" in cli("import", "chatgpt-live", expect=1).stderr


def test_first_use_needs_a_yes_that_the_usual_flag_does_not_give(chatgpt, history):
    refusal = cli("import", "chatgpt-live", "--yes", "--transport", "direct", expect=2).stderr
    assert all(words in refusal for words in ("private interface", "terms restrict", "--accept-risk"))
    with pytest.raises(UsageError):
        history.imports.chatgpt_live(transport="direct")
    assert chatgpt.requests == []


def test_a_chat_read_live_and_later_exported_is_one_conversation_with_its_labels(chatgpt, history):
    export = FIXTURES / "web" / "chatgpt-single"
    chatgpt.chats = json.loads((export / "conversations.json").read_bytes())[:2]
    chatgpt.chats[0]["listed"] = {"is_automation_conversation": True}
    history.imports.chatgpt_live(accept_risk=True, transport="direct")
    labels = history.show(chatgpt.chats[0]["conversation_id"]).labels
    assert (labels["experience"], labels["completion_status"]) == ("work", "completed")
    report = history.imports.path(export)
    assert (report.added, report.messages) == (3, history.stats().messages - 10)


@pytest.mark.parametrize(
    "url",
    [
        *(
            "http://files.example/a",
            "https://me:pw@files.example/a",
            "https://files.example/a#b",
            "file:///a",
            "https://[::1]/a",
        ),
        *(
            "https://192.0.2.1/a",
            "https://3221225985/a",
            "https://localhost/a",
            "https://a.localhost./a",
            "https://nas.local/a",
        ),
        *("https://db.internal/a", "https://files.example:x/a", "http://base.example.other.example/a"),
    ],
)
def test_an_unsafe_download_address_is_refused(url):
    assert not is_safe_download(url, "http://base.example")


def test_a_storage_host_gets_no_token(monkeypatch):
    asked = []
    about = json.dumps({"download_url": "https://files.example/a?sig=1"}).encode()
    transport = SimpleNamespace(get=lambda *_: Reply(200, {}, about))
    picture = Reply(200, {"content-type": "image/png"}, PICTURE)
    monkeypatch.setattr(client, "plain_get", lambda url, headers, *_: asked.append((url, headers)) or picture)
    assert client.Client(transport, "https://base.example", 0, 1).file("c", "f", "a.png", 999) == PICTURE
    assert asked == [("https://files.example/a?sig=1", {})]


def test_the_token_can_be_sent_to_no_other_host(history, monkeypatch):
    monkeypatch.setenv("CONTEXTSYNC_CHATGPT_URL", "https://other.example")
    monkeypatch.setattr(live_import, "_transport", None)
    with pytest.raises(UsageError, match="may only be"):
        history.imports.chatgpt_live(accept_risk=True)
